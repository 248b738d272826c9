"""Checks as users write them: the built-in ones, a YAML file, or a name and a sentence."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from dialogue_bert_hf.checks import ABOUT, Check, Signal
from dialogue_bert_hf.dialogues import SENDERS

# The five built-in checks: as the support model gives them, and as these files define them.
DEFAULT, ZERO_SHOT = "default", "zero-shot"
ZERO_SHOT_FILES = {"en": Path(__file__).with_name("checks_en.yaml"), "any": Path(__file__).with_name("checks_any.yaml")}
# The NLI classifier for a sentence that names none.
NLI_MODELS = {"en": "MoritzLaurer/deberta-v3-base-zeroshot-v2.0", "any": "MoritzLaurer/mDeBERTa-v3-base-mnli-xnli"}
MAX_CHECKS, MAX_SIGNALS, MAX_FILE_BYTES = 200, 20, 2**20
_SUBJECTS = {
    "customer": re.compile(r"(the |a )?(customer|user|client)\b|i\b", re.IGNORECASE),
    "helpdesk": re.compile(r"(the |an? )?(agent|helpdesk|assistant|bot|support|operator)\b", re.IGNORECASE),
}
_SIGNAL_FIELDS = {"sentence": str, "label": str, "model": str, "about": str, "weight": float, "only_above": float}
_CHECK_FIELDS = {"meaning": str, "signals": list, "bias": float, "recent": bool, "risk": float}

# `"default"`, `"zero-shot"`, a file, `"name=sentence"`, a mapping like such a file, or a list of any of these.
CheckSpec = Any


def is_zero_shot(name: object) -> bool:
    """Whether this names the zero-shot judge. A local file or model of that name wins."""
    return name == ZERO_SHOT and not (Path(ZERO_SHOT).is_file() or Path(ZERO_SHOT, "config.json").exists())


def _entries(spec: CheckSpec) -> list[Any]:
    return list(spec) if isinstance(spec, list | tuple) else [spec]


def has_default(spec: CheckSpec) -> bool:
    """Whether these checks include the support model's."""
    return DEFAULT in _entries(spec)


def without_default(spec: CheckSpec) -> list[Any]:
    return [entry for entry in _entries(spec) if entry != DEFAULT]


def family_of(language: str | None) -> str:
    """Return `en` for English, and `any` for every other language."""
    return "en" if re.match(r"(en|eng|english)([-_]|$)", language or "en", re.IGNORECASE) else "any"


def _typed(fields: Any, kinds: Mapping[str, type]) -> dict[str, Any]:
    if not isinstance(fields, Mapping):
        raise ValueError("it must be a sentence, or have named fields such as `sentence: The agent is rude.`")
    for name, value in fields.items():
        if name not in kinds:
            raise ValueError(f"it has the field {name!r:.60}. Use any of: {', '.join(kinds)}.")
        is_number = kinds[name] is float and type(value) in (int, float) and abs(value) <= 1000
        if not is_number and (kinds[name] is float or not isinstance(value, kinds[name])):
            what = {str: "text in quotes", float: "a number", bool: "true or false", list: "a list"}[kinds[name]]
            raise ValueError(f"its `{name}` must be {what}.")
    return dict(fields)


def _signal(given: Any, family: str) -> Signal:
    fields = _typed(given, _SIGNAL_FIELDS)
    if sentence := " ".join(fields.pop("sentence", "").split()):
        fields["sentence"] = sentence
    if bool(sentence) == ("label" in fields) or ("label" in fields and "model" not in fields):
        raise ValueError("give it either a `sentence`, or a classifier's `model` and one of its labels as `label`.")
    subject = next((side for side, opening in _SUBJECTS.items() if opening.match(sentence)), "dialogue")
    about = fields.get("about", subject).lower().replace("agent", "helpdesk")
    if about not in ABOUT or ("only_above" in fields and about not in SENDERS):
        raise ValueError(f"it is about {about!r:.60}. Use one of {', '.join(ABOUT)}; with `only_above`, a side.")
    return Signal(**{"model": NLI_MODELS[family], **fields, "about": about})


def _check(name: str, given: Any, family: str) -> Check:
    fields = _typed({"sentence": given} if isinstance(given, str) else given, _CHECK_FIELDS | _SIGNAL_FIELDS)
    own = {key: fields.pop(key) for key in _SIGNAL_FIELDS if key in fields}
    listed = fields.pop("signals", [])
    if len(listed) > MAX_SIGNALS:
        raise ValueError(f"it has over the limit of {MAX_SIGNALS} signals. Remove some.")
    # In a turn alone, a classifier cannot tell who "the agent" is. What combines turns' scores needs them, though.
    if not (listed or fields.get("recent") or "only_above" in own or own.get("sentence", "").lower().startswith("i ")):
        own.setdefault("about", "dialogue")
    signals = tuple(_signal(each, family) for each in ([own] if own or not listed else []) + listed)
    if not 0 <= fields.get("risk", 0) <= 1:
        raise ValueError("its `risk` must be from 0, which leaves the risk alone, to 1.")
    meaning = fields.pop("meaning", signals[0].sentence or f"{signals[0].model} says {signals[0].label}.")
    return Check(name, meaning, signals, **{"risk": 0.0, **fields})


def _read_file(path: Path) -> Mapping[Any, Any]:
    if not path.is_file():
        raise FileNotFoundError(f"The checks {path} do not exist. Give a YAML file, `default`, or NAME=SENTENCE.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"{path} is over the limit of {MAX_FILE_BYTES >> 20} MiB. Is it a file of checks?")
    try:
        text = path.read_text(encoding="utf-8-sig")
        found, tree = yaml.safe_load(text), yaml.compose(text, yaml.SafeLoader)
    except (yaml.YAMLError, UnicodeDecodeError, RecursionError) as error:
        raise ValueError(f"{path} is not valid YAML in UTF-8: {error}") from None
    if not isinstance(found, dict) or not found:
        raise ValueError(f"{path} holds no checks. Write a line such as: rude: The agent is rude.")
    if tree and len(tree.value) > len(found):
        raise ValueError(f"{path} has two checks of one name, and the first would be lost. Rename one.")
    return found


def read_checks(spec: CheckSpec, language: str | None = None) -> list[Check]:
    """Return the zero-shot checks in order, so none for `"default"`. A later one replaces an earlier namesake."""
    family, checks = family_of(language), {}
    for entry in without_default(spec):
        place, found = "", entry
        if isinstance(entry, str) and "=" in entry and not Path(entry[:200]).is_file():
            found = dict([entry.split("=", 1)])
        elif isinstance(entry, str | os.PathLike):
            path = ZERO_SHOT_FILES[family] if is_zero_shot(entry) else Path(entry)
            place, found = f" in {path}", _read_file(path)
        if not isinstance(found, Mapping):
            raise TypeError(f"Checks are 'default', a file, or a mapping of names to sentences, not {found!r:.60}.")
        for key, given in found.items():
            try:
                if not (name := str(key).strip()):
                    raise ValueError("it has no name. Write NAME=SENTENCE.")
                checks[name] = _check(name, given, family)
            except ValueError as error:
                raise ValueError(f"The check {key!r:.60}{place}: {error}") from None
            if len(checks) > MAX_CHECKS:
                raise ValueError(f"There are over the limit of {MAX_CHECKS} checks. Remove some.")
    return list(checks.values())
