"""The environment: episodes, their tools, and the grader. Start at `episode.py`."""
