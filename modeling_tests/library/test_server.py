"""`dialogue-hf serve`, over real sockets on this machine."""

import math
import os
import re
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import cohere
import httpx
import pytest
import uvicorn
from helpdesk_logs import ANSWERS, chat
from prometheus_client.parser import text_string_to_metric_families
from tiny import DIALOGUES, ITEMS, ROOT, approx

import dialogue_hf as dhf
from dialogue_cli.parser import build_parser
from dialogue_hf.web import server
from dialogue_hf.web.service import Service

SECRET = "my card is 4242"


@pytest.fixture
def start():
    with ExitStack() as stack:

        def client(service, key=None):
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            running = uvicorn.Server(uvicorn.Config(server.Server(service, key).app, log_level="warning"))
            (thread := threading.Thread(target=running.run, args=[[listener]])).start()
            stack.callback(thread.join)
            stack.callback(setattr, running, "should_exit", True)
            url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            return stack.enter_context(httpx.Client(base_url=url, timeout=60, trust_env=False))

        yield client


class Held(Service):
    """Its suggestions wait for `go`, and fail for any batch that holds the secret."""

    go = None

    def suggest(self, items):
        assert self.go.wait(60)
        if any(SECRET in dialogue.texts for _, dialogue, _ in items):
            raise ValueError(SECRET)
        return super().suggest(items)


@pytest.fixture
def held(suggester):
    service = Held([suggester])
    service.go = threading.Event()
    yield service
    service.go.set()


def metric(client, name, **labels):
    families = text_string_to_metric_families(client.get("/metrics").text)
    samples = [sample for family in families for sample in family.samples if sample.name == f"dialogue_hf_{name}"]
    return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_each_route_answers_as_the_command_does(start, checkpoints, suggester):
    analysts = [checkpoints["nugget"], checkpoints["quality"]]
    client = start(Service([checkpoints["irrgn"], suggester, *analysts]))
    assert client.post("/rank", json=ITEMS[0]).json() == approx(dhf.rank(ITEMS[:1], checkpoints["irrgn"])[0])
    assert client.post("/analyze", json=DIALOGUES[0]).json() == approx(dhf.analyze(DIALOGUES[:1], analysts)[0])
    record = {"id": "x", "messages": [{"role": "system", "content": "no"}, *chat("help")]}
    answer = client.post("/suggest?top_k=2", json=record)
    assert answer.json() == approx(dhf.ReplyBank(model=suggester).suggest(record, 2))
    assert client.get("/health").json() == {"status": "ok"}
    assert client.get("/docs").is_success
    for route, methods in client.get("/openapi.json").json()["paths"].items():
        if "post" in methods:
            example = methods["post"]["requestBody"]["content"]["application/json"]["example"]
            assert client.post(route, json=example).is_success


def test_without_models_it_has_the_checks_and_says_that_it_has_no_bank(start, built_in_checks):
    client = start(Service())
    assert client.post("/analyze", json=DIALOGUES[0]).json() == approx(dhf.analyze(DIALOGUES[:1])[0])
    refused = client.post("/suggest", json=DIALOGUES[0])
    assert (refused.status_code, "--bank" in refused.text) == (503, True)


def test_coheres_own_clients_work(start, checkpoints):
    client, documents = start(Service([checkpoints["irrgn"]]), "key"), ITEMS[0]["candidates"]
    ranking = dhf.load(checkpoints["irrgn"])({"dialogue": ["my hat"], "candidates": documents})
    options = {"api_key": "key", "base_url": str(client.base_url), "httpx_client": client}
    for theirs in (cohere.Client(**options), cohere.ClientV2(**options)):
        results = theirs.rerank(model="any", query="my hat", documents=documents, top_n=2).results
        assert [[each.index, each.relevance_score] for each in results] == approx(
            [[entry["index"], entry["score"]] for entry in ranking[:2]]
        )
    objects = [{"text": text} for text in documents]
    results = cohere.Client(**options).rerank(query="my hat", documents=objects, return_documents=True).results
    assert [each.document.text for each in results] == [entry["text"] for entry in ranking]
    with pytest.raises(cohere.UnauthorizedError):
        cohere.Client(**options | {"api_key": "wrong"}).rerank(query="my hat", documents=documents)
    assert [client.get(route).status_code for route in ("/health", "/docs", "/metrics")] == [200, 200, 401]


