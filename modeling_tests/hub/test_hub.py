"""Cards, publishing and use by a stranger, through the real client against a loopback server."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest
from dialogue_examples import run_dialeval, run_mutual
from fastapi.testclient import TestClient
from huggingface_hub import HfApi, ModelCard, snapshot_download
from stranger import as_stranger
from tiny import DIALOGUES, FIXTURES, KINDS, RECORDS, ROOT, approx, make_model, make_pipeline, without_fit, write_lines
from transformers.dynamic_module_utils import get_imports

from dialogue_cli.parser import build_parser
from dialogue_hf.inference.loading import load
from dialogue_hf.web.server import Server
from dialogue_hf.web.service import Service
from hub_cards.card_examples import example_for
from hub_cards.corpora import Corpus
from hub_cards.handler import EndpointHandler
from hub_cards.model_card import RunFacts, plain, render_card


@pytest.fixture
def unchecked(monkeypatch):
    """Spare `publish` its second process, where that is not the point."""
    monkeypatch.setattr("hub_cards.repositories.check_stands_alone", lambda *_: None)


def snippet(card):
    return re.search(r"```python\n(.*?)```", card, re.DOTALL)[1]


def train(kind, encoder, folder, *flags):
    script, task = (run_mutual, []) if kind == "irrgn" else (run_dialeval, ["--task", kind])
    start = ["--model_name_or_path", encoder, "--output_dir", folder, "--num_train_epochs", 1, "--disable_tqdm", True]
    return script.main([str(flag) for flag in [*task, *start, *flags]])


@pytest.mark.parametrize("kind", [pytest.param(kind, marks=[pytest.mark.slow] * (kind != "irrgn")) for kind in KINDS])
def test_a_trained_model_goes_to_the_hub_and_gives_a_stranger_the_same_answers(kind, hub, cli, nli_encoder, tmp_path):
    results = train(kind, nli_encoder, tmp_path / "run")
    assert cli("publish", tmp_path / "run", "me/model").out == f"{hub.url}/me/model\n"
    repo = hub.repos["model", "me/model"]
    assert (repo.commits, repo.private) == (1, False)
    assert not [name for name in repo.files if re.search(r"checkpoint|predictions|optimizer|\.bin", name)]
    assert not [name for name, content in repo.files.items() if str(tmp_path.parent).encode() in content]

    card = ModelCard(repo.files["README.md"].decode())
    code = f"""{snippet(card.text)}
from huggingface_hub import snapshot_download
from transformers import AutoModel, AutoProcessor
AutoProcessor.from_pretrained(MODEL, trust_remote_code=True)  # with the next lines, what the Hub's page shows
folder = snapshot_download(MODEL)
sys.path.insert(0, folder)
from handler import EndpointHandler
records, model = {RECORDS[kind]}, AutoModel.from_pretrained(MODEL, trust_remote_code=True)
answer = [result, pipe(records), EndpointHandler(folder)({{"inputs": records}}), type(model).__name__]"""
    home = load(str(tmp_path / "run"))
    example = home(example_for(home.task, "en"))
    expected = [example, home(RECORDS[kind]), home(RECORDS[kind]), KINDS[kind].__name__]
    assert as_stranger(code, tmp_path, hub) == approx(expected, 1e-6)

    measured = {f"eval_{entry.metric_type}": entry.metric_value for entry in card.data.eval_results}
    assert len(measured) >= 2
    assert measured.items() <= results.items()
    if kind == "irrgn":
        produced = {entry["text"]: entry["score"] for entry in example}
    else:
        produced = example[0 if kind == "nugget" else "A"]["probabilities"]
    assert f"{plain(max(produced, key=produced.get))} ({max(produced.values()):.2f})" in card.text
    assert card.data.pipeline_tag == "other"
    assert all(words in card.text for words in ("transformers>=5.27.1", "@inproceedings"))
    assert (card.data.license, card.data.base_model, card.data.language) == (None, None, "en")
    assert "model-labelled" in card.text


@pytest.mark.slow
def test_every_way_of_saving_loads_offline_without_this_package(checkpoints, encoder, tmp_path):
    folders = {}
    for kind in KINDS:
        make_pipeline(kind).save_pretrained(tmp_path / f"pipeline_{kind}")
        train(kind, encoder, tmp_path / kind, "--max_steps", 1)
        ways = [checkpoints[kind], tmp_path / f"pipeline_{kind}", tmp_path / kind / "checkpoint-1"]
        folders.update({str(folder): RECORDS[kind] for folder in ways})
    code = f"""from transformers import AutoModelForMultipleChoice, pipeline
