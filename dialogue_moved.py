"""The one table of modules that have moved, and the import hook that keeps their old names working.

Each package imports this module. It names the new places only as text, and imports one when an old name is asked for.
"""

import importlib
import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# An old module, and the modules that now hold its names. A package has none of its own.
MOVED: dict[str, tuple[str, ...]] = {
    **{
        f"{package}.common_{name}": (f"dialogue_common.common_{name}",)
        for package in ("irrgn_hf", "dialogue_bert_hf")
        for name in ("code", "configuration", "deberta", "messages", "modeling", "pipeline", "processing")
    },
    "dialogue_bert_hf.report": ("dialogue_hf.reports.report",),
    "dialogue_bert_hf.transcripts": ("dialogue_hf.data.transcripts",),
    "dialogue_cli.analysis_formats": ("dialogue_hf.reports.formats",),
    "dialogue_cli.batch": ("dialogue_cli.released", "dialogue_hf.inference.batch"),
    "dialogue_cli.onnx_export": ("dialogue_cli.released", "dialogue_hf.inference.onnx_export"),
    "dialogue_cli.onnx_runtime": ("dialogue_hf.inference.onnx_runtime", "dialogue_hf.inference.loading"),
    "dialogue_cli.options": ("dialogue_hf.data.options",),
    "dialogue_cli.output": ("dialogue_hf.output",),
    "dialogue_cli.records": ("dialogue_hf.data.records",),
    "dialogue_cli.replies": ("dialogue_hf.data.replies",),
    "dialogue_cli.run_scores": ("dialogue_cli.released", "dialogue_hf.evaluation.run_scores"),
    "dialogue_cli.senders": ("dialogue_hf.data.senders",),
    "dialogue_cli.significance": ("dialogue_hf.evaluation.significance",),
    "dialogue_cli.submitted": ("dialogue_hf.data.submitted",),
    "dialogue_cli.tables": ("dialogue_hf.data.tables",),
    "dialogue_cli.ticket_labels": ("dialogue_hf.data.ticket_labels",),
    "dialogue_cli.tickets": ("dialogue_hf.data.tickets",),
    "dialogue_cli.training": (),
    "dialogue_cli.training.arguments": ("dialogue_hf.training.arguments", "dialogue_hf.training.recipes"),
    "dialogue_cli.training.dialeval": ("dialogue_hf.training.dialeval",),
    "dialogue_cli.training.models": ("dialogue_hf.training.models",),
    "dialogue_cli.training.mutual": ("dialogue_hf.training.mutual",),
    "dialogue_cli.training.plain_head": ("dialogue_hf.training.plain_head",),
    "dialogue_cli.training.release": ("dialogue_hf.training.release",),
    "dialogue_cli.training.run": ("dialogue_hf.training.run",),
    "dialogue_cli.training.splits": ("dialogue_hf.training.splits",),
    "dialogue_cli.training.tuning": ("dialogue_hf.training.tuning",),
    "dialogue_cli.training.vector_cache": ("dialogue_hf.training.vector_cache",),
    "dialogue_hf.data.corpora": ("dialogue_benchmarks.corpora",),
    "hub_cards.demo": ("dialogue_hf.web.demo",),
    "hub_cards.loading": ("dialogue_hf.inference.loading",),
    "hub_cards.stock_classifier": ("dialogue_hf.inference.stock_classifier",),
    "irrgn_hf.deberta_attention": ("dialogue_common.common_deberta",),
    "irrgn_hf.drawing": ("dialogue_hf.reports.drawing",),
    "irrgn_hf.explanation": ("dialogue_hf.inference.explanation",),
}


class MovedModules(MetaPathFinder, Loader):
    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        return ModuleSpec(fullname, self, is_package=not MOVED[fullname]) if fullname in MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        places = [importlib.import_module(name) for name in MOVED[module.__name__]]
        if len(places) == 1:  # the very same module, so that setting one of its names still takes effect
            sys.modules[module.__name__] = places[0]
            return
        for place in reversed(places):
            vars(module).update({name: value for name, value in vars(place).items() if not name.startswith("__")})


sys.meta_path.append(MovedModules())
