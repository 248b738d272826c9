"""Writes a model as the ONNX graphs that `onnx_runtime` runs."""

import logging
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.export import Dim

from dialogue_bert_hf import DialogueBertForSupport
from dialogue_common.common_modeling import EncoderWrapper
from hub_cards.card_examples import example_for
from hub_cards.checkpoints import MANIFEST, is_export
from irrgn_hf.reasoner import RGCNLayer, dense_aggregate

from ..data.records import Source
from ..notices import logger
from ..output import write_json, writing_in
from .drift import drift, encoded_for
from .loading import is_trained, load
from .onnx_int8 import quantise
from .onnx_runtime import EXPORT_VERSION, FIT_GRAPH

ENCODER_INPUTS = ("input_ids", "attention_mask", "token_type_ids", "position_ids", "block_ids")
TOLERANCE = 1e-3
WEIGHT_FILES = ("encoder.onnx.data", "head.onnx.data")


class _Encoder(nn.Module):
    def __init__(self, model: Any, names: list[str]) -> None:
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *tensors: Tensor) -> Tensor:
        return self.model.encode_rows(dict(zip(self.names, tensors, strict=True)))


class _Head(nn.Module):
    def __init__(self, head: nn.Module, names: list[str], outputs: int) -> None:
        super().__init__()
        self.head, self.names, self.outputs = head, names, outputs

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        inputs = dict(zip(self.names, tensors, strict=True))
        named = {"overlaps": inputs.pop("overlaps")} if "overlaps" in inputs else {}
        return self.head(*inputs.values(), **named)[: 2 * self.outputs : 2]  # without the masks between them


class _Fit(nn.Module):
    def __init__(self, head: Any) -> None:
        super().__init__()
        self.head = head

    def forward(self, *tensors: Tensor) -> Tensor:
        return self.head.pointwise_logits(*tensors)


def _write_graph(module: nn.Module, inputs: dict[str, Tensor], outputs: list[str], path: Path) -> None:
    """Export with the first two dimensions of every input free."""
    free = tuple({0: Dim.DYNAMIC, 1: Dim.DYNAMIC} for _ in inputs)
    program: Any = torch.onnx.export(
        module.eval(),
        tuple(inputs.values()),
        input_names=list(inputs),
        output_names=outputs,
        dynamic_shapes=(free,),
        verbose=False,
    )
    for node in program.model.graph:
        node.metadata_props.clear()  # stack traces, with the paths of this machine
    program.save(path)


def _write_graphs(pipe: Any, batch: dict[str, Tensor], folder: Path) -> None:
    model, width = pipe.model, pipe.model.config.encoder_config.hidden_size
    # Sizes that are equal, or 1, would be traced as always so.
    rows = {name: batch[name][0, :1, :7].repeat(3, 1) for name in ENCODER_INPUTS if name in batch}
    _write_graph(_Encoder(model, list(rows)), rows, ["tokens"], folder / "encoder.onnx")
    nodes = {"turns": torch.zeros(3, 5, width), "roles": torch.zeros(3, 5, dtype=torch.long)}
    if pipe.task == "response-selection":
        nodes = {"utterances": torch.zeros(3, 5, width), "options": torch.zeros(3, 7, width)}
        nodes |= {
            "utterance_mask": torch.ones(3, 5, dtype=torch.bool),
            "option_mask": torch.ones(3, 7, dtype=torch.bool),
        }
    if "overlaps" in batch:
        nodes["overlaps"] = torch.zeros(3, 7, batch["overlaps"].shape[-1])
    outputs = ["logits", *["nugget_logits", "quality_logits"] * isinstance(model, DialogueBertForSupport)]
    _write_graph(_Head(model.head, list(nodes), len(outputs)), nodes, outputs, folder / "head.onnx")
    if "options" in nodes and model.config.has_fit and hasattr(model.head, "pointwise_logits"):
        _write_graph(_Fit(model.head), {"options": nodes["options"]}, ["logits"], folder / FIT_GRAPH)


