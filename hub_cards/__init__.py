"""What surrounds a model on the Hub."""
