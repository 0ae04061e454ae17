"""The `bugs-buddy` and `buggy` commands. Each parses its arguments, calls the library and prints the result."""
