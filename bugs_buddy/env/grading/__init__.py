"""Scores a submission by running code."""
