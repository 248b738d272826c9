"""A model's card, written from what its run measured and from the model's own answers."""

import dataclasses
import html
import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jinja2
import torch
import transformers
from huggingface_hub import EvalResult, ModelCardData

from dialogue_bert_hf.metrics.citation import CITATION as DIALOGUE_BERT_PAPER
from irrgn_hf.metrics.citation import CITATION as IRRGN_PAPER

from .card_examples import example_for
from .corpora import Corpus
from .metadata import PIPELINE_TAG

HERE = Path(__file__).parent
MEASURE = re.compile(r"eval_((?:safe_|other_)?recall_at_[0-9]+|mrr|map|ndcg|jsd|rnss|(?:nmd|rsnod)(?:_.+)?)", re.DOTALL)
MODEL_LINE = re.compile(r'^MODEL = ".*"', re.MULTILINE)
MODEL_REQUIREMENTS = "torch>=2.13,<3\ntransformers>=5.27.1,<6\n"
# What `train` measures, and of what.
MEASURES = {
    "rank_correlation": "rank correlation", "auc": "AUC", "f1": "macro F1", "accuracy": "accuracy",
    "recall_at_1": "R@1", "recall_at_3": "R@3", "mrr": "MRR",
}  # fmt: skip
SYSTEMS = {
    "model": "this model", "checks": "the checks alone", "length": "the length alone", "average": "the average",
    "cosine": "cosine similarity", "frequent": "the most frequent replies", "untrained": "the untrained model",
    "chance": "chance", "untouched": "the untouched support model",
}  # fmt: skip


@dataclass
class RunFacts:
    """What a training run knows. What is `None` or empty is left out of the card, never guessed."""

    results: dict[str, Any] = field(default_factory=dict)
    hyperparameters: dict[str, Any] = field(default_factory=dict)
    training_data: Corpus | None = None
    evaluation_data: Corpus | None = None
    evaluation_split: str = "dev"
    hardware: str | None = None
    language: str | None = None
    license: str | None = None


def measure_name(key: str) -> str:
    """Return a measure's key as a title, such as `R@1, safe answers` or `NMD A`."""
    metric, _, criterion = key.partition("_")
    if metric in ("safe", "other"):
        return f"{measure_name(criterion)}, {metric} answers"
    if metric == "ndcg":
        return "nDCG"
    return key.replace("recall_at_", "R@") if metric == "recall" else f"{metric.upper()} {criterion}".strip()


def with_interval(score: dict[str, Any]) -> str:
    return "{:.2f} ({:.2f} to {:.2f})".format(score["value"], *score["interval"])


def plain(value: Any) -> str:
    """Make a user's text stay text in Markdown."""
    return re.sub(r"([\\`*_\[\]|~$!])", r"\\\1", html.escape(" ".join(str(value).split()), quote=False))


def model_line(name: str) -> str:
    return f"MODEL = {json.dumps(name)}".replace("`", "\\u0060")


def _answers(task: str, result: Any) -> dict[str, dict[str, float]]:
    """The model's own answer to the example, as probabilities under titles."""
    if task == "response-selection":
        return {"Replies": {entry["text"]: entry["score"] for entry in result}}
    if task == "nugget-detection":
        return {f"Turn {number}": turn["probabilities"] for number, turn in enumerate(result, 1) if turn["label"]}
    if task == "dialogue-checks":
        return {"Checks": {name: found["score"] for name, found in result["checks"].items()}}
    return {name: rated["probabilities"] for name, rated in result.items()}


def _settings(config: Any) -> dict[str, Any]:
    hidden = {item.name for item in dataclasses.fields(transformers.PreTrainedConfig)}
    hidden |= {"encoder_config", "encoder_name", "format_version", "checks", "verdict", "taught"}
    values = {item.name: getattr(config, item.name) for item in dataclasses.fields(config) if item.name not in hidden}
    return {name: value for name, value in values.items() if value is not None}


def render_card(pipe: Any, name: str, facts: RunFacts) -> str:
    """Return `README.md` for the pipeline's model. `name` is the folder or Hub name that its snippet loads."""
    config, task = pipe.model.config, pipe.task
    example = example_for(task, facts.language)
    result = pipe(example)
    measures = {match[1]: value for key, value in facts.results.items() if (match := MEASURE.fullmatch(key))}
    data = facts.evaluation_data or Corpus("unnamed data")
    where: dict[str, Any] = {
        "dataset_name": data.name,
        "dataset_type": re.sub(r"\W+", "-", data.name.lower()).strip("-"),
    }
    metadata = ModelCardData(
        model_name=Path(name).resolve().name,
        base_model=config.encoder_name,
        language=facts.language,
        license=facts.license,
        library_name="transformers",
        pipeline_tag=PIPELINE_TAG,
        tags=["dialogue-hf", task, "custom_code"],
        eval_results=[
            EvalResult(
                task,
                metric_type=key,
                metric_name=measure_name(key),
                metric_value=value,
                dataset_split=facts.evaluation_split,
                **where,
            )
            for key, value in measures.items()
        ]
        or None,
    )
    environment = jinja2.Environment(trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True)
    environment.filters.update(plain=plain, measure_name=measure_name, with_interval=with_interval)
    return environment.from_string((HERE / "model_card.md").read_text(encoding="utf-8")).render(
        metadata=metadata.to_yaml(),
        title=metadata.model_name,
        task=task,
        config=config,
        facts=facts,
        verdict=facts.results.get("verdict") or getattr(config, "verdict", None),
        answers=_answers(task, result),
        requirements=" and ".join(f"`{line}`" for line in MODEL_REQUIREMENTS.split()),
        citation=IRRGN_PAPER if task == "response-selection" else DIALOGUE_BERT_PAPER,
        measures=measures,
        names=MEASURES | SYSTEMS,
        settings=_settings(config),
        parameters=pipe.model.num_parameters(),
        model_line=model_line(name),
        example=json.dumps(example, ensure_ascii=False),
        versions=f"transformers {transformers.__version__} and torch {torch.__version__}",
    )


def endpoint_files() -> dict[str, str]:
    """Return, by name, the files that Inference Endpoints needs beside the model."""
    return {"handler.py": (HERE / "handler.py").read_text(encoding="utf-8"), "requirements.txt": MODEL_REQUIREMENTS}
