"""What a model's folder or Hub repository holds, and this package's own checkpoints as pipelines."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import AutoTokenizer, PreTrainedConfig

from dialogue_bert_hf import (
    DialogueBertForChecks,
    DialogueBertForNuggetDetection,
    DialogueBertForQuality,
    DialogueBertForSupport,
)
from irrgn_hf import IRRGNForMultipleChoice

MANIFEST = "export.json"
MODELS: dict[str, Any] = {
    model.config_class.model_type: model
    for model in (
        IRRGNForMultipleChoice,
        DialogueBertForNuggetDetection,
        DialogueBertForQuality,
        DialogueBertForChecks,
        DialogueBertForSupport,
    )
}


def is_export(name: str) -> bool:
    """Whether this is a folder that `dialogue-hf export` wrote."""
    return Path(name, MANIFEST).is_file()


def read_config(name: str) -> dict[str, Any]:
    """Return the fields of a model's `config.json`, from a folder or the Hub, without running its code."""
    path = Path(name)
    if (path.exists() or path.is_absolute() or name.startswith(".")) and not (path / "config.json").is_file():
        cause = "holds no config.json" if path.exists() else "does not exist"
        raise FileNotFoundError(f"The model folder {name} {cause}. Give a training run's folder or a Hub name.")
    try:
        fields: dict[str, Any] = PreTrainedConfig.get_config_dict(name)[0]
    except OSError as error:
        raise OSError(
            f"The model {name} is no folder here, and the Hub did not supply it. Check the name, your connection "
            f"and your login. ({str(error).splitlines()[0]})"
        ) from None
    return fields


def load_tokenizer(name: str) -> Any:
    tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    # Without its files, a tokenizer still loads, knows only its special tokens, and reads every word as unknown.
    if len(tokenizer) <= len(tokenizer.all_special_tokens):
        raise ValueError(f"{name} has no tokenizer files. Save the processor or tokenizer into it too.")
    return tokenizer


@contextmanager
def reading_weights(name: str) -> Iterator[None]:
    try:
        yield
    except SafetensorError as error:
        raise ValueError(f"The weights in {name} are damaged ({error}). Copy or download them again.") from None


def load_checkpoint(name: str, **config: Any) -> Any:
    """Return one of our models. The installed classes run it, never the checkpoint's own code."""
    model_class = MODELS[read_config(name)["model_type"]]
    with reading_weights(name):
        model, report = model_class.from_pretrained(
            name, output_loading_info=True, ignore_mismatched_sizes=True, **config
        )
    if faulty := {*report["missing_keys"], *(name for name, *_ in report["mismatched_keys"])}:
        raise ValueError(f"{name} lacks weights that its config needs, such as {min(faulty)}. Copy or train it again.")
    if unused := report["unexpected_keys"]:
        raise ValueError(f"{name} has weights that its config has no place for, such as {min(unused)}. Copy it again.")
    return model


def as_pipeline(model: Any, name: Any, device: torch.device, pipeline_class: Any = None, **options: Any) -> Any:
    """Return the model's pipeline. `name` is its tokenizer, or the folder or Hub name that holds it."""
    if device.type == "cpu" and any(weight.dtype != torch.float32 for weight in model.parameters()):
        # A half-precision checkpoint would be slower and less exact there.
        model.float()
    kind = pipeline_class or model.pipeline_class
    tokenizer = load_tokenizer(os.fspath(name)) if isinstance(name, str | os.PathLike) else name
    return kind(model=model.to(device), tokenizer=tokenizer, device=device, **options)