def test_rerank_returns_every_document_in_teis_shape_and_in_coheres(start, nli_encoder):
    client, texts = start(Service([nli_encoder], threshold=1.0)), ITEMS[0]["candidates"]
    assert client.post("/rank", json=ITEMS[0]).json()["ranking"] == []
    expected = dhf.load(nli_encoder).rank("my hat", texts, return_documents=True)
    for route in ("/rerank", "/v1/rerank"):
        results = client.post(route, json={"query": "my hat", "documents": texts}).json()["results"]
        assert [each["index"] for each in results] == [each["corpus_id"] for each in expected]
    asked = {"query": "my hat", "texts": texts, "truncate": True}
    assert client.post("/rerank", json=asked | {"return_text": True}).json() == approx(
        [{"index": each.pop("corpus_id"), **each} for each in expected]
    )
    (raw, *_) = client.post("/rerank", json=asked | {"raw_scores": True}).json()
    assert (list(raw), 1 / (1 + math.exp(-raw["score"]))) == (["index", "score"], approx(expected[0]["score"]))


def test_a_large_request_holds_up_no_other_and_health_tells_of_a_stall(start, checkpoints, monkeypatch):
    service, go, entered = Service([checkpoints["nugget"]]), threading.Event(), []
    read = service.read_ticket
    service.read_ticket = lambda data: ("slow" in data and (entered.append(1) or go.wait(60)), read(data))[1]
    monkeypatch.setattr(server, "STALLED_SECONDS", 0)
    client = start(service)
    with ThreadPoolExecutor() as pool:
        slow = [pool.submit(client.post, "/analyze", json={**DIALOGUES[0], "slow": "x" * 10**5})]
        wait_for(lambda: entered)
        statuses = [client.post("/analyze", json=DIALOGUES[0]).status_code, client.get("/health").status_code]
        slow.append(pool.submit(client.post, "/analyze", json={**DIALOGUES[0], "slow": "x"}))
        wait_for(lambda: len(entered) == 2)
        statuses.append(client.get("/health").status_code)
        go.set()
    assert statuses + [each.result().status_code for each in slow] == [200, 200, 503, 200, 200]


def test_bad_input_gets_its_cause(start, checkpoints, suggester, tmp_path):
    client = start(Service([suggester, checkpoints["nugget"]]))
    (tmp_path / "mine.jsonl").write_text('{"dialogue": ["a"], "candidates": ["b"]}')
    for route, body, status, cause in [
        ("/rank", b"", 400, "not valid JSON"),
        ("/rank", b"\xff", 400, "UTF-8"),
        ("/rank", b"[" * 100_000, 400, "nested"),
        ("/rank", f'"{tmp_path}/mine.jsonl"'.encode(), 400, "JSON object"),
        ("/rank", f'["{tmp_path}/mine.jsonl"]'.encode(), 422, "record"),
        ("/rank", b'{"dialogue": ["a"]}', 422, "no 'candidates'"),
        ("/rank", b'{"id": Infinity, "dialogue": ["a"], "candidates": ["b"]}', 422, "the id must be"),
        ("/rank", b'{"dialogue": ["\\ud800"], "candidates": ["b"]}', 422, "turn 1"),
        ("/suggest", b'{"messages": [{"role": "\\ud800", "content": "a"}]}', 422, "sender"),
        ("/suggest", b"{}", 422, "no turns"),
        ("/suggest?top_k=0", b'["a"]', 422, "top_k"),
        ("/suggest?top_k=two", b'["a"]', 422, "top_k"),
        ("/analyze", b'{"messages": [{"role": "maria", "content": "a"}]}', 422, "maria"),
        ("/v1/rerank", b'{"query": "a", "documents": []}', 422, "'documents'"),
        ("/v1/rerank", b'{"query": "a", "documents": ["b", 3]}', 422, "Document 1"),
        ("/v1/rerank", b'{"query": "a", "documents": ["b"], "top_n": true}', 422, "'top_n'"),
        ("/v1/rerank", b'{"documents": ["b"]}', 422, "'query'"),
        ("/rank", b" " * (server.MAX_BODY_BYTES + 1), 413, "8 MiB"),
        ("/rank", iter([b" " * 2**20] * 9), 413, "8 MiB"),
    ]:
        answer = client.post(route, content=body)
        assert (answer.status_code, cause in answer.text) == (status, True), (route, answer.text)
    assert metric(client, "requests_total", route="/rank", status="413") == 2


