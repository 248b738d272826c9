"""The one loader: from a name or a folder to a pipeline, or to a user's own ranker or judge."""

import importlib.util
import os
import shlex
import sys
from functools import partial
from pathlib import Path
from typing import Any, Literal

import torch
from transformers import AutoConfig, AutoModelForSequenceClassification
from transformers.initialization import no_init_weights
from transformers.utils import logging

from dialogue_common.common_pipeline import DialoguePipeline
from hub_cards import BLEND, DEFAULT_RANKER
from hub_cards.checkpoints import MODELS, as_pipeline, is_export, load_checkpoint, read_config, reading_weights
from irrgn_hf import IRRGNForMultipleChoice
from irrgn_hf.nli import HEAD_PARTS, margin_weights

from ..judges.check_files import is_zero_shot, read_checks
from ..judges.exact import EXACT, ExactJudge
from ..judges.interface import Judge
from ..judges.zero_shot import ZeroShotJudge
from ..notices import logger
from ..output import own_code
from ..pretrained.adapters import REPLIES, SUPPORT, config_folder, is_packaged, load_packaged
from ..rankers.blend import BlendedRanker
from ..rankers.classifier import ClassifierPipeline, has_one_logit
from ..rankers.interface import Ranker
from .onnx_runtime import load_exported_model, read_manifest
from .precision import check_precision, set_precision

PLAIN_HEAD = {"comparator_before": False, "relational_reasoner": False, "comparator_after": False, "scorer": False}
SENTENCE_ENCODERS = {
    "en": "sentence-transformers/all-MiniLM-L6-v2",
    "any": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
}
BANK_FIELDS = {"layout": "separate", "restore_spacing": False, "centre_edge_inputs": True, "head_dropout": 0.3}
SENTENCE_TOKENS = 128

# A name that `load` takes, what it returned, or a user's own object. `None` is the task's default.
Model = str | os.PathLike[str] | DialoguePipeline | Ranker | Judge | None
Task = Literal["rank", "analyze", "suggest"]


def load(
    name: Model = None,
    *,
    device: str | torch.device | None = None,
    layout: str | None = None,
    precision: str | None = None,
    task: Task | None = None,
    **options: Any,
) -> Any:
    """Return the pipeline of a checkpoint, an ONNX export, an NLI classifier, or a classifier with one logit.

    `replies`, the default, and `support` are the IRRGN and the Dialogue-BERT that come with the package. `nli+cosine`
    and `zero-shot` are a ranker and a judge made of stock models.
    `FILE.py:CLASS` runs that file, and returns an instance of its ranker or judge. A loaded model is returned as it is.

    Args:
        device: Such as `cpu` or `cuda:1`. The default is a GPU when there is one.
        layout: For a ranker, in place of its own.
        precision: `fp32`, `auto`, `bf16`, `fp16` or `int8`.
        task: Refuse a model that cannot do this. For `suggest`, a sentence encoder will do, and is the default.
        options: The pipeline's `batch_size`, `batch_tokens`, `max_length` and `top_k`. A ranker also takes
            `threshold`, `system_as_context` and `max_context_length`, and a model of the package
            the folder of its `encoder`.
    """
    defaults = {"suggest": SENTENCE_ENCODERS["en"], "analyze": SUPPORT}
    model: Any = defaults.get(str(task), REPLIES) if name is None or name == "" else name
    if code := own_code(model):
        model = _own_model(*code)
    if isinstance(model, str | os.PathLike):
        model = _from_name(os.fspath(model), choose_device(device), layout, precision, task, options)
    elif not isinstance(model, DialoguePipeline | Ranker | Judge) and not hasattr(model, "model_task"):
        raise TypeError(
            "A model is a folder, a Hub name, what `load` returns, or an object with a `score` or `judge` method, "
            f"not {type(model).__name__}."
        )
    elif layout:
        raise ValueError("A loaded model keeps its layout. Give the layout to `load`.")
    _check_task(model_name(model), task, task_of(model), getattr(model, "model_task", None))
    if task == "suggest" and not suggests(model):
        raise ValueError(
            f"{model_name(model)} reads each reply together with the dialogue, which is too slow for a bank. Use it "
            "with `rank`, or give a sentence encoder, or a model that `train replies` made from logs."
        )
    return model


