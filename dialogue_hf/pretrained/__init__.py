"""The models that come with the package: our own weights, and their cards."""
