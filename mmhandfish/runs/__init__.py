"""The run folder: its description, weights and sample pictures."""