def task_of(model: Any) -> Task:
    """Return whether a loaded model, or a pipeline's class, is for `rank` or for `analyze`."""
    return (
        "rank" if getattr(model, "model_task", None) == "response-selection" or hasattr(model, "score") else "analyze"
    )


def suggests(model: Any) -> bool:
    """Whether a loaded model can score a bank of replies."""
    return hasattr(model, "model_task") and getattr(model.model.config, "layout", None) == "separate"


def model_name(model: Any) -> str:
    if isinstance(model, str | os.PathLike):
        return str(model)
    if hasattr(model, "model_task"):
        return model.model.config.name_or_path or type(model.model).__name__
    return type(model).__name__


def choose_device(name: str | torch.device | None) -> torch.device:
    """Return the named device or, without a name, a GPU when there is one."""
    try:
        device = torch.device(name or torch.accelerator.current_accelerator(check_available=True) or "cpu")
        torch.zeros(1, device=device)
    except (RuntimeError, AssertionError) as error:
        raise ValueError(f"The device {name} cannot be used ({str(error).splitlines()[0]}). Try cpu.") from None
    return device


def is_trained(name: str) -> bool:
    """Whether this names anything but a stock encoder or NLI classifier, an export of one, or the blend."""
    if name in (BLEND, EXACT) or own_code(name) or is_packaged(name) or is_zero_shot(name):
        return name != BLEND
    if is_export(name):
        return read_manifest(name)["trained"]
    return read_config(name).get("model_type") in MODELS or has_one_logit(_stock_config(name))


def is_sentence_encoder(name: str) -> bool:
    """Whether this is a bare encoder: neither one of our models nor a classifier that ranks."""
    return not (name == BLEND or is_trained(name) or is_export(name) or _is_nli(name))


def quiet_without_a_terminal() -> None:
    if not sys.stderr.isatty():
        logging.disable_progress_bar()


def model_class_for(name: str, command: str | None) -> Any:
    """Return the class of one of our checkpoints, or `None` for another model. It must suit any task in `command`."""
    model_class = MODELS.get(read_config(config_folder(name)).get("model_type", ""))
    if model_class:
        _check_task(name, command, task_of(model_class.pipeline_class), model_class.pipeline_class.model_task)
    elif command == "analyze":
        raise _untrained(name, "run_dialeval --task nugget")
    return model_class


def new_bank_pipeline(encoder: str, device: torch.device, precision: str | None = None, **config: Any) -> Any:
    """Return a new model in the `separate` layout, which ranks by cosine similarity until it is trained."""
    quiet_without_a_terminal()
    positions = read_config(encoder).get("max_position_embeddings", 512)
    config = {**BANK_FIELDS, **PLAIN_HEAD, "max_length": min(SENTENCE_TOKENS, positions - 2), **config}
    with reading_weights(encoder):
        pipe = as_pipeline(IRRGNForMultipleChoice.from_encoder_pretrained(encoder, **config), encoder, device)
    set_precision(pipe.model, precision)
    return pipe


def _check_task(name: str, wanted: str | None, task: Task, kind: str | None) -> None:
    if wanted and wanted.replace("suggest", "rank") != task:
        raise ValueError(f"{name} is a {kind or ('ranking' if task == 'rank' else 'judging')} model. Use `{task}`.")


def _stock_config(name: str) -> Any:
    return AutoConfig.from_pretrained(name, trust_remote_code=False)


def _is_nli(name: str) -> bool:
    return margin_weights(_stock_config(name)) is not None


