"""Scores a submission by running code. Start at `grader.py`."""
