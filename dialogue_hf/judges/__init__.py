"""The `Judge` interface, and a module for each kind of judge."""
