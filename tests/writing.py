"""A bug as a writer would submit it, in the small codebase of `task_medium`."""

WITNESS = "from analysis import pass_rate\nassert pass_rate([60, 10]) == 50\n"
REPORT = """A student on the pass mark is counted as failing

```python
from analysis import pass_rate
print(pass_rate([60, 70, 20, 30]))  # 25.0, expected 50.0
```"""


def edit(filename, old, new):
    return {"filename": filename, "old": old, "new": new}


BOUNDARY = edit("analysis.py", "score >= PASS_MARK", "score > PASS_MARK")
FIX = edit("analysis.py", "score > PASS_MARK", "score >= PASS_MARK")
BUG = {"report": REPORT, "witness": WITNESS, "edits": [BOUNDARY]}
