"""What surrounds a model on the Hub: loading, cards, the endpoint handler, the Spaces and publishing."""

DEFAULT_RANKER = "cross-encoder/nli-deberta-v3-xsmall"
