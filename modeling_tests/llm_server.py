"""A loopback stand-in for an OpenAI-compatible server. It scores by keywords, and fails as a test tells it to."""

import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "sk-test-0123456789abcdef"


def completion(content, finish_reason="stop", prompt_tokens=1000, **message):
    choice = {
        "index": 0,
        "finish_reason": finish_reason,
        "message": {"role": "assistant", "content": content, **message},
    }
    return 200, {"choices": [choice], "usage": {"prompt_tokens": prompt_tokens, "completion_tokens": 50}}


def refusal(status, message, **fields):
    return status, {"error": {"message": message, **fields}}


def keyword_answer(body):
    """Every check holds for a chat that says "broken", at the first turn that does."""
    system, chat = (message["content"] for message in body["messages"])
    turn = next((each["turn"] for each in json.loads(chat) if "broken" in each["text"]), None)
    answer = {
        "reason": "It is <b>broken</b>." if turn else "All is well.",
        "turn": turn,
        "probability": 90 if turn else 10,
    }
    return dict.fromkeys(re.findall(r'^"(.+?)": ', system.split("The statements:")[1], re.MULTILINE), answer)


class LLMServer(ThreadingHTTPServer):
    """`script` maps a request's body to (status, JSON) and perhaps headers, or to `None` for the usual answer."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.bodies, self.script = f"http://127.0.0.1:{self.server_port}/v1", [], lambda body: None
        self.lock, self.delay, self.in_flight, self.most_in_flight = threading.Lock(), 0, 0, 0

    def handle_error(self, *_):
        """A client that has timed out is gone."""


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        server, body = self.server, json.loads(self.rfile.read(int(self.headers["content-length"])))
        with server.lock:
            server.bodies.append(body)
            server.in_flight += 1
            server.most_in_flight = max(server.most_in_flight, server.in_flight)
        time.sleep(server.delay)
        if self.headers["authorization"] != f"Bearer {KEY}":
            answer = refusal(401, f"Incorrect API key provided: {self.headers['authorization']}")
        elif body["model"] != "big":
            answer = refusal(404, f"The model {body['model']} does not exist.", code="model_not_found")
        else:
            answer = server.script(body) or completion(json.dumps(keyword_answer(body)))
        with server.lock:
            server.in_flight -= 1
        status, content, *headers = answer
        self.send_response(status)
        for name, value in {"content-type": "application/json", "retry-after-ms": "1", **dict(*headers)}.items():
            if value:
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())
