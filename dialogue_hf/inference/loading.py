"""Any model as a pipeline: one of our checkpoints, an ONNX export, or an NLI classifier for ranking."""

import os
import shlex
import sys
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForSequenceClassification
from transformers.initialization import no_init_weights
from transformers.utils import logging

from hub_cards import BLEND, DEFAULT_RANKER
from hub_cards.checkpoints import MODELS, as_pipeline, is_export, load_checkpoint, read_config, reading_weights
from irrgn_hf import IRRGNForMultipleChoice
from irrgn_hf.nli import HEAD_PARTS, margin_weights

from ..output import tell
from .blend import BlendedRanker
from .onnx_runtime import load_exported_model, read_manifest
from .precision import check_precision, set_precision
from .stock_classifier import StockClassifier

NLI_ALONE = {"comparator_before": False, "relational_reasoner": False, "comparator_after": False, "scorer": False}
SENTENCE_ENCODERS = {
    "en": "sentence-transformers/all-MiniLM-L6-v2",
    "any": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
}
SEPARATE = {
    "layout": "separate",
    "restore_spacing": False,
    "centre_edge_inputs": True,
    "head_dropout": 0.3,
    **NLI_ALONE,
}
SENTENCE_TOKENS = 128

# A folder, a Hub name, or a pipeline that is already loaded.
Model = Any


def load(name: Model = None, *, device: Any = None, layout: str | None = None, **options: Any) -> Any:
    """Return the pipeline of a checkpoint, an ONNX export or an NLI classifier. `None` is the default ranker.

    Args:
        device: Such as `cpu` or `cuda:1`. The default is a GPU when there is one.
        layout: For a ranker, in place of its own.
        options: `precision` (`fp32`, `auto`, `bf16`, `fp16` or `int8`), and the pipeline's `batch_size`,
            `batch_tokens`, `max_length` and `top_k`. A ranker also takes `threshold`, `system_as_context`
            and `max_context_length`.
    """
    return load_for(None, name or BLEND, choose_device(device), layout, **options)


def load_for(command: str | None, model: Model, device: torch.device, layout: str | None = None, **options: Any) -> Any:
    """As `load`, and refuse a model that does not suit the command. A loaded pipeline keeps its own options."""
    if not isinstance(model, str | os.PathLike):
        if not hasattr(model, "model_task"):
            raise TypeError(f"A model is a folder, a Hub name or what `load` returns, not {type(model).__name__}.")
        if layout:
            raise ValueError("A loaded pipeline keeps its layout. Give the layout to `load`.")
        _check_suits(model_name(model), model.model_task, command)
        return model
    name = os.fspath(model)
    return (load_export if is_export(name) else load_pipeline)(name, device, command, layout, **options)


def model_name(model: Model) -> str:
    if isinstance(model, str | os.PathLike):
        return str(model)
    return model.model.config.name_or_path or type(model.model).__name__


def choose_device(name: str | None) -> torch.device:
    """Return the named device or, without a name, a GPU when there is one."""
    try:
        device = torch.device(name or torch.accelerator.current_accelerator(check_available=True) or "cpu")
        torch.zeros(1, device=device)
    except (RuntimeError, AssertionError) as error:
        raise ValueError(f"The device {name} cannot be used ({str(error).splitlines()[0]}). Try cpu.") from None
    return device


def is_trained(name: str) -> bool:
    if name == BLEND:
        return False
    return read_manifest(name)["trained"] if is_export(name) else read_config(name).get("model_type") in MODELS


def is_sentence_encoder(name: str) -> bool:
    """Whether this is a bare encoder: neither one of our models nor an NLI classifier."""
    return not (name == BLEND or is_trained(name) or is_export(name) or _is_nli(name))


def _is_nli(name: str) -> bool:
    return margin_weights(AutoConfig.from_pretrained(name, trust_remote_code=False)) is not None


def quiet_without_a_terminal() -> None:
    if not sys.stderr.isatty():
        logging.disable_progress_bar()


def _untrained(name: str, script: str) -> ValueError:
    command = f"python -m dialogue_examples.{script} --model_name_or_path {shlex.quote(name)} --train_file YOUR_DATA"
    return ValueError(f"{name} has no head trained for this task. Train one with: {command} --output_dir NEW_MODEL")


