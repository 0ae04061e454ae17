"""The proof pipeline on a developer's own project: its settings, its database, and `ProofDebugger`."""
