import pytest

from bugs_buddy.languages.python.guest.jobs import RunSnippet
from bugs_buddy.proof.prove.guest.messages import Budget
from bugs_buddy.proof.runner import Effort
from tests.support import workspace

PROOF_ALONE = Effort(search=Budget(inputs=1000, lines=600_000, patience=400, gather=False))
LIB = """
import functools

def halved(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs) // 3
    return wrapper

def make_adder(step: int):
    def add(n: int, times: int = 1) -> int:
        return n - step * times
    return add

class Scale:
    def __init__(self, unit: int):
        self.unit = unit

    def curried(self, n: int):
        def first(n: int):
            def second(extra: int) -> int:
                return self.unit * n - extra
            return second
        return first

def sizes(numbers: list[int]) -> list[int]:
    if not numbers:
        return []
    calls = 0
    def size(n: int) -> int:
        nonlocal calls
        calls += 1
        return n if n > -2 else -n
    def at(index: int) -> int:
        return numbers[index]
    return [size(at(index)) for index in range(len(numbers))]

def shares(parts: list[int]) -> list[float]:
    class Whole:
        def share(self, part):
            return part / sum(parts)
    return [Whole().share(each) for each in parts]
"""
FILES = {"lib.py": LIB, "shop.py": "import lib\n\n@lib.halved\ndef price(n: int) -> int:\n    return n\n"}


@pytest.mark.parametrize(
    ("name", "post", "call", "wrong", "right"),
    [
        ("halved.wrapper", ["result == n // 2"], "price(n=", "// 3", "// 2"),
        ("add", ["result == n + step * times"], "make_adder(step=", "n - step", "n + step"),
        ("second", ["result == self.unit * n + extra"], "Scale(unit=", "n - extra", "n + extra"),
        ("sizes.size", ["result >= 0"], "local_function('sizes', 'size', lambda: sizes(", "n > -2", "n > 0"),
        ("Whole.share", [], "shares(parts=[0])", "sum(parts)", "(sum(parts) or 1)"),
    ],
)
async def test_a_nested_function_is_proved_with_a_test_that_runs(investigate, sandbox, name, post, call, wrong, right):
    proof = (await investigate(FILES, name, post=post, effort=PROOF_ALONE)).proof
    assert proof.call.startswith(call)
    test = RunSnippet("\n".join(proof.test))
    assert not (await sandbox.run(workspace(FILES), test)).value
    assert (await sandbox.run(workspace({**FILES, "lib.py": LIB.replace(wrong, right)}), test)).value


async def test_a_helper_with_no_conditions_gets_only_what_its_function_passes(investigate):
    report = await investigate(FILES, "sizes.at")
    assert report.status == "unconfirmed" and report.search.valid_inputs > 50
    assert "run through sizes" in report.notes[0]


async def test_a_closure_is_repaired(investigate):
    report = await investigate(FILES, "add", post=["result == n + step * times"], repair=True)
    assert "n + step * times" in report.approved_patches[0].diff
