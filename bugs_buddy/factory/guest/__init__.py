"""The search for a task's hidden checks and for its report's example. It runs inside the sandbox, from `search.py`."""
