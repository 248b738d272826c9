"""DeBERTa-v2's attention, with the stock weights and results, for any positions and any mask.

The stock layer projects all 512 relative positions and copies them for each sequence. This one takes
only the distances that the batch holds, and leaves the softmax to PyTorch's fused kernel.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from transformers.models.deberta_v2.modeling_deberta_v2 import DisentangledSelfAttention, make_log_bucket_position


class AttentionPlan(NamedTuple):
    """What all layers of one pass share. It reaches them as `relative_pos`, which only the attention reads."""

    used: Tensor  # (distances,) rows of the relative position table
    lookup: Tensor  # (rows or 1, 1, tokens, tokens) into `used`
    bias: Tensor  # (rows, 1, tokens or 1, tokens), very negative where a key is hidden
    flat: tuple[Tensor, Tensor] | None = None  # `lookup` into the two terms' flattened scores, for `_select`


def _select(scores: Tensor, flat: Tensor) -> Tensor:
    """`gather` from (rows, heads, ·, ·) scores by (rows or 1, tokens²) places, in under half its time on a CPU."""
    groups = scores.reshape(len(flat), -1, scores.shape[2] * scores.shape[3])
    chosen = scores.new_empty(*groups.shape[:2], flat.shape[1])
    for group, places, out in zip(groups, flat, chosen, strict=True):
        torch.index_select(group, 1, places, out=out)
    return chosen


class PlannedAttention(DisentangledSelfAttention):
    projected: tuple[Any, list[Tensor]] = (None, [])  # at inference the projected table is constant

    @property
    def scale(self) -> float:
        return (3 * self.attention_head_size) ** -0.5

    def split_heads(self, states: Tensor) -> Tensor:
        """Map (..., tokens, hidden) to (..., heads, tokens, head size)."""
        return states.unflatten(-1, (self.num_attention_heads, -1)).transpose(-2, -3)

    def project_positions(self, table: Tensor, used: Tensor) -> tuple[Tensor, Tensor]:
        """Return the scaled keys and queries of the distances in use, each (heads, distances, head size)."""
        layers = (self.key_proj, self.query_proj) if self.share_att_key else (self.pos_key_proj, self.pos_query_proj)

        def project(rows: Tensor) -> list[Tensor]:
            return [(self.split_heads(layer(rows)) * self.scale).contiguous() for layer in layers]

        if torch.compiler.is_exporting():  # onnxruntime folds this into a constant when it loads the graph
            whole = project(table)
        elif self.training or torch.is_grad_enabled() or torch.compiler.is_compiling() or table.device.type != "cpu":
            key, query = project(self.pos_dropout(table[used]))
            return key, query
        else:
            # Checksums notice every way of changing the weights. On a GPU, reading them would cost more than it saves.
            sums = [weight.sum().item() for weight in (table, *layers[0].parameters(), *layers[1].parameters())]
            stamp = (sums, table.dtype, torch.is_autocast_enabled("cpu") and torch.get_autocast_dtype("cpu"))
            if self.projected[0] != stamp:
                self.projected = (stamp, project(table))
            whole = self.projected[1]
        return whole[0].index_select(1, used), whole[1].index_select(1, used)

    def forward(
        self, hidden_states: Tensor, *args: Any, relative_pos: Any = None, rel_embeddings: Any = None, **kwargs: Any
    ) -> Any:
        if not isinstance(relative_pos, AttentionPlan):
            return super().forward(
                hidden_states, *args, relative_pos=relative_pos, rel_embeddings=rel_embeddings, **kwargs
            )
        query, key, value = (
            self.split_heads(p(hidden_states)) for p in (self.query_proj, self.key_proj, self.value_proj)
        )
        position_key, position_query = self.project_positions(rel_embeddings, relative_pos.used)
        to_position, to_content = query @ position_key.mT, position_query @ key.mT
        index = relative_pos.lookup.expand(query.shape[0], query.shape[1], -1, -1)
        if relative_pos.flat:
            bias = _select(to_position, relative_pos.flat[0]).add_(_select(to_content, relative_pos.flat[1]))
            bias = bias.view(index.shape)
        else:
            bias = to_position.gather(-1, index) + to_content.gather(-2, index)
        bias = bias.add_(relative_pos.bias)
        context = nn.functional.scaled_dot_product_attention(
            query, key, value, attn_mask=bias, dropout_p=self.dropout.p if self.training else 0.0, scale=self.scale
        )
        return context.transpose(1, 2).flatten(2), None


def use_planned_attention(encoder: Any) -> bool:
    """Switch an encoder to `PlannedAttention` if it has the disentangled attention of the released DeBERTa models."""
    config = encoder.config
    if config.model_type != "deberta-v2" or not getattr(config, "relative_attention", False):
        return False
    if set(config.pos_att_type or ()) != {"c2p", "p2c"}:
        return False
    for layer in encoder.encoder.layer:
        layer.attention.self.__class__ = PlannedAttention
    return True


def run_deberta(encoder: Any, rows: dict[str, Tensor], visible: Tensor, planned: bool) -> Tensor:
    """Encode rows. `visible` is (rows, tokens or 1, tokens): which keys each query may attend to."""
    mask, stack = rows["attention_mask"], encoder.encoder
    positions = rows.get("position_ids", torch.arange(mask.shape[1], device=mask.device)[None])
    states = encoder.embeddings(rows["input_ids"], rows.get("token_type_ids"), positions, mask)
    distances = positions[:, :, None] - positions[:, None, :]
    if getattr(stack, "position_buckets", -1) > 0:
        distances = make_log_bucket_position(distances, stack.position_buckets, stack.max_relative_positions).long()
    if not planned:
        if stack.conv is not None or stack.relative_attention:
            raise ValueError("The 'shared' layout needs pos_att_type c2p and p2c in DeBERTa. Use layout='pairs'.")
        return stack(states, visible, output_hidden_states=False).last_hidden_state
    span = stack.rel_embeddings.num_embeddings // 2
    index = (distances + span).clamp(0, 2 * span - 1)[:, None]
    if torch.compiler.is_compiling() and not torch.compiler.is_exporting():
        used = torch.arange(2 * span, device=mask.device)
    else:
        count = (index.max() - index.min() + 1).item()
        torch._check(count >= 2)
        used = torch.arange(count, device=mask.device) + index.min()
    # Half of the lowest value, so that adding a score to it cannot overflow in half precision.
    bias = (~visible[:, None]).to(states.dtype) * (torch.finfo(torch.float16).min / 2)
    plan = AttentionPlan(used, lookup := index - used[0], bias)
    if mask.device.type == "cpu" and not (torch.is_grad_enabled() or torch.compiler.is_compiling()):
        tokens = torch.arange(mask.shape[1])
        flat = (lookup + tokens[:, None] * len(used)).flatten(1), (lookup * len(tokens) + tokens).flatten(1)
        plan = plan._replace(flat=flat)
    return stack(states, mask, output_hidden_states=False, relative_pos=plan).last_hidden_state
