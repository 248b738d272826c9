"""The Gradio page that `dialogue-hf demo` serves and the demo Space runs."""

import html
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import gradio as gr

from hub_cards.card_examples import BANK, as_transcript, example_for
from irrgn_hf.items import Item, split_dialogue

from ..data.records import Source
from ..data.senders import IGNORE, Message
from ..data.tickets import read_tickets
from ..data.transcripts import transcript_chat
from ..inference.analysis import Analyzer
from ..inference.loading import Model
from ..inference.ranking import Reranker
from ..inference.runner import Runner
from ..inference.suggestions import ReplyBank
from ..notices import capturing_notices
from ..pretrained.adapters import REPLIES
from ..reports.report import render_report
from .demo_parts import STYLE, alert, chat_messages, for_the_page, lines_of, staff_field, staff_options, table
from .demo_rank import rank_tab
from .served_models import ServedModels, load_served_models

MAX_TICKETS, MAX_TYPED_REPLIES, MAX_UPLOAD = 500, 2000, "50mb"


def _suggestion_page(answer: dict[str, Any], turns: list[dict[str, Any]], names: list[str], has_threshold: bool) -> str:
    verdict = "The model is confident." if answer["confident"] else "The model is not confident: let a person choose."
    replies = [(f"{entry['score']:.1%}", entry["text"]) for entry in answer["suggestions"]]
    effects = [(f"{100 * turn['effect']:+.1f}", f"{names[turn['turn']]}: {turn['text']}") for turn in turns]
    unread = f" The model did not read the first {turns[0]['turn']} turns." if turns and turns[0]["turn"] else ""
    return (
        f"<p>{verdict if has_threshold else 'This model has not learned from your chats: let a person choose.'}</p>"
        + table("suggestions", "Suggestions", ["Score", "Reply"], replies)
        + "<p><b>Score</b> is how likely this is the reply to send.</p>"
        + table("effects", "The turns", ["Effect", "Turn"], effects)
        + f"<p>A turn's figure is the points of Score that the first suggestion loses without it.{unread}</p>"
    )


def _waiting_chat(chat: str, staff: str) -> list[Message]:
    """Read a chat as the support tab does or, where no line names a sender, as turns that end with the customer's."""
    if transcript_chat(chat) or not (turns := split_dialogue(chat)):
        return [message for message in chat_messages(chat, staff) if message.side != IGNORE]
    return [Message(side.title(), side, text) for side, text in zip(Item(turns, []).sides, turns, strict=True)]


def _suggest_tab(models: ServedModels, runner: Runner) -> None:
    @cache
    def suggester() -> Any:
        if models.bank is not None:
            return models.bank.pipe
        return runner.load(models.suggester, "suggest")

    def show(chat: str, typed: str, staff: str) -> str:
        lines = lines_of(typed)
        try:
            if len(lines) > MAX_TYPED_REPLIES or not (lines or models.bank):
                raise ValueError(f"Write 1 to {MAX_TYPED_REPLIES:,} replies, one on each line.")
            messages = _waiting_chat(chat, staff)
            turns, names = [{"sender": m.side, "utterances": [m.text]} for m in messages], [m.sender for m in messages]
            bank = models.bank if models.bank and not lines else ReplyBank(lines, suggester(), device=runner.device)
            has_threshold = bank.pipe.model.config.confidence_threshold is not None
            return _suggestion_page(bank.suggest(turns), bank.turns_that_mattered(turns), names, has_threshold)
        except (ValueError, OSError) as error:
            return alert(error)

    with gr.Row():
        chat = gr.Textbox(as_transcript(example_for("nugget-detection", "en")), label="The chat so far", lines=6)
        label = f"Replies to use in place of the bank's {len(models.bank):,}" if models.bank else "Canned replies"
        typed = gr.Textbox("" if models.bank else "\n".join(BANK), label=f"{label}, one on each line", lines=6)
    staff = staff_field()
    button, result = gr.Button("Suggest", variant="primary"), gr.HTML(elem_id="suggested")
    button.click(show, [chat, typed, staff], result, api_visibility="private")


def _support_tab(judges: list[Model], runner: Runner) -> None:
    @cache
    def analyzer() -> Analyzer:
        """Return the analyzer, made at the first request so that someone who only ranks downloads no judge."""
        return Analyzer(runner, judges)

    def report(chat: str, staff: str, export: str | None) -> str:
        options = staff_options(staff, chat)
        source: Any = export
        if not export:
            chat_messages(chat, staff)  # its error needs no place in a file
            source = {"id": "Your chat", "transcript": chat}
        with capturing_notices() as notices:
            tickets = list(read_tickets(source, options))
        if len(tickets) > MAX_TICKETS or not tickets:
            raise ValueError(f"The file has {len(tickets):,} tickets, and this page takes 1 to {MAX_TICKETS}.")
        for ticket in tickets:
            ticket.read(len)
            ticket.source = Path(ticket.source).name
        shown = [for_the_page(notice) for notice in notices]
        doubts = [notice for notice in shown if export and "no sender is called" in notice]
        analyses = [analysis for analysis, _ in analyzer().analyses(tickets)]
        return "".join(render_report(analyses, overview=bool(export), run={"notices": shown, "warnings": doubts}))

    def show_report(chat: str, staff: str = "", export: str | None = None) -> str:
        try:
            page = report(chat, staff, export)
        except (ValueError, OSError) as error:
            text = str(error).replace(f"{Path(export).parent}/", "") if export else str(error)
            return alert(text)
        page = html.escape(page.replace(f"{Path(export).parent}/", "") if export else page)
        frame = 'title="Result" sandbox="allow-scripts allow-downloads" style="width:100%;height:44rem;border:0"'
        return f'<iframe {frame} srcdoc="{page}"></iframe>'

    example = as_transcript(example_for("nugget-detection", "en"))
    with gr.Row():
        chat = gr.Textbox(example, label="Chat, with a sender and a colon before each turn", lines=7)
        export = gr.File(label="Or a helpdesk's export, which is read in place of the chat", height=200)
    staff = staff_field()
    button, result = gr.Button("Analyze", variant="primary"), gr.HTML(elem_id="analysis", padding=False)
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
    served = load_served_models(runner, models or [REPLIES], bank, **options)
    with gr.Blocks(title="dialogue-hf", analytics_enabled=False, delete_cache=(3600, 3600)) as page:
        gr.HTML(f"{STYLE}<h1>dialogue-hf</h1>")
        if served.ranker is not None:
            with gr.Tab("Rank replies"):
                rank_tab(Reranker(runner, served.ranker))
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
