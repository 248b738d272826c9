"""What `test_distributed.py` runs under torchrun: the jobs of a JSON file, then a sharded training step."""

import importlib
import json
import sys
from pathlib import Path

import torch
from tiny import ITEMS, make_model
from torch.distributed.fsdp import fully_shard

from irrgn_hf.common_pipeline import DialoguePipeline

folder = Path(sys.argv[1])
answered, run_batch = [], DialoguePipeline.run_batch


def counted(self, features):
    answered.append(len(features))
    return run_batch(self, features)


DialoguePipeline.run_batch = counted
for module, arguments in json.loads((folder / "jobs.json").read_text()):
    answered.clear()
    importlib.import_module(module).main(arguments)
rank = torch.distributed.get_rank()
(folder / f"answered_{rank}").write_text(str(sum(answered)))

# The processes get different numbers of tokens, and must still call each sharded layer equally often.
model, processor = make_model("irrgn", "deberta-v2", layout="pairs")
records = [{**ITEMS[0], "dialogue": ["my hat " * 50], "candidates": ["a"] * 30}, ITEMS[1]]
model(**processor(records)).loss.backward()
expected = [weight.grad for weight in model.parameters()]
model.zero_grad()
mesh = torch.distributed.init_device_mesh("cpu", (2,))
for part in (*model.encoder.encoder.layer, model):
    fully_shard(part, mesh=mesh)
model(**processor(records[rank])).loss.backward()
torch.testing.assert_close([weight.grad.full_tensor() for weight in model.parameters()], expected, atol=1e-5, rtol=1e-3)
