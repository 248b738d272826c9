from argparse import Namespace

from dialogue_hf.web.demo import build_demo, launch


def run(args: Namespace) -> None:
    launch(build_demo(args.model or [], args.device), server_name=args.host, server_port=args.port)
