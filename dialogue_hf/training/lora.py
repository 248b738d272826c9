"""LoRA on the encoder, merged before the model is saved. It needs the `lora` extra."""

from typing import Any

from torch import nn


def add_lora(encoder: Any, rank: int) -> None:
    """Give an adapter to each linear layer that would train, and freeze the encoder's own weights."""
    try:
        from peft import LoraConfig, inject_adapter_in_model
    except ModuleNotFoundError:
        raise ValueError('--lora_rank needs peft. In the project\'s folder, run: pip install ".[lora]"') from None
    layers = [
        name for name, each in encoder.named_modules() if isinstance(each, nn.Linear) and each.weight.requires_grad
    ]
    if not layers:
        raise ValueError("--lora_rank has no layer to adapt, for the encoder is frozen. Add --trainable_layers -1.")
    inject_adapter_in_model(LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=layers), encoder)


def merge_lora(encoder: Any) -> None:
    """Fold the adapters into the weights, so that the checkpoint is an ordinary one."""
    for name, layer in list(encoder.named_modules()):
        if hasattr(layer, "lora_A"):
            layer.merge()
            encoder.set_submodule(name, layer.get_base_layer())
    vars(encoder).pop("peft_config", None)