@contextmanager
def _quiet() -> Iterator[None]:
    """Silence the exporter's and the quantiser's warnings, on which a user cannot act."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)


def export(
    model: str | Path,
    folder: str | Path,
    int8: bool = False,
    layout: str | None = None,
    *,
    precision: str | None = None,
    measure_on: Source = None,
) -> dict[str, Any] | None:
    """Convert a checkpoint or an NLI classifier to ONNX. `folder` appears only once the graphs match PyTorch.

    `precision="int8"` is `int8=True`. With records to `measure_on`, return how the export changes their results.
    """
    if precision not in (None, "int8", "fp32") or (int8 and precision == "fp32"):
        raise ValueError("An export is either fp32 or int8. Give one of them.")
    int8 = int8 or precision == "int8"
    name, folder = str(model), str(folder)
    target, cpu = Path(folder).resolve(), torch.device("cpu")
    if target.exists() and not is_export(folder) and (target.is_file() or any(target.iterdir())):
        raise ValueError(f"{folder} exists and is no earlier export. Give a new or empty folder.")
    if is_export(name):
        raise ValueError(f"{name} is an ONNX export, which only runs as it is. Give the model it was made from.")
    pipe = load(name, device=cpu, layout=layout, task="rank" if layout else None)
    if not isinstance(getattr(pipe, "model", None), EncoderWrapper):
        raise ValueError(f"{name} is of an architecture that cannot be exported. Use it as it is, with `rank`.")
    if getattr(pipe.model.config, "layout", None) == "separate":
        raise ValueError(f"{name} has the 'separate' layout, which cannot be exported. Use it as it is.")
    if getattr(pipe.model.config, "checks", None):
        raise ValueError(f"{name} builds on checks, whose classifiers cannot be exported. Use it as it is.")
    records = None if measure_on is None else encoded_for(pipe, measure_on)  # a bad file stops the run at its start
    pipe.model.float().config.graph_backend = "dense"
    for module in pipe.model.modules():
        if isinstance(module, RGCNLayer):
            module.aggregate = dense_aggregate
    batch = dict(pipe.processor([example_for(pipe.task, language) for language in ("en", "zh")]))
    with writing_in(target.parent):
        target.parent.mkdir(parents=True, exist_ok=True)
        temporary = tempfile.TemporaryDirectory(dir=target.parent, prefix=f".{target.name}.")
    with temporary as scratch, torch.no_grad(), _quiet():
        draft = Path(scratch)
        expected = pipe.forward(batch)
        try:
            _write_graphs(pipe, batch, draft)
        except torch.onnx.OnnxExporterError as error:
            raise ValueError(f"PyTorch cannot export the encoder of {name} ({error.__cause__!s:.200}).") from None
        pipe.model.config.save_pretrained(draft)
        pipe.tokenizer.save_pretrained(draft)
        for code in draft.glob("*.py"):  # only the installed package runs an export
            code.unlink()
        manifest = {"format_version": EXPORT_VERSION, "precision": "int8" if int8 else "fp32"}
        write_json(draft / MANIFEST, {**manifest, "trained": is_trained(name)})
        exported = load(scratch, device=cpu).forward(batch)
        if not all(torch.allclose(exported[key], expected[key], TOLERANCE, TOLERANCE) for key in expected):
            raise ValueError(
                f"The ONNX graphs of {name} do not match PyTorch, so nothing was written. Use it as it is."
            )
        if int8:
            quantise(draft / "encoder.onnx")
        target.mkdir(exist_ok=True)
        # An earlier export of over 2 GB kept its weights beside its graphs.
        optional = (*WEIGHT_FILES, FIT_GRAPH)
        leftovers = [target / name for name in optional if (target / name).exists() and not (draft / name).exists()]
        for path in sorted(draft.iterdir(), key=lambda path: path.name == MANIFEST):
            path.replace(target / path.name)
        for path in leftovers:
            path.unlink()
    if int8 and records is None:
        logger.info("int8 changes the scores a little. `measure_on=FILE` says how much, on your own records.")
    return None if records is None else drift(pipe, load(folder, device=cpu), records)
