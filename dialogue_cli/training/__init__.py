"""What the two training scripts share: recipes, data splits, and the steps around `Trainer`."""
