import gc
import json
import os
import re
import shutil
import tempfile
import threading

gc.set_threshold(100_000)  # a full collection walks all that torch and transformers have made
# Before any Hugging Face import: the tests reach no network and leave the user's caches alone.
# The tests of real models get the user's own environment, which pytest-xdist's workers inherit only in this way.
USERS_ENVIRONMENT = json.loads(os.environ.setdefault("DIALOGUE_HF_TESTS_ENVIRONMENT", json.dumps(dict(os.environ))))
_home = tempfile.TemporaryDirectory(prefix="dialogue-hf-tests-")
os.environ.update(HF_HOME=_home.name, HF_HUB_OFFLINE="1", HF_HUB_DISABLE_PROGRESS_BARS="1", OMP_NUM_THREADS="1")
os.environ.update(GRADIO_ANALYTICS_ENABLED="False", HF_HUB_DISABLE_TELEMETRY="1", TOKENIZERS_PARALLELISM="false")
os.environ.update(HF_HUB_DISABLE_XET="1")
for secret in ("HF_TOKEN", "OPENAI_API_KEY", "OPENAI_BASE_URL"):
    os.environ.pop(secret, None)

import pytest  # noqa: E402
from helpdesk_logs import BANK, logs  # noqa: E402
from huggingface_hub import constants  # noqa: E402
from hypothesis import settings  # noqa: E402
from llm_server import KEY, LLMServer  # noqa: E402
from loopback_hub import TOKEN, LoopbackHub  # noqa: E402
from playwright.sync_api import sync_playwright  # noqa: E402
from tiny import KINDS, ROOT, make_model, save_encoder  # noqa: E402

import dialogue_hf as dhf  # noqa: E402
from corpus import train_replies, train_support  # noqa: E402
from dialogue_cli.main import main  # noqa: E402
from dialogue_hf.inference import loading  # noqa: E402
from dialogue_hf.judges import check_files as checks  # noqa: E402
from dialogue_hf.pretrained import adapters  # noqa: E402
from dialogue_hf.training import calibration  # noqa: E402

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")
SLOWEST = ("test_docs", "test_hub", "test_onnx", "test_distributed", "test_benchmarks", "test_released")


def pytest_collection_modifyitems(items):
    """The slowest files start first, so that no process is left alone with one at the end."""
    items.sort(key=lambda item: SLOWEST.index(item.path.stem) if item.path.stem in SLOWEST else len(SLOWEST))


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    """The folder of a tiny random BERT."""
    return str(save_encoder(tmp_path_factory.mktemp("encoder"), "bert"))


@pytest.fixture(scope="session")
def nli_encoder(tmp_path_factory):
    return str(save_encoder(tmp_path_factory.mktemp("nli"), "deberta-v2", nli=True))


@pytest.fixture(scope="session")
def checkpoints(tmp_path_factory):
    """The folder of a tiny random model of each kind."""
    folders = {}
    for kind in KINDS:
        folders[kind] = str(tmp_path_factory.mktemp(kind))
        for part in make_model(kind):
            part.save_pretrained(folders[kind])
    return folders


@pytest.fixture(scope="session")
def suggester(tmp_path_factory, encoder):
    """The folder of a tiny model that has learned replies from logs."""
    folder, config = tmp_path_factory.mktemp("suggester"), {"turn_hidden_size": 32, "head_dropout": 0.0}
    dhf.train("replies", logs(), folder, encoder=encoder, bank=BANK, epochs=40, config=config)
    return folder


@pytest.fixture
def tiny_blend(nli_encoder, encoder, monkeypatch):
    """Make tiny encoders the two halves of the blend."""
    monkeypatch.setattr(loading, "DEFAULT_RANKER", nli_encoder)
    monkeypatch.setitem(loading.SENTENCE_ENCODERS, "en", encoder)


@pytest.fixture
def cli(capsys):
    """Run `dialogue-hf` in this process, and return its status and output."""

    def call(*arguments, status=0):
        capsys.readouterr()
        code = main([str(argument) for argument in arguments])
        captured = capsys.readouterr()
        assert code == status, captured.err
        return captured

    return call


@pytest.fixture
def hub(monkeypatch):
    with LoopbackHub() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", server.url + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setenv("HF_TOKEN", TOKEN)
        yield server
        server.shutdown()


@pytest.fixture
def llm(monkeypatch):
    with LLMServer() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        yield server
        server.shutdown()


BROWSERS = {"chromium": ["chromium", "chromium-browser", "google-chrome"], "firefox": ["firefox", "firefox-esr"]}


