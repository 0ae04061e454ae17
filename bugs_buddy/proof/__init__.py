"""The proof pipeline: proves a bug, repairs it, and checks that the repair is not overfitted."""
