"""The HTTP server of `dialogue-hf serve`."""

import hmac
import json
import os
import socket
import time
import traceback
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import prometheus_client as prometheus
import uvicorn
from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from starlette.requests import ClientDisconnect

from ..data.records import parse_record
from ..notices import as_flag, logger, respell
from ..pretrained.adapters import REPLIES
from ..terminal import printable
from . import rerank
from .batching import Batcher, Job
from .service import Service, Unavailable

KEY_VARIABLE = "DIALOGUE_HF_API_KEY"
MAX_BODY_BYTES, MAX_WAITING, SECONDS_TO_FINISH = 8 * 2**20, 128, 120
LARGE_BODY_BYTES, STALLED_SECONDS = 2**16, 300
CHAT = {"messages": [{"role": "user", "content": "My parcel has not come."}]}
Answer = Callable[[Any, Request], Awaitable[Any]]


def _check_key(request: Request, key: str | None) -> None:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    if key and not (scheme.lower() == "bearer" and hmac.compare_digest(given.strip().encode("latin-1"), key.encode())):
        raise HTTPException(401, "Send the API key as 'Authorization: Bearer KEY'.", {"WWW-Authenticate": "Bearer"})


async def _read_body(request: Request) -> Any:
    too_large = HTTPException(
        413, f"The body is over the limit of {MAX_BODY_BYTES >> 20} MiB. Send one shorter record."
    )
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise too_large
    request.state.is_large = len(body) > LARGE_BODY_BYTES
    record = parse_record(bytes(body), "The body", 0)
    if record.fault or not isinstance(record.data, dict | list):  # a reader would take a string for a path
        raise HTTPException(400, f"The body: {record.fault or 'it must be one record, as a JSON object.'}")
    return record.data


def _refusal(error: Exception) -> HTTPException:
    if isinstance(error, HTTPException):
        return error
    if isinstance(error, ValueError | ClientDisconnect):
        return HTTPException(422, printable(respell(error, as_flag)).replace("the list, row 1", "The record"))
    if isinstance(error, Unavailable):
        return HTTPException(503, printable(respell(error, as_flag)))
    cause = error.__cause__ or error  # its message may quote the request, so only its kind and place are logged
    logger.error(f"{type(cause).__name__} at\n{''.join(traceback.format_tb(cause.__traceback__))}")
    return HTTPException(500, f"The server failed on this request ({type(cause).__name__}).")


