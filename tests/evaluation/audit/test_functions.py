import pytest

from bugs_buddy.evaluation.audit.functions import LocatedFunction, parsed
from bugs_buddy.languages.callgraph import Symbol
from tests.support import workspace

BOX = """
    class Box:
        @property
        def size(self):
            return 1

        @size.setter
        def size(self, value):
            self.value = value
"""


def find(text, name="f", lines=()):
    return LocatedFunction.find(workspace({"m.py": text}), Symbol("m.py", name), set(lines))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("def f():\n    return 1\n", "def f():\n    return 2\n"),
        ("def f(é='é'): return 1\nx = 3\n", "def f(é='é'):\n    return 2\nx = 3\n"),
        ('def f():\n\t"Doc."\n\ta = 1\n\treturn a\n', 'def f():\n\t"Doc."\n\treturn 2\n'),
        ("def f():\n    @cache\n    def g(): pass\n", "def f():\n    return 2\n"),
    ],
)
def test_new_body_replaces_the_statements_and_nothing_else(before, after):
    assert find(before).with_body(parsed("return 2")).text("m.py") == after


def test_helper_goes_above_the_top_level_statement_and_its_decorators():
    function = find("import os\n@final\nclass A:\n    def f(self):\n        return 1\n", "A.f")
    lines = function.with_body(function.body, "helper = 1").lines("m.py")
    assert lines[:5] == ["import os", "helper = 1", "", "", "@final"]


def test_line_picks_among_functions_of_one_name_and_the_choice_survives_an_edit():
    getter, setter = find(BOX, "Box.size", [4]), find(BOX, "Box.size", [8])
    assert (getter.parameters, setter.parameters) == (["self"], ["self", "value"])
    moved = getter.with_body(parsed("a = 1\nb = 2\nc = 3\nd = 4\nreturn a"))
    assert [each.counterpart_in(moved).lines for each in (getter, setter)] == [range(3, 9), range(11, 13)]


def test_parameters_of_every_kind_are_listed_in_order():
    assert find("def f(a, /, b, *c, d=1, **e):\n    return a\n").parameters == list("abcde")


def test_function_that_is_absent_or_has_only_a_docstring_is_not_found():
    assert find(BOX, "size") is None
    assert find('def f():\n    "Abstract."\n') is None
