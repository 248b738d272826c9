"""DialEval's distances, as formulas and as `evaluate` modules. `dialogue_bert_hf.scoring` averages them."""

from pathlib import Path

# `evaluate.load(METRIC_PATHS["jsd"])` works offline.
METRIC_PATHS = {name: str(Path(__file__).with_name(f"{name}.py")) for name in ("jsd", "rnss", "nmd", "rsnod")}
