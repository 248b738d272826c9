"""The tables of modules and names that have moved, and the hooks that keep their old places working.

Each package imports this module. It names the new places only as text, and imports one when an old name is asked for.
"""

import importlib
import pkgutil
import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from operator import attrgetter
from types import ModuleType
from typing import Any

# An old module, and the modules that now hold its names. A package has none of its own.
MOVED: dict[str, tuple[str, ...]] = {
    **{
        f"{package}.common_{name}": (f"dialogue_common.common_{name}",)
        for package in ("irrgn_hf", "dialogue_bert_hf")
        for name in ("code", "configuration", "deberta", "messages", "modeling", "pipeline", "processing")
    },
    "dialogue_bert_hf.judging": ("dialogue_cli.released", "dialogue_hf.judges.classifiers"),
    "dialogue_bert_hf.report": ("dialogue_hf.reports.report",),
    "dialogue_bert_hf.transcripts": ("dialogue_hf.data.transcripts",),
    "dialogue_cli.analysis_formats": ("dialogue_hf.reports.formats",),
    "dialogue_cli.batch": ("dialogue_cli.released", "dialogue_hf.inference.runner"),
    "dialogue_cli.onnx_export": ("dialogue_cli.released", "dialogue_hf.inference.onnx_export"),
    "dialogue_cli.onnx_runtime": ("dialogue_cli.released", "dialogue_hf.inference.onnx_runtime"),
    "dialogue_cli.options": ("dialogue_hf.data.options",),
    "dialogue_cli.output": ("dialogue_cli.released", "dialogue_hf.output"),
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
    "hub_cards.loading": ("dialogue_cli.released", "dialogue_hf.inference.loading"),
    "hub_cards.stock_classifier": ("dialogue_hf.rankers.classifier",),
    "irrgn_hf.deberta_attention": ("dialogue_common.common_deberta",),
    "irrgn_hf.drawing": ("dialogue_hf.reports.drawing",),
    "irrgn_hf.explanation": ("dialogue_hf.inference.explanation",),
}
# In the model packages: a module or class, and for each of its old names the new one, beside it or in full.
RENAMED: dict[str, dict[str, str]] = {
    "dialogue_bert_hf.configuration_dialogue_bert:DialogueBertChecksConfig": {"taught_checks": "predicted_checks"},
    "irrgn_hf.layouts:Layouts": {"alone": "single_text"},
    "irrgn_hf.modeling_irrgn": {
        **{name: f"irrgn_hf.losses:{name}" for name in ("fit_loss", "runner_up_loss", "targets_of")},
        **{name: f"irrgn_hf.modeling_reply_bank:{name}" for name in ("SeparateHead", "none_loss")},
    },
    "irrgn_hf.modeling_irrgn:IRRGNHead": {"alone": "pointwise_logits"},
    "irrgn_hf.modeling_reply_bank:SeparateHead": {"alone": "pointwise_logits"},
    "irrgn_hf.processing_irrgn:IRRGNProcessor": {
        "encode_alone": "encode_texts",
        "say_once": "warn_once",
        "said": "warned",
    },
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


def _forward_attributes(owner: Any, names: dict[str, str]) -> None:
    """Make a class's old attributes stand for the new ones, also where a subclass overrides an old one."""

    def take_overrides(subclass: Any, /, **keywords: Any) -> None:
        super(owner, subclass).__init_subclass__(**keywords)
        for old in names.keys() & vars(subclass).keys():
            setattr(subclass, names[old], vars(subclass)[old])

    for old, new in names.items():
        setattr(owner, old, getattr(owner, new, property(attrgetter(new))))
    owner.__init_subclass__ = classmethod(take_overrides)


def restore_old_names(package: str) -> None:
    """Give a model package, once it is imported, its old names, and its moved modules as attributes."""
    for place, names in RENAMED.items():
        if place.startswith(f"{package}."):
            if isinstance(owner := pkgutil.resolve_name(place), type):
                _forward_attributes(owner, names)
            else:
                vars(owner).update({old: pkgutil.resolve_name(new) for old, new in names.items()})

    def moved_module(name: str) -> ModuleType:
        if f"{package}.{name}" not in MOVED:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return importlib.import_module(f"{package}.{name}")

    vars(sys.modules[package])["__getattr__"] = moved_module


sys.meta_path.append(MovedModules())
