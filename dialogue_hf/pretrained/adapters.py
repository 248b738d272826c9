"""A model as the package stores it: a config, and one small file of what training changed in a public encoder."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor
from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer
from transformers.initialization import no_init_weights

from hub_cards.checkpoints import MODELS, load_tokenizer, read_config, reading_weights

SUPPORT, REPLIES = "support", "replies"
FOLDERS = {name: Path(__file__).with_name(name) for name in (SUPPORT, REPLIES)}
ADAPTER_FILE = "adapter.safetensors"


def is_packaged(name: object) -> bool:
    """Whether this names a model of the package. A local model's folder of that name wins."""
    return name in FOLDERS and not Path(str(name), "config.json").exists()


def config_folder(name: str) -> str:
    """Return the folder or Hub name that holds a model's config."""
    return str(FOLDERS[name]) if is_packaged(name) else name


def encoder_variable(name: str) -> str:
    return f"DIALOGUE_HF_{name.upper()}_ENCODER"


def fingerprint(encoder_weights: Mapping[str, Tensor]) -> str:
    """Hash an encoder's layer norms, which are small, and differ between any two trained encoders."""
    norms = sorted(name for name in encoder_weights if "norm" in name.lower())
    values = torch.cat([encoder_weights[name].float().cpu() for name in norms])
    return hashlib.sha256(values.numpy().tobytes()).hexdigest()[:16]


def _encoder_weights(config: Any, source: str, **hub: Any) -> dict[str, Tensor]:
    model_class: Any = AutoModelForSequenceClassification if getattr(config, "nli_head", False) else AutoModel
    return model_class.from_pretrained(source, **hub).base_model.state_dict()


def pin_encoder(config: Any, encoder: str, revision: str | None) -> None:
    """Note in the config which weights the adapter belongs to."""
    public = _encoder_weights(config, encoder, revision=revision)
    config.update({"encoder_revision": revision, "encoder_fingerprint": fingerprint(public)})


def save_adapter(model: Any, folder: Path) -> None:
    """Write the config and, in half precision, the head and what else trains. LoRA must not yet be merged."""
    weights = {
        name: weight for name, weight in model.named_parameters() if weight.requires_grad and "lora_" not in name
    }
    weights |= model.head.state_dict(prefix="head.")
    for name, layer in model.named_modules():
        if hasattr(layer, "lora_A"):
            weights[f"{name}.lora_down"] = layer.lora_A["default"].weight
            weights[f"{name}.lora_up"] = layer.lora_B["default"].weight * layer.scaling["default"]
    folder.mkdir(parents=True, exist_ok=True)
    save_file({name: weight.detach().half().cpu() for name, weight in weights.items()}, folder / ADAPTER_FILE)
    model.config.to_json_file(folder / "config.json")


def _public_encoder(name: str, config: Any, folder: str | os.PathLike[str] | None) -> tuple[dict[str, Tensor], Any]:
    """Return the encoder's weights and tokenizer, from the folder or else from the Hub at the pinned revision."""
    fetch = f"hf download {config.encoder_name} --revision {config.encoder_revision} --local-dir FOLDER"
    if folder := folder or os.environ.get(encoder_variable(name)):
        read_config(source := os.path.abspath(folder))  # for its plain message about a folder without a model
        with reading_weights(source):
            weights, tokenizer = _encoder_weights(config, source), load_tokenizer(source)
    else:
        pinned = {"revision": config.encoder_revision, "trust_remote_code": False}
        try:
            weights = _encoder_weights(config, source := config.encoder_name, **pinned)
            tokenizer = AutoTokenizer.from_pretrained(source, **pinned)
        except OSError as error:
            raise OSError(
                f"The model '{name}' needs the encoder {config.encoder_name}, which is not in the cache, and the Hub "
                f"did not supply it. On a machine with a network, run: {fetch}. Copy that folder here, and set "
                f"{encoder_variable(name)}=FOLDER. ({str(error).splitlines()[0]})"
            ) from None
    if fingerprint(weights) != config.encoder_fingerprint:
        raise ValueError(f"{source} is not the encoder that the model '{name}' was trained on. To get it, run: {fetch}")
    return weights, tokenizer


def _as_lookup_table(embedding: torch.nn.Embedding) -> None:
    """Freeze an embedding as a buffer, which may keep a narrower type than the model's parameters."""
    table = embedding.weight.data
    del embedding.weight
    embedding.register_buffer("weight", table)
    embedding.register_forward_hook(lambda _, __, rows: rows.float())


def load_packaged(
    name: str, encoder: str | os.PathLike[str] | None = None, trainable: bool = True, **changes: Any
) -> tuple[Any, Any]:
    """Return the whole model, with its adapter merged, and its tokenizer.

    Args:
        encoder: A folder in place of the Hub.
        trainable: If false, the word embeddings stay in their file, which spares a third of the memory.
        changes: Config fields that need no other weights, such as `layout`.
    """
    fields = read_config(str(FOLDERS[name]))
    model_class = MODELS[fields["model_type"]]
    config = model_class.config_class.from_dict(fields | changes | {"name_or_path": name})
    public, tokenizer = _public_encoder(name, config, encoder)
    with no_init_weights():
        model = model_class(config)
    if not trainable:
        _as_lookup_table(model.get_input_embeddings())
    weights = {f"encoder.{key}": public[key] for key in model.encoder.state_dict()}
    weights |= {key: weights[key].float() for key, _ in model.encoder.named_parameters("encoder")}
    ours = {key: weight.float() for key, weight in load_file(FOLDERS[name] / ADAPTER_FILE).items()}
    for layer in [key.removesuffix(".lora_up") for key in ours if key.endswith(".lora_up")]:
        change = ours.pop(f"{layer}.lora_up") @ ours.pop(f"{layer}.lora_down")
        weights[f"{layer}.weight"] = weights[f"{layer}.weight"] + change
    model.load_state_dict(weights | ours, assign=True)
    return model.eval(), tokenizer
