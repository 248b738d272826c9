"""A language model as a judge, through any OpenAI-compatible server."""

import os
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any

from ..data.journal import Journal
from ..data.ticket import Ticket
from .built_in import CHECKS, POLICY_CHECK
from .check_files import DEFAULT, CheckSpec, has_default, read_checks
from .interface import JudgeInfo, Judgement
from .llm_client import ChatClient, TicketFailure, optional_parameters
from .llm_prompt import answer_schema, read_answer, system_message, user_message

MAX_CHAT_CHARACTERS, MAX_POLICY_BYTES = 400_000, 200_000
CHARACTERS_PER_TOKEN, ANSWER_TOKENS_PER_CHECK = 4, 45  # for estimates


def read_policy(path: str | os.PathLike[str]) -> str:
    if not Path(path).is_file():
        raise FileNotFoundError(f"The policy {path} does not exist. Give `policy=` a text file.")
    if Path(path).stat().st_size > MAX_POLICY_BYTES:
        raise ValueError(
            f"{path} is over the limit of {MAX_POLICY_BYTES:,} bytes, and goes with each ticket. Shorten it."
        )
    try:
        text = Path(path).read_text(encoding="utf-8-sig").strip()
    except UnicodeDecodeError:
        text = ""
    if not text or "\0" in text:
        raise ValueError(f"{path} is empty, or is not UTF-8 text. Save the policy as plain text in UTF-8.")
    return text


class LLMJudge:
    """Sends one request for each ticket. A check gets a `reason`, and a ticket without a usable answer an `error`.

    Args:
        model: The model's name at the server.
        url: The server, such as `http://localhost:8080/v1`. The default is `OPENAI_BASE_URL`, or else OpenAI's.
        checks: As for `analyze`. The model reads each check's sentence.
        policy: A text file. It adds the check `broke_policy`.
        concurrency: The most requests at once.
        cache: A file that keeps each answer as it comes, so that none is paid for twice.
        api_key: The default is `OPENAI_API_KEY`.
        timeout: Seconds for one request. The client tries a failed one again up to `max_retries` times.
    """

    def __init__(
        self,
        model: str,
        url: str | None = None,
        *,
        checks: CheckSpec = DEFAULT,
        policy: str | os.PathLike[str] | None = None,
        concurrency: int = 4,
        cache: str | os.PathLike[str] | None = None,
        api_key: str | None = None,
        timeout: float = 300,
        max_retries: int = 4,
    ) -> None:
        if not model or concurrency < 1:
            raise ValueError("Give `llm=` a model's name, and `llm_concurrency=` 1 or more.")
        asked = CHECKS * has_default(checks or DEFAULT) + [POLICY_CHECK] * bool(policy) + read_checks(checks or [])
        self.checks = list({check.name: check for check in asked}.values())
        self.model, self.concurrency, self._url, self._api_key = model, concurrency, url, api_key
        self._options = {"timeout": timeout, "max_retries": max_retries}
        self.instructions = system_message(self.checks, read_policy(policy) if policy else None)
        self.parameters = optional_parameters(answer_schema(self.checks))
        self.answers = Journal(Path(cache) if cache else None, [model, self.instructions])
        self._lock = threading.Lock()
        self.info = JudgeInfo([model], self.checks, batch_size=4 * concurrency, is_remote=True)

    @cached_property
    def client(self) -> ChatClient:
        client = ChatClient(self.model, self._url, self.parameters, self._api_key, **self._options)
        client.answered_earlier = bool(self.answers.earlier)
        return client

    def messages(self, ticket: Ticket) -> list[dict[str, str]]:
        return [
            {"role": "system", "content": self.instructions},
            {"role": "user", "content": user_message(ticket.turns, ticket.steps)},
        ]

    def request(self, ticket: Ticket) -> dict[str, Any]:
        """Return the body of the request for a ticket, without sending it."""
        return {"model": self.model, "messages": self.messages(ticket), **self.parameters}

    def estimate(self, ticket: Ticket) -> tuple[int, int]:
        """Return roughly how many tokens a ticket's request and its answer take."""
        characters = sum(len(message["content"]) for message in self.messages(ticket))
        return characters // CHARACTERS_PER_TOKEN, ANSWER_TOKENS_PER_CHECK * len(self.checks)

    @property
    def usage(self) -> str | None:
        """What the server has counted so far, as a sentence, if it has answered."""
        if "client" not in vars(self) or not self.client.has_answered:
            return None
        counts = self.client.usage
        tokens = f"{counts['sent']:,} tokens in, and {counts['received']:,} out"
        return f"{self.model} answered {counts['requests']:,} requests: {tokens}."

    def judge(self, tickets: Sequence[Ticket]) -> list[Judgement]:
        keys = [self.answers.key([ticket.turns, ticket.steps]) for ticket in tickets]
        found = {key: self.answers.earlier[key] for key in keys if key in self.answers.earlier}
        waiting = {key: ticket for key, ticket in zip(keys, tickets, strict=True) if key not in found}
        while waiting and not self.client.has_answered:  # one at a time, so that a wrong key or name costs one request
            key = next(iter(waiting))
            found[key] = self._ask(key, waiting.pop(key))
        pool = ThreadPoolExecutor(self.concurrency)
        try:
            found.update(zip(waiting, pool.map(self._ask, waiting, waiting.values()), strict=True))
        finally:  # on Ctrl-C, the requests in flight still reach the cache
            pool.shutdown(cancel_futures=True)
        return [found[key] for key in keys]

    def _ask(self, key: str, ticket: Ticket) -> Judgement:
        messages = self.messages(ticket)
        if len(messages[-1]["content"]) > MAX_CHAT_CHARACTERS:
            return {"error": f"The conversation is too long: it has over {MAX_CHAT_CHARACTERS:,} characters."}
        try:
            text = self.client.without_key(self.client.complete(messages))
            judgement: Judgement = {"checks": read_answer(text, self.checks, len(ticket.turns))}
        except TicketFailure as failure:
            return {"error": str(failure)}
        except ValueError as fault:
            return {"error": f"The answer is malformed: {fault}."}
        with self._lock:
            self.answers.add({key: judgement})
            self.answers.earlier[key] = judgement
        return judgement
