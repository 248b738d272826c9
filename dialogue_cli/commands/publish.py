from argparse import Namespace

from hub_cards.publishing import publish_all


def run(args: Namespace) -> None:
    for line in publish_all(args.folder, args.repo_id, args.metrics, args.demo, args.model, args.private, args.dry_run):
        print(line, flush=True)