class Server:
    """`app` is the ASGI application. With a `key`, only `/health` and `/docs` are open."""

    def __init__(self, service: Service, key: str | None = None) -> None:
        self.service, self.key, self.registry = service, key, prometheus.CollectorRegistry()
        where: dict[str, Any] = {"namespace": "dialogue_hf", "registry": self.registry}
        self.requests = prometheus.Counter("requests", "Requests answered.", ["route", "status"], **where)
        self.seconds = prometheus.Histogram("request_seconds", "Time to answer.", ["route"], **where)
        self.in_flight = prometheus.Gauge("requests_in_flight", "Requests being read or answered.", ["route"], **where)
        sizes = prometheus.Histogram("batch_size", "Requests in a batch.", ["work"], buckets=(1, 2, 4, 8, 16), **where)
        # Analysis is slow, and has its own thread. So have large requests, which then hold up only each other.
        self.threads = quick, slow, large = [ThreadPoolExecutor(1) for _ in range(3)]
        self.batchers = {
            (work, is_large): Batcher(getattr(service, work), large if is_large else thread, sizes.labels(work).observe)
            for work, thread in {"rank": quick, "suggest": quick, "analyze": slow}.items()
            for is_large in (False, True)
        }

        self.app = FastAPI(title="dialogue-hf", redoc_url=None, lifespan=self._lifespan)
        self._post("/rank", self.rank, rerank.Rerank.read(rerank.EXAMPLE).record)
        top_k = {"name": "top_k", "in": "query", "schema": {"type": "integer", "default": 3, "minimum": 1}}
        self._post("/suggest", self.suggest, CHAT, parameters=[top_k])
        self._post("/analyze", self.analyze, CHAT)
        for route in ("/rerank", "/v1/rerank", "/v2/rerank"):
            self._post(route, self.rerank, rerank.EXAMPLE)
        self.app.get("/health")(self.health)
        self.app.get("/metrics", response_class=Response)(self.metrics)
        if key:
            schema = self.app.openapi()  # FastAPI keeps this very object
            schema.setdefault("components", {})["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
            schema["security"] = [{"key": []}]

    @asynccontextmanager
    async def _lifespan(self, _: FastAPI) -> AsyncIterator[None]:
        yield
        for thread in self.threads:
            thread.shutdown(wait=False, cancel_futures=True)

    def _post(self, route: str, answer: Answer, example: Any, **openapi: Any) -> None:
        waiting = 0

        async def respond(request: Request) -> Response:
            nonlocal waiting
            start, waiting, status = time.perf_counter(), waiting + 1, 200
            request.state.notices = []
            try:
                _check_key(request, self.key)
                if waiting > MAX_WAITING:
                    raise HTTPException(503, f"{MAX_WAITING} requests are waiting. Try again.", {"Retry-After": "1"})
                result = await answer(await _read_body(request), request)
                notices = [notice[:200] for notice in request.state.notices[:10]]
                return JSONResponse(result, headers={"Notices": json.dumps(notices)} if notices else None)
            except Exception as error:
                status = (refusal := _refusal(error)).status_code
                raise refusal from None
            finally:
                waiting -= 1
                self.requests.labels(route, status).inc()
                self.seconds.labels(route).observe(time.perf_counter() - start)

        self.in_flight.labels(route).set_function(lambda: waiting)
        body = {"required": True, "content": {"application/json": {"schema": {"type": "object"}, "example": example}}}
        extra = {"requestBody": body, **openapi}
        self.app.post(route, name=answer.__name__, description=answer.__doc__, openapi_extra=extra)(respond)

    async def _run(self, work: str, read: Callable[[], Any], request: Request) -> Any:
        result = await self.batchers[work, request.state.is_large].run(job := Job(read))
        request.state.notices = [respell(notice, as_flag).removeprefix("the list: ") for notice in job.notices]
        return result

    async def rank(self, body: Any, request: Request) -> Any:
        """Rank a dialogue's candidate replies, as `dialogue-hf rank` does."""
        line, _ = await self._run("rank", lambda: self.service.read_ranking(body), request)
        return line

    async def suggest(self, body: Any, request: Request) -> Any:
        """Suggest replies from the bank, as `dialogue-hf suggest` does."""
        text = request.query_params.get("top_k", "3")
        top_k: Any = int(text) if text.isdecimal() and len(text) < 10 else text
        return await self._run("suggest", lambda: self.service.read_context(body, top_k), request)

    async def analyze(self, body: Any, request: Request) -> Any:
        """Judge one support conversation, as `dialogue-hf analyze` does."""
        return await self._run("analyze", lambda: self.service.read_ticket(body), request)

    async def rerank(self, body: Any, request: Request) -> Any:
        """Rank `documents` (Cohere, Jina) or `texts` (TEI) as replies to `query`, whatever the threshold."""
        asked = rerank.Rerank.read(body)
        line, tokens = await self._run("rank", lambda: self.service.read_ranking(asked.record, True), request)
        return asked.response(line["ranking"], Path(self.service.models.ranker_name or REPLIES).name, tokens)

    async def health(self) -> dict[str, str]:
        """Answers once the models that were named are loaded, and with 503 while ordinary requests are stalled."""
        if any(each.busy_seconds > STALLED_SECONDS for (_, is_large), each in self.batchers.items() if not is_large):
            raise HTTPException(503, f"A batch has run for over {STALLED_SECONDS} seconds.")
        return {"status": "ok"}

    async def metrics(self, request: Request) -> Response:
        """Counts and times, in Prometheus's format."""
        _check_key(request, self.key)
        return Response(prometheus.generate_latest(self.registry), media_type=prometheus.CONTENT_TYPE_LATEST)


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise OSError(f"Cannot listen on {host}, port {port} ({error}). Give another `port=` or `host=`.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each answer waits 40 ms for an ACK
    return listener


def serve(host: str = "127.0.0.1", port: int = 8000, **options: Any) -> None:
    """Serve until SIGTERM or Ctrl-C, and then finish the requests in flight. `options` are `Service`'s."""
    key = os.environ.get(KEY_VARIABLE)
    if key is not None and not key.strip():
        raise ValueError(f"{KEY_VARIABLE} is set, but empty. Give it a key, or unset it to serve without one.")
    with _listen(host, port) as listener:  # before the models, so that a busy port is known at once
        app = Server(Service(**options), key and key.strip()).app
        settings = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=SECONDS_TO_FINISH)
        address = f"[{host}]" if ":" in host else host
        logger.info(
            f"Serving on http://{address}:{listener.getsockname()[1]}, with {'an' if key else 'no'} API key. See /docs."
        )
        with suppress(KeyboardInterrupt):  # uvicorn raises the signal again when it has finished
            uvicorn.Server(settings).run([listener])
