"""The Gradio page that `dialogue-hf demo` serves and the demo Space runs."""

import html
import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import gradio as gr
from PIL import Image

from dialogue_bert_hf.report import Analysis, render_report
from dialogue_bert_hf.transcripts import read_transcript
from irrgn_hf.drawing import draw_decision, save_figure
from irrgn_hf.explanation import explain
from irrgn_hf.items import option_letter

from . import DEFAULT_RANKER
from .card_examples import REPLIES, as_transcript, example_for
from .loading import choose_device, is_trained, load_pipeline


@contextmanager
def _shown_as_error() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise gr.Error(html.escape(str(error)), print_exception=False) from None  # Gradio renders it as HTML


def _rank_tab(pipe: Any, trained: bool) -> None:
    def rank(dialogue: str, candidates: str) -> tuple[list[list[str]], Any]:
        record = {
            "dialogue": dialogue,
            "candidates": [line.strip() for line in candidates.splitlines() if line.strip()],
        }
        with _shown_as_error():
            decision = explain(pipe, record) if trained else None
            ranking = decision.ranking if decision else pipe(record)
        if any(entry["truncated"] for entry in ranking):
            gr.Warning("Some text was cut to fit the model.")
        rows = [[option_letter(entry["index"]), entry["text"], f"{entry['score']:.1%}"] for entry in ranking]
        if decision is None:
            return rows, None
        png = io.BytesIO()
        save_figure(draw_decision(decision), png, "png")
        return rows, Image.open(png)

    if not trained:
        gr.Markdown("This is an untrained NLI classifier, so it has no reasoning to draw. A trained model has.")
    with gr.Row():
        dialogue = gr.Textbox(as_transcript(REPLIES["en"]), label="Dialogue, a turn on each line", lines=5)
        candidates = gr.Textbox("\n".join(REPLIES["en"]["candidates"]), label="Candidates, one on each line", lines=5)
    button = gr.Button("Rank", variant="primary")
    table = gr.Dataframe(headers=["Option", "Reply", "Score"], datatype="str", interactive=False, elem_id="ranking")
    picture = gr.Image(label="Reasoning", format="png", interactive=False, visible=trained, elem_id="reasoning")
    button.click(rank, [dialogue, candidates], [table, picture], api_name="rank")


def _support_tab(nuggets: Any, quality: Any) -> None:
    def analyze(chat: str) -> str:
        with _shown_as_error():
            dialogue = read_transcript(chat)
            cut = any(any(pipe.preprocess(dialogue)["truncated"]) for pipe in (nuggets, quality) if pipe)
            analysis = Analysis(
                "Your chat", dialogue["turns"], nuggets and nuggets(dialogue), quality and quality(dialogue), cut
            )
        page = html.escape("".join(render_report([analysis], overview=False)))
        return f'<iframe title="Result" sandbox srcdoc="{page}" style="width:100%;height:34rem;border:0"></iframe>'

    if not (nuggets or quality):
        gr.Markdown("This page was started without a nugget or quality model. Give one, or both, with `--model`.")
        return
    example = as_transcript(example_for("nugget-detection", "en"))
    chat = gr.Textbox(example, label="Chat, with customer: or helpdesk: before each turn", lines=7)
    gr.Button("Analyze", variant="primary").click(analyze, chat, gr.HTML(elem_id="analysis"), api_name="analyze")


def build_demo(models: Sequence[str], device: str | None = None) -> gr.Blocks:
    """Make the page for at most one model of each task. Without any, it ranks with the untrained NLI classifier."""
    pipes: dict[str, Any] = {}
    trained = False
    for name in models or [DEFAULT_RANKER]:
        pipe = load_pipeline(name, choose_device(device))
        if pipes.setdefault(pipe.task, pipe) is not pipe:
            raise ValueError(f"{name} is a second {pipe.task} model. Give one for each task.")
        trained |= pipe.task == "response-selection" and is_trained(name)
    ranker = pipes.get("response-selection")
    with gr.Blocks(title="dialogue-hf", analytics_enabled=False, delete_cache=(3600, 3600)) as page:
        gr.Markdown("# dialogue-hf")
        if ranker:
            with gr.Tab("Rank replies"):
                _rank_tab(ranker, trained)
        with gr.Tab("Support chat"):
            _support_tab(pipes.get("nugget-detection"), pipes.get("dialogue-quality"))
    return page


def launch(page: gr.Blocks, **options: Any) -> Any:
    """Serve the page with the system's fonts, and never through a public Gradio link."""
    theme = gr.themes.Default(font=["system-ui", "sans-serif"], font_mono=["monospace"])
    return page.launch(theme=theme, share=False, **options)
