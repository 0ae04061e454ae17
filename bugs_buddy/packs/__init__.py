"""Task packs: the format, and reading and writing it."""
