"""IRRGN's configuration."""

from typing import Any

from dialogue_common.common_configuration import EncoderWrapperConfig

from .safe_replies import compile_pattern

LAYOUTS = ("joint", "pairs", "shared", "separate")
# Encoders that take a mask for each pair of tokens, and positions of our choosing.
SHARED_FAMILIES = ("bert", "roberta", "xlm-roberta", "camembert", "electra", "albert", "deberta-v2", "modernbert")


class IRRGNConfig(EncoderWrapperConfig):
    """The configuration of `IRRGNForMultipleChoice` and its processor. See `EncoderWrapperConfig` for more fields.

    Args:
        layout: How the text is placed before the encoder: `joint` (the paper's), `pairs`, `shared` or `separate`.
            `None` is `shared` where the encoder allows it, else `pairs`.
        max_dialogue_length: Keep only the dialogue's last so many tokens. `None` keeps all that fit.
        restore_spacing: Undo MuTual's tokenisation, so that `i do n't know .` reads `i don't know.`
        comparator_before: Whether options are compared before reasoning ("ODC (Before)" in the paper's table 2).
        comparator_after: Whether options are compared after reasoning ("ODC (After)").
        comparator_heads: Attention heads in a comparator.
        comparator_intermediate_size: The width of a comparator's feed-forward layer. `None` is the comparator's.
        option_overlap: Whether an option's vector is told which tokens it shares with the other options, before the
            layers above the encoder read it. That helps where wrong options are edits of the right one.
        relational_reasoner: Whether relational attention and the R-GCN are present ("URR").
        num_edge_types: T, the number of learned edge types (table 4).
        hard_edge_types: Give each edge its likeliest type alone, with a straight-through gradient.
        centre_edge_inputs: Type an edge by how its nodes differ from the item's other utterances or options.
            Without it, as in the paper, training tends to give all edges of a kind one type.
        relation_heads: Heads in the relational attention.
        relation_hidden_size: The width of the MLP that gives an edge its type.
        num_graph_layers: R-GCN layers (table 3).
        graph_hidden_size: The width of the R-GCN and the layers after it. `None` is the encoder's.
        graph_inner_size: The width between R-GCN layers. `None` is `graph_hidden_size`.
        graph_backend: `dense`, or `scatter` for edge lists through torch-scatter. The results are the same.
        scorer: Whether the two-layer scorer is present. Without it, the NLI head or the dot product alone gives
            the score.
        nli_head: Whether an option's score is an NLI margin plus the scorer's correction.
            With `None`, `from_encoder_pretrained` keeps the head of an encoder that is an NLI classifier.
        safe_reply_weight: The weight of a second loss term in training, which ranks a safe reply that is not the
            right answer above the wrong replies.
        safe_reply_pattern: A regular expression that finds safe replies, in any letter case. `None` finds
            English requests to repeat.
        max_turns: In `separate`, how many of the last turns are read. Each text has `max_length` tokens of its own.
        turn_hidden_size: In `separate`, the width of the layers above the encoder.
        num_turn_layers: In `separate`, the Transformer layers over the turns.
        shortlist: In `separate`, how many of the best options by dot product the comparators and the graph rescore.
        confidence_threshold: In `separate`, the lowest score of a suggestion that is `confident`. With `None`, none is.
        max_context_length: The tokens that a record's `context` keeps, however long the dialogue. `None` is 3/8 of
            `max_length`.
        system_as_context: Whether system messages count as context. Otherwise they are left out.
        min_reply_length: The tokens that the dialogue leaves for a reply, so that no candidate changes what another is
            judged on. With `None`, the dialogue is cut to suit the longest, or by a quarter where `fit` is trained
            or calibrated.
        fit_weight: The weight of a binary loss on each option alone, before any layer compares it with the others.
        fit_scale: What calibration multiplies an option's own logit by. `None` says that `fit` is not calibrated.
        fit_shift: What calibration then adds.
    """

    model_type = "irrgn"
    _auto_class = "AutoConfig"
    auto_classes = {
        "AutoConfig": "configuration_irrgn.IRRGNConfig",
        "AutoModel": "modeling_irrgn.IRRGNForMultipleChoice",
        "AutoModelForMultipleChoice": "modeling_irrgn.IRRGNForMultipleChoice",
        "AutoProcessor": "processing_irrgn.IRRGNProcessor",
    }
    pipeline_task = "response-selection"
    pipeline_impl = "pipeline_irrgn.ResponseSelectionPipeline"
    keys_to_ignore_at_inference = ["edge_type_probabilities", "attention_before", "attention_after", "none_logits"]

    layout: str | None = None
    max_dialogue_length: int | None = None
    restore_spacing: bool = True
    comparator_before: bool = True
    comparator_after: bool = True
    comparator_heads: int = 4
    comparator_intermediate_size: int | None = None
    relational_reasoner: bool = True
    num_edge_types: int = 8
    hard_edge_types: bool = False
    centre_edge_inputs: bool = False
    relation_heads: int = 4
    relation_hidden_size: int = 64
    num_graph_layers: int = 2
    graph_hidden_size: int | None = None
    graph_backend: str = "dense"
    scorer: bool = True
    nli_head: bool | None = None
    safe_reply_weight: float = 0.0
    safe_reply_pattern: str | None = None
    max_turns: int = 12
    turn_hidden_size: int = 128
    num_turn_layers: int = 1
    shortlist: int = 24
    confidence_threshold: float | None = None
    graph_inner_size: int | None = None
    option_overlap: bool = False
    max_context_length: int | None = None
    system_as_context: bool = False
    min_reply_length: int | None = None
    fit_weight: float = 0.0
    fit_scale: float | None = None
    fit_shift: float = 0.0

    @property
    def context_limit(self) -> int:
        return self.max_context_length or self.sequence_limit * 3 // 8

    @property
    def reply_room(self) -> int | None:
        return self.min_reply_length or (self.sequence_limit // 4 if self.fit_weight or self.fit_scale else None)

    @property
    def has_fit(self) -> bool:
        """Whether an option has a logit that the other options take no part in."""
        return self.layout == "separate" or (self.layout != "joint" and bool(self.nli_head or self.fit_weight))

    def calibrated(self, own_logits: Any) -> Any:
        return own_logits if self.fit_scale is None else own_logits * self.fit_scale + self.fit_shift

    @property
    def node_size(self) -> int:
        """The width of the vectors that reach the comparators and the graph."""
        return self.turn_hidden_size if self.layout == "separate" else int(self.encoder_config.hidden_size)

    @property
    def reads_overlaps(self) -> bool:
        """`option_overlap` lapses with the scorer, and in `separate`, which keeps no tokens of a bank."""
        return self.option_overlap and self.scorer and self.layout != "separate"

    @property
    def pools_first_token(self) -> bool:
        return self.layout != "separate"

    def check(self) -> None:
        super().check()
        family = self.encoder_config.model_type
        self.layout = self.layout or ("shared" if family in SHARED_FAMILIES else "pairs")
        self.check_choice("layout", LAYOUTS)
        if self.layout == "shared" and family not in SHARED_FAMILIES:
            raise ValueError(
                f"The 'shared' layout does not work with a '{family}' encoder. Use layout='pairs' or 'joint', "
                f"or an encoder of these families: {', '.join(SHARED_FAMILIES)}."
            )
        self.check_choice("graph_backend", ("dense", "scatter"))
        compile_pattern(self.safe_reply_pattern)
        self.check_at_least(0, "safe_reply_weight", "num_turn_layers", "fit_weight", "fit_scale")
        self.check_at_least(1, "max_context_length", "min_reply_length")
        if self.context_limit > self.sequence_limit * 3 // 4:
            raise ValueError(
                f"max_context_length is {self.max_context_length}, which leaves too little for the dialogue and a "
                f"reply. Use {self.sequence_limit * 3 // 4} or less, or raise max_length."
            )
        if self.fit_weight and self.layout in ("joint", "separate"):
            raise ValueError(f"fit_weight does not work in the '{self.layout}' layout. Use 'shared' or 'pairs'.")
        self.check_at_least(1, "max_turns", "turn_hidden_size", "shortlist")
        if self.layout == "separate" and self.nli_head:
            raise ValueError("An NLI head reads two texts at once, and 'separate' has each alone. Use another layout.")
        self.check_at_least(2, "max_dialogue_length")
        self.check_at_least(1, "num_edge_types", "num_graph_layers", "graph_hidden_size", "relation_hidden_size")
        self.check_at_least(1, "comparator_heads", "relation_heads", "comparator_intermediate_size", "graph_inner_size")
        parts = (self.comparator_before, self.comparator_after, self.relational_reasoner)
        if not self.scorer and (any(parts) or not (self.nli_head or self.fit_weight or self.layout == "separate")):
            raise ValueError(
                "scorer=False leaves only the NLI head. It needs an NLI encoder or fit_weight, and comparator_before, "
                "comparator_after and relational_reasoner all off."
            )
