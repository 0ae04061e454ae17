"""Implements `buggy predict`, which ranks where bugs are likely to be. `workflow.py` runs the stages in order."""
