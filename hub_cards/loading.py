"""A `--model` as a pipeline. The installed classes run it, never a checkpoint's own code."""

import shlex
import sys
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModelForSequenceClassification
from transformers.utils import logging

from dialogue_bert_hf import DialogueBertForNuggetDetection, DialogueBertForQuality
from irrgn_hf import IRRGNForMultipleChoice, ResponseSelectionPipeline
from irrgn_hf.nli import HEAD_PARTS, margin_weights

from .checkpoints import is_export, load_tokenizer, read_config
from .stock_classifier import StockClassifier

MODELS: dict[str, Any] = {
    model.config_class.model_type: model
    for model in (IRRGNForMultipleChoice, DialogueBertForNuggetDetection, DialogueBertForQuality)
}
NLI_ALONE = {"comparator_before": False, "relational_reasoner": False, "comparator_after": False, "scorer": False}


def choose_device(name: str | None) -> torch.device:
    """Return the named device or, without a name, a GPU when there is one."""
    try:
        device = torch.device(name or torch.accelerator.current_accelerator(check_available=True) or "cpu")
        torch.zeros(1, device=device)
    except (RuntimeError, AssertionError) as error:
        raise ValueError(f"The device {name} cannot be used ({str(error).splitlines()[0]}). Try cpu.") from None
    return device


def is_trained(name: str) -> bool:
    return read_config(name).get("model_type") in MODELS


def _untrained(name: str, script: str) -> ValueError:
    command = f"python -m dialogue_examples.{script} --model_name_or_path {shlex.quote(name)} --train_file YOUR_DATA"
    return ValueError(f"{name} has no head trained for this task. Train one with: {command} --output_dir NEW_MODEL")


def _nli_model(name: str, layout: str | None) -> Any:
    config = AutoConfig.from_pretrained(name, trust_remote_code=False)
    if margin_weights(config) is None:
        raise _untrained(name, "run_mutual")
    if config.model_type in HEAD_PARTS:
        return IRRGNForMultipleChoice.from_encoder_pretrained(name, layout=layout or "pairs", **NLI_ALONE)
    if layout not in (None, "pairs"):
        raise ValueError(f"A '{config.model_type}' classifier ranks only in the 'pairs' layout. Leave out --layout.")
    return StockClassifier(AutoModelForSequenceClassification.from_pretrained(name, trust_remote_code=False))


def _checkpoint(name: str, model_class: Any, **config: Any) -> Any:
    model, report = model_class.from_pretrained(name, output_loading_info=True, ignore_mismatched_sizes=True, **config)
    if faulty := {*report["missing_keys"], *(name for name, *_ in report["mismatched_keys"])}:
        raise ValueError(f"{name} lacks weights that its config needs, such as {min(faulty)}. Copy or train it again.")
    return model


def model_class_for(name: str, command: str | None) -> Any:
    """Return the class of one of our checkpoints, or `None` for another model. It must suit `command`, if given."""
    model_class = MODELS.get(read_config(name).get("model_type", ""))
    if model_class is None:
        if command == "analyze":
            raise _untrained(name, "run_dialeval --task nugget")
        return None
    suits = "rank" if model_class is IRRGNForMultipleChoice else "analyze"
    if command not in (None, suits):
        raise ValueError(f"{name} is a {model_class.pipeline_class.model_task} model. Use `dialogue-hf {suits}`.")
    return model_class


def load_pipeline(name: str, device: torch.device, command: str | None = None, layout: str | None = None) -> Any:
    """Load one of our checkpoints, or an NLI classifier for ranking."""
    if not sys.stderr.isatty():
        logging.disable_progress_bar()
    if is_export(name):
        raise ValueError(f"{name} is an ONNX export, which only rank and analyze run. Give the model it was made from.")
    model_class = model_class_for(name, command)
    pipeline_class = model_class.pipeline_class if model_class else ResponseSelectionPipeline
    try:
        config = {"layout": layout} if layout else {}
        model = _checkpoint(name, model_class, **config) if model_class else _nli_model(name, layout)
    except SafetensorError as error:
        raise ValueError(f"The weights in {name} are damaged ({error}). Copy or download them again.") from None
    if device.type == "cpu":  # a half-precision checkpoint would be slower and less exact there
        model.float()
    return pipeline_class(model=model.to(device), tokenizer=load_tokenizer(name), device=device)
