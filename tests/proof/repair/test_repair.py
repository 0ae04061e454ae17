import pytest

from bugs_buddy.languages.callgraph import Symbol
from bugs_buddy.proof.classify.classifier import Classifier
from bugs_buddy.proof.classify.shape import DELETION, SPECIAL_CASE, shape_of
from bugs_buddy.proof.prove.search import prove
from bugs_buddy.proof.prove.specify import specify
from bugs_buddy.proof.runner import Effort
from bugs_buddy.proof.specification import Specification
from tests.support import workspace


def added(patch):
    return [line[1:].strip() for line in patch.diff.splitlines()[2:] if line.startswith("+")]


@pytest.mark.parametrize(
    ("code", "post", "lines"),
    [
        ("def f(age: int):\n    return age  >  18  # adult", "result == (age >= 18)", ["return age  >=  18  # adult"]),
        ("def f(a: int, b: int):\n    return a + b / 2", "2 * result == a + b", ["return (a + b) / 2"]),
        ("def f(hours: int):\n    return hours * 360", "result == hours * 60 * 60", ["return hours * 3600"]),
        ("def f(low: int, high: int):\n    return high - high", "result + low == high", ["return high - low"]),
        (
            "def f(xs: list[int]):\n    return any(x > 0 for x in xs)",
            "result == (min(xs, default=1) > 0)",
            ["return all(x > 0 for x in xs)"],
        ),
        (
            "def f(xs: list[int]) -> float:\n    return sum(xs) / len(xs)",
            "result * len(xs) - sum(xs) < 1",
            ["if not xs:", "return 0.0"],
        ),
        (
            "def f(n: int | None):\n    return n or 10",
            "result == (10 if n is None else n)",
            ["return n if n is not None else 10"],
        ),
        (
            "def f(x: int, seen=[]):\n    seen.append(x)\n    return seen",
            "True",
            ["def f(x: int, seen=None):", "if seen is None:", "seen = []"],
        ),
        (
            "def f(n: int):\n    k = 0\n    while k * k < n < 99:\n        last = k\n    return k",
            "n > 98 or result**2 >= n",
            ["k += 1"],
        ),
        ("LIMIT = 9\ndef f(n: int):\n    return min(n, LIMIT)", "result == min(n, 10)", ["LIMIT = 10"]),
        ("def f(a: int, b: int):\n    return b - a + 1", "a + result == b", ["return b - a"]),
    ],
)
async def test_each_kind_of_slip_is_repaired_in_the_files_own_format(investigate, code, post, lines):
    report = await investigate(code + "\n", "f", [], [post], repair=True)
    assert report.status == "confirmed_and_repaired" and added(report.approved_patches[0]) == lines


async def test_a_fault_in_a_callee_in_another_file_is_ranked_first_and_repaired_there(investigate):
    files = {
        "shop/__init__.py": "",
        "shop/fees.py": """
            class Fees:
                def of(self, cents):
                    if cents < 500:
                        return cents - 30
                    return cents
        """,
        "shop/cart.py": "from .fees import Fees\ndef total(cents: int):\n    due = Fees().of(cents)\n    return due\n",
    }
    report = await investigate(files, "total", ["cents >= 0"], ["result == cents + 30 * (cents < 500)"], repair=True)
    assert (report.suspects[0].file, report.suspects[0].line) == ("shop/fees.py", 4)
    assert added(report.approved_patches[0]) == ["return cents + 30"]


@pytest.mark.parametrize("fee", ["- 1", "+ 5"])
async def test_a_method_is_repaired_though_that_changes_the_objects_that_have_been_through_it(investigate, fee):
    code = f"""
        class Account:
            def __init__(self, balance: int):
                self.balance = balance
            def withdraw(self, amount: int) -> int:
                if amount > 20:
                    self.balance -= amount {fee}
                else:
                    self.balance -= amount
                return self.balance
    """
    pre, post = ["0 < amount <= self.balance"], ["result == self.balance - amount - (amount > 20)"]
    report = await investigate(code, "withdraw", pre, post, repair=True)
    assert added(report.approved_patches[0]) == ["self.balance -= amount + 1"]


