"""Episodes in which the agent writes a bug, and the way in for a bug that was written.

`assignment.py` is what a writer is given, `projects.py` chooses its codebase, and `submit_bug.py` is the tool that ends
the episode. The proof is the factory's, in `factory/written/`.
"""
