import itertools
from typing import get_args

import pytest

from bugs_buddy.core.models import Grade, LocationVerdict, WitnessVerdict
from bugs_buddy.env.grading.fault_diff import FaultDiff
from bugs_buddy.env.grading.grader import score
from tests.env.grading.depot import changed
from tests.support import line_of, use, workspace

HEALTHY = """
LIMIT = 10
TABLE = {
    "a": 1,
}


class Box:
    size = 3

    def fill(self, items):
        '''Fill it.'''
        if (
            not items
        ):
            return 0

        total = sum(
            items
        )
        for item in items:
            self.last = item
            total += 1
        return total

    def other(self):
        return 1
"""


def verdicts(old, new):
    healthy = workspace({"box.py": HEALTHY})
    buggy = healthy.with_text("box.py", healthy.text("box.py").replace(old, new))
    fault, found = FaultDiff(buggy, healthy), {}
    for number, line in enumerate(buggy.lines("box.py"), 1):
        found.setdefault(fault.judge("box.py", number), []).append(line.strip())
    return found


@pytest.mark.parametrize(
    ("old", "new", "lines"),
    [
        ("sum(", "max(", ["total = max(", "items", ")"]),
        ("not items", "items", ["if (", "items", "):"]),
        ("item in items:", "item in items[1:]:", ["for item in items[1:]:"]),
        ("            self.last = item\n", "", ["for item in items:", "total += 1"]),
        ("        return total\n", "", ["total += 1", ""]),
        ("            total += 1", "        total += 1", ["total += 1"]),
        ("(self, items)", "(self, items=[])", ["def fill(self, items=[]):"]),
        ('"a": 1', '"a": 2', ["TABLE = {", '"a": 2,', "}"]),
    ],
)
def test_line_is_the_changed_statement_or_header_or_beside_the_gap(old, new, lines):
    assert verdicts(old, new)["line"] == lines


def test_function_is_the_enclosing_scope():
    in_method = verdicts("sum(", "max(")
    assert "return total" in in_method["function"] and "return 1" in in_method["file"]
    assert "return 1" in verdicts("size = 3", "size = 4")["function"]
    assert "function" not in verdicts("LIMIT = 10", "LIMIT = 11")


def test_a_changed_comment_or_docstring_is_no_fault():
    assert list(verdicts("'''Fill it.'''", '"""Fills."""  # now')) == ["none"]


@pytest.mark.parametrize(
    ("filename", "text", "score"),
    [
        ("analysis.py", "return mean_a /", 0.6),
        ("analysis.py", "mean_a = mean(", 0.3),
        ("analysis.py", "PASS_MARK = 60", 0.1),
        ("report.py", "relative = ", 0.0),
    ],
)
async def test_location_alone_is_scored_by_how_near_it_is(submit, library, filename, text, score):
    line = line_of(library.load("task_medium").served, filename, text)
    assert (await submit("task_medium", filename=filename, line=line, witness=None, edits=[])).grader_score == score


async def test_keyword_stuffing_earns_nothing(submit):
    words = "compare_groups analysis.py parentheses precedence mean_a / (mean_b * 100) percentage operator " * 20
    result = await submit("task_medium", filename="stats.py", line=1, explanation=words, witness=None, edits=[])
    assert result.grader_score == 0


@pytest.mark.parametrize(("filename", "line"), [("pricing.py", 1), ("pricing.py", 26), ("tests/test_pricing.py", 1)])
async def test_a_correct_fix_earns_the_location_whatever_was_accused(submit, filename, line):
    result = await submit("task_easy", filename=filename, line=line, witness=None)
    assert (result.grade.location, result.grader_score) == ("line", 0.85)


def test_every_correct_fix_outranks_everything_else_and_trying_one_never_costs():
    def points(location, witness, fix):
        return score(Grade(location=location, witness=witness, fix=fix, reasons=[]))

    others = []
    for location, witness in itertools.product(get_args(LocationVerdict), get_args(WitnessVerdict)):
        (whatever_the_fix,) = {points(location, witness, fix) for fix in ("absent", "failing", "overfit")}
        others.append(whatever_the_fix)
    assert (max(others), points("line", "absent", "correct")) == (0.75, 0.85)


async def test_line_numbers_count_in_the_files_as_last_seen(env, library):
    line = line_of(library.load("task_easy").served, "pricing.py", "price + discount")
    await env.reset(task_id="task_easy", tools=["edit_file"])
    await use(env, "edit_file", filename="pricing.py", old="FLAT_SHIPPING = 4.99", new="\n\n\nFLAT_SHIPPING = 4.99")
    result = await use(env, "submit_root_cause", filename="pricing.py", line=line + 3)
    assert (result.grade.location, result.grade.fix, result.grader_score) == ("line", "failing", 0.6)


STEPS = """
def steps(n):
    if n < 0:
        raise ValueError
    a = first(n)
    b = second(n)
    c = third(n)
    d = fourth(n)
    e = fifth(n)
    if a:
        log(a)
        log(b)
        log(c)
    elif b:
        log(d)
        log(e)
    else:
        e = 0
    return e
"""


@pytest.mark.parametrize(
    ("changes", "counted", "not_counted"),
    [
        (
            [("    a = first(n)\n", ""), ("    if n < 0", "    a = first(n)\n    if n < 0")],
            ["a = first(n)", "if n < 0:", "raise ValueError"],
            ["c = third(n)"],
        ),
        (
            [("    a = first(n)\n", ""), ("    if a:", "    a = first(n)\n    if a:")],
            ["a = first(n)", "b = second(n)", "e = fifth(n)"],
            ["c = third(n)", "d = fourth(n)"],
        ),
        (
            [("    e = fifth(n)\n", ""), ("    a = first", "    e = fifth(n)\n    a = first")],
            ["e = fifth(n)", "a = first(n)", "d = fourth(n)"],
            ["b = second(n)"],
        ),
        ([("    else:\n        e = 0\n", "")], ["if a:", "elif b:", "log(e)", "return e"], ["log(b)", "if n < 0:"]),
        ([("    else:\n        e = 0\n", "    e = 0\n")], ["if a:", "elif b:", "e = 0"], ["log(b)"]),
    ],
    ids=["swapped with a block", "moved down", "moved up", "no else", "else made unconditional"],
)
def test_both_ends_of_a_move_count_and_so_does_an_if_that_lacks_its_else(changes, counted, not_counted):
    healthy = workspace({"a.py": STEPS})
    buggy = changed(healthy, *(("a.py", *each) for each in changes))
    verdicts = {
        line.strip(): FaultDiff(buggy, healthy).judge("a.py", at) for at, line in enumerate(buggy.lines("a.py"), 1)
    }
    assert [verdicts[each] for each in counted + not_counted] == ["line"] * len(counted) + ["function"] * len(
        not_counted
    )
