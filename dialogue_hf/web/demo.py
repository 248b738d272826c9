"""The Gradio page that `dialogue-hf demo` serves and the demo Space runs."""

import base64
import html
import io
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import gradio as gr
import pandas as pd
from PIL import Image

from hub_cards.card_examples import BANK, REPLIES, as_transcript, example_for
from irrgn_hf.items import option_letter

from ..data.options import TicketOptions
from ..data.records import Source
from ..data.replies import read_replies
from ..data.senders import Senders
from ..data.tickets import read_tickets
from ..data.transcripts import transcript_messages
from ..inference.analysis import Analyzer
from ..inference.explanation import Explanation, explain
from ..inference.loading import Model
from ..inference.ranking import Reranker
from ..inference.runner import Runner
from ..inference.suggestions import ReplyBank
from ..notices import capturing_notices, respell
from ..pretrained.adapters import REPLIES as DEFAULT_RANKER
from ..reports import captions
from ..reports.drawing import draw_decision, draw_layers, save_figure
from ..reports.report import render_report
from .served_models import ServedModels, load_served_models

MAX_TICKETS, MAX_TYPED_REPLIES, MAX_UPLOAD = 500, 2000, "50mb"
# The readers' remedies that name options, which this page lacks.
SENDER_REMEDY = re.compile(r"(Assign each|Name the \w+) with `[^.]*_senders=`\.")
OPTION_REMEDY = re.compile(r" \([^()]*`\w+=[^`]*`[^()]*\)|(?<=\.) (?:[^.`]|`[^`]*`)*`\w+=[^`]*`(?:[^.`]|`[^`]*`)*\.")
STAFF_REMEDY = "Write the staff's names under “Who is staff”."
RANKING_COLUMNS = ["Score", "Fit", "Option", "Reply"]


def for_the_page(message: object, sender_remedy: str) -> str:
    """Return a message whose remedy names this page's field. One that needs an option points to the command."""
    text = SENDER_REMEDY.sub(sender_remedy, str(message))
    text = OPTION_REMEDY.sub(
        lambda found: "" if found[0].startswith(" (") else " The command has an option for that.", text
    )
    return respell(text, lambda name, _: name.replace("_", " "))


def _alert(error: object) -> str:
    style = "border:2px solid #c33;border-radius:6px;padding:.6rem;overflow-wrap:anywhere"
    return f'<p role="alert" style="{style}">{html.escape(str(error))}</p>'


def _table(name: str, caption: str, rows: list[tuple[str, str]]) -> str:
    cells = "".join(
        f'<tr><td style="text-align:right;white-space:nowrap">{figure}'
        f'<td style="overflow-wrap:anywhere;width:100%">{html.escape(text)}'
        for figure, text in rows
    )
    return f'<h3>{caption}</h3><table id="{name}" style="width:100%">{cells}</table>'


def _png(figure: Any) -> io.BytesIO:
    save_figure(figure, stream := io.BytesIO(), "png")
    return stream


def _decision_page(decision: Explanation) -> str:
    page = f"<p>{captions.headline(decision)}</p>"
    if decision.effects:
        rows = [
            (
                captions.effect_label(decision, n).replace(" (", "<br>("),
                f"{decision.dropped_turns + n + 1}. {decision.turns[n]}",
            )
            for n in decision.effects
        ]
        page += _table("turn-effects", captions.effects_caption(decision), rows)
    if captions.has_layers(decision):
        figure = draw_layers(decision)
        data = base64.b64encode(_png(figure).getvalue()).decode()
        page += f'<img src="data:image/png;base64,{data}" alt="{html.escape(str(figure.get_label()))}">'
    return page