@pytest.fixture
def browser(request):
    """Chromium, or the browser that a test asks for as its parameter."""
    name = getattr(request, "param", "chromium")
    if (path := next(filter(None, map(shutil.which, BROWSERS[name])), None)) is None:
        pytest.skip(f"no {name} is on PATH")
    with sync_playwright() as playwright:  # that channel drives a stock Firefox, and not Playwright's own build
        yield getattr(playwright, name).launch(
            executable_path=path, channel="moz-firefox" if name == "firefox" else None
        )


@pytest.fixture(scope="session")
def tiny_support_folder(tmp_path_factory):
    """A support model on a tiny encoder, made by the command that makes the real one."""
    folder = tmp_path_factory.mktemp("support")
    save_encoder(folder / "encoder", "bert")
    (folder / "chats").mkdir()
    shutil.copy(ROOT / "corpus" / "chats" / "seed_a_01.txt", folder / "chats")
    names = {"adapter-dir": "adapter", "output-dir": "whole", "chats": "chats", "encoder": "encoder"}
    with pytest.MonkeyPatch.context() as patch:  # so that its scores vary, though it can learn nothing
        patch.setattr(train_support, "LEARNING_RATE", 5e-3)
        patch.setattr(train_support, "platt", lambda *_: (1.5, 0.0))
        train_support.main([*(f"--{flag}={folder / name}" for flag, name in names.items()), "--epochs=3"])
    return folder


@pytest.fixture
def tiny_support(tiny_support_folder, monkeypatch):
    """Make the tiny support model the one in the package."""
    monkeypatch.setitem(adapters.FOLDERS, "support", tiny_support_folder / "adapter")
    monkeypatch.setenv("DIALOGUE_HF_SUPPORT_ENCODER", str(tiny_support_folder / "encoder"))
    return tiny_support_folder


@pytest.fixture(scope="session")
def tiny_replies_folder(tmp_path_factory, nli_encoder):
    """A ranker on a tiny encoder, made by the command that makes the real one."""
    folder = tmp_path_factory.mktemp("replies")
    for name in ("items/policy_plain_01.txt", "items/everyday_home_01.txt", "talks/home_01.txt", "chats/seed_a_01.txt"):
        (folder / name).parent.mkdir(exist_ok=True)
        shutil.copy(ROOT / "corpus" / name, folder / name)
    flags = {
        "corpus": folder,
        "adapter-dir": folder / "adapter",
        "output-dir": folder / "whole",
        "encoder": nli_encoder,
    }
    with pytest.MonkeyPatch.context() as patch:  # so that its scores vary, though it can learn nothing
        patch.setattr(train_replies, "HELD_OUT_ONE_IN", 3)
        patch.setattr(calibration, "platt", lambda *_: (1.5, 0.0))
        train_replies.main([*(f"--{flag}={value}" for flag, value in flags.items()), "--records=24"])
    return folder


@pytest.fixture
def tiny_replies(tiny_replies_folder, nli_encoder, monkeypatch):
    """Make the tiny ranker the one in the package."""
    monkeypatch.setitem(adapters.FOLDERS, "replies", tiny_replies_folder / "adapter")
    monkeypatch.setenv("DIALOGUE_HF_REPLIES_ENCODER", nli_encoder)
    return tiny_replies_folder


@pytest.fixture(scope="session")
def tiny_checks(tmp_path_factory):
    """A file of the built-in English checks, with tiny random classifiers in place of the real ones."""
    folder = tmp_path_factory.mktemp("checks")
    nli = save_encoder(folder / "nli", "deberta-v2", nli=True, max_position_embeddings=512)
    sentiment = save_encoder(folder / "sentiment", "bert", nli=True, id2label={0: "NEGATIVE", 1: "POSITIVE"})
    text = re.sub(r"MoritzLaurer/[\w.-]+", str(nli), checks.ZERO_SHOT_FILES["en"].read_text())
    (folder / "checks.yaml").write_text(re.sub(r"distilbert/[\w.-]+", str(sentiment), text))
    return folder / "checks.yaml"


@pytest.fixture
def built_in_checks(tiny_checks, tiny_support, monkeypatch):
    """Make tiny models the defaults of `analyze`, and of its zero-shot checks."""
    monkeypatch.setitem(checks.ZERO_SHOT_FILES, "en", tiny_checks)
    monkeypatch.setitem(checks.NLI_MODELS, "en", str(tiny_checks.with_name("nli")))
