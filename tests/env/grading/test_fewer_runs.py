"""The grader leaves out runs that cannot change a verdict, and no others."""

import pytest

from bugs_buddy.core.edits import Edit
from bugs_buddy.core.layout import Layout
from bugs_buddy.core.workspace import File
from bugs_buddy.env.grading.grader import Grader
from bugs_buddy.env.grading.plain_witness import is_plain
from bugs_buddy.env.grading.same_code import as_graded
from bugs_buddy.env.grading.selection import tests_to_pass as selected_tests
from bugs_buddy.packs.format import HiddenChecks
from bugs_buddy.packs.task import Codebase, Task
from bugs_buddy.sandbox.cache import ResultCache
from tests.env.grading.depot import changed
from tests.support import workspace

SHOP = workspace(
    {
        "shop.py": '''
            import os as system
            from functools import cache
            from time import perf_counter

            RATES = {"tea": 2}


            def price(name, units):
                """Returns what they cost."""
                return RATES[name] * units  # In pence.


            def _widths():
                return {"narrow": 4, "wide": 9}


            @cache
            def widths():
                return _widths()


            def sign(amount):
                return "-" if amount < 0 else "+"


            def start():
                return 1


            def stock(name):
                RATES[name] = 1


            def twice(n):
                return 2 * n


            FIRST = start()
        ''',
        "tests/test_visible.py": """
            import shop

            def test_start():
                assert shop.start() > 0
        """,
        "tests/test_held_back.py": """
            import threading
            import pytest, shop

            @pytest.mark.parametrize("units", [0, 3])
            def test_price(units):
                assert shop.price("tea", units) == 2 * units

            class TestWidths:
                def test_narrow(self):
                    assert shop.widths()["narrow"] == 4

                def test_wide(self):
                    assert shop.widths()["wide"] == 9

            def test_sign():
                assert shop.sign(0) == "+"

            def test_thread():
                found = []
                (thread := threading.Thread(target=lambda: found.append(shop.twice(3)))).start()
                thread.join()
                assert found == [6]

            def test_constants():
                assert (shop.FIRST, shop.RATES, shop.price.__doc__) == (1, {"tea": 2}, "Returns what they cost.")
        """,
    },
    Layout(suite_scale=2),
)
WITNESS = "import shop\nassert shop.price('tea', 3) == 6"
MEND = "shop.py", "] + units", "] * units"


@pytest.fixture(scope="module")
def task(library):
    model = library.load("task_easy")
    update = {"bug": [Edit(filename="shop.py", old="] * units", new="] + units")], "witness": WITNESS, "edition": 0}
    codebase = Codebase("shop", SHOP, [], [{"tests/test_held_back.py": [(1, 99, "")]}])
    checks = HiddenChecks(scripts=[], public=[], direct=[])
    return Task(model.summary, model.record.model_copy(update=update), codebase, checks)


class Counting:
    def __init__(self, sandbox):
        self.sandbox, self.jobs = sandbox, []

    async def run(self, workspace, job, *rest):
        self.jobs.append(job.name)
        return await self.sandbox.run(workspace, job, *rest)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ([], {"test_price[0]", "test_price[3]", "test_thread"}),
        ([("shop.py", "amount < 0", "0 > amount")], {"test_price[0]", "test_price[3]", "test_sign", "test_thread"}),
    ],
)
async def test_a_fix_meets_the_tests_that_call_what_it_changed(sandbox, task, changes, expected):
    tests = await selected_tests(sandbox, task, Grader(sandbox, task).fault, changed(task.served, MEND, *changes))
    assert {test.rpartition("::")[2] for test in tests} == expected


@pytest.mark.parametrize(
    ("old", "new"),
    [
        pytest.param("amount < 0", "amount <= 0", id="another function"),
        pytest.param('"wide": 9', '"wide": 8', id="a result that an earlier test left in a cache"),
        pytest.param("return 1", "return 2", id="a call on import"),
        pytest.param("2 * n", "2 + n", id="a call on a thread"),
        pytest.param("    return RATES", "    RATES['jam'] = 1\n    return RATES", id="something left behind"),
        pytest.param("    return RATES", "    _ = RATES.setdefault(0, 1)\n    return RATES", id="a changed object"),
        pytest.param("    return RATES", "    rates = RATES\n    rates |= {0: 1}\n    return RATES", id="in place"),
        pytest.param("    return RATES", "    _ = stock('jam')\n    return RATES", id="a new call"),
        pytest.param("what they cost", "the cost", id="a docstring"),
        pytest.param('{"tea": 2}', '{"tea": 2, "jam": 1}', id="a constant"),
    ],
)
async def test_a_test_that_the_fix_can_break_is_never_left_out(sandbox, task, old, new):
    grade = await Grader(sandbox, task).grade(None, None, changed(task.served, MEND, ("shop.py", old, new)))
    assert (grade.fix, grade.reasons[2].rpartition("but ")[2]) == ("overfit", "fails 1 held-back test.")


