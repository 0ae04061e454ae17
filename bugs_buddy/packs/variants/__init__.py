"""Makes variants of a task by refactoring its code at random. `refactoring.py` puts the parts together."""
