"""A run's folder: what it may already hold, and how a new model takes the old one's place."""

import json
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from hub_cards.checkpoints import MODELS, is_export
from hub_cards.repositories import MODEL_FILES, WEIGHTS, matches

from ..output import writing_in

# Checkpoints older than this file are an earlier run's, in the same folder.
START_MARK = ".run_started"
STAGING = ".new_model"
LABELS_FILE = "labels.jsonl"  # a language model's, which `train checks` saves before it trains
RESULT_FILES = ("*predictions.tsv", "*predictions.json", "ablation.json", "ablation.md", LABELS_FILE)
# Files that a user may have replaced with their own, and what ours hold.
SIGNATURES = {
    "README.md": rb"\n- dialogue-hf\r?\n",
    "handler.py": rb"Each model repository gets a copy of this file",
    "requirements.txt": rb"\Atorch\S+\s+transformers\S+\s*\Z",
}
STALE_FILES = (*WEIGHTS, "vocab.txt", "vocab.json", "merges.txt", "added_tokens.json", "special_tokens_map.json")


def last_whole_checkpoint(folder: str) -> str | None:
    """Return the latest run's last checkpoint. `Trainer` writes its state last, so an unfinished one has none."""
    start = Path(folder, START_MARK)
    since, steps = start.stat().st_mtime_ns if start.exists() else 0, {}
    for path in Path(folder).glob("checkpoint-*/trainer_state.json"):
        if path.stat().st_mtime_ns >= since:
            with suppress(ValueError):
                steps[json.loads(path.read_text(encoding="utf-8"))["global_step"]] = str(path.parent)
    return steps[max(steps)] if steps else None


def _is_json(path: Path) -> bool:
    with suppress(OSError, ValueError):
        return json.loads(path.read_bytes()) is not None
    return False


def _holds_our_model(folder: Path) -> bool:
    with suppress(OSError, ValueError, KeyError, TypeError):
        return json.loads((folder / "config.json").read_bytes())["model_type"] in MODELS and not is_export(str(folder))
    return False


def _foreign_entries(folder: Path) -> Iterator[str]:
    """Yield what this project did not write. In its own output, only what a run would replace counts."""
    has_model = _holds_our_model(folder)
    is_output = has_model or (folder / START_MARK).exists()
    for path in sorted(folder.iterdir()):
        if path.name in SIGNATURES:
            ours = has_model and bool(re.search(SIGNATURES[path.name], path.read_bytes()))
        elif matches(path.name, ["checkpoint-*"]):  # one that was cut short has no whole config or state
            ours = _holds_our_model(path) or not any(
                _is_json(path / name) for name in ("config.json", "trainer_state.json")
            )
        elif path.name.startswith(".") or matches(path.name, RESULT_FILES):
            ours = True
        elif path.name == "all_results.json":  # a run that only evaluates writes it beside its predictions
            ours = is_output or any(folder.glob("*predictions.*"))
        else:
            ours = has_model if matches(path.name, MODEL_FILES) else is_output
        if not ours:
            yield path.name


def check_folder(name: str | Path, discards_checkpoints: bool = False) -> None:
    """Refuse, before any work, a folder in which training would lose something or could not write."""
    folder = Path(name)
    if folder.is_file():
        raise ValueError(f"{folder} is a file. Give a new or empty folder for the output.")
    with writing_in(folder):
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder, prefix=".").close()
    if (folder / STAGING / "config.json").exists() and not (folder / "config.json").exists() and _is_whole(folder):
        _move_in(folder)  # a run was killed between the first move and the last
    if foreign := list(_foreign_entries(folder)):
        raise ValueError(
            f"{folder} holds files that dialogue-hf did not write ({', '.join(foreign[:5])}), and training could "
            "replace them. Give a new or empty folder for the output, or move them."
        )
    checkpoint, config = last_whole_checkpoint(str(folder)), folder / "config.json"
    if discards_checkpoints and checkpoint:
        saved = Path(checkpoint, "trainer_state.json").stat().st_mtime_ns
        if not config.exists() or config.stat().st_mtime_ns < saved:
            raise ValueError(
                f"{folder} holds an interrupted run, up to {Path(checkpoint).name}. Go on with "
                "`resume_from_checkpoint='last'`, or give it up with `overwrite_output_dir=True`."
            )


def _is_whole(folder: Path) -> bool:
    return (folder / STAGING / ".whole").exists()


def _move_in(folder: Path) -> None:
    """Move the staged model into the folder. The config is removed first and comes last, so that no mix can load."""
    (folder / "config.json").unlink(missing_ok=True)
    for path in sorted((folder / STAGING).glob("[!.]*"), key=lambda path: path.name == "config.json"):
        path.replace(folder / path.name)
    shutil.rmtree(folder / STAGING)


@contextmanager
def new_model_in(folder: Path, is_writer: bool = True) -> Iterator[Path]:
    """Yield a place to save a model. The folder's old one stays whole until the block has succeeded."""
    staging = folder / STAGING
    if not is_writer:  # another process of the same run
        yield staging
        return
    shutil.rmtree(staging, ignore_errors=True)
    staging.mkdir(parents=True)
    try:
        yield staging
    except BaseException:
        shutil.rmtree(staging)
        raise
    (staging / ".whole").touch()
    (folder / "config.json").unlink(missing_ok=True)
    for path in list(folder.iterdir()):  # other shards, or another tokenizer's files, would be loaded with the new ones
        if matches(path.name, STALE_FILES):
            path.unlink()
    _move_in(folder)
