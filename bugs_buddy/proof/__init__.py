"""The proof pipeline: finds an input that shows a bug, and certifies it."""
