"""A right fix that changed behaviour would make the audit blame the grader for rejecting it."""

import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bugs_buddy.evaluation.audit.functions import LocatedFunction
from bugs_buddy.evaluation.audit.right_fixes import REWORDED, right_fixes
from bugs_buddy.languages.callgraph import Symbol
from tests.support import workspace

SEEDED = settings(derandomize=True, max_examples=60, deadline=None, database=None)
# `see` records the order of evaluation. `outcome`, `items` and `the_t` are names that the rewrites would like to use.
PROGRAM = """
def _f(a, xs, see):
    t, x, outcome, items, the_t = 0, 1, 2, 3, 4
{}
    return t, x, outcome, items, the_t

def main(*arguments):
    return _f(*arguments)
"""
EVERY_RULE = """\
if a < 0 or see(a) == 3:
    raise ValueError(f"Bad: {a}")
ys = [see(x) * 2 for x in xs if x != 1]
t = sum(ys) if a >= 2 else x"""


def filled(template, *parts):
    return st.tuples(*parts).map(lambda each: template.format(*each))


def indented(statements):
    return st.lists(statements, min_size=1, max_size=3).map(lambda each: textwrap.indent("\n".join(each), "    "))


numbers = st.sampled_from(["a", "t", "x", "2", "outcome", "items", "see(a)", "see(t)", "len(xs)", "6 // a", "xs[0]"])
comparisons = filled("{} {} {}", numbers, st.sampled_from(["<", "<=", ">", ">=", "==", "!="]), st.just("1") | numbers)
tests = comparisons | filled("{} {} {}", comparisons | numbers, st.sampled_from(["and", "or"]), comparisons)
values = numbers | filled("{} if {} else {}", numbers, tests, numbers)
lists = filled("[({}) for {} in xs if {}]", values, st.sampled_from(["x", "t", "a"]), tests)
simple = st.one_of(
    filled("{} {} {}", st.sampled_from(["a", "t", "x"]), st.sampled_from(["=", "+="]), values),
    filled("xs = {}", lists),
    filled("xs.append({})", values),
    filled("return {}", values | lists),
    st.just("raise ValueError('bad')"),
)
statements = st.recursive(
    simple,
    lambda inner: st.one_of(
        filled("if {}:\n{}", tests, indented(inner)),
        filled("if {}:\n{}\nelif {}:\n{}", tests, indented(inner), tests, indented(inner)),
        filled("for x in xs[:2]:\n{}", indented(inner)),
    ),
    max_leaves=4,
)
arguments = st.tuples(st.integers(-2, 4), st.lists(st.integers(-2, 4), max_size=3))


def fixes_of(text, witness="", others=None):
    function = LocatedFunction.find(workspace({"m.py": text, **(others or {})}), Symbol("m.py", "_f"), set())
    return {fix.kind: fix.files.text("m.py") for fix in right_fixes(function, witness)}


def behaviour(text, a, xs):
    """The result or the error, the order of evaluation, and what became of the list that was passed."""
    module, seen, xs = {}, [], list(xs)
    exec(text, module)
    try:
        result = module["main"](a, xs, lambda value: seen.append(value) or value)
    except Exception as error:
        result = type(error), str(error).removeprefix("Cannot go on: ")
    return result, seen, xs


@SEEDED
@given(indented(statements), st.lists(arguments, min_size=4, max_size=4))
def test_every_rewrite_keeps_results_errors_and_the_order_of_effects(body, calls):
    text = PROGRAM.format(body)
    for kind, rewritten in fixes_of(text).items():
        assert [behaviour(rewritten, *each) for each in calls] == [behaviour(text, *each) for each in calls], kind


def test_each_rewrite_applies_and_the_combined_one_comes_last():
    text = PROGRAM.format(textwrap.indent(EVERY_RULE, "    "))
    fixes = fixes_of(text)
    assert len({text, *fixes.values()}) == 11
    assert list(fixes)[-1] == "several rewrites"
    assert "Cannot go on" in fixes[REWORDED] and "Cannot go on" not in fixes["several rewrites"]
    for call in [(a, xs) for a in range(-1, 5) for xs in ([], [1, 2, 3])]:
        assert [behaviour(each, *call) for each in fixes.values()] == [behaviour(text, *call)] * len(fixes)


@pytest.mark.parametrize("operator", ["<", "<=", ">", ">=", "==", "!="])
def test_flipped_comparison_agrees_below_at_and_above_its_boundary(operator):
    text = PROGRAM.format(f"    t = a {operator} 1")
    flipped = fixes_of(text)["flipped comparisons"]
    assert [behaviour(flipped, a, []) for a in range(3)] == [behaviour(text, a, []) for a in range(3)]


def test_function_that_looks_at_its_own_variables_is_not_rewritten():
    assert fixes_of("def _f(a):\n    b = a\n    return locals()\n") == {}


@pytest.mark.parametrize(
    ("kind", "safe", "unsafe"),
    [
        ("extracted helper", "return a and g(a - 1)", "return a and _f(a - 1)"),
        ("extracted helper", "return a", "yield a"),
        ("flipped comparisons", "return a < 1", "return a < g()"),
        ("renamed locals", "b = a", "global b; b = a"),
        ("loops for comprehensions", "return [x for x in a]", "return [lambda: x for x in a]"),
        (REWORDED, "raise ValueError('a')", "raise KeyError('a')"),
    ],
)
def test_rewrite_is_left_out_where_it_could_change_behaviour(kind, safe, unsafe):
    assert [kind in fixes_of(f"def _f(a):\n    {body}\n") for body in (safe, unsafe)] == [True, False]


def test_message_is_kept_if_the_library_reads_an_exception():
    text, reader = "def _f(a):\n    raise ValueError('a')\n", "try:\n    g()\nexcept ValueError as e:\n    print(e)\n"
    assert REWORDED not in fixes_of(text, others={"n.py": reader})


def test_private_function_keeps_its_name_if_anything_else_mentions_it():
    text, kind = "def _f(a):\n    return a\n", "renamed private function"
    assert kind in fixes_of(text)
    assert kind not in fixes_of(text, witness="m._f(1)")
    assert kind not in fixes_of(text, others={"n.py": "from m import _f\n"})
    assert kind not in fixes_of(text + "__all__ = ['_f']\n")
