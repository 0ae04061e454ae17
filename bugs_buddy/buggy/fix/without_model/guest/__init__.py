"""Compares passing patches inside the sandbox."""
