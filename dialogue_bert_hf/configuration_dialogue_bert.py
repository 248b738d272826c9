"""Dialogue-BERT's configurations."""

from collections.abc import Sequence
from dataclasses import field
from typing import Any

from dialogue_common.common_configuration import EncoderWrapperConfig

from .checks import Check
from .dialogues import DCH2_CRITERIA, DCH2_LABELS, DCH2_SCALE, MAX_CLASSES


def _auto_classes(config: str, model: str) -> dict[str, str]:
    return {
        "AutoConfig": f"configuration_dialogue_bert.{config}",
        "AutoModel": f"modeling_dialogue_bert.{model}",
        "AutoProcessor": "processing_dialogue_bert.DialogueBertProcessor",
    }


def _check_names(what: str, names: Sequence[str]) -> None:
    if isinstance(names, str) or not all(isinstance(name, str) for name in names):
        raise ValueError(f"{what} must be a list of strings.")
    if len({name.casefold() for name in names}) < len(names):
        raise ValueError(f"{what} holds one name twice. Remove the repeat.")
    if len(names) > MAX_CLASSES:
        raise ValueError(f"{what} has {len(names):,} names, and the limit is {MAX_CLASSES:,}. Merge rare ones.")


class DialogueBertConfig(EncoderWrapperConfig):
    """What all tasks have. See `EncoderWrapperConfig` for more fields.

    Args:
        encoding_level: `dialogue` encodes turns together, in windows of `max_length` tokens.
            `sentence` encodes each turn alone, as the paper's baselines do.
        turn_pooling: A turn's vector is its `cls` token's, as in the paper, or the `mean` of its tokens.
        num_turn_layers: Transformer layers over the turn vectors. With 0 there is no positional encoding either.
        turn_heads: Attention heads in such a layer. `None` is the encoder's number.
        turn_intermediate_size: The width of its feed-forward layer. `None` is four times the encoder's width.
        turn_positions: `sinusoid` is the paper's. `learned` normalises the turn vectors, and adds embeddings of each
            turn's role, its distance from the start and from the end, and its similarity to its sender's earlier turns.
        dialogue_pooling: What the quality head reads: the `mean` over turns, as in the paper, or `recent`, which adds
            a mean for each side in which a turn counts half as much as the next.
        temperature: Divides the logits outside training. Below 1, the distributions are sharper.
        checks: Only in format 2: zero-shot checks, as the fields of `Check`, of whose scores the head adds a linear
            function to its logits.
        verdict: What cross-validation said of the model: `use` (a bool), and `text` for people.
    """

    _auto_class = "AutoConfig"

    encoding_level: str = "dialogue"
    turn_pooling: str = "cls"
    num_turn_layers: int = 1
    turn_heads: int | None = None
    turn_intermediate_size: int | None = None
    temperature: float = 1.0
    checks: list[dict[str, Any]] | None = None
    verdict: dict[str, Any] | None = None
    turn_positions: str = "sinusoid"
    dialogue_pooling: str = "mean"

    @property
    def pools_first_token(self) -> bool:
        return self.turn_pooling == "cls"

    def check(self) -> None:
        super().check()
        self.check_choice("encoding_level", ("dialogue", "sentence"))
        self.check_choice("turn_pooling", ("cls", "mean"))
        self.check_choice("turn_positions", ("sinusoid", "learned"))
        self.check_choice("dialogue_pooling", ("mean", "recent"))
        self.check_at_least(0, "num_turn_layers")
        self.check_at_least(1, "turn_heads", "turn_intermediate_size")
        if not 0.001 <= self.temperature <= 1000:
            raise ValueError(f"temperature is {self.temperature}. Use a value from 0.001 to 1000; 1 changes nothing.")


