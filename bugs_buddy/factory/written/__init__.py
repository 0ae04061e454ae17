"""Proves a bug that an agent wrote, and refuses one that a solver could not fairly fix.

`proving.py` has the order of the steps. The cheap ones read the code and the report: `change.py`, `tricks.py` and
`giveaways.py`. Then `symptoms.py` compares the report with the witness, `accounting.py` looks for a fault that nothing
tells of, `hiding.py` chooses the tests, and `missing_facts.py` asks whether the fix can be known from what is left.
"""

from bugs_buddy.factory.written.proving import proved_task

__all__ = ["proved_task"]
