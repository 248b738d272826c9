"""Load a trained IRRGN through the Auto classes and rank one dialogue's replies."""

import argparse

import torch
from transformers import AutoModel, AutoProcessor

import irrgn_hf  # noqa: F401  (registers IRRGN with the Auto classes)
from hub_cards.card_examples import REPLIES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="A folder that run_mutual.py wrote.")
    folder = parser.parse_args().model

    model = AutoModel.from_pretrained(folder)
    processor = AutoProcessor.from_pretrained(folder)
    record = REPLIES["en"]
    with torch.no_grad():
        scores = model(**processor(record)).logits[0].softmax(-1)

    print("\nDialogue:", *record["dialogue"], sep="\n  ")
    print("Replies, best first:")
    for index in scores.argsort(descending=True):
        print(f"  {scores[index]:.3f}  {record['candidates'][index]}")


if __name__ == "__main__":
    main()
