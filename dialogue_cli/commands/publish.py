from argparse import Namespace
from pathlib import Path

from hub_cards.publishing import connect, full_name, publish
from hub_cards.repositories import Repository, demo_repository, metric_repositories, model_repository


def _describe(repository: Repository) -> None:
    print(f"Would upload to the {repository.type} {repository.id}:")
    for name, content in sorted(repository.files.items()):
        print(f"  {content.stat().st_size if isinstance(content, Path) else len(content):>13,}  {name}")
    if repository.left_out:
        print("Left out:", ", ".join(repository.left_out))


def run(args: Namespace) -> None:
    if bool(args.folder) != bool(args.repo_id) or not (args.folder or args.metrics or args.demo):
        raise ValueError("Give DIR and REPO_ID for a model, --metrics OWNER, or --demo SPACE_ID.")
    if args.model and not args.demo:
        raise ValueError("--model names the models of --demo. To publish a model, give DIR and REPO_ID.")
    api = None if args.dry_run else connect()
    repo_id, demo_id = (full_name(api, name) if api and name else name for name in (args.repo_id, args.demo))
    repositories = [model_repository(args.folder, repo_id)] if args.folder else []
    repositories += metric_repositories(args.metrics) if args.metrics else []
    repositories += [demo_repository(demo_id, args.model or [repo_id] * bool(repo_id))] if args.demo else []
    for repository in repositories:
        if api is None:
            _describe(repository)
        else:
            print(publish(api, repository, args.private), flush=True)
