"""Runs Python code inside the sandbox: snippets, pytest, and swapping changed code in place."""
