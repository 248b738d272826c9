"""Copying a class's source into a checkpoint, so that the checkpoint loads without this package."""

import ast
import importlib
import inspect
import os
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from transformers.dynamic_module_utils import get_relative_imports

# The top-level modules of these packages are copied side by side, and then import each other relatively.
PACKAGES = ("dialogue_common", "irrgn_hf", "dialogue_bert_hf")


def unsharded_class(model: Any) -> Any:
    """Return the model's own class, which FSDP replaces with one of torch's."""
    return next(kind for kind in type(model).__mro__ if not kind.__module__.startswith("torch."))


def subclasses(kind: Any) -> Iterator[Any]:
    """Yield the imported subclasses, the latest first: a notebook may have defined one several times."""
    for subclass in reversed(kind.__subclasses__()):
        yield subclass
        yield from subclasses(subclass)


def has_file(kind: Any) -> bool:
    """Whether the class is defined in an importable module, and not in a notebook or the main script."""
    return kind.__module__ != "__main__" and bool(getattr(sys.modules.get(kind.__module__), "__file__", None))


def _defining_module(module_name: str, name: str) -> Any:
    module = importlib.import_module(module_name)
    defined_in = getattr(getattr(module, name, None), "__module__", "")
    return sys.modules[defined_in] if defined_in.partition(".")[0] in PACKAGES else module


@cache
def _with_relative_imports(source: str) -> tuple[str, list[Path]]:
    """Return the source with its imports from `PACKAGES` made relative, and the files that those name."""
    lines, files = source.split("\n"), []
    for node in reversed(ast.parse(source).body):
        if isinstance(node, ast.ImportFrom) and not node.level and str(node.module).partition(".")[0] in PACKAGES:
            names: dict[str, list[str]] = {}
            for alias in node.names:
                module = _defining_module(str(node.module), alias.name)
                package, _, name = module.__name__.rpartition(".")
                is_copied = package in PACKAGES and not hasattr(module, "__path__")
                names.setdefault(f".{name}" if is_copied else module.__name__, []).append(ast.unparse(alias))
                files += [Path(module.__file__)] * is_copied
            lines[node.lineno - 1 : node.end_lineno] = [f"from {m} import {', '.join(n)}" for m, n in names.items()]
    return "\n".join(lines), files


def source_files(kind: Any) -> dict[str, str]:
    """Return, by file name, the source of a class, of its bases outside transformers, and of all that they import."""
    bases = [base for base in kind.__mro__ if hasattr(base, "_auto_class") and has_file(base)]
    pending = [Path(inspect.getfile(base)) for base in bases if not base.__module__.startswith("transformers.")]
    sources: dict[str, str] = {}
    while pending:
        if (path := pending.pop()).name not in sources:
            sources[path.name], imported = _with_relative_imports(path.read_text(encoding="utf-8-sig"))
            pending += [*imported, *(path.with_name(f"{name}.py") for name in get_relative_imports(path))]
    return sources


def save_code(kind: Any, folder: str | os.PathLike[str]) -> None:
    """Write `source_files` into a checkpoint, over transformers' copies, which still import this package."""
    for name, source in source_files(kind).items():
        Path(folder, name).write_text(source, encoding="utf-8")


class UploadsCode:
    """`save_pretrained(push_to_hub=True)` uploads before it returns, so the code must be written at that moment."""

    def _upload_modified_files(self, working_dir: str | os.PathLike[str], *args: Any, **kwargs: Any) -> Any:
        save_code(unsharded_class(self), working_dir)
        return super()._upload_modified_files(working_dir, *args, **kwargs)  # type: ignore[misc]
