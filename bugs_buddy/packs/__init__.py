"""Defines the format of task packs, and reads and writes them."""
