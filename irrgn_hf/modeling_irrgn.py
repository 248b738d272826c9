"""IRRGN: an Implicit Relational Reasoning Graph Network for response selection (Deng et al., 2022)."""

from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor, nn
from transformers import AutoModelForSequenceClassification
from transformers import initialization as init
from transformers.utils import ModelOutput, can_return_tuple

from dialogue_common.common_deberta import run_deberta, use_planned_attention
from dialogue_common.common_modeling import (
    EncoderWrapper,
    TransformerLayer,
    ZeroLinear,
    mask_logits,
)

from .configuration_irrgn import IRRGNConfig
from .losses import ranking_loss
from .nli import NLIHead, margin_weights
from .overlap import OVERLAP_SIZE
from .pipeline_irrgn import ResponseSelectionPipeline
from .reasoner import UtteranceRelationalReasoner


@dataclass
class IRRGNOutput(ModelOutput):
    """
    Args:
        loss: The cross-entropy of equation 14, averaged over the batch. Present with `labels`.
        logits: (batch, options), float32. Padding holds the lowest float32 value.
        edge_type_probabilities: (batch, utterances, utterances + options, types), from an utterance to a node.
            All zero where no edge is.
        attention_before: (batch, heads, options, options), the comparator's attention before reasoning.
        attention_after: The same after reasoning.
        none_logits: (batch,), in the `separate` layout: the logit of "none of these" beside a bank's.
        fit_logits: (batch, options), with `output_fit=True`: the log odds that an option fits, whatever the others are.

    The edges and the attention are present with `output_attentions=True`, for the components that are switched on.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    edge_type_probabilities: Tensor | None = None
    attention_before: Tensor | None = None
    attention_after: Tensor | None = None
    none_logits: Tensor | None = None
    fit_logits: Tensor | None = None


class OptionComparator(TransformerLayer):
    """One half of the Option Dual Comparator (ODC), equations 2 to 4. It has no positions, so order is irrelevant."""

    def __init__(self, config: IRRGNConfig, width: int) -> None:
        inner_width = config.comparator_intermediate_size or width
        super().__init__(width, config.comparator_heads, inner_width, config.head_dropout)


class IRRGNHead(nn.Module):
    """Components II to VI of the paper's figure 2: all that lies above the encoder."""

    def __init__(self, config: IRRGNConfig) -> None:
        super().__init__()
        hidden = config.node_size
        width = (config.graph_hidden_size or hidden) if config.relational_reasoner else hidden
        self.nli = NLIHead(config.encoder_config) if config.nli_head else None
        self.overlap = nn.Linear(OVERLAP_SIZE, hidden, bias=False) if config.reads_overlaps else None
        self.comparator_before = OptionComparator(config, hidden) if config.comparator_before else None
        self.reasoner = UtteranceRelationalReasoner(config, width) if config.relational_reasoner else None
        self.comparator_after = OptionComparator(config, width) if config.comparator_after else None
        self.scorer = None
        if config.scorer:
            # Equation 12, without b₂, which cancels in equation 13. A correction to a first score starts at zero.
            output = (ZeroLinear if config.nli_head or config.layout == "separate" else nn.Linear)(width, 1, bias=False)
            self.scorer = nn.Sequential(nn.Linear(width, width), nn.ReLU(), output)
        self.fit = (ZeroLinear if config.nli_head else nn.Linear)(hidden, 1) if config.fit_weight else None

    def pointwise_logits(self, options: Tensor) -> Tensor:
        """Map (batch, options, hidden) to (batch, options): logits that do not depend on the other options."""
        scores = torch.zeros_like(options[..., 0]) if self.nli is None else self.nli(options)
        return scores if self.fit is None else scores + self.fit(options).squeeze(-1)

    def forward(
        self,
        utterances: Tensor,
        options: Tensor,
        utterance_mask: Tensor,
        option_mask: Tensor,
        explain: bool = False,
        overlaps: Tensor | None = None,
        pointwise: Tensor | None = None,
    ) -> tuple[Tensor, Tensor | None, Tensor | None, Tensor | None]:
        """Map (batch, utterances, hidden) and (batch, options, hidden) to `IRRGNOutput`'s fields after `loss`.

        The layers correct the `pointwise_logits`, which a caller that has them passes as `pointwise`.
        """
        edges = before = after = None
        scores = self.pointwise_logits(options) if pointwise is None else pointwise
        if self.overlap is not None:
            if overlaps is None:
                raise ValueError(
                    "With option_overlap, the model needs `overlaps`. Pass all that its processor returns."
                )
            options = options + self.overlap(overlaps.to(options.dtype))
        if self.comparator_before is not None:  # equations 2 to 4
            options, before = self.comparator_before(options, option_mask, explain)
        if self.reasoner is not None:  # equations 5 to 11
            options, edges = self.reasoner(utterances, options, utterance_mask, option_mask)
        if self.comparator_after is not None:  # equations 2 to 4 again
            options, after = self.comparator_after(options, option_mask, explain)
        if self.scorer is not None:  # equation 12
            scores = scores + self.scorer(options).squeeze(-1)
        return mask_logits(scores, option_mask), edges if explain else None, before, after


