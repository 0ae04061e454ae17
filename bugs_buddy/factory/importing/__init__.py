"""Imports rows of JSON in the shapes of SWE-bench and SWE-smith. Start with run.py."""
