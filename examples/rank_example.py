"""Rank one dialogue's replies, with a trained model or the default."""

import argparse

import dialogue_hf as dhf
from hub_cards.card_examples import REPLIES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", help="A folder that run_mutual.py wrote.")
    record = REPLIES["en"]
    ranking = dhf.load(parser.parse_args().model)(record)

    print("\nDialogue:", *record["dialogue"], sep="\n  ")
    print("Replies, best first:")
    for entry in ranking:
        print(f"  {entry['score']:.3f}  {entry['text']}")
    print()


if __name__ == "__main__":
    main()