answer = []
for folder, records in {folders}.items():
    pipeline(model=folder, trust_remote_code=True).save_pretrained("again")
    answer.append(pipeline(model="again", trust_remote_code=True)(records))
AutoModelForMultipleChoice.from_pretrained({checkpoints["irrgn"]!r}, trust_remote_code=True)"""
    expected = [load(folder)(records) for folder, records in folders.items()]
    assert as_stranger(code, tmp_path) == approx(expected, 1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_a_checkpoints_code_needs_only_torch_and_transformers(kind, checkpoints):
    imported = {name for path in Path(checkpoints[kind]).glob("*.py") for name in get_imports(path)}
    assert imported - sys.stdlib_module_names == {"numpy", "torch", "transformers"}  # transformers requires numpy


@pytest.mark.parametrize(
    "folder", sorted(FIXTURES.glob("format_*/*")), ids=lambda path: f"{path.parent.name}-{path.name}"
)
def test_checkpoints_of_every_released_format_give_their_stored_outputs(folder):
    stored = json.loads((folder / "outputs.json").read_text())
    assert without_fit(load(str(folder))(stored["inputs"])) == approx(stored["outputs"])


def test_each_published_metric_loads_and_its_page_computes_its_cards_example(hub, cli, tmp_path):
    hub.is_free = True
    assert "paid plan" in cli("publish", "--demo", "me/demo", status=1).err
    cli("publish", "--metrics", "me")
    names = ["recall_at_k", "mrr", "jsd", "rnss", "nmd", "rsnod"]
    assert list(hub.repos) == [("space", f"me/{name}") for name in names]
    code = "import runpy, pathlib\nanswer = []\n"
    for name in names:
        files = hub.repos["space", f"me/{name}"].files
        assert ModelCard(files["README.md"].decode()).data.tags == ["evaluate", "metric"]
        assert (ModelCard(files["README.md"].decode()).data["sdk"], "index.html" in files) == ("static", True)
        (tmp_path / name).mkdir()
        shutil.copy(ROOT / "hub_cards" / "metric_app.py", tmp_path / name / "app.py")
        for filename, content in files.items():
            (tmp_path / name / filename).write_bytes(content)
        code += f"""{snippet(files["README.md"].decode())}
page = runpy.run_path("{name}/app.py")["build_page"](pathlib.Path("{name}"))
answer.append(page.fn(*(box.value for box in page.input_components)) == result)
"""
    assert as_stranger(code, tmp_path, hub) == [True] * 6


def test_the_demo_space_carries_the_code_it_needs(hub, cli, checkpoints, tmp_path, unchecked):
    cli("publish", checkpoints["irrgn"], "me/ranker")
    cli("publish", checkpoints["nugget"], "me/nuggets")
    cli("publish", "--demo", "me/demo", "--model", "me/ranker", "--model", "me/nuggets")
    for name, content in hub.repos["space", "me/demo"].files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    code = """import app, os
