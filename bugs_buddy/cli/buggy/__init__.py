"""The `buggy` command. `main.py` lists its subcommands."""
