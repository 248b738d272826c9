"""The report, the other output formats, and pictures."""