class DialogueBertNuggetConfig(DialogueBertConfig):
    """The configuration of `DialogueBertForNuggetDetection`. See `DialogueBertConfig` for more fields.

    Args:
        customer_labels: The labels of a customer's turn; DCH-2's by default. Empty if that role is not labelled.
        helpdesk_labels: Likewise for the helpdesk.
    """

    model_type = "dialogue-bert-nugget"
    auto_classes = _auto_classes("DialogueBertNuggetConfig", "DialogueBertForNuggetDetection")
    pipeline_task = "nugget-detection"
    pipeline_impl = "pipeline_dialogue_bert.NuggetDetectionPipeline"

    customer_labels: list[str] = field(default_factory=lambda: list(DCH2_LABELS["customer"]))
    helpdesk_labels: list[str] = field(default_factory=lambda: list(DCH2_LABELS["helpdesk"]))

    def check(self) -> None:
        super().check()
        _check_names("customer_labels", self.customer_labels)
        _check_names("helpdesk_labels", self.helpdesk_labels)
        if not (self.customer_labels or self.helpdesk_labels):
            raise ValueError("Neither role has labels. Give customer_labels, helpdesk_labels or both.")

    @property
    def role_labels(self) -> dict[str, list[str]]:
        return {"customer": self.customer_labels, "helpdesk": self.helpdesk_labels}

    def role_columns(self, sender: str) -> slice:
        """Where a role's labels lie in the last dimension of the logits."""
        split = len(self.customer_labels)
        return slice(0, split) if sender == "customer" else slice(split, split + len(self.helpdesk_labels))


class DialogueBertQualityConfig(DialogueBertConfig):
    """The configuration of `DialogueBertForQuality`. See `DialogueBertConfig` for more fields.

    Args:
        criteria: What is rated; DCH-2's A, S and E by default.
        scales: Each criterion's ratings, as consecutive integers from the highest down. `None` is 2 to -2 for all.
    """

    model_type = "dialogue-bert-quality"
    auto_classes = _auto_classes("DialogueBertQualityConfig", "DialogueBertForQuality")
    pipeline_task = "dialogue-quality"
    pipeline_impl = "pipeline_dialogue_bert.DialogueQualityPipeline"

    criteria: list[str] = field(default_factory=lambda: list(DCH2_CRITERIA))
    scales: list[list[int]] | None = None

    def check(self) -> None:
        super().check()
        _check_names("criteria", self.criteria)
        self.scales = [list(scale) for scale in self.scales or [list(DCH2_SCALE)] * len(self.criteria)]
        if not self.criteria or len(self.scales) != len(self.criteria):
            raise ValueError("Give one or more criteria, and a scale for each.")
        for name, scale in self.criterion_scales.items():
            if len(scale) < 2 or scale != list(range(scale[0], scale[0] - len(scale), -1)):
                raise ValueError(
                    f"The scale of {name} is {scale}. List two or more consecutive integers, highest first."
                )

    @property
    def criterion_scales(self) -> dict[str, list[int]]:
        return dict(zip(self.criteria, self.scales or (), strict=True))


class DialogueBertChecksConfig(DialogueBertConfig):
    """The configuration of `DialogueBertForChecks`. See `DialogueBertConfig` for more fields.

    Args:
        taught: The checks that the model predicts, as the fields of `Check`. Saved checkpoints fix this name.
    """

    model_type = "dialogue-bert-checks"
    auto_classes = _auto_classes("DialogueBertChecksConfig", "DialogueBertForChecks")
    pipeline_task = "dialogue-checks"
    pipeline_impl = "pipeline_dialogue_bert.DialogueChecksPipeline"

    taught: list[dict[str, Any]] = field(default_factory=list)

    @property
    def predicted_checks(self) -> list[Check]:
        return [Check.from_dict(fields) for fields in self.taught]


class DialogueBertSupportConfig(DialogueBertChecksConfig, DialogueBertNuggetConfig, DialogueBertQualityConfig):
    """The configuration of `DialogueBertForSupport`, with the fields of all three tasks."""

    model_type = "dialogue-bert-support"
    auto_classes = _auto_classes("DialogueBertSupportConfig", "DialogueBertForSupport")
