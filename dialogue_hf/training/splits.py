"""The train, dev and test records of a run, from whichever source its flags name."""

import dataclasses
import random
from collections.abc import Callable, Hashable, Iterable, Sequence
from pathlib import Path
from typing import Any

import datasets
from transformers import TrainingArguments

from ..data.file_formats import READ_SUFFIXES
from ..data.records import Record
from ..notices import logger
from .arguments import Settings

SPLIT_NAMES = {"train": ("train",), "dev": ("dev", "validation", "valid"), "test": ("test",)}
FILE_FLAGS = {"train": "train_file", "dev": "validation_file", "test": "test_file"}
PARQUET_BRANCH = "refs/convert/parquet"
SUFFIXES = ("", *READ_SUFFIXES, *(f"{suffix}.gz" for suffix in READ_SUFFIXES))


@dataclasses.dataclass
class Split:
    source: str
    records: list[Record]
    first: Record  # of the whole source, by which a card knows a public corpus
    mixed_with: Record | None = None  # only released programs pass it; it counts as one of `further`
    further: Sequence[Record] = ()  # the first records of any other sources


def whole_split(source: str, records: Iterable[Record]) -> Split:
    records = list(records)
    if not records:
        raise ValueError(f"{source} holds no records. Check the path.")
    return Split(source, records, records[0])


def together(parts: Sequence[Split]) -> Split:
    records = [record for part in parts for record in part.records]
    for position, record in enumerate(records):  # it stands in for a missing id
        record.position = position
    return dataclasses.replace(parts[0], records=records, further=[part.first for part in parts[1:]])


def split_paths(folder: Path, option: str, flagged: dict[str, Path] | None = None) -> dict[str, Path]:
    """Find the splits in the folder that `--option` gave. Those in `flagged` have their own flag."""
    flagged = flagged or {}
    if not folder.is_dir():
        raise FileNotFoundError(f"The folder {folder} does not exist. Give --{option} one that holds train and dev.")
    for root in (folder, folder / "mutual", folder / "data" / "mutual"):  # the last is a clone of MuTual
        paths = {}
        for split, names in SPLIT_NAMES.items():
            wanted = {name + suffix for name in names for suffix in SUFFIXES}
            found = sorted(path for path in root.glob("*") if path.name.lower() in wanted)
            if len(found) > 1 and split not in flagged:
                raise ValueError(f"Both {found[0]} and {found[1]} could be {split}. Use --{FILE_FLAGS[split]} for one.")
            if found:
                paths[split] = found[0]
        if paths:
            return paths | flagged
    raise ValueError(
        f"{folder} holds no train, dev or test. Give --{option} the folder that does, or use --train_file."
    )


def _load_dataset(name: str, config_name: str | None, revision: str | None) -> Any:
    is_converted = revision == PARQUET_BRANCH  # there, each configuration is only a folder
    if is_converted and not config_name:
        logger.info(f"Without --dataset_config_name, all of the configurations of {name} are read together.")
    part = {"data_dir" if is_converted else "name": config_name}
    try:
        return datasets.load_dataset(name, revision=revision, **part)
    except datasets.exceptions.DatasetGenerationError as error:
        raise ValueError(f"datasets cannot read {name} ({error.__cause__}). Try --data_dir.") from None
    except RuntimeError as error:
        if "scripts are no longer supported" not in str(error):
            raise
        raise ValueError(
            f"{name} is a script, which datasets no longer runs. For the Hub's Parquet copy of it, add "
            f"--dataset_revision {PARQUET_BRANCH}, and --dataset_config_name if it has several parts."
        ) from None


def _dataset_splits(script: Any, adapt: Callable[[Record], Record]) -> dict[str, Split]:
    name = script.dataset_name
    if Path(name, "dataset_dict.json").exists():
        loaded = datasets.load_from_disk(name)
    elif Path(name, "state.json").exists():
        loaded = {"train": datasets.load_from_disk(name)}
    else:
        loaded = _load_dataset(name, script.dataset_config_name, script.dataset_revision)
    return {
        split: whole_split(
            name, [adapt(Record(f"{name}, {key} row {i + 1}", i, row)) for i, row in enumerate(loaded[key])]
        )
        for split, keys in SPLIT_NAMES.items()
        for key in keys
        if key in loaded
    }


