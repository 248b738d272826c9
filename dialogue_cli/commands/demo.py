from argparse import Namespace

from dialogue_hf.web.demo import build_demo, launch

from ..parser import given


def run(args: Namespace) -> None:
    page = build_demo(args.model or [], args.device, **given(args, ["bank", "precision", "vectors"]))
    launch(page, server_name=args.host, server_port=args.port)
