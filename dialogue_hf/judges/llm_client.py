"""One chat completion from an OpenAI-compatible server: which failures are a ticket's, and which end the run."""

import os
import re
import threading
from collections import Counter
from typing import Any

from ..notices import logger

MAX_ANSWER_TOKENS = 8192  # a reasoning model's thoughts count too
# No tokenizer averages more characters for a token. A lower count means that the server cut the prompt, as Ollama does.
MOST_CHARACTERS_PER_TOKEN = 8
_TOO_LONG = re.compile(
    r"context.(length|size|window)|too (long|large)|too many tokens|maximum model length", re.IGNORECASE
)
_URL = re.compile(r"https?://([^/\s]*@)?([\w.-]+|\[[\da-f:]+\])(:\d+)?([/?]\S*)?\Z", re.IGNORECASE)
_ABOUT_THE_FORMAT = re.compile(r"response.format|schema|json.object|grammar", re.IGNORECASE)


class TicketFailure(Exception):
    """This ticket got no usable answer. Others may."""


def optional_parameters(schema: dict[str, Any]) -> dict[str, Any]:
    """Return what a request has besides its model and messages. A server may refuse any of these."""
    answer_format = {"type": "json_schema", "json_schema": {"name": "review", "strict": True, "schema": schema}}
    return {"response_format": answer_format, "temperature": 0, "max_completion_tokens": MAX_ANSWER_TOKENS}


class ChatClient:
    """Threads may share one. It counts the `usage` of all their requests."""

    def __init__(
        self, model: str, url: str | None, parameters: dict[str, Any], api_key: str | None, **options: Any
    ) -> None:
        try:
            import openai
        except ModuleNotFoundError:
            raise ValueError(
                '`llm=` needs the openai client. In the project\'s folder, run: pip install ".[llm]"'
            ) from None
        self.key = (api_key or os.environ.get("OPENAI_API_KEY") or "").strip()
        url = url or os.environ.get("OPENAI_BASE_URL") or None
        if not (self.key or url):
            raise ValueError("No key was found. Set OPENAI_API_KEY, or give your own server as `llm_url=`.")
        if not (self.key.isascii() and self.key.isprintable()):
            raise ValueError("The key holds a character that no key has. Set OPENAI_API_KEY again.")
        if url and not _URL.match(url):
            raise ValueError("`llm_url=` is no URL. Write it as in http://localhost:8080/v1.")
        self.client = openai.OpenAI(base_url=url, api_key=self.key or "none", **options)
        self.model, self.parameters = model, parameters
        self.answered_earlier = False  # in a run whose answers are cached
        self.address = str(self.client.base_url.copy_with(userinfo=b"", query=None))  # which may hold a key
        self.usage, self._lock = Counter[str](), threading.Lock()

    @property
    def has_answered(self) -> bool:
        return self.usage["requests"] > 0

    @property
    def _is_known_to_work(self) -> bool:
        return self.has_answered or self.answered_earlier

    def without_key(self, text: str) -> str:
        return text.replace(self.key, "[key]") if len(self.key) >= 8 else text  # a shorter one is a placeholder

    def complete(self, messages: list[Any]) -> str:
        """Return the answer's text. Raise `TicketFailure`, or `OSError` where no other ticket would fare better."""
        import openai

        while True:
            parameters = self.parameters
            try:
                return self._text(
                    self.client.chat.completions.create(model=self.model, messages=messages, **parameters), messages
                )
            except openai.APITimeoutError:
                raise self._failure("did not answer in time") from None
            except openai.APIConnectionError:
                raise ConnectionError(
                    f"{self.address} cannot be reached. Check `llm_url=`, and that the server runs."
                ) from None
            except openai.APIStatusError as error:
                self._adapt_or_raise(error, parameters)
            except (openai.APIError, ValueError, AttributeError, LookupError, TypeError):
                raise self._failure("sent something that is no chat completion") from None

    def _failure(self, what: str) -> Exception:
        """Return the ticket's failure or, before any answer has come, an error that ends the run."""
        if self._is_known_to_work:
            return TicketFailure(f"The server {what}.")
        return ConnectionError(f"At the first request, {self.address} {what}. Check `llm=` and `llm_url=`.")

    def _adapt_or_raise(self, error: Any, sent: dict[str, Any]) -> None:
        status, body = error.status_code, error.body
        if status in (401, 403):  # the server's message may quote a part of the key
            raise PermissionError(
                f"{self.address} refused the key ({status}). Set OPENAI_API_KEY to one that may use {self.model}."
            ) from None
        message = self.without_key(" ".join(str(body.get("message", body) if isinstance(body, dict) else body).split()))
        if status in (402, 404) or error.code in ("insufficient_quota", "model_not_found"):
            remedy = (
                "Check your account"
                if status != 404 and error.code != "model_not_found"
                else "Check `llm=`, and that `llm_url=` ends in /v1"
            )
            raise ConnectionError(
                f"{self.address} does not serve {self.model} ({status}: {message:.200}). {remedy}."
            ) from None
        is_about_the_answer = error.code != "context_length_exceeded" and "max_completion_tokens" in message
        if status == 413 or (status != 429 and not is_about_the_answer and _TOO_LONG.search(f"{error.code} {message}")):
            raise TicketFailure("The conversation is too long for the model.") from None
        if status in (400, 422, 500, 501) and (fewer := _without_refused(sent, f"{error.param} {message}")) is not None:
            with self._lock:
                if self.parameters is sent:  # another thread may have adapted them already
                    self.parameters = fewer
                    if sent.get("response_format") != fewer.get("response_format"):
                        logger.info("The server refused the format of the answer, so a looser one is asked for.")
            return
        if error.code == "content_filter":
            raise TicketFailure("The model refused to answer.") from None
        # A ticket's error holds no message of the server's, which could quote the ticket.
        detail = "" if self._is_known_to_work else f" ({message:.200})"
        raise self._failure(f"answered {status}{detail}") from None

    def _text(self, completion: Any, messages: list[Any]) -> str:
        choice, usage = completion.choices[0], completion.usage
        sent, received = (getattr(usage, name, None) or 0 for name in ("prompt_tokens", "completion_tokens"))
        with self._lock:
            self.usage.update(requests=1, sent=sent, received=received)
        if choice.message.refusal or choice.finish_reason == "content_filter":
            raise TicketFailure("The model refused to answer.")
        if choice.finish_reason == "length":
            raise TicketFailure("The answer was cut off.")
        if 0 < sent * MOST_CHARACTERS_PER_TOKEN < sum(len(message["content"]) for message in messages):
            raise TicketFailure(f"The conversation is too long for the model: the server read only {sent:,} tokens.")
        return str(choice.message.content or "")


def _without_refused(parameters: dict[str, Any], complaint: str) -> dict[str, Any] | None:
    """Return the parameters without the one that the server complains of. A schema first gives way to any JSON."""
    refused = next((name for name in parameters if name in complaint), None)
    if refused is None and "response_format" in parameters and _ABOUT_THE_FORMAT.search(complaint):
        refused = "response_format"
    if refused == "response_format" and parameters[refused]["type"] == "json_schema":
        return parameters | {refused: {"type": "json_object"}}
    return None if refused is None else {name: value for name, value in parameters.items() if name != refused}
