"""Checks are scripts that call a library. This package records, varies and replays them, and compares their results."""
