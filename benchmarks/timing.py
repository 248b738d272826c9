"""Timing and peak memory. Only the standard library, because the ONNX peer runs in another environment."""

import resource
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

PEER_BATCH_SIZES = (4, 8, 32)


def measure(
    work: Callable[[], Any], runs: int = 3, enough: float = 15, whose: int = resource.RUSAGE_SELF
) -> dict[str, Any]:
    """Return the fastest of up to `runs` runs, stopping after `enough` seconds, and the peak memory."""
    times: list[float] = []
    while len(times) < runs and sum(times) < enough:
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    peak = resource.getrusage(whose).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return {"seconds": min(times), "peak_mb": round(peak), "result": result}


def at_best_batch_size(
    work: Callable[[Any, int], Any], items: Sequence[Any], trial: Sequence[Any], sizes: Sequence[int] = PEER_BATCH_SIZES
) -> dict[str, Any]:
    """Measure `work(items, size)` at whichever batch size is fastest on the `trial` items."""
    work(trial[:1], sizes[0])
    size = min(sizes, key=lambda size: measure(partial(work, trial, size), runs=1)["seconds"])
    return {**measure(partial(work, items, size)), "batch_size": size}


def rank_by_cross_encoder(model: Any, items: Sequence[dict[str, Any]], size: int) -> list[list[float]]:
    """Return each item's NLI margins. `predict` sorts all pairs by length itself."""
    pairs = [(" ".join(item["dialogue"]), candidate) for item in items for candidate in item["candidates"]]
    logits = model.predict(pairs, batch_size=size, show_progress_bar=False)
    labels = model.config.label2id
    margins = iter((0.3 * logits[:, labels["entailment"]] - logits[:, labels["contradiction"]]).tolist())
    return [[next(margins) for _ in item["candidates"]] for item in items]
