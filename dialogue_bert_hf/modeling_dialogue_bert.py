"""Dialogue-BERT for nugget detection and dialogue quality (Li and Sakai, NTCIR-16 DialEval-2)."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from transformers.utils import ModelOutput, can_return_tuple

from dialogue_common.common_modeling import (
    EncoderWrapper,
    TransformerLayer,
    ZeroLinear,
    mask_logits,
    soft_cross_entropy,
)

from .checks import FLOOR, feature_count
from .configuration_dialogue_bert import (
    DialogueBertChecksConfig,
    DialogueBertConfig,
    DialogueBertNuggetConfig,
    DialogueBertQualityConfig,
)
from .dialogues import SENDERS
from .pipeline_dialogue_bert import DialogueChecksPipeline, DialogueQualityPipeline, NuggetDetectionPipeline


@dataclass
class DialogueBertOutput(ModelOutput):
    """
    Args:
        loss: Cross-entropy against the annotators' distribution: the mean over a dialogue's labelled turns
            or criteria, then over the batch. Present with `labels`.
        logits: For nuggets (batch, turns, customer labels + helpdesk labels); for quality (batch, criteria,
            points of the longest scale). Float32, with the lowest value wherever a class does not apply.
            For checks, log-odds of shape (batch, 1 + turns, checks): the dialogue's, and then each turn's.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None


def positional_encoding(turns: Tensor) -> Tensor:
    """The sinusoids of Vaswani et al. for (batch, turns, hidden), which exist for any number of turns."""
    _, count, width = turns.shape
    column = torch.arange(width, device=turns.device)
    angles = torch.arange(count, device=turns.device)[:, None] * 10000.0 ** (-(column - column % 2) / width)
    return torch.where(column % 2 == 0, angles.sin(), angles.cos()).to(turns.dtype)


class TurnTransformer(nn.Module):
    """Equations 1 and 2: Transformer layers over all of a dialogue's turn vectors."""

    def __init__(self, config: DialogueBertConfig) -> None:
        super().__init__()
        width = config.encoder_config.hidden_size
        heads = config.turn_heads or config.encoder_config.num_attention_heads
        self.layers = nn.ModuleList(
            TransformerLayer(width, heads, config.turn_intermediate_size or 4 * width, config.head_dropout)
            for _ in range(config.num_turn_layers)
        )
        self.dropout = nn.Dropout(config.head_dropout)

    def forward(self, turns: Tensor, mask: Tensor) -> Tensor:
        if len(self.layers):
            turns = turns + positional_encoding(turns)
        for layer in self.layers:
            turns, _ = layer(turns, mask)
        return self.dropout(turns)


class TemperedLinear(nn.Linear):
    """A dense layer whose output, outside training, is divided by the config's temperature."""

    def __init__(self, config: DialogueBertConfig, classes: int) -> None:
        super().__init__(config.encoder_config.hidden_size, classes)
        self.config = config

    def forward(self, input: Tensor, start: Tensor | None = None) -> Tensor:
        """`start` is what the checks alone make of the logits, which this layer then corrects."""
        logits = super().forward(input) if start is None else super().forward(input) + start
        return logits if self.training else logits / self.config.temperature


class CheckWeights(ZeroLinear):
    """The few weights over the checks' scores, which are not in the paper."""

    def __init__(self, config: DialogueBertConfig, classes: int, of_turns: bool) -> None:
        super().__init__(feature_count(config.checks or (), of_turns), classes, bias=False)

    def forward(self, input: Tensor | None) -> Tensor:
        if input is None:
            raise ValueError("This model builds on checks, and needs `check_scores`. Its processor makes them.")
        return super().forward(input.to(self.weight.dtype))


