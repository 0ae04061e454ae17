"""Runs Python code inside the sandbox: snippets, pytest, the tracer, and swapping code in place."""
