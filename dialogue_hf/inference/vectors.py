"""The file that keeps a bank's vectors for one model."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from dialogue_common.common_code import source_files

from ..output import replacing
from ..rankers.bank import text_key
from .precision import precision_of


def encoder_stamp(model: Any) -> bytes:
    """Hash the weights below the head, the encoder's settings, and the code that runs them."""
    digest = hashlib.sha256(f"{torch.__version__} {transformers.__version__}".encode())
    settings = json.loads(model.config.encoder_config.to_json_string())
    digest.update(json.dumps(settings | {"dtype": precision_of(model) or str(model.dtype)}, sort_keys=True).encode())
    digest.update(json.dumps(source_files(type(model)), sort_keys=True).encode())
    for name, weight in model.state_dict().items():
        if not name.startswith("head."):
            digest.update(name.encode())
            digest.update(weight.cpu().contiguous().flatten().view(torch.uint8).numpy())
    return digest.digest()


class VectorFile:
    """Vectors by the hash of their text, under a stamp of all else that they depend on. Any change can only miss."""

    def __init__(self, path: str | Path, pipe: Any) -> None:
        self.path, config = Path(path), pipe.model.config
        tokenizer = json.loads(pipe.tokenizer.backend_tokenizer.to_str()) | {"padding": None, "truncation": None}
        reading = json.dumps([tokenizer, config.sequence_limit, config.restore_spacing], sort_keys=True)
        self.stamp = hashlib.sha256(encoder_stamp(pipe.model) + reading.encode()).hexdigest()

    def read(self) -> tuple[dict[bytes, int], Tensor]:
        """Return each text's row, by its key, and the vectors. There are none if another model wrote them."""
        if self.path.exists():
            try:
                with safe_open(self.path, "pt") as file:
                    if file.metadata()["bank_stamp"] == self.stamp:
                        keys = file.get_tensor("keys").numpy()
                        return {key.tobytes(): row for row, key in enumerate(keys)}, file.get_tensor("vectors")
            except (SafetensorError, KeyError, TypeError):
                raise ValueError(
                    f"{self.path} is no whole file of a bank's vectors. Remove it, or name another."
                ) from None
        return {}, torch.empty(0)

    def write(self, texts: Sequence[str], vectors: Tensor) -> None:
        keys = np.frombuffer(bytearray(b"".join(map(text_key, texts))), np.uint8).reshape(-1, 16)
        with replacing(self.path) as draft:
            save_file({"keys": torch.from_numpy(keys), "vectors": vectors.cpu()}, draft, {"bank_stamp": self.stamp})
