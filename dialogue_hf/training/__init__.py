"""Recipes, data splits, and the steps around the stock `Trainer`."""
