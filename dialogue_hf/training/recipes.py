"""Recipe files: where they are, and what they extend."""

from importlib import resources
from pathlib import Path
from typing import Any

import yaml

MAX_BASES = 20


def bundled(*parts: str) -> Path:
    """Return a path among the installed examples, wherever the calling script lies."""
    return Path(str(resources.files("dialogue_examples")), *parts)


def bundled_recipes() -> dict[str, Path]:
    """The recipes that can be run, by name. Those in `bases` are only for extending."""
    return {path.stem: path for path in sorted(bundled("recipes").rglob("*.yaml")) if path.parent.name != "bases"}


def _beside(name: str, *folders: Path) -> list[Path]:
    return [path for folder in folders for path in (folder / name, folder / f"{name}.yaml") if path.is_file()]


def _in_bundle(name: str) -> list[Path]:
    """Return the bundled recipes that a name may mean: by path, or by bare name whatever their subfolder."""
    path, named = Path(name), bundled_recipes()
    bare = path.name.removesuffix(".yaml")
    moved = [named[bare]] if bare in named and path.parent.name in ("", "recipes") else []
    return _beside(name, bundled("recipes")) + moved


def _first(found: list[Path], what: str) -> Path:
    if not found:
        names = ", ".join(sorted(bundled_recipes()))
        raise FileNotFoundError(f"{what} does not exist. Give a YAML or JSON file, or one of: {names}.")
    return found[0]


def find_recipe(name: str, folder: Path | None = None) -> Path:
    """Look in the working folder, then in `folder`, then among the bundled recipes."""
    own = [Path(name)] if Path(name).is_file() else _beside(name, folder) if folder else []
    return _first(own + _in_bundle(name), f"The recipe {name}")


def _read_file(path: Path) -> dict[str, Any]:
    try:
        recipe = yaml.safe_load(path.read_text(encoding="utf-8-sig"))
    except (yaml.YAMLError, UnicodeDecodeError) as error:
        raise ValueError(f"{path} is not valid YAML or JSON in UTF-8: {error}") from None
    if not isinstance(recipe, dict):
        raise ValueError(f"{path} is not a recipe. Write a line `name: value` for each flag.")
    # YAML reads a bare `no` as false.
    return {key: "no" if value is False and str(key).endswith("_strategy") else value for key, value in recipe.items()}


def recipe_chain(path: Path) -> dict[Path, dict[str, Any]]:
    """Return the recipe's own lines, then those of what it extends, and so on."""
    chain = {path: _read_file(path)}
    while (base := chain[path].pop("extends", None)) is not None:
        if not isinstance(base, str):
            raise ValueError(f"{path}: `extends` takes the name or path of one recipe.")
        # A copy that keeps a bundled recipe's name may extend the original.
        found = [each for each in _beside(base, path.parent) + _in_bundle(base) if not each.samefile(path)]
        child, path = path, _first(found, f"The recipe {base}, which {path} extends,")
        if any(path.samefile(seen) for seen in chain) or len(chain) > MAX_BASES:
            raise ValueError(f"{child}: `extends` leads in a circle, or through over {MAX_BASES} recipes. Remove one.")
        chain[path] = _read_file(path)
    return chain


def read_recipe(path: Path) -> dict[str, Any]:
    """Return a recipe's settings, with those that it inherits."""
    return {name: value for lines in reversed(recipe_chain(path).values()) for name, value in lines.items()}
