"""The part of the GPU checks that trains under `DataParallel`, FSDP and LoRA. Each raises if it fails."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import distributed, nn
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
from transformers import AutoModel

from . import shapes

New = Callable[[], tuple[Any, Any]]


def replica_of(module: Any) -> Any:
    """What `DataParallel` runs, made without a GPU: a copy whose weights are plain attributes."""
    replica = module._replicate_for_data_parallel()
    replica._modules = {name: child and replica_of(child) for name, child in module._modules.items()}
    for name, weight in module._parameters.items():
        setattr(replica, name, weight if weight is None else weight.clone())
    return replica


def data_parallel(new: New, device: torch.device) -> str:
    model, processor = new()
    batch, several = processor(shapes.records(4, turns=2, words=4)).to(device), torch.cuda.device_count() > 1
    parallel = nn.DataParallel(model) if several else replica_of(model)
    torch.testing.assert_close(parallel(**batch).logits, model(**batch).logits, atol=1e-3, rtol=1e-3)
    return "passed" if several else "passed on one replica"


def shard_as_accelerate(model: Any, mesh: Any) -> None:
    """Accelerate shards each layer, the embeddings, and then the rest."""
    for part in (*model.encoder.encoder.layer, model.get_input_embeddings(), model):
        fully_shard(part, mesh=mesh, mp_policy=MixedPrecisionPolicy(torch.bfloat16, torch.float32))


def check_sharded(new: New, device: torch.device, folder: Path) -> None:
    """In bf16 and with dropout, checkpointing leaves the gradients alone, and the saved model has its own code."""
    mesh, gradients = distributed.init_device_mesh(device.type, (distributed.get_world_size(),)), []
    for checkpointing in (False, True):
        model, processor = new()
        for layer in model.train().modules():
            if isinstance(layer, nn.Dropout):
                layer.p = 0.1
        if checkpointing:
            model.activation_checkpointing_enable()
        shard_as_accelerate(model, mesh)
        model(**processor(shapes.records(2, turns=2, words=4)).to(device)).loss.backward()
        gradients.append([weight.grad.full_tensor() for weight in model.parameters()])
    torch.testing.assert_close(*gradients, atol=1e-2, rtol=1e-2)
    weights = {name: getattr(w, "full_tensor", w.clone)() for name, w in model.state_dict().items()}
    model.save_pretrained(folder, state_dict=dict(weights), is_main_process=distributed.get_rank() == 0)
    distributed.barrier()
    code = [path.name for path in folder.glob("*.py")]
    if any("fsdp" in name for name in code) or not any(name.startswith("modeling_") for name in code):
        raise SystemExit(f"A sharded model saved the wrong code: {code}.")
    torch.testing.assert_close(AutoModel.from_pretrained(folder).to(device).state_dict(), weights)


def fsdp(new: New, device: torch.device) -> str:
    distributed.init_process_group(
        "nccl" if device.type == "cuda" else "gloo", store=distributed.HashStore(), rank=0, world_size=1
    )
    try:
        with tempfile.TemporaryDirectory() as folder:
            check_sharded(new, device, Path(folder))
    finally:
        distributed.destroy_process_group()
    return "passed in one process"


def lora(new: New, device: torch.device) -> str:
    """A saved adapter brings back the trained head too."""
    try:
        from peft import LoraConfig, PeftModel, get_peft_model
    except ImportError:
        return "skipped, without peft"
    base, processor = new()
    batch = processor(shapes.records(2, turns=2, words=4)).to(device)
    model = get_peft_model(base, LoraConfig(target_modules=["query", "value"]))
    trained = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
    if not any(".head.modules_to_save." in name for name in trained):
        raise SystemExit("The head does not train beside the adapters.")
    model(**batch).loss.backward()
    torch.optim.Adam(trained.values(), lr=1e-2).step()
    with tempfile.TemporaryDirectory() as folder:
        model.save_pretrained(folder)
        again = PeftModel.from_pretrained(new()[0], folder).merge_and_unload()
    torch.testing.assert_close(again(**batch).logits, model.eval()(**batch).logits, atol=1e-3, rtol=1e-3)
    return "passed"


CHECKS = (data_parallel, fsdp, lora)
