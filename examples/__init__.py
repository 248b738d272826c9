"""Training scripts, recipes and samples. This folder installs as `dialogue_examples`."""
