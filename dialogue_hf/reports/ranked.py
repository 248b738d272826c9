"""What `rank` writes. It is apart from `writing`, so that ranking one record imports nothing that analysis needs."""

from typing import Any

from ..data.records import Source
from ..data.replies import read_replies
from ..data.submitted import for_leaderboard
from ..inference.loading import Model
from ..inference.ranking import rankings, take_rank_options
from ..inference.runner import Runner
from .listings import as_leaderboard, json_line


def write_rankings(
    source: Source, path: Any, model: Model, layout: str | None, encoding: str, format: str | None, **options: Any
) -> None:
    if options.get("ray"):
        from ..inference.on_ray import run_on_ray

        run_on_ray("rank", source, path, format=format, model=model, layout=layout, encoding=encoding, **options)
        return
    options.pop("ray", None)
    if format == "parquet":
        raise ValueError("`format='parquet'` is for a folder that `ray=` writes. Leave it out.")
    own = take_rank_options(options)
    if format == "leaderboard" and own.threshold is not None:
        raise ValueError("A leaderboard lists every candidate. Leave out `threshold=`, or use `format='jsonl'`.")
    runner, records = Runner(source, **options), read_replies(source, encoding)
    line: Any = as_leaderboard if format == "leaderboard" else json_line
    records = for_leaderboard(records) if format == "leaderboard" else records
    with runner.open_output(path, [model]) as stream:
        stream.writelines(map(line, rankings(runner, records, model, layout, own)))
