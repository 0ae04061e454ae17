"""Respells Python code without changing what it does. `respelling.py` puts the parts together."""