def test_requests_share_a_batch_and_a_bad_one_fails_alone(start, held, capfd):
    client = start(held)
    bodies = [{"id": asked, "messages": chat(asked)} for asked in [*ANSWERS] * 2 + [SECRET]] + [{"messages": 3}]
    with ThreadPoolExecutor(len(bodies)) as pool:
        futures = [pool.submit(client.post, "/suggest", json=body) for body in bodies]
        wait_for(lambda: metric(client, "requests_in_flight") + metric(client, "requests_total") == len(bodies))
        held.go.set()
    *good, failed, bad = (future.result() for future in futures)
    assert [(each.json()["id"], each.json()["suggestions"][0]["text"]) for each in good] == [*ANSWERS.items()] * 2
    assert (failed.status_code, bad.status_code) == (500, 422)
    assert metric(client, "batch_size_count") <= 4
    logged = capfd.readouterr().err
    assert ("ValueError" in logged, SECRET in logged) == (True, False)


def test_a_full_queue_refuses_at_once(start, held, monkeypatch):
    monkeypatch.setattr(server, "MAX_WAITING", 2)
    client = start(held)
    with ThreadPoolExecutor(2) as pool:
        futures = [pool.submit(client.post, "/suggest", json=["help"]) for _ in range(2)]
        wait_for(lambda: metric(client, "requests_in_flight") == 2)
        refused = client.post("/suggest", json=["help"])
        assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
        held.go.set()
    assert [future.result().status_code for future in futures] == [200, 200]


def test_what_a_reader_leaves_out_is_told_to_the_client_and_not_logged(start, suggester, capfd):
    client = start(Service([suggester]))
    messages = [*chat("help"), {"role": "assistant", "content": SECRET, "private": True}]
    for route in ("/suggest", "/rank"):
        assert (
            "1 private note" in client.post(route, json={"messages": messages, "candidates": ["a"]}).headers["notices"]
        )
    assert "note" not in capfd.readouterr().err


def test_sigterm_finishes_the_request_in_flight(suggester):
    command = [sys.executable, "-m", "dialogue_cli", "serve", "--model", suggester, "--port", "0"]
    environment = os.environ | {server.KEY_VARIABLE: "key"}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment, cwd=ROOT) as process:
        try:
            url = next(found[0] for line in process.stderr if (found := re.search(r"http://127\.0\.0\.1:\d+", line)))
            with httpx.Client(base_url=url, headers={"Authorization": "Bearer key"}, trust_env=False) as client:

                def slowly():
                    yield b'["help", "yes", '
                    wait_for(lambda: metric(client, "requests_in_flight") == 1)
                    process.send_signal(signal.SIGTERM)
                    time.sleep(0.5)
                    yield f'"{SECRET}"]'.encode()

                assert len(client.post("/suggest", content=slowly()).json()["suggestions"]) == 3
            assert process.wait(30) == 0
            assert process.stderr.read() == ""
        finally:
            process.kill()


def test_the_command_names_a_busy_port_and_an_empty_key(cli, monkeypatch):
    assert build_parser().parse_args(["serve"]).host == "127.0.0.1"
    with socket.create_server(("127.0.0.1", 0)) as busy:
        assert "--port" in cli("serve", "--port", busy.getsockname()[1], status=1).err
    monkeypatch.setenv(server.KEY_VARIABLE, "")
    assert "is set, but empty" in cli("serve", status=1).err