def _rank_tab(reranker: Reranker) -> None:
    def decide(dialogue: str, candidates: str) -> Explanation:
        lines = [line.strip() for line in candidates.splitlines() if line.strip()]
        (record,) = read_replies({"dialogue": dialogue, "candidates": lines})
        return explain(reranker, record.data)

    def show(dialogue: str, candidates: str) -> tuple[str, Any, str]:
        try:
            decision = decide(dialogue, candidates)
        except ValueError as error:
            return _alert(for_the_page(error, "")), pd.DataFrame(columns=RANKING_COLUMNS), ""
        rows = [
            [entry["score"], entry["fit"], option_letter(entry["index"]), entry["text"]] for entry in decision.ranking
        ]
        note = "Some text was cut to fit the model." * any(entry["truncated"] for entry in decision.ranking)
        # The cells hold numbers, which sort as numbers, and only look like percentages.
        table = pd.DataFrame(rows, columns=RANKING_COLUMNS).style.format("{:.1%}", ["Score", "Fit"], na_rep="")
        return note, table, _decision_page(decision)

    def rank(dialogue: str, candidates: str) -> tuple[list[list[str]], Any]:
        """The route `/rank`, for programs."""
        try:
            decision = decide(dialogue, candidates)
        except ValueError as error:
            raise gr.Error(html.escape(str(error)), print_exception=False) from None  # Gradio renders it as HTML
        rows = [[option_letter(entry["index"]), entry["text"], f"{entry['score']:.1%}"] for entry in decision.ranking]
        return rows, Image.open(_png(draw_decision(decision)))

    with gr.Row():
        dialogue = gr.Textbox(as_transcript(REPLIES["en"]), label="Dialogue, a turn on each line", lines=5)
        candidates = gr.Textbox("\n".join(REPLIES["en"]["candidates"]), label="Candidates, one on each line", lines=5)
    button, message = gr.Button("Rank", variant="primary"), gr.HTML(elem_id="message")
    table = gr.Dataframe(
        headers=RANKING_COLUMNS,
        datatype=["number", "number", "str", "str"],
        column_widths=["20%", "18%", "20%", "42%"],
        wrap=True,
        interactive=False,
        elem_id="ranking",
    )
    reasons = gr.HTML(elem_id="reasoning")
    button.click(show, [dialogue, candidates], [message, table, reasons], api_visibility="private")
    picture = gr.Image(label="Reasoning", format="png", visible=False)
    rows = gr.Dataframe(headers=["Option", "Reply", "Score"], datatype="str", visible=False)
    gr.Button(visible=False).click(rank, [dialogue, candidates], [rows, picture], api_name="rank")


def _suggestion_page(answer: dict[str, Any], turns: list[dict[str, Any]], has_threshold: bool) -> str:
    verdict = "The model is confident." if answer["confident"] else "The model is not confident: let a person choose."
    replies = [(f"{entry['score']:.1%}", entry["text"]) for entry in answer["suggestions"]]
    effects = [(f"{100 * turn['effect']:+.1f}", f"{turn['sender'].title()}: {turn['text']}") for turn in turns]
    return (
        f"<p>{verdict if has_threshold else 'This model has no fitted threshold, so it is never confident.'}</p>"
        + _table("suggestions", "Suggestions, with the probability that each is right", replies)
        + _table("effects", "The turns that mattered", effects)
        + "<p>A turn's figure is the points that the first suggestion's probability loses without it.</p>"
    )


def _suggest_tab(models: ServedModels, runner: Runner) -> None:
    @cache
    def suggester() -> Any:
        if models.bank is not None:
            return models.bank.pipe
        return runner.load(models.suggester, "suggest")

    def show(chat: str, typed: str) -> str:
        lines = [line for line in typed.splitlines() if line.strip()]
        try:
            if len(lines) > MAX_TYPED_REPLIES or not (lines or models.bank):
                raise ValueError(
                    f"Write 1 to {MAX_TYPED_REPLIES:,} replies, one on each line. For more, start the page with a bank."
                )
            bank = models.bank if models.bank and not lines else ReplyBank(lines, suggester(), device=runner.device)
            has_threshold = bank.pipe.model.config.confidence_threshold is not None
            return _suggestion_page(bank.suggest(chat), bank.turns_that_mattered(chat), has_threshold)
        except (ValueError, OSError) as error:
            return _alert(for_the_page(error, "Start each turn with Customer: or Agent:"))

    with gr.Row():
        chat = gr.Textbox(as_transcript(example_for("nugget-detection", "en")), label="The chat so far", lines=6)
        label = f"Replies to use in place of the bank's {len(models.bank):,}" if models.bank else "Canned replies"
        typed = gr.Textbox("" if models.bank else "\n".join(BANK), label=f"{label}, one on each line", lines=6)
    button, result = gr.Button("Suggest", variant="primary"), gr.HTML(elem_id="suggested")
    button.click(show, [chat, typed], result, api_visibility="private")


