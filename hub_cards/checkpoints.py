"""What a `--model` or `--model_name_or_path` holds."""

from pathlib import Path
from typing import Any

from transformers import AutoTokenizer, PreTrainedConfig

MANIFEST = "export.json"


def is_export(name: str) -> bool:
    """Whether this is a folder that `dialogue-hf export` wrote."""
    return Path(name, MANIFEST).is_file()


def read_config(name: str) -> dict[str, Any]:
    """Return the fields of a model's `config.json`, from a folder or the Hub, without running its code."""
    path = Path(name)
    if (path.exists() or path.is_absolute() or name.startswith(".")) and not (path / "config.json").is_file():
        cause = "holds no config.json" if path.exists() else "does not exist"
        raise FileNotFoundError(f"The model folder {name} {cause}. Give a training run's folder or a Hub name.")
    try:
        fields: dict[str, Any] = PreTrainedConfig.get_config_dict(name)[0]
    except OSError as error:
        raise OSError(
            f"The model {name} is no folder here, and the Hub did not supply it. Check the name, your connection "
            f"and your login. ({str(error).splitlines()[0]})"
        ) from None
    return fields


def load_tokenizer(name: str) -> Any:
    tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    # Without its files, a tokenizer still loads, knows only its special tokens, and reads every word as unknown.
    if len(tokenizer) <= len(tokenizer.all_special_tokens):
        raise ValueError(f"{name} has no tokenizer files. Save the processor or tokenizer into it too.")
    return tokenizer