@pytest.mark.parametrize(
    ("code", "post"),
    [
        ("RATE = 2\ndef f(n: int):\n    return RATE * RATE * RATE * n", "result == n * RATE"),
        ("def fee(n):\n    return n // 10\ndef f(n: int):\n    return fee(n) * fee(n) * fee(n)", "result == fee(n)"),
        (
            "from enum import IntEnum\nclass Day(IntEnum):\n    FRI = 4\n    SAT = 5\n    SUN = 6\n"
            "def f(day: Day):\n    return day > Day.SAT",
            "result == (day.name != 'FRI')",
        ),
    ],
)
async def test_a_patch_that_changes_what_the_condition_means_is_not_approved(investigate, code, post):
    report = await investigate(code + "\n", "f", [], [post], repair=True, effort=Effort(most_patches_tested=8))
    assert report.proof and {each.line for each in report.approved_patches} <= {code.count("\n") + 1}


async def test_a_bug_that_no_small_patch_mends_is_still_proved(investigate):
    report = await investigate("def f(n: int):\n    return n\n", "f", [], ["result == n**3 - 7 * n + 2"], repair=True)
    assert (report.status, report.approved_patches) == ("confirmed_no_repair", []) and report.search.candidate_patches


PAGES = "def pages(total: int, size: int) -> int:\n    return {}\n"
BUGGY = "total // size + 1"


@pytest.fixture
def judge(runner):
    async def judge(patch, post, tests=None):
        code = workspace({"lib.py": PAGES.format(BUGGY), **({"test_lib.py": tests} if tests else {})})
        stated = Specification(preconditions=["total >= 0", "size > 0"], postconditions=[post])
        specified = await specify(runner, code, Symbol("lib.py", "pages"), stated)
        outcome = await prove(runner, specified, runner.effort.search, [], use_engines=False)
        return await Classifier(runner, specified, outcome).judge(code.with_text("lib.py", PAGES.format(patch)))

    return judge


EXACT, LOOSE = "(result - 1) * size < total <= result * size", "total or not result"


@pytest.mark.parametrize("patch", ["-(-total // size)", "total // size + (1 if total % size else 0)"])
async def test_a_right_patch_is_approved_however_it_is_written(judge, patch):
    assert (await judge(patch, EXACT)).approved


@pytest.mark.parametrize(
    ("patch", "post", "reason"),
    [
        ("total //", EXACT, "does not compile"),
        (f"{BUGGY} if total else 0", EXACT, "Overfitted"),
        (f"-(-total // size) if total != 73519 else {BUGGY} + 5", EXACT, "total=73519"),
        ("0", LOOSE, "passed before"),
        (f"0 if total in (0, 48611) else {BUGGY}", LOOSE, "total=48611"),
    ],
)
async def test_a_patch_that_only_fits_the_known_inputs_is_rejected_with_the_reason(judge, patch, post, reason):
    judgement = await judge(patch, post)
    assert not judgement.approved and reason in judgement.reason


async def test_a_patch_that_breaks_a_passing_test_is_rejected(judge):
    judgement = await judge("-(-total // size)", EXACT, "from lib import *\ndef test_old(): assert pages(4, 2) == 3")
    assert not judgement.approved and "test_lib.py::test_old" in judgement.reason


@pytest.mark.parametrize(
    ("body", "flags"),
    [
        ("check(a)\n    return a - b", []),
        ("check(a)\n    return 0 if a == 417 else a + b", [SPECIAL_CASE]),
        ("check(a)\n    return 0 if a == 0 else a + b", []),
        ("return a + b", [DELETION]),
        ("check(a)\n    return a", [DELETION]),
        ("try:\n        check(a)\n    except Exception:\n        pass\n    return a + b", [DELETION]),
    ],
)
def test_the_vector_flags_special_cases_and_deletions(body, flags):
    before = "def f(a, b):\n    check(a)\n    return a + b\n"
    assert shape_of(before, f"def f(a, b):\n    {body}\n", ["417", "0"]).flags == flags
