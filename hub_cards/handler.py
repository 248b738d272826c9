"""The entry point for Hugging Face Inference Endpoints. Each model repository gets a copy of this file."""

from collections.abc import Mapping
from typing import Any

import torch
from transformers import pipeline

PARAMETERS = ("batch_size", "batch_tokens")
RANKING_PARAMETERS = ("threshold", "system_as_context")  # the pipeline checks their values


class EndpointHandler:
    def __init__(self, path: str = "") -> None:
        dtype = "auto" if torch.cuda.is_available() else "float32"
        self.pipeline = pipeline(model=path or ".", trust_remote_code=True, dtype=dtype)

    def __call__(self, data: Any) -> Any:
        """Answer `{"inputs": a record or a list of records}`. A bad request raises `ValueError` with its cause."""
        if not isinstance(data, Mapping) or not isinstance(data.get("inputs"), Mapping | list):
            raise ValueError('Send {"inputs": RECORD} or {"inputs": [RECORD, ...]}. The model card shows a record.')
        parameters = data.get("parameters") or {}
        own = RANKING_PARAMETERS if self.pipeline.task == "response-selection" else ()
        if not isinstance(parameters, Mapping) or not all(
            name in own or (name in PARAMETERS and type(value) is int and value > 0)
            for name, value in parameters.items()
        ):
            more = f" A ranker also takes {' and '.join(own)}." * bool(own)
            raise ValueError(f"'parameters' takes only {' and '.join(PARAMETERS)}, as whole numbers from 1.{more}")
        return self.pipeline(data["inputs"], **parameters)
