"""The files of each repository that can be published: a model, a metric's Space, and the demo's Space."""

import html
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatch
from functools import partial
from importlib import resources
from pathlib import Path

import torch
import yaml
from huggingface_hub.utils import validate_repo_id
from transformers.dynamic_module_utils import get_relative_import_files

import dialogue_bert_hf.metrics
import dialogue_moved
import irrgn_hf.metrics

from .card_examples import example_for
from .checkpoints import MODELS, as_pipeline, is_export, load_checkpoint, read_config
from .fresh_load import check_stands_alone
from .metadata import with_current_tag
from .model_card import MODEL_LINE, MODEL_REQUIREMENTS, RunFacts, endpoint_files, model_line, render_card

HERE = Path(__file__).parent
GRADIO_VERSION = "6.34.0"
SOURCE_SUFFIXES = (".py", ".html", ".css", ".js", ".yaml", ".md", ".json", ".safetensors")
DEMO_REQUIREMENTS = """accelerate>=1.16,<2
matplotlib>=3.9,<4
openpyxl>=3.1,<4
pandas>=2.2
phonenumberslite>=9,<10
py3langid>=0.4,<0.5
pyarrow>=21
python-stdnum>=2,<3
scipy>=1.15,<2
selectolax>=1,<2
"""
METRIC_PATHS = {**irrgn_hf.metrics.METRIC_PATHS, **dialogue_bert_hf.metrics.METRIC_PATHS}
WEIGHTS = ("model.safetensors", "model-*-of-*.safetensors", "model.safetensors.index.json")
# Only what is named here is uploaded, since a run's folder may also hold predictions and private data.
MODEL_FILES = (
    *WEIGHTS, "config.json", "processor_config.json", "tokenizer.json", "tokenizer_config.json", "vocab.txt",
    "vocab.json", "merges.txt", "*.model", "special_tokens_map.json", "added_tokens.json", "all_results.json",
    "README.md", "LICENSE*", "handler.py", "requirements.txt",
)  # fmt: skip


@dataclass
class Repository:
    id: str
    type: str
    files: dict[str, Path | bytes]
    left_out: list[str] = field(default_factory=list)
    sdk: str = "gradio"  # of a Space
    check: Callable[[], None] | None = field(default=None, compare=False)  # what must pass before an upload

    def __post_init__(self) -> None:
        validate_repo_id(self.id)


def matches(name: str, patterns: Sequence[str]) -> bool:
    return "/" not in name and any(fnmatch(name, pattern) for pattern in patterns)


def _with_imports(module: Path) -> dict[str, Path]:
    return {Path(path).name: Path(path) for path in (module, *get_relative_import_files(module))}


def model_repository(folder: str, repo_id: str) -> Repository:
    if not Path(folder).is_dir():
        raise FileNotFoundError(f"The folder {folder} does not exist. Give the folder that a training run wrote.")
    if is_export(folder):
        raise ValueError(f"{folder} is an ONNX export. Give the model that it was made from.")
    config = read_config(folder)
    if config.get("model_type") not in MODELS:
        raise ValueError(f"{folder} holds no dialogue-hf model. Give the folder that a training run wrote.")
    try:
        processor = json.loads(Path(folder, "processor_config.json").read_bytes())
        homes = [*config["auto_map"].values(), *processor.get("auto_map", {}).values()]
        code = {k: v for home in homes for k, v in _with_imports(Path(folder, home.split(".")[0] + ".py")).items()}
    except FileNotFoundError as error:
        raise ValueError(f"{error.filename} is missing. Save the model and its processor into {folder}.") from None
    pipe = as_pipeline(load_checkpoint(folder), folder, torch.device("cpu"))  # nothing goes out that does not load
    files: dict[str, Path | bytes] = {name: text.encode() for name, text in endpoint_files().items()}
    files |= {path.name: path for path in Path(folder).iterdir() if path.is_file() and matches(path.name, MODEL_FILES)}
    readme = Path(folder, "README.md")
    card = readme.read_text(encoding="utf-8-sig") if readme.exists() else render_card(pipe, repo_id, RunFacts())
    files |= {**code, "README.md": MODEL_LINE.sub(model_line(repo_id), with_current_tag(card)).encode()}
    left_out = sorted(path.name for path in Path(folder).iterdir() if path.name not in files)
    check = partial(check_stands_alone, folder, files, example := example_for(pipe.task, "en"), pipe(example))
    return Repository(repo_id, "model", files, left_out, check=check)


def _space_card(text: str, **header: object) -> bytes:
    return f"---\n{yaml.safe_dump(header, sort_keys=False)}---\n\n{text}".encode()


def metric_repositories(owner: str) -> list[Repository]:
    """A static Space for each metric: `evaluate.load("OWNER/name")` needs its files, and no running app."""
    if "/" in owner:
        raise ValueError(f"{owner} is a repository's name. Give only the owner: each metric keeps its own name.")
    spaces = []
    for name, module in METRIC_PATHS.items():
        card = (HERE / "metrics" / f"{name}.md").read_text(encoding="utf-8").replace("OWNER/", f"{owner}/")
        title = card.splitlines()[0][2:]
        page = f'<!doctype html><meta charset="utf-8"><title>{title}</title><pre style="white-space:pre-wrap">'
        files: dict[str, Path | bytes] = {
            **_with_imports(Path(module)),
            "index.html": f"{page}{html.escape(card)}</pre>\n".encode(),
            "README.md": _space_card(
                card, title=title, sdk="static", app_file="index.html", tags=["evaluate", "metric"]
            ),
        }
        spaces.append(Repository(f"{owner}/{name}", "space", files, sdk="static"))
    return spaces


def _source_files() -> dict[str, Path | bytes]:
    """Return the library's files by path. They are found by name, because this package may not import the library."""
    files: dict[str, Path | bytes] = {"dialogue_moved.py": Path(dialogue_moved.__file__)}
    for package in ("dialogue_common", "irrgn_hf", "dialogue_bert_hf", "hub_cards", "dialogue_hf"):
        folder = Path(str(resources.files(package)))
        found = [path for path in sorted(folder.rglob("*.*")) if path.suffix in SOURCE_SUFFIXES]
        files |= {path.relative_to(folder.parent).as_posix(): path for path in found}
    return files


def demo_repository(repo_id: str, models: Sequence[str]) -> Repository:
    """The demo with all the code that it imports, since this package is on no index."""
    for name in models:
        if Path(name).exists():
            raise ValueError(f"{name} is a folder, which the Space cannot reach. Publish it, and give its Hub name.")
        validate_repo_id(name)
    files = _source_files()
    app = f"from dialogue_hf.web.demo import build_demo, launch\n\npage = build_demo({json.dumps(list(models))})\n\n"
    about = "Rank a dialogue's replies with IRRGN, and label and rate a support chat with Dialogue-BERT.\n"
    files["app.py"] = (app + 'if __name__ == "__main__":\n    launch(page)\n').encode()
    files["requirements.txt"] = (MODEL_REQUIREMENTS + DEMO_REQUIREMENTS).encode()
    app_fields = {"sdk": "gradio", "sdk_version": GRADIO_VERSION, "python_version": "3.11", "app_file": "app.py"}
    files["README.md"] = _space_card(
        about, title="dialogue-hf", **app_fields, **({"models": list(models)} if models else {})
    )
    return Repository(repo_id, "space", files)
