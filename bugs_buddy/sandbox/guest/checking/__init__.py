"""The jobs that make a task's hidden checks and its example."""
