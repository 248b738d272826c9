"""A script's settings: a recipe file, with flags on top."""

import dataclasses
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from transformers import HfArgumentParser, PreTrainedConfig, TrainingArguments

from ..data.options import STRING_LISTS, flag
from .precedence import Origins, reconcile
from .recipes import recipe_chain


@dataclass
class ScriptArguments:
    model_name_or_path: str | None = flag("An encoder to start from, or one of this package's checkpoints.")
    data_dir: str | None = flag("A folder that holds train, dev and test, as folders or files.")
    train_file: str | None = flag("Training records.")
    validation_file: str | None = flag("Labelled records that choose the best model and give the eval_ results.")
    test_file: str | None = flag("Records to predict. They need no labels.")
    dataset_name: str | None = flag("A `datasets` name or folder.")
    dataset_config_name: str | None = flag("The configuration of --dataset_name.")
    validation_split: float | None = flag("Validate on this share of the training dialogues, in place of dev.")
    max_train_samples: int | None = flag("Train on a random sample of this size, drawn with --seed.")
    max_eval_samples: int | None = flag("Evaluate on the first so many records.")
    trainable_layers: int | None = flag("Train only the encoder's top N layers, and not its embeddings. -1 is all.")
    cache_vectors: bool = flag("Freeze the encoder, and run it only once on each record.", False)
    vector_dir: str | None = flag("As --cache_vectors, and keep the vectors in this folder for later runs.")
    head_learning_rate: float | None = flag("The learning rate of the new layers. Default: --learning_rate.")
    language: str | None = flag("For the card: the data's language code, such as en or zh.")
    license: str | None = flag("For the card: the Hub's identifier of the licence that you give the model.")
    data_name: str | None = flag("For the card: what your data is called.")
    data_terms: str | None = flag("For the card: who made and labelled your data, and its terms of use.")
    # Keywords only, so that the subclasses' fields keep their positions.
    max_predict_samples: int | None = flag("Predict only the first so many test records.", kw_only=True)
    frozen_learning_rate: float | None = flag("Replaces --learning_rate while the encoder is frozen.", kw_only=True)
    dataset_revision: str | None = flag("The branch or commit of --dataset_name.", kw_only=True)
    lora_rank: int | None = flag("Train LoRA adapters of this rank in place of the encoder's weights.", kw_only=True)
    seeds: list[int] | None = flag("Run once for each seed, and give the mean and spread.", kw_only=True)
    overwrite_output_dir: bool = flag("Give up an interrupted run in --output_dir.", False, kw_only=True)


@dataclass
class Settings:
    script: Any
    training: TrainingArguments
    config: dict[str, Any]  # config fields from the recipe and the flags, for a new model
    config_flags: dict[str, Any]  # those from flags alone; a checkpoint keeps its own values for the rest
    origins: Origins = field(default_factory=Origins)


def _config_arguments(config_class: Any) -> Any:
    """Make a flag of each plain config field, so that a field is declared only once."""
    fields: Any = dataclasses.fields(config_class)
    skipped = {item.name for item in dataclasses.fields(PreTrainedConfig)} | {"encoder_name", "format_version"}
    return dataclasses.make_dataclass(
        "ModelConfig",
        [
            (item.name, item.type | None, flag(f"See {config_class.__name__}. Default: {item.default}."))
            for item in fields
            if item.name not in skipped and item.type in [k for t in (bool, int, float, str) for k in (t, t | None)]
        ],
    )


def check_best_metric(training: TrainingArguments, names: Sequence[str]) -> None:
    """Refuse an unknown `metric_for_best_model` now. `Trainer` would notice it only after the first epoch."""
    metric = training.metric_for_best_model
    if metric and metric.removeprefix("eval_") not in ("loss", *names):
        raise ValueError(f"--metric_for_best_model is {metric!r}. Use one of: loss, {', '.join(names)}.")


def split_recipe(argv: Sequence[str] | None) -> tuple[str | None, list[str]]:
    """Return the recipe, given first or after `--recipe`, and the other arguments."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    if arguments and not arguments[0].startswith("-"):
        return arguments[0], arguments[1:]
    parser = HfArgumentParser([], add_help=False, allow_abbrev=False)
    parser.add_argument("--recipe")
    known, rest = parser.parse_known_args(arguments)
    return known.recipe, rest


def parse_settings(recipe_path: Path, flags: list[str], script_class: Any, config_class: Any, about: str) -> Settings:
    config_arguments = _config_arguments(config_class)
    parser = HfArgumentParser(
        [script_class, config_arguments, TrainingArguments],
        description=about,
        allow_abbrev=False,
        usage="%(prog)s [RECIPE] [--flag VALUE ...]",
    )
    chain, recipe = recipe_chain(recipe_path), {}
    known = vars(parser.parse_args([]))
    for path, lines in reversed(chain.items()):
        if unknown := sorted(map(str, set(lines) - set(known))):
            raise ValueError(f"{path}: {unknown[0]!r} is no setting of this script. See --help for the names.")
        recipe.update(lines)
    lists = {item.name for item in dataclasses.fields(script_class) if item.type in STRING_LISTS}
    for name in lists & recipe.keys():  # a recipe may give a list of one without its brackets
        if recipe[name] is not None:
            recipe[name] = [
                str(entry) for entry in (recipe[name] if isinstance(recipe[name], list) else [recipe[name]])
            ]
    parser.set_defaults(**recipe)
    values = vars(parser.parse_args(flags))
    words = {word.split("=")[0][2:].replace("-", "_") for word in flags if word.startswith("--")}
    given = {name for name in known if name in words or f"no_{name}" in words}
    origins = Origins([("the flags", given), *((str(path), set(lines)) for path, lines in chain.items())])
    reconcile(values, origins)
    if seeds := values.get("seeds") if origins.beats("seeds", "seed") or not origins.is_set("seed") else None:
        seeds = seeds if isinstance(seeds, list) else [seeds]
        values["seed"] = seeds[0]
    values["seeds"] = seeds

    def take(kind: Any) -> dict[str, Any]:
        return {item.name: values[item.name] for item in dataclasses.fields(kind) if item.init}

    config = {name: value for name, value in take(config_arguments).items() if value is not None}
    script = script_class(**take(script_class))
    for name in ("max_train_samples", "max_eval_samples", "max_predict_samples", "max_log_samples", "lora_rank"):
        if values.get(name) is not None and values[name] < 1:
            raise ValueError(f"--{name} is {values[name]}. Use 1 or more, or leave it out.")
    flagged = {name: value for name, value in config.items() if name in given}
    return Settings(script, TrainingArguments(**take(TrainingArguments)), config, flagged, origins)
