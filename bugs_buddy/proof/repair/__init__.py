"""The search for a patch: `suspects` ranks lines, `candidates` proposes changes there, and `validation` tries them.

The Repair stage, `investigate` and `buggy fix` all use these three steps, each with its own checks and budget.
"""
