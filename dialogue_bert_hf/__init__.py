"""Nugget detection and dialogue quality with Dialogue-BERT."""
