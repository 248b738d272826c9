"""Rank replies, label helpdesk turns and rate dialogues. docs/python.md describes each function.

Importing this package is quick: a function's module, and with it torch, is imported when the function is first used.
"""

import importlib
from typing import TYPE_CHECKING, Any

import dialogue_moved  # noqa: F401  (keeps old module names working)

if TYPE_CHECKING:
    from irrgn_hf.items import Item

    from .data.plain import read_replies, read_tickets
    from .data.ticket import Ticket
    from .evaluation.scores import compare, score
    from .inference.analysis import analyze
    from .inference.batches import BatchAnalyzer, BatchRanker
    from .inference.loading import load
    from .inference.onnx_export import export
    from .inference.ranking import Ranking, rank
    from .inference.results import AnalysisLine
    from .inference.suggestions import ReplyBank
    from .judges.interface import Judge, Judgement
    from .judges.llm import LLMJudge
    from .rankers.interface import CandidateScores, Ranker
    from .reports.writing import write_report
    from .training.tasks import train

_NAMES_BY_MODULE = {
    "data.plain": ("read_replies", "read_tickets"),
    "data.ticket": ("Ticket",),
    "evaluation.scores": ("compare", "score"),
    "inference.analysis": ("analyze",),
    "inference.batches": ("BatchAnalyzer", "BatchRanker"),
    "inference.loading": ("load",),
    "inference.onnx_export": ("export",),
    "inference.ranking": ("Ranking", "rank"),
    "inference.results": ("AnalysisLine",),
    "inference.suggestions": ("ReplyBank",),
    "judges.interface": ("Judge", "Judgement"),
    "judges.llm": ("LLMJudge",),
    "rankers.interface": ("CandidateScores", "Item", "Ranker"),
    "reports.writing": ("write_report",),
    "training.tasks": ("train",),
}
_HOMES = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}
__all__ = [
    "AnalysisLine", "BatchAnalyzer", "BatchRanker", "CandidateScores", "Item", "Judge", "Judgement", "LLMJudge",
    "Ranker", "Ranking", "ReplyBank", "Ticket", "analyze", "compare", "export", "load", "rank", "read_replies",
    "read_tickets", "score", "train", "write_report",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
