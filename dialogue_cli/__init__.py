"""The `dialogue-hf` command: arguments in, one library call, exit status out."""

import dialogue_moved  # noqa: F401  (keeps this package's old module names working)
