import textwrap

import pytest

from bugs_buddy.languages.python.mutations import Module
from bugs_buddy.languages.python.mutations.bug_operators import can_be_undone, places_for, slips_at

CODE = textwrap.dedent("""\
    SECONDS_A_MINUTE = 60


    class Queue:
        def __init__(self, items, limit=None):
            self._items = list(items)
            self._cache = {}
            self.limit = limit
            self.added = 0
            self.taken = 0

        def add(self, item, tags=None):
            if tags is None:
                tags = []
            if self.limit is not None and len(self._items) >= self.limit:
                raise OverflowError("full")
            tags.append("new")
            self._items.append((item, tags))
            self.added += 1
            self._cache.clear()

        def wait(self, first, last):
            if first > last:
                raise ValueError("backwards")
            if last not in self._cache:
                self._cache[last] = (last - first + 1) * SECONDS_A_MINUTE
            return max(self._cache[last], self.added - self.taken, divmod(last, first)[0])
""")
MODULE = Module("queue.py", CODE)
SLIPS = slips_at(MODULE, range(1, 40))


def after(slip):
    return CODE[: slip.start] + slip.text + CODE[slip.end :]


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
    assert any(slip.kind == kind and gone not in after(slip) for slip in SLIPS)


def test_every_slip_compiles_differs_and_leaves_tidy_lines():
    texts = [after(slip) for slip in SLIPS]
    assert len({CODE, *texts}) == len(texts) + 1
    for text in texts:
        compile(text, "queue.py", "exec")
        assert " \n" not in text and "pass" not in text and "\n\n\n\n" not in text


def test_a_dropped_statement_counts_wherever_it_could_go_back():
    (slip,) = [each for each in SLIPS if each.kind == "dropped update" and "self.added += 1" not in after(each)]
    lines = {after(slip).split("\n")[line - 1].strip() for line in places_for(MODULE, slip)}
    assert 'tags.append("new")' in lines and "if tags is None:" not in lines  # It must stay below the guard.


def test_repair_undoes_a_boundary_and_not_a_dropped_guard():
    verdicts = {slip.kind: can_be_undone(MODULE, slip) for slip in SLIPS}
    assert verdicts["boundary"] and not verdicts["dropped guard"]


def test_a_change_to_another_row_of_a_table_is_no_cure():
    module = Module("sizes.py", "SIZES = [\n    2.5,\n    6.5,\n]\n")  # 2.6 and 5.5 have the same digits.
    (slip,) = [each for each in slips_at(module, [1]) if each.text == "2.6"]
    assert not can_be_undone(module, slip)


def test_a_lambda_in_the_function_does_not_stop_a_dropped_statement_being_placed():
    code = "def add(self, item):\n    key = lambda each: each\n    self.items.append(key(item))\n    self.count += 1\n"
    module = Module("bag.py", code)
    assert any(places_for(module, slip) for slip in slips_at(module, [3, 4]))
