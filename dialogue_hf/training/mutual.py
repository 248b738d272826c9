"""What `run_mutual.py` adds to the common steps: a second version of the corpus, and the safe replies' own score."""

import random
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from irrgn_hf.items import read_grades, read_item
from irrgn_hf.labels import single_answer
from irrgn_hf.metrics.ranking import recall_at_k
from irrgn_hf.mutual import bare_text, dialogue_key, has_safe_answer, recall_by_kind

from ..data.options import TicketOptions, flag
from ..data.records import Record, RecordFields
from ..data.replies import read_replies
from ..notices import logger
from .arguments import ScriptArguments, Settings
from .calibration import hold_out_for_calibration
from .mixing import SourcedRecord, chat_key, compose, is_log, labelled_source, log_source, scale_grades
from .splits import Split, read_splits, sample_training, split_paths, whole_split
from .wrong_replies import KINDS


@dataclass
class MuTualArguments(ScriptArguments):
    variant_dir: str | None = flag(
        "A folder with another version of the same items, such as MuTual-plus. Training sees each item in one "
        "of its two versions and no dev dialogue, and both dev sets are scored."
    )
    plain_head: bool = flag(
        "Put only its own NLI head on an NLI encoder: no comparators, graph or scorer. A flag about any of those "
        "brings them back.",
        False,
    )
    more_train_files: list[str] | None = flag("Further labelled sources. All share --max_train_samples evenly.")
    logs: list[str] | None = flag(
        "Raw chats, whose helpdesk turns are right replies. Records with candidates give their dialogues."
    )
    helpdesk_senders: list[str] | None = flag("For --logs: senders who reply, besides agent, assistant and the like.")
    other_senders: str | None = flag("For --logs: what all other senders are: customer, helpdesk or ignore.")
    max_log_samples: int | None = flag("Train on so many replies from --logs, shared evenly among them.")
    wrong_replies: list[str] | None = flag(
        f"The kinds of wrong reply to make for each training record: {', '.join(KINDS)}. Repeat one to get more of it. "
        "Default: all for --logs, and none for labelled records."
    )
    num_candidates: int = flag("Made replies fill a record up to so many candidates.", 6)


def read_reply_splits(settings: Settings, sample: Path) -> dict[str, Split]:
    """`read_splits` with all sources in `train`, and with `--variant_dir` that folder's dev set as `variant`."""
    script, further = settings.script, []
    if settings.training.do_train is not False or script.validation_split:
        further = [
            *map(labelled_source, script.more_train_files or ()),
            *(
                log_source(
                    path, TicketOptions(helpdesk_senders=script.helpdesk_senders, other_senders=script.other_senders)
                )
                for path in script.logs or ()
            ),
        ]
    splits = read_splits(settings, sample, chat_key, read_replies, further=further)
    if "train" in splits:
        move_right_answers([r for r in splits["train"].records if not is_log(r)], settings.training.seed)
    if not script.variant_dir:
        return splits
    paths = split_paths(Path(script.variant_dir), "variant_dir")

    def read(name: str) -> Split:
        if name not in paths:
            raise ValueError(f"{script.variant_dir} holds no {name}. Give --variant_dir a folder that does.")
        return whole_split(str(paths[name]), read_replies(paths[name]))

    other = read("train") if "train" in splits or script.validation_split else None
    if "dev" in splits and other and script.validation_split:
        held = _dialogues(splits["dev"])
        twins = [record for record in other.records if record.read(dialogue_key) in held]
        splits["variant"] = replace(whole_split(f"The held-out part of {other.source}", twins), first=other.first)
    elif "dev" in splits:
        splits["variant"] = read("dev")
        del splits["variant"].records[script.max_eval_samples or len(splits["variant"].records) :]
    if other and "train" in splits:
        unseen = {key for name in ("dev", "variant") if name in splits for key in _dialogues(splits[name])}
        splits["train"] = _mix(splits["train"], other, unseen, settings.training.seed)
    return splits


def move_right_answers(records: list[Record], seed: int) -> None:
    """Move each right reply to a random place if it is always the first, which the `joint` layout would learn."""
    if any(record.read(_answer) != 0 for record in records):
        return
    draw = random.Random(seed)
    for record in records:
        item = read_item(record.data)
        place = draw.randrange(len(item.candidates))
        candidates = [*item.candidates[1 : place + 1], item.candidates[0], *item.candidates[place + 1 :]]
        beside = {"context": item.context, "system": item.instructions}
        record.data = RecordFields(id=record.own_id, dialogue=item.turns, candidates=candidates, label=place, **beside)


def _answer(record: Any) -> int | None:
    grades = read_grades(record)
    return single_answer(grades) if grades else None


def draw_training(splits: dict[str, Split], settings: Settings) -> None:
    """Sample the training records, and make any wrong replies for them."""
    script = settings.script
    scale_grades([record for name in ("train", "dev") if name in splits for record in splits[name].records])
    if script.wrong_replies or any(isinstance(r, SourcedRecord) for split in splits.values() for r in split.records):
        compose(splits, script, settings.training.seed)
    else:
        sample_training(splits, settings)


def prepare_fit(splits: dict[str, Split], config: Any) -> None:
    """Training outdates a calibration. A model that learns `fit` gets chats for a new one."""
    if "train" in splits:
        config.fit_scale, config.fit_shift = None, 0.0
        vars(config).pop("blended_with", None)  # from a saved blend, training takes the NLI half
        if config.fit_weight:
            hold_out_for_calibration(splits)


def _dialogues(split: Split) -> set[Any]:
    return {record.read(chat_key) for record in split.records}


def _context(record: Any) -> str:
    """Return the normalised dialogue, which two versions of an item share."""
    return bare_text(read_item(record).turns)


def _mix(own: Split, other: Split, unseen: set[Any], seed: int) -> Split:
    """Draw one version of each context's items, and leave out the dialogues in `unseen`."""
    versions: dict[str, tuple[list[Record], list[Record]]] = defaultdict(lambda: ([], []))
    left_out, further = 0, [record for record in own.records if isinstance(record, SourcedRecord)]
    for side, split in enumerate((own, other)):
        for record in split.records:
            if isinstance(record, SourcedRecord):
                continue
            if record.read(dialogue_key) in unseen:
                left_out += 1
            else:
                versions[record.read(_context)][side].append(record)
    if not versions:
        raise ValueError(f"Every dialogue of {own.source} is in a dev set too. Give other training data.")
    draw, records, from_other = random.Random(seed), [], 0
    for pair in versions.values():
        side = draw.choice([side for side in (0, 1) if pair[side]])
        records += pair[side]
        from_other += side * len(pair[side])
    logger.info(
        f"Training takes {len(records) - from_other} items from {own.source} and {from_other} from {other.source}. "
        f"{left_out} records of the two are left out because their dialogue opens like a dev item's."
    )
    return replace(own, records=records + further, further=[other.first, *own.further])


def safe_reply_scores(records: list[Record], logits: np.ndarray, pattern: str | None, prefix: str) -> dict[str, float]:
    """Return R@1 apart for the items whose right answer is a safe reply, and for the others."""
    hits = []
    for record, scores in zip(records, logits, strict=True):
        count = len(read_item(record.data).candidates)
        if (answer := _answer(record.data)) is None:
            return {}
        hits.append(recall_at_k(scores[:count], answer, 1))
    kinds = recall_by_kind(np.array(hits), [has_safe_answer(record.data, pattern) for record in records])
    return {f"{prefix}_{name}": float(values.mean()) for name, values in kinds.items()}
