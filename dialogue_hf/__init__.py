"""Rank replies, label helpdesk turns and rate dialogues. docs/api.md describes each function.

Importing this package is quick: a function's module, and with it torch, is imported when the function is first used.
"""

import importlib
from typing import TYPE_CHECKING, Any

import dialogue_moved  # noqa: F401  (keeps old module names working)

if TYPE_CHECKING:
    from .data.plain import read_replies, read_tickets
    from .evaluation.scores import compare, score
    from .inference.analysis import analyze
    from .inference.bank import ReplyBank
    from .inference.loading import load
    from .inference.onnx_export import export
    from .inference.ranking import rank
    from .reports.writing import write_report
    from .training.tasks import train

_HOMES = {
    "ReplyBank": "inference.bank",
    "analyze": "inference.analysis",
    "compare": "evaluation.scores",
    "export": "inference.onnx_export",
    "load": "inference.loading",
    "rank": "inference.ranking",
    "read_replies": "data.plain",
    "read_tickets": "data.plain",
    "score": "evaluation.scores",
    "train": "training.tasks",
    "write_report": "reports.writing",
}
__all__ = [
    "ReplyBank",
    "analyze",
    "compare",
    "export",
    "load",
    "rank",
    "read_replies",
    "read_tickets",
    "score",
    "train",
    "write_report",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
