from argparse import Namespace

from ..onnx_export import export
from ..output import tell


def run(args: Namespace) -> None:
    tell(f"Exporting {args.model}. This can take a few minutes.")
    export(args.model, args.folder, args.int8, args.layout)
    tell(f"Done. Give {args.folder} to rank or analyze as --model.")
