"""The demo's tab that ranks replies."""

import base64
import html
import io
from typing import Any

import gradio as gr
from PIL import Image

from dialogue_common.common_messages import SIDES, sender_key
from dialogue_common.common_processing import INSTRUCTION_ROLES
from hub_cards.card_examples import REPLIES, as_transcript
from irrgn_hf.items import option_letter, read_item

from ..data.replies import read_replies
from ..data.transcripts import transcript_chat
from ..inference.explanation import Explanation, explain
from ..inference.ranking import FITS, Reranker
from ..reports import captions
from ..reports.drawing import draw_decision, draw_layers, save_figure
from .demo_parts import alert, for_the_page, lines_of, table

MAX_CANDIDATES = 100
MEANINGS = (
    "<p><b>Score</b> is a reply's share among these candidates, so the scores add up to 100% even if all are bad. "
    "<b>Fit</b> is how likely the reply is to suit the dialogue and the context, whatever the others are.</p>"
)


def _png(figure: Any) -> io.BytesIO:
    save_figure(figure, stream := io.BytesIO(), "png")
    return stream


def _with_names(dialogue: str) -> Any:
    """Keep names such as `Red:` in the text, since a reply may speak of them. A role such as `Agent:` is no name."""
    chat = transcript_chat(dialogue) or []
    for message in chat:
        if sender_key(name := message["role"]) not in (*SIDES, *INSTRUCTION_ROLES):
            message["content"] = f"{name}: {message['content']}"
    return chat or dialogue


def _record(dialogue: str, candidates: str, context: str = "") -> Any:
    if not dialogue.strip():
        raise ValueError("The dialogue is empty. Write a turn on each line.")
    if not 0 < len(lines := lines_of(candidates)) <= MAX_CANDIDATES:
        raise ValueError(f"Write 1 to {MAX_CANDIDATES} candidates, one on each line.")
    (record,) = read_replies({"dialogue": _with_names(dialogue), "candidates": lines, "context": context or ""})
    record.read(read_item)
    return record.data


def _verdict(decision: Explanation) -> str:
    fits = [entry["fit"] for entry in decision.ranking if entry["fit"] is not None]
    if fits and max(fits) < FITS:
        return f"No reply fits: each one's Fit is below {FITS:.0%}."
    return f"Reply {captions.chosen_letter(decision)} is the best."


def _ranking_table(decision: Explanation) -> str:
    rows = [
        (f"{entry['score']:.1%}", "" if entry["fit"] is None else f"{entry['fit']:.1%}", text)
        for entry in decision.ranking
        for text in [f"{option_letter(entry['index'])}. {entry['text']}"]
    ]
    return table("ranking", _verdict(decision), ["Score", "Fit", "Reply"], rows) + MEANINGS


def _turns_table(decision: Explanation, record: Any) -> str:
    item, dropped, rows = read_item(record), decision.dropped_turns, []
    for number, (sender, text) in enumerate(zip(item.senders, item.turns, strict=True)):
        effect = decision.effects.get(number - dropped)
        figure = "not read" if number < dropped else f"{100 * effect.points:+.1f}" if effect else ""
        name = f"{sender}: " if sender and not text.startswith(f"{sender}: ") else ""
        rows.append((figure, f"{number + 1}. {name}{text}"))
    note = f"A turn's figure is the points of Score that reply {captions.chosen_letter(decision)} loses without it."
    return table("turn-effects", "The turns", ["Effect", "Turn"], rows) + f"<p>{note}</p>" * bool(decision.effects)


def _decision_page(decision: Explanation, record: Any) -> str:
    page = _ranking_table(decision)
    if dropped := decision.dropped_turns:
        page += alert(f"The chat is too long for the model, which did not read the first {dropped} of its turns.")
    elif any(entry["truncated"] for entry in decision.ranking):
        page += alert("A text is too long for the model, which read only a part of it.")
    page += _turns_table(decision, record)
    if captions.has_layers(decision):
        figure = draw_layers(decision)
        data, text = base64.b64encode(_png(figure).getvalue()).decode(), html.escape(str(figure.get_label()))
        picture = f'<img src="data:image/png;base64,{data}" alt="{text}" style="max-width:100%">'
        page += f"<details><summary>Inside the model</summary>{picture}</details>"
    return page


def rank_tab(reranker: Reranker) -> None:
    def show(dialogue: str, candidates: str, context: str) -> str:
        try:
            return _decision_page(explain(reranker, record := _record(dialogue, candidates, context)), record)
        except ValueError as error:
            return alert(error)

    def rank(dialogue: str, candidates: str) -> tuple[list[list[str]], Any]:
        """The route `/rank`, for programs."""
        try:
            (record,) = read_replies({"dialogue": dialogue, "candidates": lines_of(candidates)})
            decision = explain(reranker, record.data)
        except ValueError as error:  # Gradio renders it as HTML
            raise gr.Error(html.escape(for_the_page(error)), print_exception=False) from None
        rows = [[option_letter(entry["index"]), entry["text"], f"{entry['score']:.1%}"] for entry in decision.ranking]
        return rows, Image.open(_png(draw_decision(decision)))

    context = gr.Textbox(
        "", label="Context, if any", placeholder="A policy or a passage that the reply must agree with"
    )
    with gr.Row():
        dialogue = gr.Textbox(as_transcript(REPLIES["en"]), label="Dialogue, a turn on each line", lines=5)
        candidates = gr.Textbox("\n".join(REPLIES["en"]["candidates"]), label="Candidates, one on each line", lines=5)
    button, result = gr.Button("Rank", variant="primary"), gr.HTML(elem_id="ranked")
    button.click(show, [dialogue, candidates, context], result, api_visibility="private")
    picture = gr.Image(label="Reasoning", format="png", visible=False)
    rows = gr.Dataframe(headers=["Option", "Reply", "Score"], datatype="str", visible=False)
    gr.Button(visible=False).click(rank, [dialogue, candidates], [rows, picture], api_name="rank")
