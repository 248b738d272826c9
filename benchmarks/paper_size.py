"""Build the paper's IRRGN recipe on the meta device, and print its parameters and an estimate of its memory."""

import torch

from irrgn_hf import IRRGNConfig, IRRGNForMultipleChoice

from .shapes import PAPER_FIELDS, encoder_config

BATCH, TOKENS, GIB = 2, 512, 2**30


def sizes() -> dict[str, float]:
    encoder = encoder_config("xxlarge")
    with torch.device("meta"):
        model = IRRGNForMultipleChoice(IRRGNConfig(encoder_config=encoder, **PAPER_FIELDS))
    total, head = model.num_parameters(), sum(weight.numel() for weight in model.head.parameters())
    vectors, maps = BATCH * TOKENS * encoder.hidden_size, BATCH * encoder.num_attention_heads * TOKENS**2
    # A layer keeps about 20 tensors of the size of its input and 6 of the size of its attention, counted as float32.
    layer = 4 * (20 * vectors + 6 * maps)
    return {
        "parameters": total,
        "parameters in the head": head,
        "the head's share, %": 100 * head / total,
        "weights, gradients and AdamW state in float32, GiB": 16 * total / GIB,
        "bf16 copies of the weights, GiB": 2 * total / GIB,
        "activations (estimate), GiB": encoder.num_hidden_layers * layer / GIB,
        "activations with checkpointing (estimate), GiB": (encoder.num_hidden_layers * 4 * vectors + layer) / GIB,
    }


if __name__ == "__main__":
    for name, value in sizes().items():
        print(f"{value:15,.{0 if isinstance(value, int) else 1}f}  {name}")
