from argparse import Namespace

from dialogue_hf.inference.onnx_export import export
from dialogue_hf.notices import logger

from ..parser import given


def run(args: Namespace) -> None:
    logger.info(f"Exporting {args.model}. This can take a few minutes.")
    if change := export(args.model, args.folder, args.int8, args.layout, **given(args, ["measure_on", "precision"])):
        print(change["text"])
    logger.info(f"Done. Give {args.folder} to rank or analyze as --model.")
