import os
import shutil
import subprocess
import sys
import zipfile

from tiny import ROOT

PACKAGES = [
    "dialogue_common",
    "benchmarks",
    "irrgn_hf",
    "dialogue_bert_hf",
    "hub_cards",
    "dialogue_hf",
    "dialogue_cli",
    "examples",
]


def test_a_wheel_holds_every_file_of_the_packages(tmp_path):
    for name in [*PACKAGES, "dialogue_moved.py", "setup.py", "pyproject.toml", "README.md", "LICENSE"]:
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(ROOT / name, tmp_path)
    files = [path.relative_to(tmp_path) for name in PACKAGES for path in (tmp_path / name).rglob("*") if path.is_file()]
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--skip-dependency-check"]
    subprocess.run(build, cwd=tmp_path, check=True, capture_output=True)
    held = set(zipfile.ZipFile(next(tmp_path.glob("dist/*.whl"))).namelist())
    wanted = {
        str(path)
        .replace(os.sep, "/")
        .replace("examples/", "dialogue_examples/")
        .replace("benchmarks/", "dialogue_benchmarks/")
        for path in files
    }
    assert {"dialogue_moved.py", *wanted} - held == set()
