"""What both model packages build on. Saving a model copies these modules into its checkpoint."""
