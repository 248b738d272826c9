"""What both processors do with text and tensors."""

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, wraps
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
import torch
from transformers import AutoTokenizer, BatchFeature, PreTrainedTokenizerBase, ProcessorMixin

from .common_code import UploadsCode, has_file, save_code

MAX_TURNS = 10_000
MAX_CHARACTERS = 5_000_000
# No token is longer, so text past this many characters for each position can be cut unread.
TOKEN_CHARACTERS = 100
# Chat roles that instruct a model and are no part of the exchange.
INSTRUCTION_ROLES = ("system", "developer")

Features = dict[str, Any]
T = TypeVar("T")


def once(parse: Callable[[Any], T]) -> Callable[[Any], T]:
    """Parse a record only once if it has a `parsed` dictionary to remember the result in, as a file's records do."""

    @wraps(parse)
    def remembering(record: Any) -> T:
        memory = record.parsed if isinstance(record, dict) and hasattr(record, "parsed") else {}
        if parse not in memory:
            memory[parse] = parse(record)
        return memory[parse]

    return remembering


def is_list(value: Any) -> bool:
    """Whether this is a list, a tuple, or an array or column of NumPy or pandas."""
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) == 1


def is_row(value: Any) -> bool:
    """Whether this has named fields: a mapping, or a row of a DataFrame."""
    is_series = getattr(value, "ndim", 0) == 1 and hasattr(value, "to_dict")
    if is_series and all(isinstance(key, str) for key in value.index):
        return not all(isinstance(entry, Mapping) for entry in value)  # else a column of records
    return isinstance(value, Mapping)


def as_records(inputs: Any) -> Any:
    """Return what iterates over the records of a DataFrame, or of a data set that can only be indexed."""
    if hasattr(inputs, "iterrows"):
        return inputs.to_dict("records")
    return inputs if hasattr(inputs, "__iter__") else (inputs[index] for index in range(len(inputs)))


def lower_keys(record: Any, what: str) -> dict[str, Any]:
    """Return a record's fields under lower-case names, without the null ones that tables fill gaps with."""
    if type(record) is not dict and not is_row(record):
        raise ValueError(f"{what} must be an object with named fields, not {type(record).__name__}.")
    fields: dict[str, Any] = {}
    for key, value in record.items():
        name = str(key).strip().lower()
        if value is not None and not (isinstance(value, float) and value != value):
            if name in fields:
                raise ValueError(f"{what} has two fields named '{name}'. Remove one.")
            fields[name] = value
    return fields


def as_list(value: Any, what: str, limit: int) -> list[Any]:
    if not is_list(value):
        raise ValueError(f"{what} must be a list, not {type(value).__name__}. Write it as [first, second, ...].")
    if len(value) > limit:
        raise ValueError(f"{what} has {len(value):,} entries, and the limit is {limit:,}. Split the record.")
    return list(value)


def as_text(value: Any, what: str) -> str:
    if not isinstance(value, str):
        raise ValueError(f"{what} must be a string, not {type(value).__name__}. Write its text in quotes.")
    try:
        value.encode()
    except UnicodeEncodeError as error:
        raise ValueError(f"{what} holds half of a character at position {error.start + 1}. Remove it.") from None
    return value


def message_text(content: Any, what: str) -> str:
    """Return a chat message's text. Its content is a string, null, or a list of `{"text": ...}` parts."""
    if isinstance(content, list):
        if not all(isinstance(part, Mapping) and part.get("text") is not None for part in content):
            raise ValueError(f"{what} has a part that is not text. Remove that part or describe it in words.")
        return " ".join(as_text(part["text"], what) for part in content)
    return "" if content is None else as_text(content, what)


def single_spaced(text: str) -> str:
    """Collapse white space to single spaces, so that line ends, tabs and no-break spaces all tokenize alike."""
    return " ".join(text.split())


def check_size(texts: Sequence[str]) -> None:
    size = sum(map(len, texts))
    if size > MAX_CHARACTERS:
        raise ValueError(f"the text has {size:,} characters, and the limit is {MAX_CHARACTERS:,}. Split the record.")


