"""The part of recording, varying, replaying and comparing that runs inside the sandbox.

- `scripts.py` says what a script is. `recording/` and `direct_calls.py` make scripts.
- `variation.py`, `literals.py`, `gaps.py` and `values.py` change a script's inputs.
- `replay.py` runs scripts, and `watching.py` does so under a tracer, for the searches.
- `commands.py` runs the codebase's commands in this process. `written_files.py` reads what a script's folders hold,
  and `surroundings.py` cleans up after it.
- `snapshot/` turns results into data, and `comparison.py` compares that. To make another type of value comparable,
  start at `snapshot/__init__.py`.
"""
