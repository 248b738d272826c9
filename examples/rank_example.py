"""Load a trained IRRGN through the Auto classes and rank one dialogue's replies."""

import argparse

import torch
from transformers import AutoModel, AutoProcessor

import irrgn_hf  # noqa: F401  (registers IRRGN with the Auto classes)

DIALOGUE = ["Shall we cycle to the beach?", "My bike has a flat tyre, but the tram goes there too."]
CANDIDATES = ["Good, get your bike.", "Then let's take the tram.", "A pity that no tram goes there."]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="A folder that run_mutual.py wrote.")
    folder = parser.parse_args().model

    model = AutoModel.from_pretrained(folder)
    processor = AutoProcessor.from_pretrained(folder)
    with torch.no_grad():
        scores = model(**processor({"dialogue": DIALOGUE, "candidates": CANDIDATES})).logits[0].softmax(-1)

    print("\nDialogue:", *DIALOGUE, sep="\n  ")
    print("Replies, best first:")
    for index in scores.argsort(descending=True):
        print(f"  {scores[index]:.3f}  {CANDIDATES[index]}")


if __name__ == "__main__":
    main()
