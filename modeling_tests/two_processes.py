"""What `test_distributed.py` runs under torchrun: the jobs of a JSON file, then a sharded training step."""

import importlib
import itertools
import json
import sys
from functools import partial
from pathlib import Path

import torch
from tiny import ITEMS, KINDS, make_model
from torch.distributed.fsdp import fully_shard

from benchmarks import shapes
from benchmarks.gpu_checks import build
from benchmarks.parallel_checks import check_sharded
from dialogue_common.common_pipeline import DialoguePipeline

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

for model_class, family in itertools.product(KINDS.values(), ("bert", "deberta-v2")):
    new = partial(build, model_class, shapes.encoder_config("tiny", family), torch.device("cpu"))
    check_sharded(new, torch.device("cpu"), folder / f"{model_class.__name__}-{family}")
