"""The code that a checkpoint carries, a user's subclass included. Mirrored in both packages: run `make mirror`."""

import ast
import importlib
import inspect
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from transformers.dynamic_module_utils import get_relative_import_files

PACKAGE = __name__.rpartition(".")[0]


def unsharded_class(model: Any) -> Any:
    """FSDP gives a model a class of torch's own making."""
    return next(kind for kind in type(model).__mro__ if not kind.__module__.startswith("torch."))


def subclasses(kind: Any) -> Iterator[Any]:
    """Yield the imported subclasses, the latest first: a notebook may have defined one several times."""
    for subclass in reversed(kind.__subclasses__()):
        yield subclass
        yield from subclasses(subclass)


def has_file(kind: Any) -> bool:
    return kind.__module__ != "__main__" and bool(getattr(sys.modules.get(kind.__module__), "__file__", None))


def _relative_import(node: ast.ImportFrom) -> str:
    module, lines = importlib.import_module(node.module or ""), []
    for name in node.names:
        home = getattr(getattr(module, name.name, None), "__module__", "")
        home = home if home.startswith(f"{PACKAGE}.") else module.__name__
        is_flat = home.rpartition(".")[0] == PACKAGE
        lines.append(f"from {home.removeprefix(PACKAGE) if is_flat else home} import {ast.unparse(name)}")
    return "\n".join(lines)


def _standing_alone(source: str) -> str:
    """Point a module's imports from this package at the copies that lie beside it in a checkpoint."""
    lines = source.split("\n")
    for node in reversed(ast.parse(source).body):
        if isinstance(node, ast.ImportFrom) and not node.level and f"{node.module}.".startswith(f"{PACKAGE}."):
            lines[node.lineno - 1 : node.end_lineno] = [_relative_import(node)]
    return "\n".join(lines)


def save_code(kind: Any, folder: str | os.PathLike[str]) -> None:
    """Write the modules of a class and of its bases. transformers copies only those that are imported relatively."""
    own = [base for base in kind.__mro__ if hasattr(base, "_auto_class") and has_file(base)]
    for base in (base for base in own if not base.__module__.startswith("transformers.")):
        for path in map(Path, (file := inspect.getfile(base), *get_relative_import_files(file))):
            if path.parent == Path(__file__).parent:
                shutil.copyfile(path, Path(folder, path.name))
            else:
                Path(folder, path.name).write_text(_standing_alone(path.read_text(encoding="utf-8-sig")), "utf-8")
