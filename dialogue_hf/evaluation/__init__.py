"""Scores, baselines and significance."""
