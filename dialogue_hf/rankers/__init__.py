"""The `Ranker` interface, and a module for each kind of ranker."""
