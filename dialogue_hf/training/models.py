"""The model that a run starts from, and which of its weights train how fast."""

from typing import Any

from torch import nn
from transformers import Trainer, set_seed

from hub_cards.checkpoints import load_tokenizer, read_config, reading_weights

from ..notices import logger
from ..pretrained.adapters import config_folder, is_packaged, load_packaged
from .arguments import Settings
from .lora import add_lora


def is_checkpoint(settings: Settings) -> bool:
    """Whether `--model_name_or_path` is one of this package's models, and not an encoder."""
    if not settings.script.model_name_or_path:
        raise ValueError("No model was named. Give --model_name_or_path an encoder or a checkpoint.")
    return "encoder_config" in read_config(config_folder(settings.script.model_name_or_path))


def load_model(settings: Settings, model_class: Any, **new_config: Any) -> tuple[Any, Any]:
    """Return the model and its processor. `new_config` holds fields that only a new model takes."""
    name = settings.script.model_name_or_path
    set_seed(settings.training.seed)
    packaged, tokenizer = load_packaged(name) if is_packaged(name) else (None, None)
    with reading_weights(name):
        if is_checkpoint(settings):
            model = _load_checkpoint(settings, model_class, packaged)
        else:
            model = model_class.from_encoder_pretrained(name, **{**settings.config, **new_config})
    freeze_lower_layers(model.encoder, settings.script.trainable_layers)
    if settings.script.lora_rank:
        if settings.script.cache_vectors or settings.script.vector_dir:
            raise ValueError("--lora_rank trains the encoder, which cached vectors freeze. Add --cache_vectors false.")
        add_lora(model.encoder, settings.script.lora_rank)
    return model, model_class.pipeline_class.processor_class(tokenizer or load_tokenizer(name), model.config)


def _load_checkpoint(settings: Settings, model_class: Any, packaged: Any) -> Any:
    name, fields = settings.script.model_name_or_path, settings.config_flags
    if packaged is not None:
        config = model_class.config_class.from_dict(packaged.config.to_dict(), **fields)
        fields = {"config": config, "state_dict": packaged.state_dict()}
    model, report = model_class.from_pretrained(
        None if packaged else name, dtype="float32", output_loading_info=True, ignore_mismatched_sizes=True, **fields
    )
    if report["missing_keys"] or report["mismatched_keys"]:
        raise ValueError(
            f"{name} lacks the weights that these flags ask for: {', '.join(settings.config_flags) or 'none'}. "
            "Leave them out, or start from an encoder."
        )
    if (unused := report["unexpected_keys"]) and not settings.config_flags:  # a flag may take layers off
        raise ValueError(f"{name} has weights that its config has no place for, such as {min(unused)}. Copy it again.")
    if kept := [key for key, value in settings.config.items() if getattr(model.config, key) != value]:
        logger.info(f"{name} keeps its own {', '.join(kept)}, and not the recipe's. Only a flag changes a checkpoint.")
    return model


def freeze_lower_layers(encoder: Any, trainable: int | None) -> None:
    """Freeze all of an encoder but its top `trainable` layers. `None` and -1 freeze nothing."""
    if trainable is None or trainable < 0:
        return
    layers = next(module for module in encoder.modules() if isinstance(module, nn.ModuleList))  # ALBERT has one
    encoder.requires_grad_(False)
    layers[max(0, len(layers) - trainable) :].requires_grad_(True)


def optimizer_for(model: Any, settings: Settings) -> tuple[Any, dict[str, Any]] | None:
    """Return `Trainer`'s `optimizer_cls_and_kwargs` for `--head_learning_rate`, or `None` for the stock optimiser."""
    training, head_rate = settings.training, settings.script.head_learning_rate
    if head_rate is None:
        return None
    groups: dict[tuple[float, float], list[nn.Parameter]] = {}
    for name, weight in model.named_parameters():
        if weight.requires_grad:
            is_pretrained = name.startswith(("encoder.", "head.nli.")) and ".lora_" not in name
            rate = training.learning_rate if is_pretrained else head_rate
            groups.setdefault((rate, training.weight_decay if weight.ndim > 1 else 0.0), []).append(weight)
    optimizer_class, options = Trainer.get_optimizer_cls_and_kwargs(training, model)
    params = [{"params": weights, "lr": rate, "weight_decay": decay} for (rate, decay), weights in groups.items()]
    return optimizer_class, {**options, "params": params}