def _support_tab(judges: list[Model], runner: Runner) -> None:
    @cache
    def analyzer() -> Analyzer:
        """Return the analyzer, made at the first request so that someone who only ranks downloads no judge."""
        return Analyzer(runner, judges)

    def report(chat: str, staff: str, export: str | None) -> str:
        names = [name.strip() for name in (staff or "").split(",") if name.strip()]
        options = TicketOptions(helpdesk_senders=names, other_senders="customer" if names else None)
        source: Any = export
        if not export:
            transcript_messages(chat, Senders(options))  # its error needs no place in a file
            source = {"id": "Your chat", "transcript": chat}
        with capturing_notices() as notices:
            tickets = list(read_tickets(source, options))
        if len(tickets) > MAX_TICKETS or not tickets:
            raise ValueError(f"The file has {len(tickets):,} tickets, and this page takes 1 to {MAX_TICKETS}.")
        for ticket in tickets:
            ticket.read(len)
            ticket.source = Path(ticket.source).name
        shown = [for_the_page(notice, STAFF_REMEDY) for notice in notices]
        analyses = [analysis for analysis, _ in analyzer().analyses(tickets)]
        return "".join(render_report(analyses, overview=bool(export), run={"notices": shown}))

    def show_report(chat: str, staff: str = "", export: str | None = None) -> str:
        try:
            page = report(chat, staff, export)
        except (ValueError, OSError) as error:
            text = str(error).replace(f"{Path(export).parent}/", "") if export else str(error)
            return _alert(for_the_page(text, STAFF_REMEDY))
        page = html.escape(page.replace(f"{Path(export).parent}/", "") if export else page)
        frame = 'title="Result" sandbox="allow-scripts allow-downloads" style="width:100%;height:44rem;border:0"'
        return f'<iframe {frame} srcdoc="{page}"></iframe>'

    example = as_transcript(example_for("nugget-detection", "en"))
    with gr.Row():
        chat = gr.Textbox(example, label="Chat, with a sender and a colon before each turn", lines=7)
        export = gr.File(label="Or a helpdesk's export, which is read in place of the chat", height=200)
    staff = gr.Textbox("", label="Who is staff", placeholder="Names, with commas between. All others are customers.")
    button, result = gr.Button("Analyze", variant="primary"), gr.HTML(elem_id="analysis")
    button.click(show_report, [chat, staff, export], result, api_visibility="private")
    gr.Button(visible=False).click(lambda chat: show_report(chat), chat, result, api_name="analyze")


def build_demo(
    models: Sequence[Model],
    device: str | None = None,
    bank: Source = None,
    precision: str | None = None,
    **options: Any,
) -> gr.Blocks:
    """Make the page for at most one model of each task. Without any, it has the default ranker and the checks."""
    runner = Runner([], device, precision=precision)
    served = load_served_models(runner, models or [DEFAULT_RANKER], bank, **options)
    with gr.Blocks(title="dialogue-hf", analytics_enabled=False, delete_cache=(3600, 3600)) as page:
        gr.Markdown("# dialogue-hf")
        if served.ranker is not None:
            with gr.Tab("Rank replies"):
                _rank_tab(Reranker(runner, served.ranker))
        if served.ranker is not None or served.bank is not None:
            with gr.Tab("Suggest replies"):
                _suggest_tab(served, runner)
        with gr.Tab("Support chat"):
            _support_tab(served.judges, runner)
    return page


def launch(page: gr.Blocks, **options: Any) -> Any:
    """Serve the page with the system's fonts, never through a public Gradio link, and with no history of its runs."""
    theme = gr.themes.Default(font=["system-ui", "sans-serif"], font_mono=["monospace"])
    try:
        return page.launch(theme=theme, share=False, **{"run_history": False, "max_file_size": MAX_UPLOAD, **options})
    except OSError as error:
        if "Cannot find empty port" not in str(error):
            raise
        port = options.get("server_port") or "7860 and those after it"
        raise OSError(f"The port {port} is in use, or not open on this `host=`. Give another with `port=`.") from None
