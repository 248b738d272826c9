"""Which of IRRGN's own layers a new model gets: none with `--plain_head`, where an NLI head can give the score."""

from typing import Any

from transformers import AutoConfig

from hub_cards.checkpoints import read_config
from irrgn_hf import IRRGNConfig
from irrgn_hf.nli import margin_weights

from ..inference.loading import PLAIN_HEAD
from ..notices import logger
from .arguments import Settings
from .models import is_checkpoint
from .run import checkpoint_to_resume

# The config fields that switch or shape the layers above the NLI head.
LAYER_FIELDS = {
    *PLAIN_HEAD, "comparator_heads", "comparator_intermediate_size", "num_edge_types", "hard_edge_types",
    "centre_edge_inputs", "relation_heads", "relation_hidden_size", "num_graph_layers", "graph_hidden_size",
    "graph_inner_size", "graph_backend", "option_overlap",
}  # fmt: skip


def layer_fields(settings: Settings) -> dict[str, Any]:
    """Return the fields that leave a new model's layers out, unless the run needs those layers or asks about them."""
    if checkpoint := checkpoint_to_resume(settings.training):  # the recipe may have had other layers when the run began
        stored = IRRGNConfig.from_dict(read_config(checkpoint))
        name = settings.script.model_name_or_path
        is_recipes = settings.origins.level("model_name_or_path") > 0
        if is_recipes and stored.encoder_name not in (None, name) and not is_checkpoint(settings):
            raise ValueError(
                f"{checkpoint} began from {stored.encoder_name}, and this recipe names {name}. Resume with that run's "
                "recipe. For the mutual_cpu of 0.1.0, that is: mutual_base --safe_reply_weight 0.1 --output_dir FOLDER"
            )
        logger.info("A resumed run keeps the layers that it began with, whatever the recipe says.")
        return {name: getattr(stored, name) for name in LAYER_FIELDS - settings.config_flags.keys()}
    if not settings.script.plain_head or is_checkpoint(settings):
        return {}
    origins = settings.origins
    given = sorted(LAYER_FIELDS & settings.config.keys(), key=lambda name: (origins.level(name), name))
    if given and (given[0] in settings.config_flags or origins.beats(given[0], "plain_head")):
        logger.info(
            f"{origins.spell(given[0])} is about IRRGN's own layers, so the head is not reduced to the plain one."
        )
        return {}
    encoder = AutoConfig.from_pretrained(settings.script.model_name_or_path, trust_remote_code=False)
    if settings.config.get("nli_head") is False or margin_weights(encoder) is None:
        logger.info("There is no NLI head to give the score, so the model has the comparators and the graph.")
        return {}
    for name in given:
        origins.note_override(name, "plain_head")
    logger.info("The model is the encoder and its NLI head. --plain_head false adds IRRGN's comparators and graph.")
    return PLAIN_HEAD
