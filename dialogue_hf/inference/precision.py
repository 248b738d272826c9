"""Faster arithmetic for an encoder's matrix products. All else, and the saved weights, stay as they are."""

from functools import cached_property
from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn

PRECISIONS = ("fp32", "auto", "bf16", "fp16", "int8")
# The encoders whose accuracy has been measured in each precision, on a CPU: see docs/results.md.
MEASURED = {"bf16": ("deberta-v2", "xlm-roberta"), "int8": ("deberta-v2", "xlm-roberta")}
# Without VNNI, x86 adds two products in 16 bits, which 8 bits of weight could overflow.
WEIGHT_STEPS = {True: 127, False: 63}
VNNI, BF16 = ("avx512_vnni", "avx_vnni", "amx_int8"), ("avx512_bf16", "amx_bf16")


def cpu_has(flags: tuple[str, ...]) -> bool:
    return any(torch.cpu.get_capabilities().get(flag) for flag in flags)


def whole_weights(weight: Tensor, steps: int) -> tuple[Tensor, Tensor]:
    """Return (outputs, inputs) weights as int8, and each output's scale."""
    scales = weight.abs().amax(1).clamp(min=1e-12) / steps
    return (weight / scales[:, None]).round().to(torch.int8), scales


class QuickLinear(nn.Linear):
    """Multiplies tokens by a converted copy of its weights. In training, it is the layer that it was."""

    precision: ClassVar[str | None]

    def train(self, mode: bool = True) -> Self:
        vars(self).pop("converted", None)
        return super().train(mode)

    def forward(self, input: Tensor) -> Tensor:
        # What has no tokens is small, such as a pooler's input, or is computed once, as DeBERTa's positions are.
        if self.training or input.ndim < 3:
            return super().forward(input)
        return self.multiply(input.flatten(0, -2)).unflatten(0, input.shape[:-1])

    def multiply(self, tokens: Tensor) -> Tensor:
        raise NotImplementedError


class Fp32Linear(QuickLinear):
    """Uses oneDNN in place of MKL, which is several times as slow on AMD's processors."""

    precision = None

    def multiply(self, tokens: Tensor) -> Tensor:
        is_plain = tokens.is_cpu and tokens.dtype == self.weight.dtype == torch.float32 and len(tokens)
        if not is_plain or torch.is_grad_enabled() or torch.is_autocast_enabled("cpu"):
            return nn.functional.linear(tokens, self.weight, self.bias)
        return torch.ops.mkldnn._linear_pointwise(tokens, self.weight, self.bias, "none", [], "")

    def forward(self, input: Tensor) -> Tensor:
        is_traced = torch.compiler.is_compiling() or torch.jit.is_tracing()
        return nn.Linear.forward(self, input) if is_traced else super().forward(input)


class Bf16Linear(QuickLinear):
    precision, half_type = "bf16", torch.bfloat16

    @cached_property
    def converted(self) -> list[Tensor]:
        return [weight.detach().to(self.half_type) for weight in self.parameters()]

    def multiply(self, tokens: Tensor) -> Tensor:
        return nn.functional.linear(tokens.to(self.half_type), *self.converted).to(tokens.dtype)


class Fp16Linear(Bf16Linear):
    precision, half_type = "fp16", torch.float16


class Int8Linear(QuickLinear):
    """Each token has a range of its own, so one with an outlier spoils no other, and a batch changes nothing."""

    precision = "int8"

    @cached_property
    def converted(self) -> tuple[Tensor, ...]:
        whole, scales = whole_weights(self.weight.detach(), WEIGHT_STEPS[cpu_has(VNNI)])
        bias = torch.zeros_like(scales) if self.bias is None else self.bias.detach()
        zeros = torch.zeros_like(scales, dtype=torch.long)
        return torch.ops.onednn.qlinear_prepack(whole, None), scales, zeros, whole.sum(1) * scales, bias

    @torch.no_grad()
    def multiply(self, tokens: Tensor) -> Tensor:
        """With a token as `low + step * whole`, its product is `low * sums + step * (whole @ weights)`."""
        packed, scales, zeros, sums, bias = self.converted
        low = tokens.amin(1, keepdim=True)
        step = (tokens.amax(1, keepdim=True) - low).clamp_(min=1e-12) / 255
        whole = (tokens - (low - step / 2)).div_(step).to(torch.int32).clamp_(max=255).to(torch.uint8)
        product = torch.ops.onednn.qlinear_pointwise(
            whole, 1.0, 0, packed, scales, zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return product.mul_(step).addcmul_(low, sums).add_(bias)


def check_precision(precision: str | None, device: torch.device) -> None:
    if precision not in (None, *PRECISIONS):
        raise ValueError(f"The precision is {precision!r:.40}. Use one of: {', '.join(PRECISIONS)}.")
    if precision == "int8" and (device.type != "cpu" or not cpu_has(("avx2",))):
        raise ValueError("int8 runs only on an x86 CPU with AVX2. Use `precision='auto'`, or an int8 export.")


def fastest(device: torch.device, family: str | None = None) -> str:
    """Return what `auto` stands for: in training, or for running an encoder of this `family`."""
    if device.type != "cpu":
        is_native = device.type == "cuda" and torch.cuda.get_device_capability(device)[0] >= 8
        return "bf16" if is_native and family is None else "fp32"
    if cpu_has(BF16) and family in (None, *MEASURED["bf16"]):
        return "bf16"
    return "int8" if family in MEASURED["int8"] and cpu_has(VNNI) else "fp32"


def set_precision(model: Any, precision: str | None) -> None:
    """Switch one of our models, or a stock classifier. With `None`, it keeps the type of its weights."""
    check_precision(precision, model.device)
    if not hasattr(model, "modules"):  # an ONNX export
        return
    encoder = model.encoder if hasattr(model, "head") and hasattr(model, "encoder") else model
    if precision == "auto":
        precision = fastest(model.device, getattr(model.config, "encoder_config", model.config).model_type)
    if precision and model.dtype != torch.float32:
        model.float()
    has_onednn = model.device.type == "cpu" and cpu_has(("avx2",)) and torch.backends.mkldnn.is_available()
    kinds: dict[str | None, Any] = {"bf16": Bf16Linear, "fp16": Fp16Linear, "int8": Int8Linear}
    for layer in encoder.modules():
        if type(layer) in (nn.Linear, Fp32Linear):
            layer.__class__ = kinds.get(precision, Fp32Linear if has_onednn else nn.Linear)
    if precision:  # Padding changes a float's last bit, which rounding to int8 would magnify from layer to layer.
        model.pads_rows = precision != "int8"


def precision_of(model: Any) -> str | None:
    """Return the model's precision, if it was set to other than fp32."""
    return next((layer.precision for layer in model.modules() if isinstance(layer, QuickLinear)), None)
