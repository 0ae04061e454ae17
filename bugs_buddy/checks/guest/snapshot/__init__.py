"""Turns any value into a snapshot: typed JSON data that can be compared outside the process that made it.

No `__eq__` of the codebase takes part, nor any of its private state. `take.py` is the way in, `data.py` describes the
format, and `../comparison.py` compares two snapshots.

To make another type of value comparable:

- If it is in the standard library, holds no other values, and its `str` says all of it, add it to `SHOWN_AS_TEXT` in
  `leaves.py`.
- Otherwise, add a function that returns its parts to `_READERS` in `external.py`. The key is the top-level package and
  the class's name, such as `"concurrent.Future"`. A class that can be pickled needs none, unless its pickle holds more
  than its value. What applications give back, such as responses and queries, is read in `applications.py`.
- If two values of it can be right without being equal, follow `Decimal` instead. `leaves.py` gives its snapshot a tag
  of its own, and `_RULES` in `../comparison.py` has the rule for that tag.

Then add some equal and unequal values of it to `tests/checks/test_snapshot.py`. Scores can change, so raise
`GRADER_VERSION` in `env/grading/grader.py`, and where `tests/packs/test_variants.py` pins it.
"""
