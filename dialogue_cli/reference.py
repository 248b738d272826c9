"""Print the manual's page of flags, from the parser: `python -m dialogue_cli.reference > docs/command.md`."""

import argparse
from collections.abc import Iterator
from typing import Any

from .parser import build_parser

INTRODUCTION = """\
# The command's flags

`make docs` writes this page from the parser. The training scripts' flags are in their `--help`.

Results go to standard output or `--output`, and notices to standard error. The exit status is 0 for success, 1 for bad
input, 2 for a wrong flag, and 4 where the output was written but some tickets could not be judged.
"""
SHARED_BY = 2  # a flag that so many commands take alike is listed once


def _row(action: argparse.Action) -> str:
    value = (
        "|".join(map(str, action.choices))
        if action.choices
        else action.metavar or action.dest.upper() * (action.nargs != 0)
    )
    words = [*action.option_strings[-1:], *([value] if isinstance(value, str) else value)]
    text = (action.help or "").removesuffix(".")
    cells = [f"`{' '.join(words).strip()}{'…' * (action.nargs in ('+', '*'))}`", text[:1].upper() + text[1:]]
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _table(title: str, about: str, rows: list[str]) -> Iterator[str]:
    yield from ["", title, *["", about] * bool(about), *["", "| | |", "|---|---|", *rows] * bool(rows)]


def reference() -> str:
    parser: Any = build_parser()
    commands = parser._subparsers._group_actions[0].choices
    users: dict[str, list[str]] = {}
    for name, command in commands.items():
        for action in command._actions[1:]:  # the first is --help
            users.setdefault(_row(action), []).append(name)
    shared = {row: names for row, names in users.items() if len(names) >= SHARED_BY and row.startswith("| `-")}
    lines = [INTRODUCTION.rstrip()]
    for name, command in commands.items():
        own = [row for row in map(_row, command._actions[1:]) if row not in shared]
        lines += _table(f"## {name}", command.description, own)
    lines += ["", "## Shared flags"]
    for names in dict.fromkeys(map(tuple, shared.values())):
        lines += _table(f"For {', '.join(names)}:", "", [row for row in shared if tuple(shared[row]) == names])
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    print(reference(), end="")
