"""The `dialogue-hf` command, and what the training scripts share with it: users' files."""
