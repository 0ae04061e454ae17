import pytest

from bugs_buddy.checks.guest.scripts import Check
from bugs_buddy.core.edits import Edit
from bugs_buddy.core.errors import BadInputError
from bugs_buddy.core.models import TaskForm
from bugs_buddy.env.host import Host
from bugs_buddy.env.hunts.fairness import Evidence, Fairness
from bugs_buddy.env.kept import Kept
from bugs_buddy.languages.python.suite import run_suite
from bugs_buddy.packs.cutting_tests import cuts_for
from bugs_buddy.packs.format import HiddenChecks, Report, Summary
from bugs_buddy.packs.reading import Library
from bugs_buddy.packs.task import Codebase, Task
from bugs_buddy.packs.writing import NewTask, add_to_pack
from tests.support import workspace

HEALTHY = workspace(
    {
        "README.md": "# Shop\n\n`postage(grams)` is free from 500 grams up.\n",
        "shop/__init__.py": "from .prices import bonus, first, is_bulk, postage, tax, total\n",
        "shop/prices.py": """
            def _net(price):
                price = abs(price)
                return price - 7


            def total(price):
                return _net(price) + 7


            def postage(grams):
                return 0 if grams >= 500 else 4


            def tax(price):
                return price // 5


            def bonus(points):
                return points * 3


            def is_bulk(items):
                '''Says whether the items are a bulk order.'''
                if items < 0:
                    raise ValueError(items)
                return items > 9


            def first(items):
                return total(items[0]) if items else None
        """,
        "tests/test_prices.py": "from shop import tax\n\ndef test_tax():\n    assert tax(40) == 8\n",
        "tests/test_orders.py": """
            from shop import first, postage, tax

            def test_postage():
                assert postage(500) == 0

            def test_first():
                assert first([]) is None

            def test_both():
                assert postage(500) + tax(40) == 8
        """,
    }
)
BUGS = {
    "documented": (">= 500", ">= 600", "assert postage(550) == 0"),
    "tested": ("// 5", "// 4", "assert tax(20) == 4"),
    "crash": (" if items else None", "", "assert first([]) is None"),
    "boundary": ("items > 9", "items >= 9", "assert not is_bulk(9)"),
    "guard": ("    if items < 0:\n        raise ValueError(items)\n", "", "assert is_bulk(-1)"),
    "loud": ("else 4", "else grams[0]", "assert postage(1) == 4"),
    "silent": ("* 3", "* 2", "assert bonus(1) == 3"),
    "same-function": ("else 4", "else 9", "assert postage(1) == 4"),
    "too-low": ("    price = abs(price)\n    return price - 7", "    return abs(price) - 8", "assert total(9) == 9"),
    "too-high": ("+ 7", "+ 8", "assert total(9) == 9"),
    "private": ("- 7", "- 6", "from shop.prices import _net\nassert _net(9) == 2"),
}
SCRIPTS = [["from shop import postage", f"_1 = postage({grams})"] for grams in (1, 2, 3, 900)]
TAX_TESTS = ["tests/test_orders.py::test_both", "tests/test_prices.py::test_tax"]
TRACE = 'Traceback (most recent call last):\n  File "shop/prices.py", line 30, in first\n    return total(items[0])\n'


@pytest.fixture(scope="module")
def tasks(library):
    model, codebase = library.load("task_easy"), Codebase("shop", HEALTHY, SCRIPTS)
    made = {}
    for name, (old, new, assertion) in BUGS.items():
        update = {
            "bug": [Edit(filename="shop/prices.py", old=old, new=new)],
            "witness": f"from shop import bonus, first, is_bulk, postage, tax, total\n{assertion}",
            "edition": None,
            "report": Report(title=name, description="It is wrong.", stack_trace=TRACE if name == "crash" else None),
        }
        summary = Summary(id=name, difficulty="easy", split="train", codebase="shop", origin="added")
        checks = HiddenChecks(scripts=[["import shop"]], public=[Check(0, 1, {})], direct=[])
        made[name] = Task(summary, model.record.model_copy(update=update), codebase, checks)
    return made


