"""Running code as someone who does not have this package."""

import json
import os
import subprocess
import sys

PACKAGES = [
    "dialogue_common",
    "irrgn_hf",
    "dialogue_bert_hf",
    "hub_cards",
    "dialogue_hf",
    "dialogue_cli",
    "dialogue_moved",
    "dialogue_examples",
]


def as_stranger(code, folder, hub=None, hidden=PACKAGES):
    """Run code in a process that cannot import this package and has empty caches. Return what it puts in `answer`."""
    environment = {**os.environ, "HF_HOME": str(folder / "home"), "HF_UPDATE_DOWNLOAD_COUNTS": "0"}
    if hub:
        environment.update(HF_ENDPOINT=hub.url, HF_HUB_OFFLINE="0")
    (folder / "stranger.py").write_text(
        f"import json, sys\nsys.modules.update(dict.fromkeys({hidden}))\n{code}\nprint('\\n' + json.dumps(answer))"
    )
    command = [sys.executable, "stranger.py"]
    done = subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, stdin=subprocess.DEVNULL
    )
    assert done.returncode == 0, done.stderr
    assert "Do you wish to run" not in done.stdout
    return json.loads(done.stdout.splitlines()[-1])
