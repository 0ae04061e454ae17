"""Tries candidate patches inside the sandbox."""
