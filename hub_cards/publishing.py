"""Uploading a repository in one commit, so that a failed upload changes no file and can be run again."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, get_token
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.utils import build_hf_headers, get_session, hf_raise_for_status

from .metadata import doubts_about
from .repositories import WEIGHTS, Repository, demo_repository, matches, metric_repositories, model_repository

REMEDIES = {
    400: "Mend what it names, which is usually in the card's metadata.",
    401: "Log in again with `hf auth login`.",
    402: "That needs a paid plan: a free account may be refused a Gradio Space, or more private storage. "
    "`dialogue-hf demo` runs the demo on your own machine.",
    429: "Wait, then run this again.",
}


@contextmanager
def _explained(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Xet's client raises errors of many kinds
        cause = error.__cause__ if isinstance(error, RuntimeError) else error  # a large file's upload wraps its error
        if isinstance(cause, HfHubHTTPError) and cause.response.status_code < 500:
            status, reason = cause.response.status_code, cause.server_message or cause.response.reason_phrase
            remedy = REMEDIES.get(status, "Check the name, and that your token may write there.")
            raise PermissionError(f"The Hub refused {what} ({status}: {reason}). {remedy}") from None
        if type(error) is ValueError:
            raise
        detail = f"{type(cause or error).__name__}: {cause or error!s:.200}"
        raise ConnectionError(f"{what[0].upper()}{what[1:]} failed ({detail}). It is safe to run this again.") from None


def connect(token: str | None = None) -> HfApi:
    if not (token or get_token()):
        raise PermissionError("No Hugging Face token was found. Run `hf auth login`, or set HF_TOKEN to a write token.")
    return HfApi(token=token)


def full_name(api: HfApi, repo_id: str) -> str:
    """Put the token's user before a name that has no owner."""
    if "/" in repo_id:
        return repo_id
    with _explained("the login"):
        return f"{api.whoami()['name']}/{repo_id}"


def check_card(api: HfApi, card: str, repo_type: str = "model") -> None:
    """Ask the Hub about a card's metadata, before there is anything to lose."""
    with _explained("the check of the card"):
        body, headers = {"content": card, "repoType": repo_type}, build_hf_headers(token=api.token)
        answer = get_session().post(f"{api.endpoint}/api/validate-yaml", json=body, headers=headers)
        if answer.status_code == 400:
            reasons = " ".join(error["message"] for error in answer.json().get("errors", ()))
            raise ValueError(
                f"The Hub refuses the card's metadata: {reasons:.300} Mend `license=`, `language=` or README.md."
            )
        hf_raise_for_status(answer)


def _card(repository: Repository) -> str:
    card = repository.files.get("README.md", b"")
    return (card.read_bytes() if isinstance(card, Path) else card).decode()


def _create(api: HfApi, repository: Repository, private: bool) -> list[str]:
    """Make sure that the repository exists, and return the files that it already has."""
    options: dict[str, Any] = {"repo_type": repository.type, "private": private or None}
    if repository.type == "space":
        options["space_sdk"] = repository.sdk
    try:
        api.create_repo(repository.id, **options)
        return []
    except HfHubHTTPError:
        api.create_repo(repository.id, exist_ok=True, **options)  # raises unless the cause was that it exists
    info: Any = api.repo_info(repository.id, repo_type=repository.type)
    if private and not info.private:
        raise ValueError(f"{repository.id} exists and is public, so nothing was uploaded. Make it private on the Hub.")
    return [file.rfilename for file in info.siblings or ()]


def publish(api: HfApi, repository: Repository, private: bool = False, revision: str | None = None) -> str:
    """Upload the repository and return its address."""
    check_card(api, _card(repository), repository.type)
    if repository.check:
        repository.check()
    with _explained(f"the upload of {repository.id}"):
        existing = _create(api, repository, private)
        if revision:
            api.create_branch(repository.id, branch=revision, repo_type=repository.type, exist_ok=True)
            existing = api.list_repo_files(repository.id, revision=revision, repo_type=repository.type)
        # An earlier upload's weights, in other shards, would be loaded in place of these.
        stale = [name for name in existing if matches(name, WEIGHTS) and name not in repository.files]
        operations: list[Any] = [
            *(CommitOperationAdd(name, content) for name, content in sorted(repository.files.items())),
            *(CommitOperationDelete(name) for name in stale),
        ]
        message = "Publish with dialogue-hf"
        api.create_commit(
            repository.id, operations, commit_message=message, repo_type=repository.type, revision=revision
        )
    return f"{api.endpoint}/{'spaces/' * (repository.type == 'space')}{repository.id}"


def _described(repository: Repository) -> Iterator[str]:
    yield from doubts_about(_card(repository))
    yield f"Would upload to the {repository.type} {repository.id}:"
    for name, content in sorted(repository.files.items()):
        yield f"  {content.stat().st_size if isinstance(content, Path) else len(content):>13,}  {name}"
    if repository.left_out:
        yield f"Left out: {', '.join(repository.left_out)}"


def publish_all(
    folder: str | None,
    repo_id: str | None,
    metrics: str | None,
    demo: str | None,
    models: list[str] | None,
    private: bool,
    dry_run: bool,
) -> Iterator[str]:
    """Do what `dialogue-hf publish` is asked, and yield each address or, in a dry run, the lists of files."""
    if bool(folder) != bool(repo_id) or not (folder or metrics or demo):
        raise ValueError("Give a model's folder and its repository's id, `metrics=OWNER`, or `demo=SPACE_ID`.")
    if models and not demo:
        raise ValueError("`models=` names the models of `demo=`. To publish a model, give its folder and an id.")
    api = None if dry_run else connect()
    repo_id, demo = (full_name(api, name) if api and name else name for name in (repo_id, demo))
    repositories = [model_repository(folder, repo_id)] if folder and repo_id else []
    repositories += metric_repositories(metrics) if metrics else []
    repositories += [demo_repository(demo, models or ([repo_id] if repo_id else []))] if demo else []
    for repository in repositories:
        yield from [publish(api, repository, private)] if api else _described(repository)
