"""The search for a task's hidden checks and for its report's example, which runs inside the sandbox."""
