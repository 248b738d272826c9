"""A picture of one decision: the turns that decided it, then the graph and the comparators. Needs matplotlib."""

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
from irrgn_hf.pipeline_irrgn import RankedCandidate

from ..inference.explanation import MAX_TURNS, Explanation
from . import captions

MAX_OPTIONS = 8  # more would be unreadable; the picture says what it leaves out
CJK_FONTS = ("Noto Sans CJK SC", "Noto Sans CJK JP", "PingFang SC", "Microsoft YaHei", "SimHei", "WenQuanYi Zen Hei")
TURN_X, OPTION_X = 0.1, 0.9
FOR, AGAINST, PLAIN, CHOSEN = "#2a7ab0", "#d9822b", "#eef1f5", "#bfe8c6"
WIDTH, ROW_HEIGHT = 11, 0.55  # inches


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


def _wrap(text: str, width: int) -> str:
    text = "".join(c if c.isprintable() else " " for c in text[:400])
    wide = sum(unicodedata.east_asian_width(c) in "WF" for c in text) / max(1, len(text))
    return textwrap.fill(text, round(width / (1 + wide)), max_lines=3, placeholder=" …")


def _type_colour(index: int) -> Any:
    return matplotlib.colormaps["tab10" if index < 10 else "tab20b"](index % 20)


def _drawn_turns(decision: Explanation) -> list[int]:
    return list(range(len(decision.turns)))[-MAX_TURNS:]


def _drawn_options(decision: Explanation) -> list[RankedCandidate]:
    return sorted(decision.ranking[:MAX_OPTIONS], key=lambda option: option["index"])


def _draw_bars(axes: Any, texts: list[str], values: list[float], labels: list[str], colours: list[str]) -> None:
    axes.barh(range(len(texts)), values, height=0.55, color=colours)
    for row, (value, label) in enumerate(zip(values, labels, strict=True)):
        axes.annotate(label, (max(value, 0), row), (4, 0), textcoords="offset points", va="center")
    low, high = min(0, *values), max(1, *values)
    axes.set_yticks(range(len(texts)), [_wrap(text, 90) for text in texts], ha="left")
    axes.tick_params(axis="y", length=0, pad=430)
    axes.axvline(0, color="#667", linewidth=0.8)
    axes.set(xticks=[], xlim=(low, high + 0.9 * (high - low)), ylim=(len(texts) - 0.5, -0.5), frame_on=False)


def _draw_choice(figure: Any, decision: Explanation) -> None:
    turns, options = _drawn_turns(decision), decision.ranking[:MAX_OPTIONS]
    above, below = figure.subfigures(2, height_ratios=[len(options) + 1, len(turns) + 1])
    _heading(above, captions.headline(decision))
    _draw_bars(
        above.subplots(),
        [f"{option_letter(option['index'])}.  {restore_spacing(option['text'])}" for option in options],
        [option["score"] for option in options],
        [f"{option['score']:.0%}" for option in options],
        ["#4c9f5c", *["#aab"] * (len(options) - 1)],
    )
    changes = [decision.effects[turn].change if turn in decision.effects else 0.0 for turn in turns]
    _heading(below, captions.effects_caption(decision))
    _draw_bars(
        below.subplots(),
        [f"{decision.dropped_turns + turn + 1}.  {decision.turns[turn]}" for turn in turns],
        changes,
        [captions.effect_label(decision, turn) for turn in turns],
        [FOR if change > 0 else AGAINST for change in changes],
    )


def _heading(figure: Any, text: str) -> None:
    figure.suptitle(text, x=0.005, ha="left", size=11, weight="bold")


