"""The jobs behind `buggy fix` with no model."""