class NuggetHead(nn.Module):
    """A dense layer for each role, held as two runs of rows in one matrix."""

    def __init__(self, config: DialogueBertNuggetConfig) -> None:
        super().__init__()
        self.customer_count = len(config.customer_labels)
        self.transformer = TurnTransformer(config)
        self.dense = TemperedLinear(config, self.customer_count + len(config.helpdesk_labels))
        self.checks = CheckWeights(config, self.dense.out_features, of_turns=True) if config.checks else None

    def forward(self, turns: Tensor, roles: Tensor, check_scores: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Map (batch, turns, hidden) to the logits, and the mask of those that apply."""
        logits = self.dense(self.transformer(turns, roles >= 0), self.checks and self.checks(check_scores))
        column_roles = (torch.arange(logits.shape[-1], device=logits.device) >= self.customer_count).long()
        valid = roles[..., None] == column_roles
        return mask_logits(logits, valid), valid


class QualityHead(nn.Module):
    """The mean over turns, then a dense layer for each criterion, held as runs of rows in one matrix."""

    def __init__(self, config: DialogueBertQualityConfig) -> None:
        super().__init__()
        self.sizes = [len(scale) for scale in config.criterion_scales.values()]
        self.transformer = TurnTransformer(config)
        self.dense = TemperedLinear(config, len(self.sizes) * max(self.sizes))
        self.checks = CheckWeights(config, self.dense.out_features, of_turns=False) if config.checks else None

    def forward(self, turns: Tensor, roles: Tensor, check_scores: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Map (batch, turns, hidden) to the logits, and the mask of those that apply."""
        mask = roles >= 0
        weights = (mask / mask.sum(dim=1, keepdim=True)).to(turns.dtype)
        dialogue = (self.transformer(turns, mask) * weights[..., None]).sum(dim=1)
        logits = self.dense(dialogue, self.checks and self.checks(check_scores)).unflatten(-1, (len(self.sizes), -1))
        points = torch.arange(logits.shape[-1], device=logits.device)
        valid = points < torch.tensor(self.sizes, device=logits.device)[:, None]
        return mask_logits(logits, valid), valid


class ChecksHead(nn.Module):
    """A dense layer for each role gives a turn's log-odds, which are pooled as `Judge` pools its classifiers'."""

    def __init__(self, config: DialogueBertChecksConfig) -> None:
        super().__init__()
        checks, width = config.taught_checks, config.encoder_config.hidden_size
        if not checks:
            raise ValueError("The model has no checks to imitate. Give them as `taught`.")
        self.reads = [[float(side in check.sides) for check in checks] for side in SENDERS]
        self.at_end = [check.is_about_the_end for check in checks]
        self.transformer = TurnTransformer(config)
        self.dense = ZeroLinear(width, len(SENDERS) * len(checks))
        self.ending = ZeroLinear(len(SENDERS) * width, len(checks))  # in place of the signals that read a window

    def forward(self, turns: Tensor, roles: Tensor, check_scores: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Map (batch, turns, hidden) to the logits, and the mask of those that apply."""
        states = self.transformer(turns, roles >= 0)
        sides = (roles[..., None] == torch.arange(len(SENDERS), device=roles.device)).float()
        by_turn = (self.dense(states).float().unflatten(-1, (len(SENDERS), -1)) * sides[..., None]).sum(2)
        read = sides @ sides.new_tensor(self.reads) > 0
        weights = sides * 0.5 ** (sides.sum(1, keepdim=True) - sides.cumsum(1))  # each half as much as the next
        weights = weights / weights.sum(1, keepdim=True).clamp(min=1)
        at_end = (by_turn * read * weights.sum(-1, keepdim=True)).sum(1)
        at_end = at_end + self.ending((weights.mT.to(states.dtype) @ states).flatten(1))
        strongest = by_turn.masked_fill(~read, FLOOR).amax(1)
        whole = torch.where(torch.tensor(self.at_end, device=roles.device), at_end, strongest)[:, None]
        valid = torch.cat([torch.ones_like(whole, dtype=torch.bool), read], dim=1)
        return mask_logits(torch.cat([whole, by_turn], dim=1), valid), valid


class DialogueBertModel(EncoderWrapper):
    """The encoder and the loss. `DialogueBertProcessor` makes the inputs."""

    _auto_class = "AutoModel"
    head_class: Any

    def __init__(self, config: DialogueBertConfig) -> None:
        super().__init__(config)
        width = self.encoder.get_input_embeddings().embedding_dim
        # XLNet needs this too: its segments say only whether two tokens have the same sender.
        self.role_embedding = None if config.has_segments else nn.Embedding(len(SENDERS), width)
        self.head = self.head_class(config)
        self.post_init()

    def encode_rows(self, rows: dict[str, Tensor]) -> Tensor:
        inputs: dict[str, Any] = dict(rows)
        if self.role_embedding is not None:
            words = self.get_input_embeddings()(inputs.pop("input_ids"))
            inputs["inputs_embeds"] = words + self.role_embedding(inputs.pop("token_type_ids"))
        if self.config.encoder_config.model_type == "xlnet":
            mask = rows["attention_mask"].to(self.dtype)  # XLNet subtracts it from 1.0, which exports only for floats
            inputs.update(attention_mask=mask, token_type_ids=rows["token_type_ids"], use_mems=False)
        return self.encoder(**inputs).last_hidden_state

    @staticmethod
    def node_mask(batch: dict[str, Tensor]) -> Tensor:
        """Return (batch, turns): which of `node_vectors` are no padding."""
        return batch["roles"] >= 0

    def node_vectors(self, turn_ids: Tensor, roles: Tensor, **inputs: Tensor) -> Tensor:
        """Map `forward`'s inputs to (batch, turns, hidden)."""
        inputs.pop("check_scores", None)
        return self.encode_nodes(inputs, turn_ids, roles.shape[1])

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        token_type_ids: Tensor,
        turn_ids: Tensor,
        roles: Tensor,
        labels: Tensor | None = None,
        cached_vectors: Tensor | None = None,
        check_scores: Tensor | None = None,
    ) -> DialogueBertOutput:
        """
        Args:
            input_ids: (batch, windows, tokens). A window holds whole turns.
            attention_mask: Like `input_ids`: 1 for a token, 0 for padding.
            token_type_ids: Like `input_ids`: 0 for the customer's tokens, 1 for the helpdesk's.
            turn_ids: Like `input_ids`: the turn whose vector a token is pooled into, or -1.
            roles: (batch, turns): 0 for the customer, 1 for the helpdesk, -1 for padding.
            labels: Like the logits: the annotators' votes, or their shares. A row of zeros is unlabelled.
            cached_vectors: What `node_vectors` returned for these inputs. With it, the encoder does not run.
            check_scores: With `checks`: (batch, turns, features) for nuggets, (batch, features) for quality.
        """
        inputs = {"input_ids": input_ids, "attention_mask": attention_mask, "token_type_ids": token_type_ids}
        turns = self.node_vectors(turn_ids, roles, **inputs) if cached_vectors is None else cached_vectors
        logits, valid = self.head(turns, roles, check_scores)
        return DialogueBertOutput(None if labels is None else self.loss_of(logits, valid, labels), logits)

    def loss_of(self, logits: Tensor, valid: Tensor, labels: Tensor) -> Tensor:
        votes = labels.float().sum(-1)
        targets = labels.float() / votes[..., None].clamp(min=1e-12)
        losses = soft_cross_entropy(logits, targets, valid, self.config.label_smoothing)
        # Each dialogue weighs the same, so that accumulated batches give the gradient of one large batch.
        return (losses.sum(-1) / (votes > 0).sum(-1).clamp(min=1)).mean()


class DialogueBertForNuggetDetection(DialogueBertModel):
    """Gives each turn a distribution over its sender's labels."""

    config: DialogueBertNuggetConfig
    head_class = NuggetHead
    pipeline_class = NuggetDetectionPipeline


class DialogueBertForQuality(DialogueBertModel):
    """Gives a dialogue a distribution over the scale of each criterion."""

    config: DialogueBertQualityConfig
    head_class = QualityHead
    pipeline_class = DialogueQualityPipeline


class DialogueBertForChecks(DialogueBertModel):
    """Imitates checks, at a fraction of their cost. Its `labels` are their log-odds, and NaN where they gave none."""

    config: DialogueBertChecksConfig
    head_class = ChecksHead
    pipeline_class = DialogueChecksPipeline

    def loss_of(self, logits: Tensor, valid: Tensor, labels: Tensor) -> Tensor:
        """Cross-entropy gets the few findings right. The distance of log-odds also learns from all the rest."""
        known = valid & ~labels.isnan()
        logits, labels = logits.masked_fill(~known, 0), labels.masked_fill(~known, 0).clamp(FLOOR, -FLOOR)
        losses = nn.functional.binary_cross_entropy_with_logits(logits, labels.sigmoid(), reduction="none")
        losses = (losses + 0.25 * nn.functional.smooth_l1_loss(logits, labels, reduction="none")) * known
        by_turn = losses[:, 1:].sum(1) / known[:, 1:].sum(1).clamp(min=1)
        return (losses[:, 0] + by_turn).mean()
