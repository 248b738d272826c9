"""What surrounds a model on the Hub: checkpoints, cards, the endpoint handler, the Spaces and publishing."""

import dialogue_moved  # noqa: F401  (keeps this package's old module names working)

DEFAULT_RANKER = "cross-encoder/nli-deberta-v3-xsmall"  # the NLI classifier of the blend
BLEND = "nli+cosine"  # the name of the ranker that needs no training