rank, analyze = (entry.fn for entry in app.page.fns.values() if entry.api_name in ("rank", "analyze"))
own = [m.__file__ for name, m in sys.modules.items() if name.startswith(("irrgn_hf", "dialogue_", "hub_cards")) and m]
answer = [len(rank("hi", "a\\nb")[0]), "CNUG" in analyze("user: hi"), all(f.startswith(os.getcwd()) for f in own)]"""
    assert as_stranger(code, tmp_path, hub, hidden=["dialogue_cli", "datasets", "evaluate"]) == [2, True, True]
    assert "Publish it" in cli("publish", "--demo", "me/demo", "--model", checkpoints["irrgn"], status=1).err


def test_push_to_hub_ends_in_the_same_repository_as_publish(hub, cli, encoder, tmp_path, unchecked):
    data = write_lines(tmp_path / "train.jsonl", DIALOGUES)
    flags = [
        "--train_file",
        data,
        "--push_to_hub",
        "--hub_private_repo",
        True,
        "--license",
        "mit",
        "--data_name",
        "Ours",
    ]
    train("quality", encoder, tmp_path / "rater", *flags)
    pushed = hub.repos.pop(("model", "me/rater"))
    cli("publish", tmp_path / "rater", "rater", "--private")
    assert pushed == hub.repos["model", "me/rater"]
    card = ModelCard(pushed.files["README.md"].decode())
    assert (pushed.private, pushed.commits, card.data.license, card.data.language) == (True, 1, "mit", None)
    assert "Trained on 4 records of Ours. Terms: not stated." in card.text


def test_failures_are_explained_and_running_again_is_safe(hub, cli, checkpoints, monkeypatch, unchecked):
    folder = checkpoints["quality"]
    assert "403: You have no rights" in cli("publish", folder, "other/model", status=1).err
    hub.drop_commits = True
    assert "safe to run this again" in cli("publish", folder, "me/model", status=1).err
    hub.drop_commits, repo = False, hub.repos["model", "me/model"]
    repo.files.update({"model-00001-of-00002.safetensors": b"old", "notes.txt": b"mine"})
    assert "exists and is public" in cli("publish", folder, "me/model", "--private", status=1).err
    cli("publish", folder, "me/model")
    assert repo.commits == 1
    assert {"notes.txt", "README.md", "handler.py", "requirements.txt", "model.safetensors"} <= repo.files.keys()
    assert "model-00001-of-00002.safetensors" not in repo.files
    monkeypatch.setenv("HF_TOKEN", "hf_wrong")
    assert "hf auth login" in cli("publish", folder, "me/model", status=1).err


def test_a_missing_token_stops_a_run_before_it_trains_and_a_dry_run_needs_none(cli, checkpoints, encoder, tmp_path):
    with pytest.raises(PermissionError, match="No Hugging Face token"):
        train("irrgn", encoder, tmp_path / "run", "--push_to_hub")
    assert not list(tmp_path.glob("run/*"))
    folder = shutil.copytree(checkpoints["irrgn"], tmp_path / "model")
    assert "No Hugging Face token" in cli("publish", folder, "me/model", status=1).err
    (folder / "customers.csv").write_text("private")
    listing = cli("publish", folder, "me/model", "--dry-run").out
    assert "  model.safetensors\n" in listing
    assert listing.endswith("Left out: customers.csv\n")
    make_model("irrgn")[0].save_pretrained(tmp_path / "bare")
    assert "its processor" in cli("publish", tmp_path / "bare", "me/model", "--dry-run", status=1).err


def test_users_text_stays_text_in_a_card():
    odd = "<b>[x](y)|`\n---"
    pipe = make_pipeline("nugget", customer_labels=[odd], encoder_name="owner/encoder")
    card = ModelCard(render_card(pipe, 'a"b', RunFacts({"train_samples": 1}, training_data=Corpus(odd))))
    assert "<b>" not in card.text
    assert r"&lt;b&gt;\[x\](y)\|\` ---" in card.text
    assert 'MODEL = "a\\"b"' in card.text
    assert card.data.base_model == "owner/encoder"


def test_evaluating_a_model_in_its_own_folder_keeps_its_card(encoder, tmp_path):
    train("irrgn", encoder, tmp_path)
    card = (tmp_path / "README.md").read_text()
    train("irrgn", tmp_path, tmp_path, "--do_eval")
    assert (tmp_path / "README.md").read_text() == card
    assert "train_loss" in json.loads((tmp_path / "all_results.json").read_text())


@pytest.mark.parametrize(
    ("request_body", "message"),
    [
        ({"input": {}}, "Send"),
        ({"inputs": "hello"}, "Send"),
        ({"inputs": [DIALOGUES[0], {"turns": []}]}, "record 1: it has no turns"),
        ({"inputs": DIALOGUES[0], "parameters": {"top_k": 1}}, "takes only batch_size"),
    ],
)
def test_the_handler_explains_a_bad_request(request_body, message, checkpoints):
    with pytest.raises(ValueError, match=message):
        EndpointHandler(checkpoints["nugget"])(request_body)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("import torch", "import irrgn_hf", "irrgn_hf"),
        pytest.param(
            "mask_logits(scores,",
            "mask_logits(scores + torch.arange(scores.shape[1]),",
            "another answer",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_a_checkpoint_whose_own_code_fails_is_not_published(old, new, cause, hub, cli, checkpoints, tmp_path):
    code = shutil.copytree(checkpoints["irrgn"], tmp_path / "model") / "modeling_irrgn.py"
    code.write_text(code.read_text().replace(old, new))
    assert cause in cli("publish", code.parent, "me/model", status=1).err
    assert hub.repos == {}


def test_bad_metadata_is_known_before_training_and_an_old_tag_is_mended(hub, cli, encoder, tmp_path, capsys, unchecked):
    with pytest.raises(ValueError, match='"license" is unknown'):
        train("irrgn", encoder, tmp_path, "--push_to_hub", "--license", "MIT")
    assert not list(tmp_path.glob("*"))
    train("irrgn", encoder, tmp_path, "--license", "MIT")
    assert "may refuse the card's licence 'MIT'" in capsys.readouterr().err
    assert "may refuse" in cli("publish", tmp_path, "me/model", "--dry-run").out
    assert "refuses the card's metadata" in cli("publish", tmp_path, "me/model", status=1).err
    assert hub.repos == {}
    card = tmp_path / "README.md"
    card.write_text(card.read_text().replace("MIT", "mit").replace("tag: other", "tag: text-classification"))
    cli("publish", tmp_path, "me/model")
    assert b"pipeline_tag: other" in hub.repos["model", "me/model"].files["README.md"]


@pytest.mark.parametrize("error", [RuntimeError("CAS failed"), Exception("CAS failed"), OSError("CAS failed")])
def test_an_error_of_xet_is_explained(error, hub, cli, checkpoints, monkeypatch, unchecked):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr(HfApi, "create_commit", fail)
    assert "CAS failed). It is safe to run this again" in cli("publish", checkpoints["irrgn"], "me/a", status=1).err


def test_a_custom_container_serves_the_repository_as_an_endpoint_mounts_it(hub, cli, checkpoints, tmp_path, unchecked):
    cli("publish", checkpoints["irrgn"], "me/model")
    mounted = snapshot_download("me/model", local_dir=tmp_path / "repository")
    entry = json.loads(re.search("^ENTRYPOINT (.*)", (ROOT / "Dockerfile").read_text(), re.MULTILINE)[1])
    args = build_parser().parse_args([*entry[1:], "--model", mounted])
    assert (args.command, args.host, args.port) == ("serve", "0.0.0.0", 8000)
    with TestClient(Server(Service(args.model)).app) as client:
        assert client.get("/health").is_success
        answer = client.post("/rank", json=RECORDS["irrgn"][0]).json()
    assert answer["ranking"] == approx(make_pipeline("irrgn")(RECORDS["irrgn"][0]))
