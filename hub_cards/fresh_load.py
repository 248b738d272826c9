"""Trying a model's repository as a stranger will: in a new process, without this package."""

import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

HIDDEN = (
    "dialogue_common",
    "irrgn_hf",
    "dialogue_bert_hf",
    "hub_cards",
    "dialogue_hf",
    "dialogue_cli",
    "dialogue_moved",
)
PROGRAM = f"""import json, sys
sys.modules.update(dict.fromkeys({HIDDEN}))
from transformers import pipeline
pipe = pipeline(model=sys.argv[1], trust_remote_code=True, dtype="float32", device="cpu")
print("\\n" + json.dumps(pipe(json.loads(sys.argv[2]))))
"""


def scores_of(result: Any) -> dict[str, float]:
    """Flatten a pipeline's result to its probabilities, by name."""
    if isinstance(result, dict) and "risk" in result and not isinstance(result["risk"], dict):
        parts = [part for part in ("checks", "nuggets", "quality") if part in result]
        return {f"{part} {name}": value for part in parts for name, value in scores_of(result[part]).items()}
    entries = result.items() if isinstance(result, dict) else enumerate(result)
    return {
        f"{entry.get('index', place)} {name}": value
        for place, entry in entries
        for name, value in (entry["probabilities"] if "probabilities" in entry else {"": entry["score"]}).items()
    }


def check_stands_alone(name: str, files: Mapping[str, Path | bytes], example: Any, expected: Any) -> None:
    """Raise `ValueError` unless these files alone, with their own code, give the expected answer."""
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, "model")).mkdir()
        for file, content in files.items():
            if isinstance(content, Path):
                shutil.copyfile(content, folder / file)
            else:
                (folder / file).write_bytes(content)
        command = [sys.executable, "-c", PROGRAM, str(folder), json.dumps(example)]
        environment = os.environ | {"HF_MODULES_CACHE": str(Path(scratch, "modules"))}
        done = subprocess.run(command, env=environment, capture_output=True, stdin=subprocess.DEVNULL)
    if done.returncode:
        cause = (done.stderr.decode(errors="replace").strip() or f"status {done.returncode}").splitlines()[-1][:300]
    else:
        theirs, ours = scores_of(json.loads(done.stdout.splitlines()[-1])), scores_of(expected)
        if theirs.keys() == ours.keys() and all(math.isclose(theirs[key], ours[key], abs_tol=1e-3) for key in ours):
            return
        cause = "its own code gives another answer"
    raise ValueError(
        f"{name} does not work without this package ({cause}), so nothing was uploaded. To give it fresh code, load "
        "it with dialogue_hf.load, and call save_pretrained on the result with a new folder."
    )
