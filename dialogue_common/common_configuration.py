"""The configuration of a model that wraps an encoder."""

import dataclasses
from typing import Any, ClassVar, Self

from transformers import AutoConfig, PreTrainedConfig
from transformers.configuration_utils import SubConfigSpec

from .common_code import UploadsCode, save_code

# Each version added fields that an earlier reader would ignore: 2 has Dialogue-BERT's `checks`, and 3 its
# `turn_positions` and `dialogue_pooling`. Their defaults keep earlier results, so none needs a migration.
FORMAT_VERSION = 3

# These encoders number their positions from `pad_token_id + 1`.
OFFSET_POSITION_FAMILIES = ("roberta", "xlm-roberta", "camembert", "mpnet")
MIN_LENGTH = 8


class EncoderWrapperConfig(UploadsCode, PreTrainedConfig):
    """The settings that all models of this package have.

    Args:
        encoder_config: The wrapped encoder's own configuration.
        encoder_name: The Hub name of the encoder that training started from. Only the model card reads it.
        format_version: The version of the checkpoint format.
        max_length: The most tokens that one position range holds. `None` is the encoder's limit, up to 512.
        encoder_dropout: Replaces the encoder's dropout rates. `None` keeps them.
        head_dropout: Dropout in the layers above the encoder.
        label_smoothing: The share of each target that is spread evenly over its valid classes.
    """

    sub_configs_defaults = {"encoder_config": SubConfigSpec(config_class=AutoConfig, model_type="bert")}
    # What `config.json` must say for a checkpoint to load without this package.
    auto_classes: ClassVar[dict[str, str]] = {}
    pipeline_task: ClassVar[str] = ""
    pipeline_impl: ClassVar[str] = ""

    encoder_config: Any = None
    encoder_name: str | None = None
    format_version: int = FORMAT_VERSION
    max_length: int | None = None
    encoder_dropout: float | None = None
    head_dropout: float = 0.1
    label_smoothing: float = 0.0

    def __post_init__(self, **kwargs: Any) -> None:
        if self.format_version > FORMAT_VERSION:
            raise ValueError(
                f"This checkpoint has format version {self.format_version}, and this release of dialogue-hf reads "
                f"versions up to {FORMAT_VERSION}. Upgrade dialogue-hf."
            )
        super().__post_init__(**kwargs)
        self.auto_map = dict(self.auto_classes)
        self.custom_pipelines = {self.pipeline_task: {"impl": self.pipeline_impl, "pt": ["AutoModel"]}}
        self.check()

    def check(self) -> None:
        """Raise `ValueError` for a setting that cannot work."""
        for item in dataclasses.fields(self):
            value = getattr(self, item.name)
            if isinstance(value, str) and item.type in (bool, int, float, bool | None, int | None, float | None):
                raise ValueError(f"{item.name} is the string {value!r}. Write it without quotes.")
        if self.sequence_limit < MIN_LENGTH:
            raise ValueError(f"max_length is {self.sequence_limit}. Use {MIN_LENGTH} or more.")
        limit = self._position_limit
        if limit and self.sequence_limit > limit:
            raise ValueError(f"max_length is {self.max_length}, but this encoder has {limit} positions. Lower it.")
        for name in ("encoder_dropout", "head_dropout", "label_smoothing"):
            if not 0 <= (getattr(self, name) or 0) < 1:
                raise ValueError(f"{name} is {getattr(self, name)}. Use a value from 0 up to, but not including, 1.")

    def check_at_least(self, lowest: int, *names: str) -> None:
        for name in names:
            value = getattr(self, name)
            if value is not None and value < lowest:
                raise ValueError(f"{name} is {value}. Use {lowest} or more.")

    def check_choice(self, name: str, choices: tuple[str, ...]) -> None:
        if getattr(self, name) not in choices:
            raise ValueError(f"{name} is {getattr(self, name)!r}. Use one of: {', '.join(choices)}.")

    @property
    def position_offset(self) -> int:
        encoder = self.encoder_config
        return int(encoder.pad_token_id) + 1 if encoder.model_type in OFFSET_POSITION_FAMILIES else 0

    @property
    def _position_limit(self) -> int | None:
        positions = getattr(self.encoder_config, "max_position_embeddings", -1)  # XLNet has no limit and says -1
        return positions - self.position_offset if positions > 0 else None

    @property
    def sequence_limit(self) -> int:
        return min(self._position_limit or 512, 512) if self.max_length is None else self.max_length

    @property
    def pools_first_token(self) -> bool:
        """Whether a text's vector is that of the token that opens it, and not the mean of its own."""
        return True

    @property
    def has_segments(self) -> bool:
        """Whether the encoder has an embedding for a second segment."""
        return getattr(self.encoder_config, "type_vocab_size", 0) > 1

    def save_pretrained(self, save_directory: Any, *args: Any, **kwargs: Any) -> None:
        super().save_pretrained(save_directory, *args, **kwargs)
        save_code(type(self), save_directory)

    @classmethod
    def from_dict(cls, config_dict: dict[str, Any], **kwargs: Any) -> Self:
        # transformers only warns here, and then returns a model with a random encoder.
        found = config_dict.get("model_type", cls.model_type)
        if found != cls.model_type and "encoder_config" in config_dict:
            raise ValueError(
                f"This checkpoint holds a '{found}' model, not '{cls.model_type}'. Load it with "
                "AutoModel.from_pretrained, or train it with the script and the task that made it."
            )
        if found != cls.model_type:
            model = cls.auto_classes["AutoModel"].split(".")[-1]
            raise ValueError(
                f"This checkpoint holds a '{found}' model, not '{cls.model_type}'. To start a new model from an "
                f"encoder, call {model}.from_encoder_pretrained(name_or_folder)."
            )
        return super().from_dict(config_dict, **kwargs)
