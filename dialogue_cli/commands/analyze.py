from argparse import Namespace

from dialogue_hf.data.file_formats import FORMATS
from dialogue_hf.reports.writing import write_analysis, write_analysis_on_ray, write_dry_run

from ..parser import BATCH_OPTIONS, LLM_OPTIONS, TICKET_OPTIONS, checks_of, exit_status, given

# A released name, which the command itself no longer needs.
FORMAT_BY_ENDING = {suffix: kind.writer for suffix, kind in FORMATS.items() if kind.writer != "jsonl"}
OPTIONS = [*BATCH_OPTIONS, *TICKET_OPTIONS, *LLM_OPTIONS, "allow_empty", "language", "redact", "text"]


def run(args: Namespace) -> int:
    options = {"models": args.model, "checks": checks_of(args), **given(args, OPTIONS)}
    if getattr(args, "dry_run", False):
        write_dry_run(args.file, **options)
        return 0
    options |= given(args, ["topics", "save_topics", "fail_above"])
    if getattr(args, "ray", None):
        if args.also:
            raise ValueError("`ray=` writes one folder. Leave out `also=`, and give the folder to `report`.")
        outcome = write_analysis_on_ray(args.file, args.output, **given(args, ["ray", "format"]), **options)
    else:
        outputs = [(args.output, args.format), *((path, None) for path in getattr(args, "also", None) or ())]
        outcome = write_analysis(args.file, outputs, **given(args, ["bom", "details"]), **options)
    return exit_status(outcome)