async def test_new_code_meets_the_whole_of_a_quick_suite(sandbox, library):
    task = library.load("task_easy")
    fixed = changed(task.reference, ("pricing.py", "price - discount", "-discount + price"))
    assert await selected_tests(sandbox, task, Grader(sandbox, task).fault, fixed) is None


async def test_fixes_that_differ_in_their_comments_are_judged_once(sandbox, task):
    counting = Counting(sandbox)
    grader, runs = Grader(counting, task, ResultCache(8)), []
    for ending in ("", "  # The sum was a slip.", "\n    # Multiply.\n    # Don't add."):
        grade = await grader.grade(
            None, None, changed(task.served, ("shop.py", "+ units  # In pence.", f"* 3{ending}"))
        )
        runs.append((grade.fix, len(counting.jobs)))
    assert runs == [("overfit", runs[0][1])] * 3


@pytest.mark.parametrize(
    "line", ["return RATES[name]*units", "# Fixed.\n\n    return (RATES[name] *\n units)  # Not +"]
)
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_the_references_code_in_another_layout_is_the_reference(task, line, ending):
    text = task.served.text("shop.py").replace("return RATES[name] + units  # In pence.", line)
    fixed = task.served.with_files({"shop.py": File(text.replace("\n", ending).encode())})
    assert as_graded(task.served, task.reference, fixed).digest == task.reference.digest


@pytest.mark.parametrize(
    "line",
    [
        'return "# Not a comment"',
        "return '''\n# Nor this.\n'''",
        "return RATES[name] * units  # noqa: E501",
        "return RATES[name] * units  # Fixed.\r    units = 0",
        "# The error names the line as it was written.\n    return RATES[name] *",
        "return RATES[name] * \\\n    # Python refuses this.\n    units",
        "cost = RATES[name] * units \\\n    # This ends the line.\n    return cost",
        "return RATES[name] * units  # \0",
        "return RATES[name] * units * 1.0",
    ],
)
def test_only_comments_that_cannot_matter_are_dropped(task, line):
    fixed = changed(task.served, ("shop.py", "return RATES[name] + units  # In pence.", line))
    assert as_graded(task.served, task.reference, fixed).digest == fixed.digest


@pytest.mark.parametrize(("opening", "runs"), [("", 2), ("import os\n", 8)])
async def test_a_plain_witness_is_run_twice(sandbox, task, opening, runs):
    counting = Counting(sandbox)
    grade = await Grader(counting, task).grade(None, opening + WITNESS, task.served)
    assert (grade.witness, counting.jobs) == ("proved", ["witness"] * runs)


@pytest.mark.parametrize(
    "code",
    [
        "from shop import price as cost\nassert abs(cost('tea', 3) - 6) < 1e-9 and str(cost('tea', 1)) == '2'",
        "import shop, pytest\nwith pytest.raises(KeyError):\n    shop.price('jam', 1)",
        "import shop\ntry:\n    shop.sign('')\nexcept Exception as error:\n    assert type(error).__name__ == 'E'",
        "import datetime, shop\nfrom decimal import Decimal\nassert shop.sign(datetime.time(1)) == {Decimal(1)}",
    ],
)
def test_calls_and_comparisons_are_plain(code):
    assert is_plain(code, SHOP)


@pytest.mark.parametrize(
    "code",
    [
        "import os",
        "import tests.test_visible",
        "from shop import *",
        "from shop import system",
        "from shop import perf_counter as price",
        "shop.system.getpid()",
        "import datetime\ndatetime.sys",
        "import pytest\nother = pytest",
        "from pytest import importorskip",
        "shop.__loader__",
        "__import__('os')",
        "id(shop.price)",
        "hash(shop.price)",
        "getattr(shop, 'system')",
        "str(shop.price)[-3] == 'a'",
        "'a0>' in repr(shop.price)",
        "type('')(shop.price) < 'a'",
        "f'{shop.price}'",
        "'%s' % shop.price",
        "'{}'.format(shop.price)",
        "list({shop.price, shop.sign})[0] is shop.price",
        "({shop.price: 1, shop.sign: 2}.keys() - []).pop()",
        "try:\n    [].index(shop.price)\nexcept ValueError as error:\n    error.args[0][-20]",
        "import pytest\nwith pytest.raises(ValueError, match='a0>'):\n    [].index(shop.price)",
        "class Spy:\n    def __eq__(self, text): return text[-3] == 'a'\nstr(shop.price) == Spy()",
        "class Spy:\n    class __eq__:\n        def __init__(self, text): text[-3]\nstr(shop.price) == Spy()",
        "import pytest\n(raises := pytest.raises(check=lambda _: False)).matches(KeyError())\nraises.fail_reason",
        "class Spy:\n    from collections import deque as __eq__\n(str(shop.price) == Spy())[-3]",
        "(each for each in []).gi_frame",
        "match shop:\n    case int(__class__=kind): pass",
    ],
)
def test_a_witness_that_could_toss_a_coin_or_read_code_is_not_plain(code):
    assert not is_plain(f"import shop\n{code}", SHOP)
