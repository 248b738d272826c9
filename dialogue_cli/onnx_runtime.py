"""Runs an ONNX export behind the usual pipelines.

An export has two graphs, the encoder and the head. Between them the model's own code groups the
sequences and pools their tokens, so padding and memory are as they are in PyTorch.
"""

import json
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from hub_cards.checkpoints import MANIFEST, load_tokenizer
from hub_cards.loading import model_class_for

EXPORT_VERSION = 1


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
        self.anchor = nn.Parameter(torch.empty(0), requires_grad=False)  # gives the model its device and dtype

    def run(self, tensors: dict[str, Tensor]) -> Tensor:
        return torch.from_numpy(self.session.run(None, {name: tensors[name].numpy() for name in self.names})[0])


class HeadGraph(Graph):
    def forward(self, *arguments: Any) -> tuple[Tensor, None]:
        """Take the PyTorch head's arguments and return the logits, which come first in its output too."""
        return self.run(dict(zip(self.names, arguments, strict=False))), None


def load_export(folder: str, device: torch.device, command: str | None = None, layout: str | None = None) -> Any:
    read_manifest(folder)
    model_class = model_class_for(folder, command)
    config = model_class.config_class.from_pretrained(folder)
    if layout and layout != config.layout:
        raise ValueError(f"{folder} was exported for the '{config.layout}' layout. Export it again with --layout.")
    with torch.device("meta"):
        model = model_class(config)
    model.role_embedding = None  # it is inside the encoder's graph
    model.encoder = Graph(Path(folder, "encoder.onnx"), device)
    model.encode_rows = model.encoder.run
    model.head = HeadGraph(Path(folder, "head.onnx"), device)
    return model.pipeline_class(model=model, tokenizer=load_tokenizer(folder), device="cpu")
