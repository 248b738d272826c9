from argparse import Namespace

from dialogue_hf.web.server import serve

from ..parser import RANK_OPTIONS, TICKET_OPTIONS, checks_of, given


def run(args: Namespace) -> None:
    options = given(args, [*TICKET_OPTIONS, "bank", "device", "host", "language", "port", "precision", "vectors"])
    serve(models=args.model or [], checks=checks_of(args), **options, **given(args, RANK_OPTIONS))
