from pathlib import Path

import pytest

from bugs_buddy.languages.python.mutations import Module
from bugs_buddy.languages.python.mutations.planting import KINDS, TEST_ONLY_KINDS, bugs_at, can_be_undone, places_for

CODE = Path(__file__).with_name("queue_sample.txt").read_text("utf-8")
MODULE = Module("queue.py", CODE)
BUGS = bugs_at(MODULE, range(1, 40))


def after(bug):
    return CODE[: bug.start] + bug.text + CODE[bug.end :]


@pytest.mark.parametrize(
    ("kind", "gone"),
    [
        ("boundary", ">= self.limit"),
        ("off by one", "first + 1"),
        ("wrong operator", "self.added - self.taken"),
        ("wrong grouping", "(last - first + 1)"),
        ("wrong variable", "self._cache[last] ="),
        ("wrong attribute", "self.added += 1"),
        ("swapped arguments", "divmod(last, first)"),
        ("dropped guard", "backwards"),
        ("dropped update", "self.added += 1"),
        ("missing copy", "list(items)"),
        ("shared default", "tags=None"),
        ("stale cache", "clear()"),
        ("truthiness", "limit is not None"),
        ("wrong exception", "ValueError"),
        ("wrong unit", "= 60"),
        ("similar call", "max("),
    ],
)
def test_each_kind_is_planted_where_it_fits(kind, gone):
    assert any(bug.kind == kind and gone not in after(bug) for bug in BUGS)


def test_every_bug_compiles_differs_and_leaves_tidy_lines():
    texts = [after(bug) for bug in BUGS]
    assert len({CODE, *texts}) == len(texts) + 1
    for text in texts:
        compile(text, "queue.py", "exec")
        assert " \n" not in text and "pass" not in text and "\n\n\n\n" not in text


def test_a_dropped_statement_counts_wherever_it_could_go_back():
    (bug,) = [each for each in BUGS if each.kind == "dropped update" and "self.added += 1" not in after(each)]
    lines = {after(bug).split("\n")[line - 1].strip() for line in places_for(MODULE, bug)}
    assert 'tags.append("new")' in lines and "if tags is None:" not in lines  # It must stay below the guard.


def test_repair_undoes_a_boundary_and_not_a_dropped_guard():
    verdicts = {bug.kind: can_be_undone(MODULE, bug) for bug in BUGS}
    assert verdicts["boundary"] and not verdicts["dropped guard"]


def test_a_change_to_another_row_of_a_table_is_no_repair():
    module = Module("sizes.py", "SIZES = [\n    2.5,\n    6.5,\n]\n")  # 2.6 and 5.5 have the same digits.
    (bug,) = [each for each in bugs_at(module, [1]) if each.text == "2.6"]
    assert not can_be_undone(module, bug)


def test_a_lambda_in_the_function_does_not_stop_a_dropped_statement_being_placed():
    code = "def add(self, item):\n    key = lambda each: each\n    self.items.append(key(item))\n    self.count += 1\n"
    module = Module("bag.py", code)
    assert any(places_for(module, bug) for bug in bugs_at(module, [3, 4]))


def test_the_kinds_that_packs_store_keep_their_names():
    wrong = (
        "operator, grouping, variable, attribute, key, constant, unit, pattern, exception, control flow, indentation"
    )
    dropped = "guard, branch, return, update, argument, condition, call, term, item"
    stored = {f"wrong {each}" for each in wrong.split(", ")} | {f"dropped {each}" for each in dropped.split(", ")}
    stored |= {"boundary", "off by one", "truthiness", "swapped arguments", "similar call", "missing copy"}
    stored |= {"shared default", "stale cache", "reordered statements", "repeated slip", "swapped results"}
    assert TEST_ONLY_KINDS < stored <= KINDS


@pytest.mark.parametrize(
    ("kind", "body", "old", "new"),
    [
        ("wrong key", 'return a["start"], a["end"] * 2', '"start"', '"end"'),
        ("wrong pattern", 'return re.match(r"\\d+", a)', "+", "*"),
        ("dropped item", 'return a in ("x", "y", "z")', '"x", ', ""),
        ("wrong control flow", "while a.more():\n        a.take(b)", "while", "if"),
        (
            "reordered statements",
            "a.append(b)\n    b.append(len(a))",
            "a.append(b)\n    b.append(len(a))",
            "b.append(len(a))\n    a.append(b)",
        ),
        ("repeated slip", "a.x = a.low < b\n    a.y = a.high < b", "<", "<="),
    ],
)
def test_a_kind_writes_the_mistake_that_it_names(kind, body, old, new):
    code = f"def f(a, b):\n    {body}\n"
    bugs = [each for each in bugs_at(Module("m.py", code), [2, 3]) if each.kind == kind]
    assert code.replace(old, new) in [code[: each.start] + each.text + code[each.end :] for each in bugs]


@pytest.mark.parametrize(
    ("top", "can_be_swapped"),
    [
        ("TABLE = {'a': lambda: half(4)}", True),
        ("def make():\n    def inner():\n        return half(4)\n    return inner\nHALVER = make()", True),
        ("ORDER = sorted([1, 2], key=lambda n: half(n))", False),
        ("def make():\n    def inner():\n        return half(4)\n    return inner()\nTWO = make()", False),
    ],
)
def test_only_a_function_that_runs_on_import_needs_another_import(top, can_be_swapped):
    bugs = bugs_at(Module("m.py", f"def half(n):\n    return n // 2\n{top}\n"), [2])
    assert {each.in_body for each in bugs} == {can_be_swapped}