def record_name(record: Any, position: int) -> str:
    """Name a record for an error message: by its id or, without one, its position from 0."""
    name = record.get("id") if is_row(record) else None
    return f"record {position if name is None else name!r}"


def pad(values: Sequence[Any], fill: int) -> torch.Tensor:
    """Stack numbers or ragged nested lists into one tensor, padded at the end of each dimension."""
    blocks = []
    for value in values:
        ragged = isinstance(value, list) and isinstance(value[0], list)
        blocks.append(pad(value, fill).numpy() if ragged else np.asarray(value))
    shape = [max(sizes) for sizes in zip(*(block.shape for block in blocks), strict=True)]
    floating = any(block.dtype.kind == "f" for block in blocks)
    padded = np.full((len(blocks), *shape), fill, dtype=np.float32 if floating else np.int64)
    for index, block in enumerate(blocks):
        padded[index, ...][tuple(map(slice, block.shape))] = block
    return torch.from_numpy(padded)


def _is_columns(value: Any) -> bool:
    """Tell a batch of columns from a record by what its first row would hold: a whole list, or a whole reply."""
    if not isinstance(value, Mapping) or not all(is_list(column) and len(column) for column in value.values()):
        return False
    row = {str(name).lower(): column[0] for name, column in value.items()}
    lists = ("candidates", "options", "turns", "messages", "conversations", "chosen")
    return any(is_list(row.get(name)) for name in lists) or isinstance(row.get("chosen"), str)


class PlainTokenizer:
    """Tokenizes users' text, in which a typed special token is ordinary text."""

    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer

    def tokenize(self, texts: list[str]) -> list[list[int]]:
        # A few at a time, because a tokenizer's own result takes hundreds of bytes for each character.
        rows = [row for start in range(0, len(texts), 16) for row in self._token_ids(texts[start : start + 16])]
        spelled = self._spelled_special_tokens
        return [
            row if spelled.keys().isdisjoint(row) else [part for token in row for part in spelled.get(token, [token])]
            for row in rows
        ]

    def _token_ids(self, texts: list[str]) -> list[list[int]]:
        options = {"return_attention_mask": False, "return_token_type_ids": False, "verbose": False}
        return self.tokenizer(texts, add_special_tokens=False, split_special_tokens=True, **options)["input_ids"]

    @cached_property
    def _spelled_special_tokens(self) -> dict[int, list[int]]:
        # A SentencePiece vocabulary lists its special tokens as pieces, so `split_special_tokens` is not enough.
        tokenizer = self.tokenizer
        return {
            index: [part for half in self._token_ids([token[:1], token[1:]]) for part in half]
            for token, index in zip(tokenizer.all_special_tokens, tokenizer.all_special_ids, strict=True)
            if index != tokenizer.unk_token_id
        }