class IRRGNForMultipleChoice(EncoderWrapper):
    """Scores a dialogue's candidate replies. `IRRGNProcessor` makes its inputs."""

    config: IRRGNConfig
    _auto_class = "AutoModel"
    pipeline_class = ResponseSelectionPipeline
    head_class: Any = IRRGNHead

    def __new__(cls: Any, config: Any = None, *args: Any, **kwargs: Any) -> Any:
        """Return a `ReplyBankModel` for the `separate` layout, whose checkpoints have this model type too."""
        from .modeling_reply_bank import with_reply_bank  # it subclasses this class

        return super().__new__(with_reply_bank(cls) if getattr(config, "layout", None) == "separate" else cls)

    def __init__(self, config: IRRGNConfig) -> None:
        super().__init__(config)
        self.planned_attention = use_planned_attention(self.encoder)
        self.head = self.head_class(config)
        self.post_init()

    def _init_weights(self, module: nn.Module) -> None:
        super()._init_weights(module)
        if isinstance(module, NLIHead):
            init.zeros_(module.margin_offset)

    @classmethod
    def _start_from(cls, name: str, hub: dict[str, Any], **config: Any) -> Self:
        is_nli = margin_weights(config["encoder_config"]) is not None
        if config.get("nli_head") is None:
            config["nli_head"] = is_nli and config.get("layout") != "separate"
        if not config["nli_head"]:
            return super()._start_from(name, hub, **config)
        if not is_nli:
            raise ValueError(f"{name} has no 'entailment' and 'contradiction' labels. Pass nli_head=False.")
        model = cls(IRRGNConfig(**config))
        classifier = AutoModelForSequenceClassification.from_pretrained(name, dtype=torch.float32, **hub)
        model._copy_encoder(classifier.base_model)
        model.head.nli.copy_from(classifier)
        return model

    def encode_rows(self, rows: dict[str, Tensor]) -> Tensor:
        blocks = rows.pop("block_ids", None)
        if blocks is None and not self.planned_attention:
            return self.encoder(**rows).last_hidden_state
        visible = rows["attention_mask"].bool()[:, None, :]
        if blocks is not None:
            keys = blocks[:, None, :]
            visible = (visible & (keys == 0)) | (keys == blocks[:, :, None])
        if self.config.encoder_config.model_type == "deberta-v2":
            return run_deberta(self.encoder, rows, visible, self.planned_attention)
        rows["position_ids"] = rows["position_ids"] + self.config.position_offset
        mask: Any = self._additive(visible)
        if self.config.encoder_config.model_type == "modernbert":  # its window counts positions, not places in the row
            distances = (rows["position_ids"][:, :, None] - rows["position_ids"][:, None, :]).abs()
            near = distances <= self.config.encoder_config.sliding_window
            mask = {"full_attention": mask, "sliding_attention": self._additive(visible & near)}
        return self.encoder(**rows | {"attention_mask": mask}).last_hidden_state

    def _additive(self, visible: Tensor) -> Tensor:
        """Return a boolean mask as an additive one, which suits eager and SDPA attention and is finite in float16."""
        return (~visible[:, None]).to(self.dtype) * (torch.finfo(torch.float16).min / 2)

    @staticmethod
    def node_mask(batch: dict[str, Tensor]) -> Tensor:
        """Return (batch, utterances + options): which of `node_vectors` are no padding."""
        return torch.cat([batch["utterance_mask"], batch["option_mask"]], dim=1).bool()

    def node_vectors(
        self,
        utterance_ids: Tensor,
        option_ids: Tensor,
        utterance_mask: Tensor,
        option_mask: Tensor,
        **inputs: Tensor | None,
    ) -> Tensor:
        """Equation 1: map `forward`'s inputs to (batch, utterances + options, hidden)."""
        count = utterance_mask.shape[1]
        node_ids = torch.where(option_ids >= 0, option_ids + count, utterance_ids)
        given = {name: tensor for name, tensor in inputs.items() if tensor is not None and name != "overlaps"}
        return self.encode_nodes(given, node_ids, count + option_mask.shape[1])

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        utterance_ids: Tensor,
        option_ids: Tensor,
        utterance_mask: Tensor,
        option_mask: Tensor,
        token_type_ids: Tensor | None = None,
        position_ids: Tensor | None = None,
        block_ids: Tensor | None = None,
        labels: Tensor | None = None,
        output_attentions: bool | None = None,
        safe_mask: Tensor | None = None,
        cached_vectors: Tensor | None = None,
        *,
        overlaps: Tensor | None = None,
        output_fit: bool = False,
    ) -> IRRGNOutput:
        """
        Args:
            input_ids: (batch, sequences, tokens). The layout decides how many sequences an item has.
            attention_mask: Like `input_ids`: 1 for a token, 0 for padding.
            utterance_ids: Like `input_ids`: the utterance whose vector a token is pooled into, or -1.
            option_ids: Like `input_ids`: the option whose vector a token is, or -1.
            utterance_mask: (batch, utterances): 1 for an utterance, 0 for padding.
            option_mask: (batch, options): 1 for an option, 0 for padding.
            token_type_ids: Like `input_ids`, for an encoder with a second segment.
            position_ids: Like `input_ids`, from 0, in the `shared` layout.
            block_ids: Like `input_ids`, in the `shared` layout. A token attends to its own block and to block 0.
            labels: (batch,), the index of the right option; or (batch, options), each one's grade. `fit` takes 0 for
                wrong, and 1 or more for right.
            output_attentions: Also return the edges' types and the comparators' attention.
            safe_mask: (batch, options): 1 for a safe reply. Only the training loss reads it.
            cached_vectors: What `node_vectors` returned for these inputs. With it, the encoder does not run.
            overlaps: (batch, options, `OVERLAP_SIZE`), with `option_overlap`: how each option differs from the others.
            output_fit: Also return `fit_logits`, where `config.has_fit`.
        """
        nodes = cached_vectors
        if nodes is None:  # equation 1
            tokens = {"input_ids": input_ids, "attention_mask": attention_mask, "token_type_ids": token_type_ids}
            tokens |= {"position_ids": position_ids, "block_ids": block_ids}
            nodes = self.node_vectors(utterance_ids, option_ids, utterance_mask, option_mask, **tokens)
        count, valid = utterance_mask.shape[1], option_mask.bool()
        utterances, options = nodes[:, :count], nodes[:, count:]

        # Equations 2 to 12. A subclass's head need have neither pointwise logits nor the optional arguments.
        has_fit = self.config.has_fit and hasattr(self.head, "pointwise_logits")
        pointwise = self.head.pointwise_logits(options) if has_fit and (output_fit or self.config.fit_weight) else None
        optional = {"overlaps": overlaps} if self.config.reads_overlaps else {}
        optional |= {"pointwise": pointwise} if type(self.head) is IRRGNHead else {}
        explain = self.config.output_attentions if output_attentions is None else output_attentions
        logits, *explanation = self.head(utterances, options, utterance_mask.bool(), valid, explain, **optional)

        loss = None
        if labels is not None:  # equations 13 and 14
            loss = ranking_loss(self.config, logits, labels, valid, pointwise, safe_mask if self.training else None)
        output = IRRGNOutput(loss, logits, *explanation)
        if output_fit and pointwise is not None:
            output["fit_logits"] = mask_logits(self.config.calibrated(pointwise.float()), valid)
        return output
