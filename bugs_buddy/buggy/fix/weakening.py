"""Recognises changes to the tests, or to how they are run. Those can make a reproduction pass while the bug stays."""

from __future__ import annotations

import re
from pathlib import PurePosixPath

from bugs_buddy.buggy.fix.changes import Change, readable_diff
from bugs_buddy.core.layout import Layout

_RUNNERS_FILE = re.compile(
    r"(jest|vitest|playwright|cypress|karma|ava)\.(config|setup|conf)\..*|\.mocharc.*|(site|user)customize\.py"
    r"|(GNU)?[Mm]akefile|[Jj]ustfile|noxfile\.py|.*\.snap"
)
_CHECKS_NAME = re.compile(r"(^|[\W_])(tests?|checks?|repro\w*|verify|smoke)([\W_]|$)|\.(sh|bash|bats|hurl)$", re.I)
_CHECKING = re.compile(r"assert|expect|exit|\bquit\(|\bskip|xfail|>>>", re.I)
_TEST_SCRIPT = re.compile(r'"(pre|post)?test|jest|mocha|vitest')


def is_test_change(change: Change, layout: Layout, command: str) -> bool:
    path = PurePosixPath(change.path)
    if layout.is_test(change.path) or _RUNNERS_FILE.fullmatch(path.name):
        return True
    diff = readable_diff(change.path, change.before, change.after).split("\n")[2:]
    lines = "\n".join(line for line in diff if line.startswith(("+", "-")))
    if path.name == "package.json":
        return bool(_TEST_SCRIPT.search(lines))
    words = set(re.findall(r"[\w.-]+", command))
    if path.name not in words and not {path.stem, path.parent.name} & words:
        return False
    if not change.before:  # A new `pytest.py` would be what `python -m pytest` runs.
        return True
    is_run = path.name in words or bool(re.search(rf"-m +(\w+\.)*{re.escape(path.stem)}\b", command))
    # The command may be running the faulty program itself, so the file must also look like a test.
    return is_run and bool(_CHECKS_NAME.search(path.name) or _CHECKING.search(lines))
