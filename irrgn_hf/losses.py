"""IRRGN's training loss: the paper's cross-entropy, and two optional terms that the paper lacks."""

from torch import Tensor, nn

from dialogue_common.common_modeling import mask_logits, soft_cross_entropy

from .configuration_irrgn import IRRGNConfig


def fit_loss(logits: Tensor, fits: Tensor, valid: Tensor) -> Tensor:
    """The binary cross-entropy of each option alone, averaged within an item first. All are (batch, options)."""
    losses = nn.functional.binary_cross_entropy_with_logits(logits.float(), fits, reduction="none")
    return ((losses * valid).sum(1) / valid.sum(1)).mean()


def targets_of(labels: Tensor, valid: Tensor) -> Tensor:
    """Return each option's share, (batch, options), from the right option's index or from soft labels."""
    if labels.ndim == 1:
        return nn.functional.one_hot(labels.long(), valid.shape[1]).float()
    weights = labels.float() * valid
    return weights / weights.sum(-1, keepdim=True).clamp(min=1e-12)


def runner_up_loss(logits: Tensor, targets: Tensor, valid: Tensor, safe_mask: Tensor) -> Tensor:
    """The cross-entropy of a safe reply among the options other than the right one. All are (batch, options).

    Equation 14 pushes a safe reply down like any wrong one, though it should win wherever no reply fits.
    """
    rest = valid & (targets == 0)
    safe = (safe_mask * rest).float()
    shares = safe / safe.sum(-1, keepdim=True).clamp(min=1)
    return soft_cross_entropy(mask_logits(logits, rest), shares, rest, 0.0).mean()


def ranking_loss(
    config: IRRGNConfig,
    logits: Tensor,
    labels: Tensor,
    valid: Tensor,
    pointwise: Tensor | None = None,
    safe_mask: Tensor | None = None,
) -> Tensor:
    """Equations 13 and 14, plus `fit_loss` of any `pointwise` logits and `runner_up_loss` of any `safe_mask`."""
    targets = targets_of(labels, valid)
    loss = soft_cross_entropy(logits, targets, valid, config.label_smoothing).mean()
    if config.fit_weight and pointwise is not None:
        fits = targets if labels.ndim == 1 else labels.float().clamp(0, 1)
        loss = loss + config.fit_weight * fit_loss(pointwise, fits, valid)
    if safe_mask is not None:
        loss = loss + config.safe_reply_weight * runner_up_loss(logits, targets, valid, safe_mask)
    return loss
