"""A Gradio page that computes a metric. To use it, copy it into the metric's Space as `app.py`."""

import html
import json
import re
from pathlib import Path
from typing import Any

import evaluate
import gradio as gr


def build_page(folder: Path) -> gr.Interface:
    card = (folder / "README.md").read_text(encoding="utf-8").split("---\n", 2)[2]
    name = re.findall(r'evaluate\.load\(".*/(\w+)"\)', card)[0]
    example = re.findall(r"predictions=(.*), references=(.*)\)", card)[0]
    metric = evaluate.load(str(folder / f"{name}.py"))

    def compute(predictions: str, references: str) -> Any:
        try:
            return metric.compute(predictions=json.loads(predictions), references=json.loads(references))
        except (ValueError, TypeError, IndexError) as error:
            raise gr.Error(html.escape(f"Give two JSON lists, as in the example. {error}")) from None

    inputs = [
        gr.Textbox(value, label=label) for label, value in zip(("predictions", "references"), example, strict=True)
    ]
    return gr.Interface(compute, inputs, gr.JSON(), article=card, flagging_mode="never", analytics_enabled=False)


if __name__ == "__main__":
    build_page(Path(__file__).parent).launch()
