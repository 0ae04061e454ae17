"""Turns any value into a snapshot: typed JSON data that can be compared outside the process that made it.

No `__eq__` of the codebase takes part, nor any of its private state. `take.py` is the way in, `data.py` describes the
format, and `../comparison.py` compares two snapshots.

To make another type of value comparable:

- If it holds no other values and its `str` says all of it, add it to `SHOWN_AS_TEXT` in `leaves.py`.
- If it has parts, add a function that returns them to `_READERS` in `external.py`. A class that can be pickled needs
  none, unless its pickle holds more than its value.
- If two values of it can be right without being equal, also add a rule to `_RULES` in `../comparison.py`.

Then add some equal and unequal values of it to `tests/checks/test_snapshot.py`.
"""
