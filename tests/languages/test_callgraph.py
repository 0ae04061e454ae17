import dataclasses
import inspect
import random

import pytest

from bugs_buddy.core.errors import BadInputError
from bugs_buddy.core.layout import Layout
from bugs_buddy.languages.callgraph import call_graph
from tests.support import workspace

FILES = {
    "src/app/__init__.py": "from .core import helper\n",
    "src/app/core.py": """
        def helper(): ...
        class Base:
            def __init__(self): ...
            def save(self): ...
        class Child(Base):
            def save(self): super().save()
            def rare_name(self): ...
        class Loop(Loop): ...
    """,
    "src/app/broken.py": "def fine(): other()\ndef bad(:\ndef other(): ...\n",
}


def callees(body, imports):
    source = f"{imports}\nclass User:\n def own(self): ...\n def run(self, given: core.Child, unknown):\n  {body}\n"
    graph = call_graph(workspace({**FILES, "src/app/user.py": source}, Layout(import_roots=(".", "src"))))
    return [(edge.callee.name, edge.certain) for edge in graph.callees(graph.find_one("User.run"))]


@pytest.mark.parametrize(
    ("imports", "body", "expected"),
    [
        ("from app.core import helper as h", "h()", [("helper", True)]),
        ("import app", "app.helper()", [("helper", True)]),
        ("import app.core", "app.core.helper()", [("helper", True)]),
        ("from .core import *", "helper()", [("helper", True)]),
        ("from os import getcwd as h", "from app import helper as h; h()", [("helper", True)]),
        ("from app import helper as h", "from os import getcwd as h; h()", []),
        ("", "self.own()", [("User.own", True)]),
        ("from . import core", "given.save()", [("Child.save", True)]),
        ("from . import core", "made = core.Child(); made.save()", [("Base.__init__", True), ("Child.save", True)]),
        ("from . import core", "core.Loop().nothing()", [("Loop", True)]),
        ("", "unknown.rare_name(); unknown.append(1)", [("Child.rare_name", False)]),
    ],
)
def test_calls_resolve_through_imports_aliases_and_methods(imports, body, expected):
    assert callees(body, imports) == expected


def test_super_reaches_the_base_class():
    graph = call_graph(workspace(FILES))
    assert [edge.caller.name for edge in graph.callers(graph.find_one("Base.save"))] == ["Child.save"]


def test_a_file_with_a_syntax_error_still_has_its_functions():
    assert call_graph(workspace(FILES)).find_one("fine").path == "src/app/broken.py"


@pytest.mark.parametrize(
    ("name", "message"), [("save", "Base.save in .*Child.save"), ("helpr", "Did you mean 'helper'")]
)
def test_an_unclear_name_lists_the_choices(name, message):
    with pytest.raises(BadInputError, match=message):
        call_graph(workspace(FILES)).find_one(name)


def test_any_prefix_of_real_source_can_be_indexed():
    text = inspect.getsource(dataclasses) + "\n@\ndef f(a: , b: int=): x: = \n"
    for end in [*random.Random(0).sample(range(len(text)), 15), len(text)]:
        graph = call_graph(workspace({"cut.py": text[:end]}))
        assert all(graph.definition(edge.callee).first >= 1 for edge in graph.edges_from("cut.py"))