@pytest.fixture
def host_of(tasks, sandbox, tmp_path):
    def make(*names):
        chosen = [tasks[name] for name in names]
        add_to_pack(tmp_path / "pack", [NewTask(t.summary, t.record, t.checks, t.codebase) for t in chosen], "")
        return Host(Library([tmp_path / "pack"]), sandbox)

    return make


async def picked(host, task_id, **form):
    return [each.summary.id for each in (await host.grader(task_id, TaskForm(**form))).task.members]


@pytest.mark.parametrize(
    ("name", "evidence"),
    [
        ("documented", Evidence.documented),
        ("tested", Evidence.visible_test),
        ("crash", Evidence.crash),
        ("silent", None),
        ("boundary", None),
        ("guard", None),
        ("private", None),
    ],
)
async def test_a_fault_is_fair_only_with_evidence_that_an_agent_can_see(sandbox, tasks, name, evidence):
    assert await Fairness(sandbox, Kept(sandbox, 1)).evidence(tasks[name], tasks["too-high"]) == evidence


async def test_a_fault_in_two_places_is_documented_only_if_both_are(sandbox, tasks):
    one = tasks["documented"]
    record = one.record.model_copy(update={"bug": [*one.record.bug, *tasks["silent"].record.bug]})
    assert (
        await Fairness(sandbox, Kept(sandbox, 1)).evidence_in_code(Task(one.summary, record, one.codebase, one.checks))
        is None
    )


async def test_a_test_that_is_held_back_is_no_evidence(sandbox, tasks):
    own = tasks["too-high"]
    codebase = Codebase("shop", HEALTHY, [], [cuts_for(HEALTHY, TAX_TESTS)])
    without_it = Task(own.summary, own.record.model_copy(update={"edition": 0}), codebase, own.checks)
    assert await Fairness(sandbox, Kept(sandbox, 1)).evidence(tasks["tested"], without_it) is None


@pytest.mark.parametrize("pair", [("documented", "same-function"), ("too-low", "too-high")])
async def test_faults_that_overlap_or_cancel_are_not_combined(host_of, pair):
    host = host_of(*pair, "tested")
    assert await picked(host, pair[0], faults=2) == [pair[0], "tested"]
    with pytest.raises(BadInputError, match="can hold 2 faults"):
        await picked(host, pair[0], faults=3)


async def test_an_unfair_fault_is_picked_last_and_never_hidden(host_of):
    host = host_of("documented", "silent", "tested")
    for seed in range(4):
        assert await picked(host, "documented", faults=2, reported=0, seed=seed) == ["documented", "tested"]
    report = (await host.grader("documented", TaskForm(faults=3, reported=2))).task.bug_report
    assert "## Bug 2: silent" in report.description
    with pytest.raises(BadInputError, match="Set `reported` to 2 or more"):
        await picked(host, "documented", faults=3, reported=1)
    with pytest.raises(BadInputError, match="Set `reported` to 1 or more"):
        await picked(host, "silent", reported=0)


async def test_a_traceback_follows_the_lines_that_another_fault_moved(host_of):
    hunt = (await host_of("crash", "too-low").grader("crash", TaskForm(faults=2))).task
    assert "line 29, in first\n    return total(items[0])\n" in hunt.bug_report.description
    assert hunt.served.lines("shop/prices.py")[28] == "    return total(items[0])"


async def test_a_fault_that_breaks_most_uses_is_picked_after_the_quiet_ones(host_of):
    host = host_of("tested", "loud", "crash")
    for seed in range(4):
        assert await picked(host, "tested", faults=2, seed=seed) == ["tested", "crash"]
    assert await picked(host, "tested", faults=3, reported=0) == ["tested", "crash", "loud"]


@pytest.mark.parametrize("reported", [1, 3])
async def test_a_test_fails_in_a_hunt_only_if_it_is_a_faults_evidence(host_of, sandbox, reported):
    host = host_of("crash", "documented", "tested")
    hunt = (await host.grader("crash", TaskForm(faults=3, reported=reported))).task
    assert (await run_suite(sandbox, hunt.served)).value.outcomes == dict.fromkeys(TAX_TESTS, "failed")
    assert "first" not in hunt.served.text("tests/test_orders.py")
    assert hunt.all_tests["tests/test_orders.py"] is hunt.codebase.healthy.files["tests/test_orders.py"]
