"""Runs an ONNX export behind the usual pipelines.

An export has two graphs, the encoder and the head. Between them the model's own code groups the
sequences and pools their tokens, so padding and memory are as they are in PyTorch.
"""

import json
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from dialogue_bert_hf import (
    DialogueBertChecksConfig,
    DialogueBertForChecks,
    DialogueBertForNuggetDetection,
    DialogueBertForQuality,
    DialogueBertForSupport,
    DialogueBertNuggetConfig,
    DialogueBertQualityConfig,
    DialogueBertSupportConfig,
)
from hub_cards.checkpoints import MANIFEST, read_config
from irrgn_hf import IRRGNConfig, IRRGNForMultipleChoice

EXPORT_VERSION = 1
FIT_GRAPH = "fit.onnx"  # each option's own logit. A ranker's export without it gives no `fit`.


def read_manifest(folder: str) -> dict[str, Any]:
    manifest: dict[str, Any] = json.loads(Path(folder, MANIFEST).read_text(encoding="utf-8"))
    if manifest["format_version"] > EXPORT_VERSION:
        raise ValueError(f"{folder} was exported by a newer release. Upgrade dialogue-hf, or export it again.")
    return manifest


class Graph(nn.Module):
    def __init__(self, path: Path, device: torch.device) -> None:
        import onnxruntime  # an extra

        super().__init__()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        # Idle threads that spin would take the cores from the other graph and from PyTorch.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        providers: list[Any] = ["CPUExecutionProvider"]
        if device.type == "cuda" and "CUDAExecutionProvider" in onnxruntime.get_available_providers():
            providers.insert(0, ("CUDAExecutionProvider", {"device_id": device.index or 0}))
        try:
            self.session = onnxruntime.InferenceSession(path, options, providers)
        except Exception as error:  # onnxruntime's errors have no base class of their own
            raise ValueError(f"{path} cannot be loaded ({error}). Export the model again.") from None
        self.names = [entry.name for entry in self.session.get_inputs()]
        self.anchor = nn.Parameter(torch.empty(0), requires_grad=False)  # gives the model its device

    def outputs(self, tensors: dict[str, Tensor]) -> list[Tensor]:
        return list(map(torch.from_numpy, self.session.run(None, {name: tensors[name].numpy() for name in self.names})))

    def run(self, tensors: dict[str, Tensor]) -> Tensor:
        return self.outputs(tensors)[0]


class HeadGraph(Graph):
    def forward(self, *arguments: Any, **named: Tensor) -> tuple[Tensor | None, ...]:
        """Take the PyTorch head's arguments and return its logits, each followed by `None` in place of its mask."""
        outputs = self.outputs(dict(zip(self.names, arguments, strict=False)) | named)
        return tuple(part for logits in outputs for part in (logits, None))


class ExportedModel(PreTrainedModel):
    """Comes before a model's class: it keeps that class's pooling, and has graphs in place of its layers."""

    def __init__(self, config: Any, folder: str, device: torch.device) -> None:
        config._attn_implementation = "eager"  # the graphs have their own
        PreTrainedModel.__init__(self, config)  # and not the model's own, which would build the layers
        self.encoder = Graph(Path(folder, "encoder.onnx"), device)
        self.head: Any = HeadGraph(Path(folder, "head.onnx"), device)
        self.pads_rows = read_manifest(folder)["precision"] != "int8"

    @property
    def dtype(self) -> torch.dtype:
        return torch.float32

    def encode_rows(self, rows: dict[str, Tensor]) -> Tensor:
        return self.encoder.run(rows)


class ExportedIRRGN(ExportedModel, IRRGNForMultipleChoice):
    config: IRRGNConfig

    def __init__(self, config: Any, folder: str, device: torch.device) -> None:
        super().__init__(config, folder, device)
        if config.fit_weight or Path(folder, FIT_GRAPH).exists():
            graph = Graph(Path(folder, FIT_GRAPH), device)
            self.head.pointwise_logits = lambda options: graph.run({"options": options})


class ExportedNuggetModel(ExportedModel, DialogueBertForNuggetDetection):
    config: DialogueBertNuggetConfig


class ExportedQualityModel(ExportedModel, DialogueBertForQuality):
    config: DialogueBertQualityConfig


class ExportedChecksModel(ExportedModel, DialogueBertForChecks):
    config: DialogueBertChecksConfig


class ExportedSupportModel(ExportedModel, DialogueBertForSupport):
    config: DialogueBertSupportConfig


def load_exported_model(folder: str, device: torch.device) -> Any:
    read_manifest(folder)
    by_type = {model.config_class.model_type: model for model in ExportedModel.__subclasses__()}
    model_class = by_type[read_config(folder)["model_type"]]
    return model_class(model_class.config_class.from_pretrained(folder), folder, device)
