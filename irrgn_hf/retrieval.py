"""The first stage of the `separate` layout: one vector for the dialogue, whose dot product scores any reply."""

import torch
from torch import Tensor, nn

from dialogue_common.common_modeling import TransformerLayer, ZeroLinear

from .configuration_irrgn import IRRGNConfig

# Before training, a reply's logit is SCALE times its cosine, and "none of these" counts as a cosine of NONE_COSINE.
SCALE, NONE_COSINE = 20.0, 0.5
# The last turns each have their own place in the summary. Training hides older ones at this rate.
LAST_TURNS, TURN_DROPOUT = 2, 0.2


def unit(vectors: Tensor) -> Tensor:
    return nn.functional.normalize(vectors.float(), dim=-1)


def distances_from_end(mask: Tensor) -> Tensor:
    """Map a (batch, turns) mask to each turn's distance from the last, which is 0 for padding too."""
    return (mask.sum(1, keepdim=True) - 1 - torch.arange(mask.shape[1], device=mask.device)).clamp(min=0)


def recent_mean(turns: Tensor, mask: Tensor, extra_weights: Tensor | float = 0.0) -> Tensor:
    """Map (batch, turns, hidden) to unit vectors (batch, hidden), in which a turn counts half as much as the next."""
    weights = (0.5 ** distances_from_end(mask) + extra_weights) * mask
    return unit((unit(turns) * weights[..., None]).sum(1))


def dot_products(queries: Tensor, replies: Tensor) -> Tensor:
    """Score (batch, options, hidden) vectors, or (options, hidden) ones that the batch shares, in float32."""
    with torch.autocast(queries.device.type, enabled=False):
        return queries @ replies.T if replies.ndim == 2 else (replies @ queries[..., None]).squeeze(-1)


class ReplyVector(nn.Module):
    """Adds what training has learned of a reply to its unit vector. It needs no dialogue, so a bank runs it once."""

    def __init__(self, config: IRRGNConfig) -> None:
        super().__init__()
        hidden, width = config.encoder_config.hidden_size, 2 * config.turn_hidden_size
        self.inner, self.outer = nn.Linear(hidden, width), ZeroLinear(width, hidden)

    def forward(self, replies: Tensor) -> Tensor:
        size = replies.shape[-1] ** 0.5
        inner = self.inner((replies * size).to(self.inner.weight.dtype))
        return replies + self.outer(nn.functional.gelu(inner)).float() / size


class DialogueVector(nn.Module):
    """Reads the turns, with their roles and distances from the end. Untrained, it gives `recent_mean`."""

    def __init__(self, config: IRRGNConfig) -> None:
        super().__init__()
        hidden, width = config.encoder_config.hidden_size, config.turn_hidden_size
        self.dropout = nn.Dropout(config.head_dropout)
        self.turn = nn.Linear(hidden, width)
        self.role = nn.Embedding(2, width)
        self.distance = nn.Embedding(config.max_turns, width)
        self.layers = nn.ModuleList(
            TransformerLayer(width, config.comparator_heads, 2 * width, 0.0) for _ in range(config.num_turn_layers)
        )
        self.summary = nn.Sequential(nn.Linear((LAST_TURNS + 1) * width, 2 * width), nn.GELU())
        self.query = ZeroLinear(2 * width, hidden)
        self.turn_weight = ZeroLinear(width, 1)
        self.similarity_weight = ZeroLinear(2 * width, 1)
        self.none = ZeroLinear(2 * width, 1)

    def forward(self, turns: Tensor, mask: Tensor, roles: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the query (batch, hidden), the logit of "none of these" (batch,), and (batch, turns, width)."""
        distances, seen = distances_from_end(mask), mask
        if self.training and self.dropout.p:
            seen = mask & ((torch.rand(mask.shape, device=mask.device) >= TURN_DROPOUT) | (distances < LAST_TURNS))
        states = self.turn(self.dropout(unit(turns).to(turns.dtype)) * turns.shape[-1] ** 0.5)
        distances = distances.clamp(max=self.distance.num_embeddings - 1)  # a context lies before the oldest turn
        states = states + 8 * (self.role(roles) + self.distance(distances))  # they start at zero, and must catch up
        for layer in self.layers:
            states, _ = layer(states, seen)
        pools = [*((distances == back) & mask for back in range(LAST_TURNS)), seen / seen.sum(1, keepdim=True)]
        summary = self.summary((torch.stack([pool.to(states.dtype) for pool in pools], dim=1) @ states).flatten(1))
        similar = recent_mean(turns, mask, self.turn_weight(states).squeeze(-1).float() / 8)
        similar = similar * (1 + self.similarity_weight(summary).float() / 4)
        none = SCALE * NONE_COSINE + self.none(summary).squeeze(-1).float()
        return SCALE * similar + self.query(summary).float(), none, states
