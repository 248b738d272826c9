"""A picture of one decision: the graph with its edge types, and the comparators' attention. Needs matplotlib."""

import textwrap
import unicodedata
import warnings
from typing import Any

import matplotlib
import numpy as np
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch

from irrgn_hf.items import option_letter, restore_spacing

from ..inference.explanation import Explanation

MAX_TURNS, MAX_OPTIONS = 12, 8  # more would be unreadable; the picture says what it leaves out
CJK_FONTS = ("Noto Sans CJK SC", "Noto Sans CJK JP", "PingFang SC", "Microsoft YaHei", "SimHei", "WenQuanYi Zen Hei")
TURN_X, OPTION_X = 0.42, 0.64


def _style() -> Any:
    installed = set(font_manager.get_font_names())
    fonts = ["DejaVu Sans", *(name for name in CJK_FONTS if name in installed)]
    # Users' text stays text: `$` starts no formula, and an SVG keeps the words for its viewer's fonts.
    return {
        "font.family": fonts,
        "font.size": 9,
        "text.parse_math": False,
        "text.usetex": False,
        "svg.fonttype": "none",
    }


def _wrap(text: str) -> str:
    text = "".join(c if c.isprintable() else " " for c in text[:400])
    wide = sum(unicodedata.east_asian_width(c) in "WF" for c in text) / max(1, len(text))
    return textwrap.fill(text, round(44 / (1 + wide)), max_lines=3, placeholder=" …")


def _type_colour(index: int) -> Any:
    return matplotlib.colormaps["tab10" if index < 10 else "tab20b"](index % 20)


def _draw_graph(axes: Any, decision: Explanation, turns: list[int], options: list[dict[str, Any]]) -> None:
    count = len(decision.turns)
    places = {turn: (TURN_X, 1 - (row + 0.5) / len(turns)) for row, turn in enumerate(turns)}
    places |= {count + o["index"]: (OPTION_X, 1 - (row + 0.5) / len(options)) for row, o in enumerate(options)}
    node = {"ha": "center", "va": "center", "zorder": 3}
    for turn in turns:
        name = f"u{decision.dropped_turns + turn + 1}"
        axes.text(*places[turn], name, bbox={"boxstyle": "circle", "fc": "#eef1f5", "ec": "#667"}, **node)
        axes.text(0, places[turn][1], _wrap(decision.turns[turn]), va="center")
    for option in options:
        x, y = places[count + option["index"]]
        best = option is decision.ranking[0]
        box = {"boxstyle": "square,pad=0.5", "fc": "#bfe8c6" if best else "#eef1f5", "ec": "#667"}
        axes.text(x, y, option_letter(option["index"]), bbox=box, **node)
        text = f"{option['score']:.0%}  {restore_spacing(option['text'])}"
        axes.text(x + 0.025, y, _wrap(text), va="center", weight="bold" if best else "normal")
    axes.set_axis_off()
    if decision.edges is None:
        remedy = "" if decision.attention else " Train with --plain_head false to get one."
        axes.set_title(f"This model has no graph, and so no edges.{remedy}")
        return
    seen = set()
    for source, target in ((s, t) for s in turns for t in places if s != t):
        types = decision.edges[source, target]
        kind = int(types.argmax())
        seen.add(kind)
        # Both directions between two utterances bend to the left, one more than the other.
        bend = 0 if target >= count else 0.5 if source < target else -0.3
        line: dict[str, Any] = {"color": _type_colour(kind), "linewidth": 0.4 + 1.8 * types[kind], "mutation_scale": 9}
        shape: dict[str, Any] = {
            "arrowstyle": "-|>",
            "connectionstyle": f"arc3,rad={bend}",
            "shrinkA": 12,
            "shrinkB": 12,
        }
        axes.add_patch(FancyArrowPatch(places[source], places[target], alpha=0.8, **line, **shape))
    handles = [Line2D([], [], color=_type_colour(kind), label=f"type {kind}") for kind in sorted(seen)]
    axes.legend(handles=handles, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=8, frameon=False)
    axes.set_title("Each edge has the colour of its likeliest type, and is thicker the likelier that is")


def _draw_attention(axes: Any, attention: np.ndarray | None, indices: list[int], when: str) -> None:
    if attention is None:
        axes.set_axis_off()
        axes.set_title(f"No comparator {when} reasoning")
        return
    shown, letters = attention[np.ix_(indices, indices)], [option_letter(index) for index in indices]
    axes.imshow(shown, cmap="Blues", vmin=0, vmax=1)
    for (row, column), value in np.ndenumerate(shown):
        axes.text(column, row, f"{value:.2f}", ha="center", va="center", size=7, color="w" if value > 0.6 else "k")
    axes.set_xticks(range(len(indices)), letters)
    axes.set_yticks(range(len(indices)), letters)
    axes.set(title=f"Comparator {when} reasoning (mean over heads)", xlabel="attends to", ylabel="option")


def draw_decision(decision: Explanation) -> Figure:
    turns = list(range(len(decision.turns)))[-MAX_TURNS:]
    options = sorted(decision.ranking[:MAX_OPTIONS], key=lambda option: option["index"])
    total = decision.dropped_turns + len(decision.turns)
    notes = [
        f"The last {len(turns)} of {total} turns are drawn." * (len(turns) < total),
        f"The best {len(options)} of {len(decision.ranking)} options are drawn."
        * (len(decision.ranking) > MAX_OPTIONS),
        "Some text was cut to fit the model." * any(option["truncated"] for option in decision.ranking),
    ]
    height = 0.6 + 0.62 * max(len(turns), len(options), 3)
    with matplotlib.rc_context(_style()):
        figure = Figure(figsize=(11, height + 3 if decision.attention else height), layout="constrained")
        if decision.attention:
            axes = figure.subplot_mosaic([["graph", "graph"], ["before", "after"]], height_ratios=[height, 2.8])
            for when in ("before", "after"):
                _draw_attention(axes[when], decision.attention.get(when), [option["index"] for option in options], when)
        else:
            axes = figure.subplot_mosaic([["graph"]])
        _draw_graph(axes["graph"], decision, turns, options)
        figure.supxlabel(" ".join(filter(None, notes)), size=9)
    return figure


def save_figure(figure: Figure, target: Any, kind: str) -> None:
    """Write `png`, `svg` or `pdf` to a path or a stream."""
    with matplotlib.rc_context(_style()), warnings.catch_warnings():
        if kind == "svg":  # its viewer supplies the fonts
            warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(target, format=kind, dpi=110)
