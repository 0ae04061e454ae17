from bugs_buddy.languages.python.changes import Difference
from tests.support import workspace


def test_each_changed_statement_is_found_and_layout_is_not():
    before = workspace({"a.py": "def f(x):\n    y = x + 1\n    if y:\n        log(y)\n    return y\n"})
    after = workspace({"a.py": "def f(x):\n    print(x)\n    y = x - 1\n    if y:\n        pass\n    return (y)\n"})
    assert [change.lines for change in Difference(before, after).changes] == [{1, 2}, {2}, {4}]
