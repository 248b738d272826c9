"""The checks that need a GPU, on random weights. They need only torch, transformers and accelerate, and no network.

Each line of output is a JSON object. The exit status is not 0 if a check fails.
"""

import argparse
import itertools
import json
import math
import tempfile
from functools import partial
from typing import Any

import torch
from transformers import AutoModel, AutoModelForMultipleChoice, PrinterCallback, Trainer, TrainingArguments

from dialogue_bert_hf import DialogueBertForNuggetDetection, DialogueBertForQuality
from irrgn_hf import IRRGNForMultipleChoice

from . import parallel_checks, shapes
from .timing import measure

PARTS = ["models", "parallel", "paper", "speed"]
VARIANTS: list[tuple[Any, dict[str, str]]] = [
    *((IRRGNForMultipleChoice, {"layout": layout}) for layout in ("joint", "pairs", "shared")),
    (DialogueBertForNuggetDetection, {}),
    (DialogueBertForQuality, {}),
]


def report(**fields: Any) -> None:
    print(json.dumps(fields), flush=True)


def build(model_class: Any, encoder: Any, device: torch.device, **fields: Any) -> tuple[Any, Any]:
    torch.manual_seed(0)
    with device:
        model = model_class(model_class.config_class(encoder_config=encoder, **fields)).eval()
    return model, model.pipeline_class.processor_class(shapes.tokenizer(), model.config)


def check_models(device: torch.device) -> None:
    """Each model agrees with the CPU and with itself in a batch, and learns with finite losses in each precision."""
    records = shapes.records(2, turns=2, words=4) + shapes.records(1, turns=5, words=6)
    for (model_class, fields), family in itertools.product(VARIANTS, ("bert", "deberta-v2")):
        new = partial(build, model_class, shapes.encoder_config("tiny", family), device, **fields)
        model, processor = new()
        batch = processor(records).to(device)
        together, alone = model(**batch).logits, model(**processor(records[0]).to(device)).logits[0]
        torch.testing.assert_close(together[0, : len(alone)], alone, atol=1e-3, rtol=1e-3)
        with tempfile.TemporaryDirectory() as folder:
            model.save_pretrained(folder)
            on_cpu = AutoModel.from_pretrained(folder)(**processor(records)).logits
        torch.testing.assert_close(together.cpu(), on_cpu, atol=1e-3, rtol=1e-3)
        for dtype in (torch.float32, torch.bfloat16, torch.float16):
            model, losses = new()[0], []
            optimizer = torch.optim.Adam(model.parameters(), lr=2e-3)
            for _ in range(4):
                with torch.autocast(device.type, dtype, enabled=dtype != torch.float32):
                    loss = model(**batch).loss
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
                losses.append(loss.item())
            losses.append(model.to(dtype)(**batch).loss.item())
            name = {"model": model_class.__name__, "encoder": family, "dtype": str(dtype), **fields}
            if not all(map(math.isfinite, losses)) or losses[-1] >= losses[0]:
                raise SystemExit(f"{name} does not learn: its losses are {losses}.")
            report(check="model", **name, first_loss=losses[0], last_loss=losses[-1])


def check_paper_recipe(device: torch.device, size: str, steps: int) -> None:
    """The paper's shape takes steps of 2 items of 512 tokens within 80 GB."""
    cuda = device.type == "cuda"
    for checkpointing in (False, True):
        model, processor = build(IRRGNForMultipleChoice, shapes.encoder_config(size), device, **shapes.PAPER_FIELDS)
        data = [processor.encode(record) for record in shapes.records(2 * steps, turns=30)]
        if cuda:
            torch.cuda.reset_peak_memory_stats()
        with tempfile.TemporaryDirectory() as folder:
            options = {"per_device_train_batch_size": 2, "learning_rate": 2e-6, "max_steps": steps, "bf16": True}
            options.update(activation_checkpointing=checkpointing, use_cpu=not cuda, logging_nan_inf_filter=False)
            arguments = TrainingArguments(folder, save_strategy="no", disable_tqdm=True, **options)
            trainer = Trainer(model, arguments, processor.collate, data)
            trainer.remove_callback(PrinterCallback)
            metrics = trainer.train().metrics
        peak = torch.cuda.max_memory_allocated() / 1e9 if cuda else None
        loss, speed = metrics["train_loss"], metrics["train_samples_per_second"]
        report(
            check="paper",
            size=size,
            checkpointing=checkpointing,
            tokens=data[0]["length"],
            peak_gb=peak,
            loss=loss,
            items_per_second=speed,
        )
        if not math.isfinite(loss) or (peak or 0) > 80:
            raise SystemExit("The paper's recipe has no finite loss within 80 GB.")
        trainer.accelerator.free_memory()
        del model, trainer


def check_speed(device: torch.device, size: str, items: int, backend: str | None) -> None:
    """Forward passes in `shared` against `AutoModelForMultipleChoice`, with and without `torch.compile`."""
    records, encoder = shapes.records(items, turns=5), shapes.encoder_config(size)
    ours, processor = build(IRRGNForMultipleChoice, encoder, device, layout="shared")
    pairs = build(IRRGNForMultipleChoice, encoder, device, layout="pairs")[1](records).to(device)
    stock = AutoModelForMultipleChoice.from_config(encoder).to(device).eval()
    inputs = {"ours": processor(records).to(device), "stock": {k: pairs[k] for k in ("input_ids", "attention_mask")}}

    @torch.no_grad()
    def work(model: Any, batch: Any) -> None:
        with torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda"):
            model(**batch).logits.cpu()  # the copy waits for the device

    for compiled in (None, backend) if backend else (None,):
        rates = {}
        for name, model in (("ours", ours), ("stock", stock)):
            run = partial(work, torch.compile(model, backend=compiled) if compiled else model, inputs[name])
            rates[name] = items / measure(run, runs=10, enough=math.inf)["seconds"]  # the fastest run is a warm one
        report(
            check="speed", size=size, compiled=compiled, items_per_second=rates, ratio=rates["ours"] / rates["stock"]
        )


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--rehearse", action="store_true", help="run on the CPU at a tiny size, to test this script")
    parser.add_argument("--no-compile", action="store_true", help="leave out torch.compile, which takes minutes")
    args = parser.parse_args(argv)
    if not (args.rehearse or torch.cuda.is_available()):
        raise SystemExit("There is no CUDA device here. --rehearse tests the script itself on a CPU.")
    small, device = args.rehearse, torch.device("cpu" if args.rehearse else "cuda")
    report(device="CPU, rehearsal" if small else torch.cuda.get_device_name(), torch=torch.__version__)
    if "models" in args.only:
        check_models(device)
    if "parallel" in args.only:
        for check in parallel_checks.CHECKS:
            for model_class, fields in VARIANTS[2:4]:
                new = partial(build, model_class, shapes.encoder_config("tiny", "bert"), device, **fields)
                report(check=check.__name__, model=model_class.__name__, result=check(new, device))
    if "paper" in args.only:
        check_paper_recipe(device, "tiny" if small else "xxlarge", 1 if small else 20)
    if "speed" in args.only:
        backend = None if args.no_compile else "eager" if small else "inductor"
        check_speed(device, "tiny" if small else "xsmall", 2 if small else 64, backend)


if __name__ == "__main__":
    main()