class DialogueProcessor(UploadsCode, ProcessorMixin):
    """Turns records into tensors. Its settings are the model's config, so the two cannot disagree."""

    _auto_class = "AutoProcessor"
    config_classes: ClassVar[tuple[Any, ...]]
    # The model's inputs besides `input_ids`, each with the value that pads it.
    padding: ClassVar[dict[str, int]]
    # Those of them that only the loss reads.
    loss_inputs: ClassVar[tuple[str, ...]] = ("labels",)
    tokenizer: Any

    def __init__(self, tokenizer: PreTrainedTokenizerBase, config: Any) -> None:
        super().__init__(tokenizer)
        if None in (tokenizer.cls_token_id, tokenizer.sep_token_id, tokenizer.pad_token_id):
            raise ValueError(f"{tokenizer.name_or_path} lacks a CLS, SEP or padding token. Use a BERT-like encoder.")
        self.config = config
        named = set(tokenizer.special_tokens_map.values())
        added = tokenizer.added_tokens_decoder.items()
        if split := [t.content for i, t in added if t.special and i >= tokenizer.vocab_size and t.content not in named]:
            warnings.warn(
                f"{split[0]} was added as a special token, and in a record's text those are read as ordinary words. "
                f"To keep it whole, add it with tokenizer.add_tokens([{split[0]!r}]) instead.",
                stacklevel=2,
            )

    def encode(self, record: Any, with_labels: bool = True) -> Features:
        """Return one record's unpadded inputs, with `length` (its tokens), `truncated`, and any `labels`."""
        raise NotImplementedError

    def encode_named(self, record: Any, position: int, with_labels: bool = True) -> Features:
        """As `encode`, with the record's name in any error."""
        try:
            return self.encode(record, with_labels)
        except ValueError as error:
            raise ValueError(f"{record_name(record, position)}: {error}") from None

    def collate(self, features: Sequence[Features]) -> dict[str, torch.Tensor]:
        """Pad encoded records to the largest among them. This is `Trainer`'s `data_collator`."""
        batch = {}
        for name, fill in {"input_ids": self.tokenizer.pad_token_id, **self.padding}.items():
            values = [item.get(name) for item in features]
            if all(value is not None for value in values):
                batch[name] = pad(values, fill)
            elif any(value is not None for value in values):
                raise ValueError(f"Only some records of this batch have {name}. Give {name} to all or to none.")
        return batch

    def __call__(self, records: Any, return_tensors: str = "pt") -> BatchFeature:
        """Encode and pad one record or a list of records, for `model(**batch)`.

        A batch of columns, as `Dataset.map(processor, batched=True)` gives, returns unpadded columns for `collate`.
        """
        if _is_columns(records):
            rows = [dict(zip(records, row, strict=True)) for row in zip(*records.values(), strict=True)]
            encoded = [self.encode_named(row, position) for position, row in enumerate(rows)]
            names = [name for name in ("input_ids", "length", *self.padding) if any(name in item for item in encoded)]
            return BatchFeature({name: [item.get(name) for item in encoded] for name in names})
        records = [records] if is_row(records) or isinstance(records, str) else list(as_records(records))
        if not records:
            raise ValueError("The list of records is empty. Pass one or more.")
        features = [self.encode_named(record, position) for position, record in enumerate(records)]
        return BatchFeature(self.collate(features), tensor_type=return_tensors)

    @property
    def model_input_names(self) -> list[str]:
        return ["input_ids", *(name for name in self.padding if name not in self.loss_inputs)]

    @property
    def character_limit(self) -> int:
        """More characters than this cannot fit in one sequence. Tokenizing them would only cost memory."""
        return TOKEN_CHARACTERS * (self.config.sequence_limit + 1)

    def tokenize(self, texts: list[str]) -> list[list[int]]:
        """Tokenize users' text, in which a typed special token is ordinary text."""
        return self._plain.tokenize(texts)

    @cached_property
    def _plain(self) -> PlainTokenizer:
        return PlainTokenizer(self.tokenizer)

    def to_dict(self) -> dict[str, Any]:
        kind = next(filter(has_file, type(self).__mro__))  # the code of a notebook's subclass cannot travel
        home = f"{kind.__module__.split('.')[-1]}.{kind.__name__}"
        return {"processor_class": kind.__name__, "auto_map": {"AutoProcessor": home}}

    def save_pretrained(self, save_directory: str | os.PathLike[str], push_to_hub: bool = False, **kwargs: Any) -> Any:
        if not Path(save_directory, "config.json").exists():  # else the model's own file, which says more, stays
            self.config.save_pretrained(save_directory)
        saved = super().save_pretrained(os.fspath(save_directory), push_to_hub, **kwargs)
        save_code(type(self), save_directory)
        return saved

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, **kwargs: Any) -> Self:
        """Load a checkpoint's processor. Keywords are Hub arguments or config fields, as for the model."""
        path = pretrained_model_name_or_path
        hub = {key: kwargs.pop(key) for key in ("cache_dir", "local_files_only", "revision", "subfolder", "token")
               if key in kwargs}  # fmt: skip
        fields, _ = cls.config_classes[0].get_config_dict(path, **hub)
        by_type = {config_class.model_type: config_class for config_class in cls.config_classes}
        config = by_type.get(fields.get("model_type"), cls.config_classes[0]).from_dict(fields, **kwargs)
        return cls(AutoTokenizer.from_pretrained(path, config=config, trust_remote_code=False, **hub), config)
