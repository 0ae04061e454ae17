"""The tools for a developer's own project: `ProofDebugger`, and `buggy scan`, `predict` and `fix`."""
