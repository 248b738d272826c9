import json
from argparse import Namespace

from hub_cards import DEFAULT_RANKER
from hub_cards.checkpoints import is_export
from hub_cards.loading import is_trained
from irrgn_hf.mutual import leaderboard_line

from ..batch import Job
from ..onnx_runtime import read_manifest
from ..replies import read_replies
from ..submitted import for_leaderboard


def run(args: Namespace) -> None:
    job, model = Job(args), args.model or DEFAULT_RANKER
    records = read_replies(args.file, args.encoding)
    with job.output() as stream:
        pipe = job.load(model, args.layout)
        if not (read_manifest(model)["trained"] if is_export(model) else is_trained(model)):
            job.tell(
                f"Ranking with the NLI classifier {model}, untrained for this task. "
                "For better results, train with `python -m dialogue_examples.run_mutual` and give --model."
            )
        leaderboard = args.format == "leaderboard"
        for record, (ranking,), _ in job.results(for_leaderboard(records) if leaderboard else records, [pipe]):
            if leaderboard:
                scores = [entry["logit"] for entry in sorted(ranking, key=lambda entry: entry["index"])]
                stream.write(leaderboard_line(record.id, scores))
            else:
                stream.write(json.dumps({"id": record.id, "ranking": ranking}, ensure_ascii=False) + "\n")