def read_splits(
    settings: Settings,
    sample: Path,
    dialogue_key: Callable[[Any], Hashable],
    read: Callable[[Path], Iterable[Record]],
    adapt_row: Callable[[Record], Record] = lambda row: row,
    further: Sequence[Split] = (),
) -> dict[str, Split]:
    """Return the splits that the run will use. Without any data flag they are those of the bundled `sample`.

    `read` reads a file, and `adapt_row` prepares a row of `--dataset_name` likewise.
    Records with one `dialogue_key` stay on one side of a `--validation_split`. `further` sources join train.
    """
    script, training = settings.script, settings.training
    paths = {split: Path(getattr(script, name)) for split, name in FILE_FLAGS.items() if getattr(script, name)}
    if script.data_dir and script.dataset_name:
        raise ValueError("--data_dir and --dataset_name both name the data. Give one.")
    if not (paths or script.data_dir or script.dataset_name or further):
        logger.info(f"No data was given, so this run uses the bundled, model-labelled sample in {sample}.")
        script.data_dir = str(sample)
    if script.data_dir:
        paths = split_paths(Path(script.data_dir), "data_dir", paths)
    wanted = {
        "train": training.do_train is not False or bool(script.validation_split),
        "dev": training.do_eval and not script.validation_split,
        "test": training.do_predict is not False,
    }
    splits = _dataset_splits(script, adapt_row) if script.dataset_name else {}
    splits.update({name: whole_split(str(path), read(path)) for name, path in paths.items() if wanted[name]})
    splits = {name: split for name, split in splits.items() if wanted[name]}
    if further and wanted["train"]:
        splits["train"] = together([*filter(None, [splits.get("train")]), *further])
    if (training.do_train or script.validation_split) and "train" not in splits:
        raise ValueError("There is nothing to train on. Give --train_file, or a --data_dir that holds train.")
    if script.validation_split:
        splits["train"], splits["dev"] = hold_out(splits["train"], script.validation_split, dialogue_key)
    if training.do_train is False:
        splits.pop("train", None)
    if not splits or (training.do_predict and splits.keys() == {"train"}):
        raise ValueError("There is nothing to evaluate or predict. Give --validation_file or --test_file.")
    if "test" in splits:
        splits["test"].records = splits["test"].records[: script.max_predict_samples]
    if "dev" in splits:
        splits["dev"].records = splits["dev"].records[: script.max_eval_samples]
    else:
        logger.info("There is no dev data, so nothing is measured. --validation_file or --validation_split gives some.")
    return splits


def skip_evaluation_without_data(splits: dict[str, Split], training: TrainingArguments) -> None:
    if not splits.keys() & {"dev", "tuning"}:
        training.eval_strategy = type(training.eval_strategy)("no")
        training.load_best_model_at_end, training.metric_for_best_model = False, None


def hold_out(split: Split, share: float, dialogue_key: Callable[[Any], Hashable]) -> tuple[Split, Split]:
    """Divide a split by dialogue. The division ignores `--seed`, so that runs are compared on the same records."""
    keys = [record.read(dialogue_key) for record in split.records]
    dialogues = list(dict.fromkeys(keys))
    if not 0 < share < 1 or len(dialogues) < 2:
        raise ValueError("--validation_split needs a share between 0 and 1, and two or more training dialogues.")
    held = set(random.Random(0).sample(dialogues, min(len(dialogues) - 1, max(1, round(share * len(dialogues))))))
    pairs = list(zip(split.records, keys, strict=True))
    return (
        dataclasses.replace(split, records=[record for record, key in pairs if key not in held]),
        dataclasses.replace(split, records=[record for record, key in pairs if key in held]),
    )


def sample_training(splits: dict[str, Split], settings: Settings) -> None:
    """Apply `--max_train_samples`. The sample is random because neighbouring records often share a dialogue."""
    size = settings.script.max_train_samples
    if "train" in splits and size and size < len(splits["train"].records):
        if settings.origins.level("max_train_samples") > 0:
            total, origin = len(splits["train"].records), settings.origins.spell("max_train_samples")
            logger.info(
                f"{origin} takes {size:,} of the {total:,} training records. For all, add --max_train_samples {total}."
            )
        splits["train"].records = random.Random(settings.training.seed).sample(splits["train"].records, size)
