import sys
from argparse import Namespace
from functools import partial
from pathlib import Path

from hub_cards.loading import choose_device, is_trained, load_pipeline
from irrgn_hf.drawing import draw_decision, save_figure
from irrgn_hf.explanation import explain

from ..output import replacing
from ..records import id_key, source_name
from ..replies import read_replies


def run(args: Namespace) -> None:
    to_file = args.output not in (None, "-")
    kind = Path(args.output).suffix.lower()[1:] if to_file else "svg"
    if kind not in ("png", "svg", "pdf"):
        raise ValueError(f"{args.output} names no picture format. End it in .png, .svg or .pdf.")
    for record in read_replies(args.file, args.encoding):
        if args.id is None or record.fault or id_key(record.id) == id_key(args.id):
            break
    else:
        wanted = "records" if args.id is None else f"record with the id {args.id!r}"
        raise ValueError(f"{source_name(args.file)} holds no {wanted}. Check the file and --id.")
    if not is_trained(args.model):
        raise ValueError(
            f"{args.model} has no trained graph to draw. Train one: python -m dialogue_examples.run_mutual mutual_small"
        )
    pipe = load_pipeline(args.model, choose_device(None), "rank")
    figure = draw_decision(record.read(partial(explain, pipe)))
    if to_file:
        with replacing(args.output) as draft:
            save_figure(figure, draft, kind)
    else:
        save_figure(figure, sys.stdout, kind)
