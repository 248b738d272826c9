import importlib
import json
import os
import socket
import subprocess
import sys
import time

import pytest
import torch
from accelerate.commands.config.config_args import load_config_from_file
from dialogue_examples import run_mutual
from safetensors.torch import load_file
from tiny import ROOT, SAMPLES, approx, read_lines, write_lines


def weights(folder):
    return load_file(folder / "model.safetensors")


def jobs(processes, folder, encoder, checkpoints, dev):
    out = folder / str(processes)
    training = ["--model_name_or_path", encoder, "--use_cpu", True, "--disable_tqdm", True, "--head_dropout", 0]
    training += ["--per_device_train_batch_size", 4 // processes, "--per_device_eval_batch_size", 2, "--max_steps", 3]
    training += ["--optim", "sgd", "--learning_rate", 0.1, "--head_learning_rate", 0.1]
    training += ["--ddp_find_unused_parameters", False, "--trainable_layers", -1]
    replies, chats = SAMPLES / "replies" / "train.jsonl", SAMPLES / "helpdesk_en" / "train.json"
    batches = ["--batch-size", 2, "--device", "cpu"]
    models = ["--model", checkpoints["nugget"], "--model", checkpoints["quality"]]
    listed = [
        (
            "dialogue_examples.run_mutual",
            [*training, "--train_file", replies, "--validation_file", dev, "--output_dir", out / "irrgn"],
        ),
        (
            "dialogue_examples.run_dialeval",
            [
                *training,
                "--train_file",
                chats,
                "--validation_file",
                chats,
                "--max_eval_samples",
                7,
                "--output_dir",
                out / "nugget",
            ],
        ),
        ("dialogue_cli.main", ["analyze", chats, *models, *batches, "--output", out / "analyze.csv"]),
        (
            "dialogue_cli.main",
            ["rank", replies, "--model", checkpoints["irrgn"], *batches, "--output", out / "rank.jsonl"],
        ),
    ]
    return [(module, list(map(str, arguments))) for module, arguments in listed]


@pytest.fixture(scope="module")
def runs(tmp_path_factory, encoder, checkpoints):
    """The same jobs' folders after one process and after two."""
    folder = tmp_path_factory.mktemp("distributed")
    seven = read_lines((SAMPLES / "replies" / "dev.jsonl").read_text())[:7]  # no multiple of the global batch
    seven[2]["candidates"].append("one more")
    shared = (folder, encoder, checkpoints, write_lines(folder / "dev.jsonl", seven))
    for module, arguments in jobs(1, *shared):
        importlib.import_module(module).main(arguments)
    (folder / "jobs.json").write_text(json.dumps(jobs(2, *shared)))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launch = ["-m", "torch.distributed.run", "--nproc_per_node=2", "--master_addr=127.0.0.1", f"--master_port={port}"]
    command = [sys.executable, *launch, ROOT / "modeling_tests" / "two_processes.py", folder]
    environment = {**os.environ, "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    environment["PYTHONPATH"] = str(ROOT)  # for the benchmarks, which are not installed
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=400)
    assert done.returncode == 0, done.stderr
    return folder / "1", folder / "2"


@pytest.mark.parametrize("kind", ["irrgn", "nugget"])
def test_two_processes_train_as_one_does_and_count_each_item_once(runs, kind):
    torch.testing.assert_close(*(weights(run / kind) for run in runs), atol=1e-4, rtol=1e-3)
    one, two = (json.loads((run / kind / "all_results.json").read_text()) for run in runs)
    assert two["eval_samples"] == 7
    for name in ("eval_mrr", "eval_recall_at_1") if kind == "irrgn" else ("eval_jsd", "eval_rnss"):
        assert two[name] == approx(one[name])


def test_two_processes_predict_each_item_once_in_order(runs):
    one, two = ((run / "irrgn" / "predictions.tsv").read_text() for run in runs)
    assert [line.split()[0] for line in two.splitlines()] == [f"dev_{number}" for number in range(1, 8)]
    assert two == one
    one, two = (json.loads((run / "nugget" / "predictions.json").read_text()) for run in runs)
    assert two == approx(one)


def test_rank_and_analyze_split_a_file_and_write_what_one_process_does(runs):
    for name in ("rank.jsonl", "analyze.csv"):
        assert (runs[1] / name).read_bytes() == (runs[0] / name).read_bytes()
    assert [(runs[0].parent / f"answered_{rank}").read_text() for rank in (0, 1)] == ["16", "16"]


@pytest.mark.slow
def test_a_killed_run_resumes_to_the_weights_of_one_left_alone(encoder, tmp_path):
    flags = ["mutual_small", "--model_name_or_path", encoder, "--max_steps", "30", "--save_steps", "3"]
    flags += ["--eval_strategy", "no"]
    flags += ["--head_dropout", "0.1", "--disable_tqdm", "true", "--use_cpu", "true", "--output_dir"]
    killed = tmp_path / "killed"
    with subprocess.Popen([sys.executable, ROOT / "examples" / "run_mutual.py", *flags, killed]) as process:
        while not (killed / "checkpoint-9").exists() and process.poll() is None:
            time.sleep(0.002)
        process.kill()
    assert process.returncode == -9
    assert not (killed / "model.safetensors").exists()
    (killed / "checkpoint-27").mkdir()  # whenever the kill fell, one unfinished checkpoint is there
    (killed / "checkpoint-27" / "trainer_state.json").write_text('{"global_step"')
    run_mutual.main([*flags, str(killed), "--resume_from_checkpoint", "last"])
    run_mutual.main([*flags, str(tmp_path / "alone")])
    torch.testing.assert_close(weights(killed), weights(tmp_path / "alone"), atol=0, rtol=0)


@pytest.mark.parametrize(("name", "processes"), [("a100_1", 1), ("a100_8_ddp", 8), ("a100_fsdp_nodes", 16)])
def test_accelerate_reads_each_config(name, processes):
    config = load_config_from_file(str(ROOT / "examples" / "accelerate" / f"{name}.yaml"))
    assert (config.num_processes, config.mixed_precision) == (processes, "bf16")