def _draw_graph(axes: Any, decision: Explanation) -> None:
    axes.set_axis_off()
    if decision.edges is None:
        axes.set_title("No graph")
        return
    turns, options, count = _drawn_turns(decision), _drawn_options(decision), len(decision.turns)
    chosen = count + decision.ranking[0]["index"]
    places = {turn: (TURN_X, 1 - (row + 0.5) / len(turns)) for row, turn in enumerate(turns)}
    places |= {count + o["index"]: (OPTION_X, 1 - (row + 0.5) / len(options)) for row, o in enumerate(options)}
    for node, place in places.items():
        name = f"turn {decision.dropped_turns + node + 1}" if node < count else option_letter(node - count)
        box = {"boxstyle": "round", "fc": CHOSEN if node == chosen else PLAIN, "ec": "#667"}
        axes.text(*place, name, bbox=box, ha="center", va="center", zorder=3)
    for turn in turns:
        types = decision.edges[turn, chosen]
        line: dict[str, Any] = {"color": _type_colour(int(types.argmax())), "linewidth": 0.4 + 2.4 * types.max()}
        axes.add_patch(FancyArrowPatch(places[turn], places[chosen], arrowstyle="-", shrinkA=0, shrinkB=0, **line))
    legend = captions.edge_types(decision, turns)
    handles = [Line2D([], [], color=_type_colour(kind), label=words) for kind, words in legend.items()]
    title = "Colour: an edge's likeliest type. Width: how likely.\nTypes are learned, and have no fixed meaning."
    axes.legend(handles=handles, title=title, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=2, frameon=False)
    axes.set_title(f"The edges into reply {captions.chosen_letter(decision)}")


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
    axes.set(title=f"Comparator {when} reasoning", xlabel="attends to (mean over heads)", ylabel="reply")


def _draw_layers(figure: Any, decision: Explanation) -> None:
    _heading(figure, captions.layers_caption(decision))
    graph, *maps = (part.subplots() for part in figure.subfigures(1, 3, width_ratios=[4, 3, 3]))
    _draw_graph(graph, decision)
    for axes, when in zip(maps, ("before", "after"), strict=True):
        _draw_attention(axes, decision.attention.get(when), [o["index"] for o in _drawn_options(decision)], when)


def _layers_height(decision: Explanation) -> float:
    return 2 + 0.3 * max(len(_drawn_turns(decision)), 6)


def draw_layers(decision: Explanation) -> Figure:
    """Draw the graph and the comparators alone. The figure's label is its alt text."""
    with matplotlib.rc_context(_style()):
        figure = Figure(figsize=(WIDTH, _layers_height(decision)), layout="constrained")
        _draw_layers(figure, decision)
    figure.set_label(captions.layers_text(decision, _drawn_turns(decision)))
    return figure


def draw_decision(decision: Explanation) -> Figure:
    """Draw the scores, each turn's effect, and then any layers. The figure's label is its alt text."""
    turns, options, total = (
        _drawn_turns(decision),
        _drawn_options(decision),
        decision.dropped_turns + len(decision.turns),
    )
    notes = [
        f"The last {len(turns)} of {total} turns are drawn." * (len(turns) < total),
        f"The best {len(options)} of {len(decision.ranking)} options are drawn."
        * (len(decision.ranking) > MAX_OPTIONS),
        "Some text was cut to fit the model." * any(option["truncated"] for option in decision.ranking),
    ]
    parts = {_draw_choice: ROW_HEIGHT * (len(turns) + len(options) + 2)}
    if captions.has_layers(decision):
        parts[_draw_layers] = _layers_height(decision)
    with matplotlib.rc_context(_style()):
        figure = Figure(figsize=(WIDTH, sum(parts.values())), layout="constrained")
        areas: Any = figure.subfigures(len(parts), squeeze=False, height_ratios=list(parts.values()))
        for draw, area in zip(parts, areas.flat, strict=True):
            draw(area, decision)
        figure.supxlabel(" ".join(filter(None, notes)), size=9)
    figure.set_label(captions.alt_text(decision, turns))
    return figure


def save_figure(figure: Figure, target: Any, kind: str) -> None:
    """Write `png`, `svg` or `pdf` to a path or a stream, with the figure's label as its title."""
    with matplotlib.rc_context(_style()), warnings.catch_warnings():
        if kind == "svg":  # its viewer supplies the fonts
            warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(target, format=kind, dpi=110, metadata={"Title": figure.get_label()})