def _untrained(name: str, script: str) -> ValueError:
    command = f"python -m dialogue_examples.{script} --model_name_or_path {shlex.quote(name)} --train_file YOUR_DATA"
    return ValueError(f"{name} has no head trained for this task. Train one with: {command} --output_dir NEW_MODEL")


def _own_model(path: Path, class_name: str) -> Any:
    spec: Any = importlib.util.spec_from_file_location(f"dialogue_hf_user_{path.stem}", path)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    kind: Any = getattr(module, class_name, None)
    if not (isinstance(kind, type) and issubclass(kind, Ranker | Judge)):
        raise ValueError(f"{path} has no class {class_name} with a `score` or `judge` method. Check the name.")
    return kind()


def _from_name(
    name: str, device: torch.device, layout: str | None, precision: str | None, task: Task | None, options: Any
) -> Any:
    quiet_without_a_terminal()
    if is_packaged(name):
        model_class_for(name, task)
        fields = {"layout": layout} if layout else {}
        model, tokenizer = load_packaged(name, options.pop("encoder", None), task != "analyze", **fields)
        set_precision(model.to(device), precision)
        return as_pipeline(model, tokenizer, device, **options)
    if name == EXACT and not Path(name, "config.json").exists():
        return ExactJudge()
    if is_zero_shot(name):
        return ZeroShotJudge(read_checks(name), device, "en", partial(set_precision, precision=precision))
    if task == "suggest" and is_sentence_encoder(name):
        return new_bank_pipeline(name, device, precision, num_turn_layers=0)
    source, kind = DEFAULT_RANKER if name == BLEND else name, None
    is_ours = model_class_for(source, task)
    if is_export(source):
        model = _exported_model(source, device, layout, precision)
        device, precision = torch.device("cpu"), None  # only the graphs run on the device, in their own precision
    elif is_ours:
        model = load_checkpoint(source, **({"layout": layout} if layout else {}))
    else:
        model = _stock_ranker(source, layout)
        kind = None if isinstance(model, IRRGNForMultipleChoice) else ClassifierPipeline
    if name == BLEND:  # in the config, so that the blend stays whole when it is saved or exported
        model.config.update({"blended_with": SENTENCE_ENCODERS["en"], "fit_scale": 1.0})
    encoder = getattr(model.config, "blended_with", None)
    pipe = as_pipeline(model, source, device, BlendedRanker if encoder else kind, **options)
    if encoder:
        pipe.similarity = new_bank_pipeline(encoder, device, precision, num_turn_layers=0, restore_spacing=True)
    set_precision(pipe.model, precision)
    return pipe


def _exported_model(folder: str, device: torch.device, layout: str | None, precision: str | None) -> Any:
    model = load_exported_model(folder, device)
    if precision not in (None, "auto", own := read_manifest(folder)["precision"]):
        check_precision(precision, device)
        logger.info(f"{folder} is an ONNX export, and runs in its own {own}.")
    if layout and layout != model.config.layout:
        raise ValueError(
            f"{folder} was exported for the '{model.config.layout}' layout. Export it again with `layout=`."
        )
    return model


def _stock_ranker(name: str, layout: str | None) -> Any:
    """Return IRRGN with an NLI classifier's head where it can keep that, and otherwise the classifier itself."""
    config = _stock_config(name)
    if not (margin_weights(config) or has_one_logit(config)):
        raise _untrained(name, "run_mutual")
    with reading_weights(name):
        if margin_weights(config) and config.model_type in HEAD_PARTS:
            with no_init_weights():  # every weight is the classifier's, and drawing them first takes seconds
                return IRRGNForMultipleChoice.from_encoder_pretrained(name, layout=layout or "pairs", **PLAIN_HEAD)
        if layout not in (None, "pairs"):
            raise ValueError(
                f"A '{config.model_type}' classifier ranks only in the 'pairs' layout. Leave out `layout=`."
            )
        return AutoModelForSequenceClassification.from_pretrained(name, trust_remote_code=False)
