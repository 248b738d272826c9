"""Dialogue-BERT for nugget detection and dialogue quality (Li and Sakai, NTCIR-16 DialEval-2)."""

import dataclasses
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from transformers.initialization import no_init_weights
from transformers.utils import ModelOutput, can_return_tuple

from dialogue_common.common_modeling import (
    HUB_ARGUMENTS,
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
    DialogueBertSupportConfig,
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
        nugget_logits: Of `DialogueBertForSupport`, whose `logits` are its checks'.
        quality_logits: Likewise.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    nugget_logits: Tensor | None = None
    quality_logits: Tensor | None = None


def positional_encoding(turns: Tensor) -> Tensor:
    """The sinusoids of Vaswani et al. for (batch, turns, hidden), which exist for any number of turns."""
    _, count, width = turns.shape
    column = torch.arange(width, device=turns.device)
    angles = torch.arange(count, device=turns.device)[:, None] * 10000.0 ** (-(column - column % 2) / width)
    return torch.where(column % 2 == 0, angles.sin(), angles.cos()).to(turns.dtype)


def recency_weights(roles: Tensor) -> Tensor:
    """Map (batch, turns) to (batch, turns, sides): each side's weights sum to 1, and halve with each earlier turn."""
    sides = (roles[..., None] == torch.arange(len(SENDERS), device=roles.device)).float()
    weights = sides * 0.5 ** (sides.sum(1, keepdim=True) - sides.cumsum(1))
    return weights / weights.sum(1, keepdim=True).clamp(min=1)


def pool_turns(states: Tensor, roles: Tensor, pooling: str) -> Tensor:
    """Map (batch, turns, hidden) to the mean, (batch, hidden). `recent` appends each side's recency-weighted mean."""
    weights = ((roles >= 0) / (roles >= 0).sum(dim=1, keepdim=True))[..., None]
    if pooling == "recent":
        weights = torch.cat([weights, recency_weights(roles)], dim=-1)
    return (weights.mT.to(states.dtype) @ states).flatten(1)


def role_logits(logits: Tensor, roles: Tensor, customer_count: int) -> tuple[Tensor, Tensor]:
    """Mask (batch, turns, labels) to the labels of each turn's role. Return it, and the mask of those that apply."""
    column_roles = (torch.arange(logits.shape[-1], device=logits.device) >= customer_count).long()
    valid = roles[..., None] == column_roles
    return mask_logits(logits, valid), valid


def scale_logits(logits: Tensor, sizes: list[int]) -> tuple[Tensor, Tensor]:
    """Split (batch, criteria * points) by criterion, and mask the points that a shorter scale lacks."""
    logits = logits.unflatten(-1, (len(sizes), -1))
    valid = torch.arange(logits.shape[-1], device=logits.device) < torch.tensor(sizes, device=logits.device)[:, None]
    return mask_logits(logits, valid), valid


class TurnEmbeddings(nn.Module):
    """Adds to a turn's normalised vector its role, its distance from either end, and how closely it repeats."""

    DISTANCES = 8  # all further turns share the last embedding
    SCALE = 8.0  # the embeddings start at zero, and must catch up with the vectors

    def __init__(self, config: DialogueBertConfig) -> None:
        super().__init__()
        width = config.encoder_config.hidden_size
        self.norm, self.dropout = nn.LayerNorm(width), nn.Dropout(config.head_dropout)
        self.role = nn.Embedding(len(SENDERS), width)
        self.from_start, self.from_end = nn.Embedding(self.DISTANCES, width), nn.Embedding(self.DISTANCES, width)
        self.repetition = ZeroLinear(1, width, bias=False)

    @staticmethod
    def highest_similarity(turns: Tensor, roles: Tensor) -> Tensor:
        """Return (batch, turns, 1): near 1 for a turn that its sender has sent before, and near 0 for a new one."""
        vectors, places = (
            nn.functional.normalize(turns.detach().float(), dim=-1),
            torch.arange(turns.shape[1], device=turns.device),
        )
        is_earlier = (roles[:, :, None] == roles[:, None, :]) & (places[:, None] > places)
        with torch.autocast(turns.device.type, enabled=False):
            cosines = (vectors @ vectors.mT).masked_fill(~is_earlier, 0)
        return (cosines.amax(-1, keepdim=True) ** 4).to(turns.dtype)  # unrelated turns have a cosine of about 0.6

    def forward(self, turns: Tensor, roles: Tensor) -> Tensor:
        places = torch.arange(turns.shape[1], device=turns.device)
        left = (roles >= 0).sum(1, keepdim=True) - 1 - places
        start, end = (distance.clamp(0, self.DISTANCES - 1) for distance in (places, left))
        embeddings = self.role(roles.clamp(min=0)) + self.from_start(start) + self.from_end(end)
        embeddings = embeddings + self.repetition(self.highest_similarity(turns, roles))
        return self.dropout(self.norm(turns)) + self.SCALE * embeddings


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
        self.embeddings = TurnEmbeddings(config) if config.turn_positions == "learned" else None
        self.dropout = nn.Dropout(config.head_dropout)

    def forward(self, turns: Tensor, mask: Tensor, roles: Tensor | None = None) -> Tensor:
        """Map (batch, turns, hidden) to the same shape. Only `learned` positions need the `roles`."""
        if self.embeddings is not None:
            turns = self.embeddings(turns, roles)
        elif len(self.layers):
            turns = turns + positional_encoding(turns)
        for layer in self.layers:
            turns, _ = layer(turns, mask)
        return self.dropout(turns)


class TemperedLinear(nn.Linear):
    """A dense layer whose output, outside training, is divided by the config's temperature."""

    def __init__(self, config: DialogueBertConfig, classes: int, pooling: str = "mean") -> None:
        super().__init__(config.encoder_config.hidden_size * (1 + len(SENDERS) * (pooling == "recent")), classes)
        self.config = config

    def forward(self, input: Tensor, start: Tensor | None = None) -> Tensor:
        """`start` is added to the logits: a format 2 head's function of its checks' scores."""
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
        logits = self.dense(self.transformer(turns, roles >= 0, roles), self.checks and self.checks(check_scores))
        return role_logits(logits, roles, self.customer_count)


class QualityHead(nn.Module):
    """The mean over turns, then a dense layer for each criterion, held as runs of rows in one matrix."""

    def __init__(self, config: DialogueBertQualityConfig) -> None:
        super().__init__()
        self.sizes = [len(scale) for scale in config.criterion_scales.values()]
        self.transformer = TurnTransformer(config)
        self.pooling = config.dialogue_pooling
        self.dense = TemperedLinear(config, len(self.sizes) * max(self.sizes), self.pooling)
        self.checks = CheckWeights(config, self.dense.out_features, of_turns=False) if config.checks else None

    def forward(self, turns: Tensor, roles: Tensor, check_scores: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Map (batch, turns, hidden) to the logits, and the mask of those that apply."""
        dialogue = pool_turns(self.transformer(turns, roles >= 0, roles), roles, self.pooling)
        return scale_logits(self.dense(dialogue, self.checks and self.checks(check_scores)), self.sizes)


class ChecksHead(nn.Module):
    """A dense layer for each role gives a turn's log-odds. A dialogue gets its strongest turn's, or its last ones'."""

    def __init__(self, config: DialogueBertChecksConfig) -> None:
        super().__init__()
        checks, width = config.predicted_checks, config.encoder_config.hidden_size
        if not checks:
            raise ValueError("The model has no checks to predict. Give them as `taught`.")
        self.reads = [[float(side in check.sides) for check in checks] for side in SENDERS]
        self.at_end = [check.is_about_the_end for check in checks]
        self.transformer = TurnTransformer(config)
        self.dense = ZeroLinear(width, len(SENDERS) * len(checks))
        self.ending = ZeroLinear(len(SENDERS) * width, len(checks))  # adds to the checks that are about the end

    def forward(self, turns: Tensor, roles: Tensor, check_scores: Tensor | None = None) -> tuple[Tensor, ...]:
        """Map (batch, turns, hidden) to the logits, and the mask of those that apply."""
        return self.check_logits(self.transformer(turns, roles >= 0, roles), roles)

    def check_logits(self, states: Tensor, roles: Tensor) -> tuple[Tensor, Tensor]:
        sides = (roles[..., None] == torch.arange(len(SENDERS), device=roles.device)).float()
        by_turn = (self.dense(states).float().unflatten(-1, (len(SENDERS), -1)) * sides[..., None]).sum(2)
        read = sides @ sides.new_tensor(self.reads) > 0
        weights = recency_weights(roles)
        at_end = (by_turn * read * weights.sum(-1, keepdim=True)).sum(1)
        at_end = at_end + self.ending((weights.mT.to(states.dtype) @ states).flatten(1))
        strongest = by_turn.masked_fill(~read, FLOOR).amax(1)
        whole = torch.where(torch.tensor(self.at_end, device=roles.device), at_end, strongest)[:, None]
        valid = torch.cat([torch.ones_like(whole, dtype=torch.bool), read], dim=1)
        return mask_logits(torch.cat([whole, by_turn], dim=1), valid), valid


class SupportHead(ChecksHead):
    """All three tasks' dense layers, on one Transformer over the turns."""

    def __init__(self, config: DialogueBertSupportConfig) -> None:
        super().__init__(config)
        self.customer_count, self.pooling = len(config.customer_labels), config.dialogue_pooling
        self.sizes = [len(scale) for scale in config.criterion_scales.values()]
        self.nuggets = TemperedLinear(config, self.customer_count + len(config.helpdesk_labels))
        self.quality = TemperedLinear(config, len(self.sizes) * max(self.sizes), self.pooling)

    def forward(self, turns: Tensor, roles: Tensor, check_scores: Tensor | None = None) -> tuple[Tensor, ...]:
        """Map (batch, turns, hidden) to the logits and their mask: for the checks, the nuggets, and then quality."""
        states = self.transformer(turns, roles >= 0, roles)
        return (
            *self.check_logits(states, roles),
            *role_logits(self.nuggets(states), roles, self.customer_count),
            *scale_logits(self.quality(pool_turns(states, roles, self.pooling)), self.sizes),
        )


class DialogueBertModel(EncoderWrapper):
    """The encoder and the loss. `DialogueBertProcessor` makes the inputs."""

    _auto_class = "AutoModel"
    head_class: Any
    support_layer: ClassVar[str | None] = None  # the dense layer of `SupportHead` that does this model's task

    def __init__(self, config: DialogueBertConfig) -> None:
        super().__init__(config)
        width = self.encoder.get_input_embeddings().embedding_dim
        # XLNet needs this too: its segments say only whether two tokens have the same sender.
        self.role_embedding = None if config.has_segments else nn.Embedding(len(SENDERS), width)
        self.head = self.head_class(config)
        self.post_init()

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Any:
        """Load a checkpoint. A nugget or quality model also loads its own head from a `DialogueBertForSupport`."""
        path, hub = pretrained_model_name_or_path, {key: kwargs[key] for key in HUB_ARGUMENTS if key in kwargs}
        fields = DialogueBertConfig.get_config_dict(path, **hub)[0] if cls.support_layer and path is not None else {}
        if fields.get("model_type") != DialogueBertSupportConfig.model_type:
            return super().from_pretrained(path, *args, **kwargs)
        loaded = DialogueBertForSupport.from_pretrained(path, *args, **kwargs)
        return (loaded[0].for_task(cls), loaded[1]) if isinstance(loaded, tuple) else loaded.for_task(cls)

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
    support_layer = "nuggets"
    pipeline_class = NuggetDetectionPipeline


class DialogueBertForQuality(DialogueBertModel):
    """Gives a dialogue a distribution over the scale of each criterion."""

    config: DialogueBertQualityConfig
    head_class = QualityHead
    support_layer = "quality"
    pipeline_class = DialogueQualityPipeline


class DialogueBertForChecks(DialogueBertModel):
    """Predicts checks, for the dialogue and for each turn. Its `labels` are log-odds, and NaN where unknown."""

    config: DialogueBertChecksConfig
    head_class = ChecksHead
    pipeline_class = DialogueChecksPipeline

    def loss_of(self, logits: Tensor, valid: Tensor, labels: Tensor) -> Tensor:
        """Return the cross-entropy plus a distance of log-odds, which also learns from the many scores near 0."""
        known = valid & ~labels.isnan()
        logits, labels = logits.masked_fill(~known, 0), labels.masked_fill(~known, 0).clamp(FLOOR, -FLOOR)
        losses = nn.functional.binary_cross_entropy_with_logits(logits, labels.sigmoid(), reduction="none")
        losses = (losses + 0.25 * nn.functional.smooth_l1_loss(logits, labels, reduction="none")) * known
        by_turn = losses[:, 1:].sum(1) / known[:, 1:].sum(1).clamp(min=1)
        return (losses[:, 0] + by_turn).mean()


class DialogueBertForSupport(DialogueBertForChecks):
    """Gives the checks, the nuggets and the quality ratings in one pass."""

    config: DialogueBertSupportConfig
    head_class = SupportHead
    # In the loss: the weight of a dialogue's label for a check about its end, and for any other check.
    DIALOGUE_WEIGHTS = (2.0, 0.5)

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
        nugget_labels: Tensor | None = None,
        quality_labels: Tensor | None = None,
    ) -> DialogueBertOutput:
        """As `DialogueBertModel.forward`. The loss is the sum over the tasks whose labels are given."""
        inputs = {"input_ids": input_ids, "attention_mask": attention_mask, "token_type_ids": token_type_ids}
        turns = self.node_vectors(turn_ids, roles, **inputs) if cached_vectors is None else cached_vectors
        checks, is_read, nuggets, is_label, quality, is_point = self.head(turns, roles)
        losses = [] if labels is None else [self.loss_of(checks, is_read, labels)]
        for logits, valid, votes in ((nuggets, is_label, nugget_labels), (quality, is_point, quality_labels)):
            if votes is not None:
                losses.append(DialogueBertModel.loss_of(self, logits, valid, votes))
        return DialogueBertOutput(torch.stack(losses).sum() if losses else None, checks, nuggets, quality)

    def loss_of(self, logits: Tensor, valid: Tensor, labels: Tensor) -> Tensor:
        """The checks' binary cross-entropy, for the dialogue and for its turns."""
        known = valid & ~labels.isnan()
        targets = labels.masked_fill(~known, 0).sigmoid()
        losses = nn.functional.binary_cross_entropy_with_logits(
            logits.masked_fill(~known, 0), targets, reduction="none"
        )
        weights = logits.new_tensor([self.DIALOGUE_WEIGHTS[not at_end] for at_end in self.head.at_end])
        by_turn = (losses * known)[:, 1:].sum(1) / known[:, 1:].sum(1).clamp(min=1)
        return ((losses * known)[:, 0] * weights + by_turn).sum(-1).mean()

    def for_task(self, model_class: Any, **config: Any) -> Any:
        """Return a model of one task that shares these weights. New labels in `config` get a dense layer of zeros."""
        names = {item.name for item in dataclasses.fields(model_class.config_class)} - {"architectures", "verdict"}
        with no_init_weights():
            fields = {name: getattr(self.config, name) for name in names} | config
            model = model_class(model_class.config_class(**fields, name_or_path=self.config.name_or_path))
        model.encoder, model.role_embedding = self.encoder, self.role_embedding
        model.head.transformer = self.head.transformer
        if config:
            for weight in model.head.dense.parameters():
                nn.init.zeros_(weight)
        else:
            model.head.dense.load_state_dict(getattr(self.head, model_class.support_layer).state_dict(), assign=True)
        return model.to(self.device).eval()