def _nli_model(name: str, layout: str | None) -> Any:
    if not _is_nli(name):
        raise _untrained(name, "run_mutual")
    config = AutoConfig.from_pretrained(name, trust_remote_code=False)
    with reading_weights(name):
        if config.model_type in HEAD_PARTS:
            with no_init_weights():  # every weight is the classifier's, and drawing them first takes seconds
                return IRRGNForMultipleChoice.from_encoder_pretrained(name, layout=layout or "pairs", **NLI_ALONE)
        if layout not in (None, "pairs"):
            raise ValueError(
                f"A '{config.model_type}' classifier ranks only in the 'pairs' layout. Leave out --layout."
            )
        return StockClassifier(AutoModelForSequenceClassification.from_pretrained(name, trust_remote_code=False))


def _check_suits(name: str, task: str, command: str | None) -> None:
    suits = "rank" if task == "response-selection" else "analyze"
    if command not in (None, suits):
        raise ValueError(f"{name} is a {task} model. Use `dialogue-hf {suits}`.")


def model_class_for(name: str, command: str | None) -> Any:
    """Return the class of one of our checkpoints, or `None` for another model. It must suit `command`, if given."""
    model_class = MODELS.get(read_config(name).get("model_type", ""))
    if model_class:
        _check_suits(name, model_class.pipeline_class.model_task, command)
    elif command == "analyze":
        raise _untrained(name, "run_dialeval --task nugget")
    return model_class


def _pipeline(model: Any, name: str, device: torch.device, precision: str | None, **options: Any) -> Any:
    """The default ranker stays a blend when it is saved or exported, because its config names the other encoder."""
    if encoder := getattr(model.config, "blended_with", None):
        pipe = as_pipeline(model, name, device, BlendedRanker, **options)
        pipe.similarity = sentence_pipeline(encoder, device, precision, num_turn_layers=0, restore_spacing=True)
        return pipe
    return as_pipeline(model, name, device, **options)


def load_pipeline(
    name: str,
    device: torch.device,
    command: str | None = None,
    layout: str | None = None,
    *,
    precision: str | None = None,
    **options: Any,
) -> Any:
    """Load one of our checkpoints, or an NLI classifier for ranking, in PyTorch."""
    quiet_without_a_terminal()
    if is_export(name):
        raise ValueError(f"{name} is an ONNX export, which only runs as it is. Give the model it was made from.")
    check_precision(precision, device)
    config = {"layout": layout} if layout else {}
    source = DEFAULT_RANKER if name == BLEND else name
    model = load_checkpoint(source, **config) if model_class_for(source, command) else _nli_model(source, layout)
    if name == BLEND:
        model.config.update({"blended_with": SENTENCE_ENCODERS["en"], "fit_scale": 1.0})
    pipe = _pipeline(model, source, device, precision, **options)
    set_precision(pipe.model, precision)
    return pipe


def load_export(
    folder: str,
    device: torch.device,
    command: str | None = None,
    layout: str | None = None,
    *,
    precision: str | None = None,
    **options: Any,
) -> Any:
    model_class_for(folder, command)
    model = load_exported_model(folder, device)
    if precision not in (None, "auto", own := read_manifest(folder)["precision"]):
        check_precision(precision, device)
        tell(f"{folder} is an ONNX export, and runs in its own {own}.")
    if layout and layout != model.config.layout:
        raise ValueError(
            f"{folder} was exported for the '{model.config.layout}' layout. Export it again with --layout."
        )
    return _pipeline(model, folder, torch.device("cpu"), None, **options)  # the graphs themselves run on `device`


def sentence_pipeline(encoder: str, device: torch.device, precision: str | None = None, **config: Any) -> Any:
    """Return a new model in the `separate` layout, which ranks by cosine similarity until it is trained."""
    quiet_without_a_terminal()
    positions = read_config(encoder).get("max_position_embeddings", 512)
    config = {**SEPARATE, "max_length": min(SENTENCE_TOKENS, positions - 2), **config}
    with reading_weights(encoder):
        pipe = as_pipeline(IRRGNForMultipleChoice.from_encoder_pretrained(encoder, **config), encoder, device)
    set_precision(pipe.model, precision)
    return pipe


def load_suggester(model: Model, device: torch.device, precision: str | None = None) -> Any:
    """Return the pipeline of a model in the `separate` layout, or of a sentence encoder."""
    model = model or SENTENCE_ENCODERS["en"]
    if isinstance(model, str | os.PathLike) and is_sentence_encoder(str(model)):
        return sentence_pipeline(os.fspath(model), device, precision, num_turn_layers=0)
    pipe = load_for("rank", model, device, precision=precision)
    if pipe.model.config.layout != "separate":
        raise ValueError(
            f"{model_name(model)} reads each reply together with the dialogue, which is too slow for a bank. Use it "
            "with `rank`, or give a sentence encoder, or a model that `dialogue-hf train replies` made from logs."
        )
    return pipe
