"""The protocol against a real server, llama.cpp's. A model this small proves nothing about the judgement's quality."""

import json
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from urllib.request import urlopen

import pytest
from conftest import USERS_ENVIRONMENT
from safetensors.torch import load_file
from tiny import read_lines, write_lines

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("llama-server"), reason="no llama-server is on PATH"),
]


def write_gguf(folder, path):
    """Convert a Llama checkpoint with a byte-level tokenizer to llama.cpp's format."""
    import gguf

    config, tokenizer, settings = (
        json.loads((folder / f"{name}.json").read_text()) for name in ("config", "tokenizer", "tokenizer_config")
    )
    writer = gguf.GGUFWriter(path, "llama")
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    tokens, special = (
        sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get),
        {each["content"] for each in tokenizer["added_tokens"]},
    )
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_chat_template(settings["chat_template"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, weight in load_file(folder / "model.safetensors").items():
        if count := heads.get(name.split(".")[-2]):  # llama.cpp rotates neighbouring dimensions, and not the two halves
            weight = weight.unflatten(0, (count, 2, -1)).transpose(1, 2).flatten(0, 2)
        weight = weight.half() if weight.ndim == 2 else weight.float()
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight",)), weight.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@pytest.fixture
def url(tmp_path):
    fetch = f"import huggingface_hub as h; print(h.snapshot_download({MODEL!r}, allow_patterns=['*.json', '*.safe*']))"
    fetched = subprocess.run([sys.executable, "-c", fetch], env=USERS_ENVIRONMENT, capture_output=True, text=True)
    if fetched.returncode:
        pytest.skip(f"{MODEL} cannot be downloaded")
    write_gguf(Path(fetched.stdout.strip()), tmp_path / "model.gguf")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    flags = f"--host 127.0.0.1 --port {port} --ctx-size 2048 --parallel 1 --threads 1 --api-key right-key-0123"
    with subprocess.Popen(
        ["llama-server", "--model", tmp_path / "model.gguf", *flags.split()], stderr=subprocess.DEVNULL
    ) as server:
        for _ in range(300):
            with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/health"):
                break
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}/v1"
        server.kill()


def test_a_real_server_follows_the_schema_and_its_refusals_are_understood(url, cli, tmp_path, monkeypatch):
    # So small a model cites turns 1 to 5 whatever they say, and the chat must have those.
    texts = [
        ["My parcel is late.", "Your number?", "5521", "It comes today.", "Thanks!", "Bye."],
        ["It is broken. " * 900],
    ]
    chats = [
        {"messages": [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(each)]}
        for each in texts
    ]
    analyze = ["analyze", write_lines(tmp_path / "in.jsonl", chats), "--llm", "smol", "--llm-url", url]
    monkeypatch.setenv("OPENAI_API_KEY", "wrong-key-0123")
    assert "refused the key (401)" in cli(*analyze, status=1).err
    monkeypatch.setenv("OPENAI_API_KEY", "right-key-0123")
    told = cli(*analyze, status=4)
    judged, too_long = read_lines(told.out)
    assert (len(judged["checks"]), judged["risk"]) == (5, judged["checks"]["unresolved"]["score"])
    assert all(found["reason"] and found["turn"] in (None, *range(6)) for found in judged["checks"].values())
    assert too_long["error"] == "The conversation is too long for the model."
    assert "smol answered 1 requests" in told.err
    assert "looser" not in told.err
