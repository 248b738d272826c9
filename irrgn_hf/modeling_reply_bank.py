"""The `separate` layout: a bi-encoder for a bank of replies, which IRRGN's layers may rescore. Not in the paper."""

from functools import cache
from typing import Any

from torch import Tensor, nn
from transformers.utils import can_return_tuple

from dialogue_common.common_modeling import mask_logits

from .configuration_irrgn import IRRGNConfig
from .losses import ranking_loss, targets_of
from .modeling_irrgn import IRRGNForMultipleChoice, IRRGNHead, IRRGNOutput
from .retrieval import DialogueVector, ReplyVector, dot_products, unit


class SeparateHead(nn.Module):
    """A dot product scores every option. `IRRGNHead` then redistributes the probability of the best few."""

    def __init__(self, config: IRRGNConfig) -> None:
        super().__init__()
        self.shortlist = config.shortlist
        self.dialogue, self.reply = DialogueVector(config), ReplyVector(config)
        self.option = nn.Linear(config.encoder_config.hidden_size, config.node_size) if config.scorer else None
        self.rescorer = IRRGNHead(config) if config.scorer else None

    def pointwise_logits(self, turns: Tensor, options: Tensor, turn_mask: Tensor, roles: Tensor) -> Tensor:
        """Return (batch, options): each option's log-odds against "none of these"."""
        return self(turns, options, turn_mask, options.new_ones(len(turns), options.shape[-2]).bool(), roles, False)[5]

    def forward(
        self, turns: Tensor, options: Tensor, turn_mask: Tensor, option_mask: Tensor, roles: Tensor, explain: bool
    ) -> tuple[Tensor | None, ...]:
        """Return `IRRGNOutput`'s fields after `loss`, with `fit_logits` uncalibrated. `options` come from `reply`."""
        query, none, states = self.dialogue(turns, turn_mask, roles)
        logits = mask_logits(dot_products(query, options), option_mask)
        pointwise = logits - none[:, None]
        if self.rescorer is None or self.option is None:
            return logits, None, None, None, none, pointwise
        count = logits.shape[1]
        best = logits.topk(min(count, self.shortlist)).indices.sort().values
        listed = options[best] if options.ndim == 2 else options.take_along_dim(best[..., None], dim=1)
        listed = self.option(listed.to(turns.dtype) * options.shape[-1] ** 0.5)
        valid, first = option_mask.gather(1, best), logits.gather(1, best)
        change, *explanation = self.rescorer(states, listed, turn_mask, valid, explain and count <= self.shortlist)
        second = mask_logits(first + change.masked_fill(~valid, 0), valid)
        second = mask_logits(second + (first.logsumexp(1) - second.logsumexp(1))[:, None], valid)
        return logits.scatter(1, best, second), *explanation, none, pointwise


def none_loss(logits: Tensor, none_logits: Tensor, targets: Tensor, in_bank: Tensor) -> Tensor:
    """The cross-entropy of whether the right reply is in the bank. It sends no gradient to the options' logits."""
    odds = mask_logits(logits.detach(), in_bank).logsumexp(1) - none_logits
    return nn.functional.binary_cross_entropy_with_logits(odds, (targets * in_bank).sum(1))


class ReplyBankModel(IRRGNForMultipleChoice):
    """Encodes each turn and each reply on its own, so that a bank's vectors are computed once."""

    config: IRRGNConfig
    head_class = SeparateHead

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        utterance_ids: Any = None,
        option_ids: Any = None,
        utterance_mask: Any = None,
        option_mask: Any = None,
        token_type_ids: Tensor | None = None,
        *,
        role_ids: Tensor,
        labels: Tensor | None = None,
        output_attentions: bool | None = None,
        safe_mask: Tensor | None = None,
        cached_vectors: Tensor | None = None,
        bank_vectors: Tensor | None = None,
        bank_keys: Tensor | None = None,
        bank_mask: Tensor | None = None,
        output_fit: bool = False,
    ) -> IRRGNOutput:
        """As `IRRGNForMultipleChoice.forward`. With `cached_vectors`, the first four arguments are not read.

        Args:
            role_ids: (batch, utterances): 1 for the side that replies, else 0.
            bank_vectors: (options, hidden): the unit vectors of options that all items share. `cached_vectors`
                then holds only the utterances.
            bank_keys: What `head.reply` returned for `bank_vectors`. With it, that layer does not run.
            bank_mask: (batch, options): 1 for an option that the bank has. With it, the loss trains `none_logits`.
        """
        nodes = cached_vectors
        if nodes is None:
            tokens = {"input_ids": input_ids, "attention_mask": attention_mask, "token_type_ids": token_type_ids}
            nodes = self.node_vectors(utterance_ids, option_ids, utterance_mask, option_mask, **tokens)
        count, valid = utterance_mask.shape[1], option_mask.bool()
        if bank_keys is None:
            bank_keys = self.head.reply(unit(nodes[:, count:]) if bank_vectors is None else bank_vectors)
        explain = self.config.output_attentions if output_attentions is None else output_attentions
        logits, *explanation, none, pointwise = self.head(
            nodes[:, :count], bank_keys, utterance_mask.bool(), valid, role_ids, explain
        )
        loss = None
        if labels is not None:
            loss = ranking_loss(self.config, logits, labels, valid, safe_mask=safe_mask if self.training else None)
            if bank_mask is None:  # DDP fails on parameters that the loss never reaches
                loss = loss + 0 * none.sum()
            else:
                loss = loss + none_loss(logits, none, targets_of(labels, valid), bank_mask.bool())
        output = IRRGNOutput(loss, logits, *explanation, none)
        if output_fit:
            output["fit_logits"] = mask_logits(self.config.calibrated(pointwise), valid)
        return output


@cache
def with_reply_bank(model_class: Any) -> Any:
    """Return the class for the `separate` layout. A user's subclass gets `ReplyBankModel` as a further base."""
    if issubclass(model_class, ReplyBankModel):
        return model_class
    if model_class is IRRGNForMultipleChoice:
        return ReplyBankModel
    return type(model_class.__name__, (model_class, ReplyBankModel), {"__module__": model_class.__module__})
