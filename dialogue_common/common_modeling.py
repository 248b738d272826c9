"""A model that wraps an encoder."""

import dataclasses
import os
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn
from transformers import AutoConfig, AutoModel, PreTrainedModel
from transformers import initialization as init
from transformers.dynamic_module_utils import get_class_from_dynamic_module
from transformers.integrations import is_deepspeed_zero3_enabled, is_fsdp_managed_module

from .common_code import UploadsCode, has_file, save_code, subclasses, unsharded_class
from .common_configuration import EncoderWrapperConfig

HUB_ARGUMENTS = ("cache_dir", "force_download", "local_files_only", "revision", "subfolder", "token")
ENCODER_DROPOUTS = ("hidden_dropout_prob", "attention_probs_dropout_prob", "dropout", "attention_dropout")
# Padded tokens in one call of the encoder. A CPU is fastest while the activations fit in its cache.
CPU_PASS_TOKENS, GPU_PASS_TOKENS = 1024, 32768


class ZeroLinear(nn.Linear):
    """A linear layer whose output starts at zero."""


def pass_slices(lengths: Sequence[int], device: torch.device, pads: bool) -> Iterator[slice]:
    """Divide rows, longest first, among a model's calls. Unless it `pads`, only equally long ones share a call."""
    budget = CPU_PASS_TOKENS if device.type == "cpu" else GPU_PASS_TOKENS
    start = 0
    while start < len(lengths):
        fitting = lengths[start : start + max(1, budget // lengths[start])]
        most_padding = max(8, fitting[0] // 5) if device.type == "cpu" else fitting[0]  # a CPU pays for every token
        count = sum(fitting[0] - length <= most_padding * pads for length in fitting)
        yield slice(start, start + count)
        start += count


def unpadded_passes(rows: dict[str, Tensor], pads: bool) -> Iterator[dict[str, Tensor]]:
    """Split (rows, tokens) tensors into groups of like length without their padding, so that memory stays bounded."""
    mask = rows["attention_mask"]
    ends = (mask * torch.arange(1, mask.shape[1] + 1, device=mask.device)).amax(dim=1)
    ends, order = ends.sort(descending=True, stable=True)
    lengths = [length for length in ends.tolist() if length]
    for chosen in pass_slices(lengths, mask.device, pads):
        yield {name: tensor[order[chosen], : lengths[chosen.start]] for name, tensor in rows.items()}


class EncoderWrapper(UploadsCode, PreTrainedModel):
    """An encoder whose token vectors are pooled into one vector for each node: a turn, an utterance or an option."""

    config: Any
    head: Any
    pipeline_class: ClassVar[Any]
    supports_gradient_checkpointing = True
    _supports_sdpa = True
    # The loss is a mean over the batch, so `Trainer` must divide it by the number of accumulation steps.
    accepts_loss_kwargs = False
    pads_rows = True  # see `pass_slices`

    def __init__(self, config: EncoderWrapperConfig) -> None:
        config.check()  # `from_pretrained(path, field=value)` sets fields after the config is built
        encoder_config = config.encoder_config
        if not AutoModel._model_mapping[type(encoder_config)]._supports_sdpa:
            config._attn_implementation = "eager"
        super().__init__(config)
        if config.encoder_dropout is not None:
            encoder_config.update({k: config.encoder_dropout for k in ENCODER_DROPOUTS if hasattr(encoder_config, k)})
        self.encoder = AutoModel.from_config(encoder_config)
        # DDP fails on parameters that the loss never reaches.
        if getattr(self.encoder, "pooler", None) is not None:
            self.encoder.pooler = None
        if hasattr(self.encoder, "mask_emb"):
            self.encoder.mask_emb.requires_grad_(False)

    def _init_weights(self, module: nn.Module) -> None:
        if isinstance(module, ZeroLinear | nn.Embedding):
            init.zeros_(module.weight)
        elif isinstance(module, nn.Linear):
            init.normal_(module.weight, std=module.in_features**-0.5)
        else:
            super()._init_weights(module)
        if isinstance(module, nn.Linear) and module.bias is not None:
            init.zeros_(module.bias)

    @property
    def dtype(self) -> torch.dtype:
        """The head's. `DataParallel`'s replicas list no parameters, and FSDP keeps the encoder's in float32."""
        return next(layer for layer in self.head.modules() if isinstance(layer, nn.Linear)).weight.dtype

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name == "peft_config":  # PEFT has added its adapters, and offers a model no other moment to speak
            _keep_head_with_adapters(self, value)

    def activation_checkpointing_enable(self, *args: Any, **kwargs: Any) -> None:
        if not self.encoder.supports_gradient_checkpointing:
            raise ValueError(
                f"transformers has no activation checkpointing for a '{self.encoder.config.model_type}' encoder. "
                "Turn it off. To save memory, use a smaller batch with gradient_accumulation_steps."
            )
        super().activation_checkpointing_enable(*args, **kwargs)

    def save_pretrained(self, save_directory: Any, is_main_process: bool = True, *args: Any, **kwargs: Any) -> None:
        sharded, kind = type(self), unsharded_class(self)
        if has_file(kind):
            home = f"{kind.__module__.rpartition('.')[2]}.{kind.__name__}"
            self.config.auto_map.update({name: home for name in self.config.auto_map if name.startswith("AutoModel")})
        self.__class__ = kind  # transformers copies the code of the model's class
        try:
            super().save_pretrained(save_directory, is_main_process, *args, **kwargs)
        finally:
            self.__class__ = sharded
        if is_main_process:
            save_code(kind, save_directory)

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Any:
        """Load a checkpoint as the class that saved it: an imported subclass or, with `trust_remote_code`, its own."""
        path, hub = pretrained_model_name_or_path, {key: kwargs[key] for key in HUB_ARGUMENTS if key in kwargs}
        fields = EncoderWrapperConfig.get_config_dict(path, **hub)[0] if path is not None else {}
        name = (fields.get("architectures") or [cls.__name__])[0]
        config_class: Any = cls.config_class
        if fields.get("model_type") != config_class.model_type or name in [kind.__name__ for kind in cls.__mro__]:
            return super().from_pretrained(path, *args, **kwargs)
        kind = next((kind for kind in subclasses(cls) if kind.__name__ == name), None)
        home = fields.get("auto_map", {}).get("AutoModel", "")
        if kind is None and kwargs.get("trust_remote_code") and home.endswith(f".{name}"):
            kind = get_class_from_dynamic_module(home, path, **hub)
        if kind is not None:
            return kind.from_pretrained(path, *args, **kwargs)
        wants_report = kwargs.pop("output_loading_info", False)
        model, report = super().from_pretrained(path, *args, **kwargs, output_loading_info=True)
        remedy = f"In Python, import {name} first, or pass trust_remote_code=True to AutoModel or pipeline."
        if unused := report["unexpected_keys"]:
            raise ValueError(f"{path} is a {name}, and {cls.__name__} has no place for its {min(unused)}. {remedy}")
        warnings.warn(f"{path} is a {name}, and is loaded as a {cls.__name__}. {remedy}", stacklevel=2)
        return (model, report) if wants_report else model

    def get_input_embeddings(self) -> nn.Module:
        return self.encoder.get_input_embeddings()

    def resize_token_embeddings(self, *args: Any, **kwargs: Any) -> nn.Embedding:
        return self.encoder.resize_token_embeddings(*args, **kwargs)

    @classmethod
    def from_encoder_pretrained(cls, name_or_folder: str | os.PathLike[str], **config: Any) -> Self:
        """Start a new float32 model from a pretrained encoder. Keywords are config fields or Hub arguments."""
        name = os.fspath(name_or_folder)
        hub = {key: config.pop(key) for key in HUB_ARGUMENTS if key in config}
        config_class: Any = cls.config_class
        unknown = set(config) - {field.name for field in dataclasses.fields(config_class)} - {"attn_implementation"}
        if unknown:
            raise ValueError(f"{config_class.__name__} has no field {sorted(unknown)[0]!r}. See its docstring.")
        encoder_config = AutoConfig.from_pretrained(name, trust_remote_code=False, **hub)
        if hasattr(encoder_config, "encoder_config"):
            raise ValueError(f"{name} is a finished model, not an encoder. Load it with AutoModel.from_pretrained.")
        if encoder_config.is_encoder_decoder:
            raise ValueError(f"{name} is an encoder-decoder. Use an encoder, such as BERT, RoBERTa or DeBERTa.")
        encoder_config.dtype = torch.float32
        encoder_config.name_or_path = ""  # a published config must not name a folder of its author's
        config.setdefault("encoder_name", None if os.path.isdir(name) else name)
        model = cls._start_from(name, hub, encoder_config=encoder_config, **config).eval()
        if model.config.pools_first_token and _is_causal(model.encoder):
            raise ValueError(
                f"{name} is a causal '{encoder_config.model_type}' model: the token that opens a text never sees it, "
                "so all would score alike. Use a bidirectional encoder, such as ModernBERT, RoBERTa or DeBERTa."
            )
        return model

    @classmethod
    def _start_from(cls, name: str, hub: dict[str, Any], **config: Any) -> Self:
        config_class: Any = cls.config_class
        model = cls(config_class(**config))
        model._copy_encoder(AutoModel.from_pretrained(name, dtype=torch.float32, **hub))
        return model

    def _copy_encoder(self, source: nn.Module) -> None:
        weights = source.state_dict()
        self.encoder.load_state_dict({name: weights[name] for name in self.encoder.state_dict()})

    def encode_rows(self, rows: dict[str, Tensor]) -> Tensor:
        """Run the encoder on tensors of shape (rows, tokens) and return (rows, tokens, hidden)."""
        raise NotImplementedError

    def encode_nodes(self, inputs: dict[str, Tensor], node_ids: Tensor, num_nodes: int) -> Tensor:
        """Return the mean vector of each node's tokens, (batch, nodes, hidden).

        `inputs` and `node_ids` are (batch, sequences, tokens). A token with node id -1 belongs to no node.
        """
        batch = node_ids.shape[0]
        first = torch.arange(batch, device=node_ids.device)[:, None, None] * (num_nodes + 1)
        slots = node_ids + 1 + first  # slot 0 of each item collects the tokens of no node
        size = (batch * (num_nodes + 1), self.config.encoder_config.hidden_size)
        sums = torch.zeros(size, dtype=torch.float32, device=slots.device)
        counts = torch.zeros_like(sums[:, 0])
        for rows in self._passes({name: tensor.flatten(0, 1) for name, tensor in {**inputs, "slots": slots}.items()}):
            index = rows.pop("slots").flatten()
            tokens = self.encode_rows(rows).flatten(0, 1).float()
            sums.scatter_add_(0, index[:, None].expand_as(tokens), tokens)
            counts.scatter_add_(0, index, torch.ones_like(tokens[:, 0]))
        means = sums / counts.clamp(min=1)[:, None]
        return means.view(batch, num_nodes + 1, -1)[:, 1:].to(self.dtype)

    def _passes(self, rows: dict[str, Tensor]) -> Iterator[dict[str, Tensor]]:
        # A traced graph cannot branch on data, and sharded weights need the same calls in every process.
        if torch.compiler.is_compiling() or is_fsdp_managed_module(self) or is_deepspeed_zero3_enabled():
            yield rows
        else:
            yield from unpadded_passes(rows, self.pads_rows)


@torch.no_grad()
def _is_causal(encoder: Any) -> bool:
    """Whether the first token's vector ignores what follows. Configs have no common way to say so."""
    ids = torch.tensor([[5, 6, 7], [5, 8, 9]], device=encoder.device)
    first = encoder(input_ids=ids, attention_mask=torch.ones_like(ids)).last_hidden_state[:, 0]
    return torch.allclose(first[0], first[1], atol=1e-6, rtol=0)


def _keep_head_with_adapters(model: Any, configs: dict[str, Any]) -> None:
    """Have PEFT train and save the whole head, whose weights are in no pretrained encoder."""
    try:  # so that a checkpoint's code loads without peft
        from peft.utils.other import set_additional_trainable_modules
    except ImportError:
        return
    for adapter, config in configs.items():
        kept = list(getattr(config, "modules_to_save", None) or ())
        if not config.inference_mode and not any(name.split(".")[0] == "head" for name in kept):
            for name, layer in list(model.head.named_modules()):
                if hasattr(layer, "base_layer"):  # the head's attention has the names of BERT's
                    model.head.set_submodule(name, layer.base_layer)
            config.modules_to_save = [*kept, "head"]
            set_additional_trainable_modules(model, config, model.config.to_dict(), adapter)


def mask_logits(logits: Tensor, valid: Tensor) -> Tensor:
    """Return float32 logits in which a class that is not valid has probability 0."""
    return logits.float().masked_fill(~valid, torch.finfo(torch.float32).min)


def soft_cross_entropy(logits: Tensor, targets: Tensor, valid: Tensor, smoothing: float) -> Tensor:
    """Cross-entropy over the last dimension, smoothed over valid classes only. An all-zero target costs 0."""
    uniform = valid / valid.sum(-1, keepdim=True).clamp(min=1)
    targets = (1 - smoothing) * targets + smoothing * uniform * targets.sum(-1, keepdim=True)
    return -(targets * logits.log_softmax(-1).masked_fill(~valid, 0)).sum(-1)


class TransformerLayer(nn.Module):
    """A post-norm Transformer encoder layer over nodes that can also return its attention."""

    def __init__(self, width: int, heads: int, inner_width: int, dropout: float) -> None:
        super().__init__()
        if width % heads:
            raise ValueError(f"A width of {width} does not divide into {heads} attention heads. Change either one.")
        self.heads = heads
        self.query = nn.Linear(width, width)
        self.key = nn.Linear(width, width, bias=False)  # a key bias cancels in the softmax
        self.value = nn.Linear(width, width)
        self.output = nn.Linear(width, width)
        self.attention_norm = nn.LayerNorm(width)
        self.feed_forward = nn.Sequential(nn.Linear(width, inner_width), nn.ReLU(), nn.Linear(inner_width, width))
        self.feed_forward_norm = nn.LayerNorm(width)
        self.dropout = nn.Dropout(dropout)

    def forward(self, nodes: Tensor, mask: Tensor, output_attention: bool = False) -> tuple[Tensor, Tensor | None]:
        """Map (batch, nodes, width) to the same shape. The attention is (batch, heads, nodes, nodes)."""
        query, key, value = (
            layer(nodes).unflatten(-1, (self.heads, -1)).transpose(1, 2) for layer in (self.query, self.key, self.value)
        )
        visible = mask[:, None, None, :]
        context = nn.functional.scaled_dot_product_attention(query, key, value, attn_mask=visible)
        nodes = self.attention_norm(nodes + self.dropout(self.output(context.transpose(1, 2).flatten(2))))
        nodes = self.feed_forward_norm(nodes + self.dropout(self.feed_forward(nodes)))
        if not output_attention:
            return nodes, None
        return nodes, mask_logits(query @ key.mT * query.shape[-1] ** -0.5, visible).softmax(-1)
