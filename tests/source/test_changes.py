import argparse
import ast
import asyncio.tasks
import dataclasses
import inspect

import pytest

from bugs_buddy.source.changes import Difference
from bugs_buddy.source.statements import source_of, statements_of
from tests.support import workspace


@pytest.mark.parametrize("module", [argparse, asyncio.tasks, dataclasses])
def test_real_source_survives_being_flattened_and_written_again(module):
    text = inspect.getsource(module)
    assert ast.dump(ast.parse(source_of(statements_of(ast.parse(text), text)))) == ast.dump(ast.parse(text))


def test_each_change_can_be_kept_or_dropped_alone():
    before = workspace({"a.py": "def f(x):\n    y = x + 1\n    if y:\n        log(y)\n    return y\n"})
    after = workspace({"a.py": "def f(x):\n    print(x)\n    y = x - 1\n    if y:\n        pass\n    return (y)\n"})
    difference = Difference(before, after)
    added, changed, _ = difference.changes
    assert (added.lines, changed.lines) == ({1, 2}, {2})
    assert difference.with_only([changed]).text("a.py") == before.text("a.py").replace("+", "-")
    assert difference.with_only(difference.changes).text("a.py") == after.text("a.py").replace("(y)", "y")
