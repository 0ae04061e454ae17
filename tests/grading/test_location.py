import pytest

from bugs_buddy.grading.fault import Fault
from bugs_buddy.grading.grader import answer_to
from tests.support import line_of, use, workspace

RIGHT = {"filename": "pricing.py", "old": "price + discount", "new": "price - discount"}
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
    fault, found = Fault(buggy, healthy), {}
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


@pytest.fixture
def accuse(submit, library):
    async def accuse(text, *edits):
        line = line_of(library.load("task_easy").served, "pricing.py", text)
        edits = [
            edit if edit is RIGHT else {"filename": "pricing.py", "old": edit[0], "new": edit[1]} for edit in edits
        ]
        grade = (await submit("task_easy", line=line, edits=edits)).grade
        assert grade.fix == "correct"
        return grade.location

    return accuse


async def test_the_line_of_another_honest_cure_counts(accuse):
    assert await accuse("discount = get_", ("discount = get_", "discount = -get_")) == "line"


@pytest.mark.parametrize(
    "edits",
    [
        [("get_discount(price, discount_percent)", "get_discount( price,discount_percent )  # here"), RIGHT],
        [("get_discount(price, discount_percent)", "get_discount(price, discount_percent=discount_percent)"), RIGHT],
        [("    discount = get_", "    print(price)\n    discount = get_"), RIGHT],
        [("discount = get_", "amount = get_"), ("price + discount", "price - amount")],
        [("discount = get_", "amount = get_"), ("price + discount", "spare = price - amount")],
        [
            ("discount = get_", "discount = 2 * get_"),
            RIGHT,
            ("round(final_price, 2)", "round(final_price + discount / 2, 2)"),
        ],
    ],
)
async def test_a_cosmetic_edit_does_not_make_a_wrong_line_right(accuse, edits):
    assert await accuse("discount = get_", *edits) == "function"


async def test_a_cure_that_needs_many_more_changes_does_not_move_the_line(accuse):
    chain = "a = get_discount(price, discount_percent)\n    b = a\n    c = b\n    discount = -c"
    assert await accuse("discount = get_", ("discount = get_discount(price, discount_percent)", chain)) == "function"


async def test_line_numbers_count_in_the_files_as_last_seen(env, library):
    line = line_of(library.load("task_easy").served, "pricing.py", "price + discount")
    await env.reset(task_id="task_easy", tools=["edit_file"])
    await use(env, "edit_file", filename="pricing.py", old="FLAT_SHIPPING = 4.99", new="\n\n\nFLAT_SHIPPING = 4.99")
    await use(env, "edit_file", **RIGHT)
    result = await use(env, "submit_root_cause", filename="pricing.py", line=line + 3)
    assert (result.grade.location, result.grade.fix, result.grader_score) == ("line", "correct", 0.85)


@pytest.mark.parametrize("nothing", [" + 0" * 400, f" + 0 * (0x{'f' * 5000} > 0)"], ids=["deep", "huge"])
async def test_a_right_fix_that_python_cannot_write_out_again_is_still_graded(accuse, nothing):
    assert await accuse("discount = get_", ("price + discount", f"price - discount{nothing}")) == "function"


async def test_an_innocent_line_is_not_needed_because_it_repeats_a_line_of_the_cure(submit, library):
    """A guard is missing after others that end in the same `return False`."""
    task_id = "edgecache-ffa7fea7ef"
    path, old = "edgecache/freshness.py", '.has("no-store"):\n        return False'
    edits = [*answer_to(library.load(task_id))["edits"], {"filename": path, "old": old, "new": f"{old} or False"}]
    grade = (await submit(task_id, line=15, edits=edits)).grade
    assert (grade.location, grade.fix) == ("function", "correct")
