"""What the Hub will refuse in a card's metadata, as far as that can be told without asking it."""

import re
from collections.abc import Iterator
from typing import Any

import yaml

# The Hub knows none of our tasks. For a task of transformers', its page would show a `pipeline` call that fails.
PIPELINE_TAG = "other"
# The commoner of the Hub's identifiers. Its list grows, so another one is only a reason to warn.
LICENCES = re.compile(
    r"apache-2\.0|mit|bsd(-[23]-clause)?|isc|mpl-2\.0|(a|l)?gpl-3\.0|gpl-2\.0|cc0-1\.0|cc-by(-nc)?(-sa|-nd)?-4\.0"
    r"|openrail|unlicense|unknown|other"
)
LANGUAGES = re.compile(r"[a-z]{2,3}|multilingual")
_FRONT = re.compile(r"\A\s*---\r?\n(.*?)\r?\n---", re.DOTALL)


def with_current_tag(card: str) -> str:
    """Mend a card of release 0.1.0, whose task was `text-classification`."""
    old = re.compile(r"^pipeline_tag: text-classification$", re.MULTILINE)
    return _FRONT.sub(lambda front: old.sub(f"pipeline_tag: {PIPELINE_TAG}", front[0]), card)


def doubts(license: Any, language: Any) -> Iterator[str]:
    for value, known, what in (
        (license, LICENCES, "licence {!r}. It takes identifiers such as apache-2.0, mit or other."),
        (language, LANGUAGES, "language {!r}. It takes ISO 639 codes such as en or zh, or multilingual."),
    ):
        for each in value if isinstance(value, list) else [value] * (value is not None):
            if not known.fullmatch(str(each)):
                yield f"Warning: the Hub may refuse the card's {what.format(each)}"


def doubts_about(card: str) -> list[str]:
    try:
        fields = yaml.safe_load(front[1]) if (front := _FRONT.match(card)) else None
    except yaml.YAMLError as error:
        raise ValueError(f"The metadata at the top of README.md is not valid YAML. Mend it. ({error})") from None
    return list(doubts(fields.get("license"), fields.get("language"))) if isinstance(fields, dict) else []
