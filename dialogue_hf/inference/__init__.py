"""Loading models, and running them over records."""
