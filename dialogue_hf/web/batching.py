"""Answering concurrent requests in batches, so that one bad request never fails its neighbours."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from typing import Any

from ..notices import capturing_notices

MOST_IN_A_BATCH = 32


@dataclass
class Job:
    """A request. `read` checks it, and gives what the batch's work takes."""

    read: Callable[[], Any]
    notices: list[str] = field(default_factory=list)
    result: Any = None
    error: Exception | None = None
    done: asyncio.Event = field(default_factory=asyncio.Event)


class Batcher:
    """A batch is whatever arrived while the last one ran, so a lone request never waits for company."""

    def __init__(
        self, work: Callable[[list[Any]], list[Any]], thread: Executor, observe: Callable[[int], None]
    ) -> None:
        self.work, self.thread, self.observe = work, thread, observe
        self._waiting: deque[Job] = deque()
        self._task: asyncio.Task[None] | None = None
        self._started: float | None = None

    @property
    def busy_seconds(self) -> float:
        return 0.0 if self._started is None else time.monotonic() - self._started

    async def run(self, job: Job) -> Any:
        self._waiting.append(job)
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._drain())
        await job.done.wait()
        if job.error:
            raise job.error
        return job.result

    async def _drain(self) -> None:
        while self._waiting:
            jobs = [self._waiting.popleft() for _ in range(min(len(self._waiting), MOST_IN_A_BATCH))]
            self.observe(len(jobs))
            self._started = time.monotonic()
            await asyncio.get_running_loop().run_in_executor(self.thread, self._read_and_answer, jobs)
            self._started = None
            for job in jobs:
                job.done.set()

    def _read_and_answer(self, jobs: Sequence[Job]) -> None:
        readable = []
        for job in jobs:
            with capturing_notices(silently=True) as job.notices:  # a notice may quote the request
                try:
                    readable.append((job, job.read()))
                except Exception as error:
                    job.error = error
        with capturing_notices(silently=True):
            if readable:
                self._answer(readable)

    def _answer(self, entries: Sequence[tuple[Job, Any]]) -> None:
        try:
            for (job, _), result in zip(entries, self.work([item for _, item in entries]), strict=True):
                job.result = result
        except Exception as error:
            if len(entries) > 1:
                for entry in entries:
                    self._answer([entry])
            else:  # the request was read, so even a ValueError is not the client's fault
                job = entries[0][0]
                job.error = RuntimeError("The model failed.")
                job.error.__cause__ = error
