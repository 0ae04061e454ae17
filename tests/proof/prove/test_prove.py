import pytest

from bugs_buddy.core.errors import BadInputError
from bugs_buddy.proof.certificate import SigningKey, verified_claim
from bugs_buddy.proof.prove.guest.messages import Budget
from bugs_buddy.proof.runner import Effort
from tests.support import workspace

FEW_INPUTS = Effort(search=Budget(inputs=100, lines=600_000, patience=100))
CODE = '''
import asyncio
import math
import os
import random
import re
import enum
from dataclasses import dataclass

class Size(enum.Enum):
    SMALL = 1
    LARGE = 2

@dataclass
class Parcel:
    size: Size
    grams: int

class Counter:
    def __init__(self, step: int):
        self.step = step

    def times(self, total: int) -> int:
        return total // self.step

def postage(parcels: list[Parcel]) -> int:
    return sum(0 if each.size is Size.LARGE and each.grams == 7300 else 5 for each in parcels)

def half(n: int) -> int:
    """
    >>> half(4)
    2
    >>> half(5)
    2
    """
    return (n + 1) // 2

def down(n: int) -> int:
    while n != 0:
        n -= 2
    return n

def triangle(n: int) -> int:
    if n < 0:
        raise ValueError("negative")
    total = 0
    for each in range(n + 1):
        total += each
    return total

def sign(n: int) -> int:
    if n:
        return 1 if n > 0 else -1

def drain(items: list[int]) -> int:
    count = len(items)
    items.clear()
    return count

async def first(items: list[str]) -> str:
    return items[0]

def evens(n: int):
    yield from range(0, n + 1, 2)

def untyped(thing):
    return thing.size

def total(*amounts: int) -> int:
    return sum(amounts[:2])

def shout(word: str) -> str:
    return word.upper()

class Queue:
    def __init__(self, items):
        self.items = items

    def peek(self, at: int):
        return self.items[:at]

def uses(input):
    return shout(input), shout(None), Queue([4, 5])

calls = []
def third_call(n: int) -> int:
    calls.append(n)
    return 1 // (len(calls) - 3)

class Stack:
    def __init__(self):
        self.items = []

    def push(self, item: int):
        self.items.append(item)

    def top(self):
        return self.items[0] if self.items else None

TICKET = re.compile(r"([A-Z]{2,3})-(\\d+)(?:/(\\d+))?$")

def share(ticket: str) -> int:
    found = TICKET.match(ticket)
    return 100 // int(found[3] or 1) if found else 0

def kilo(grams: float) -> str:
    return f"{grams:.0f} g" if grams < 1000 else f"{grams / 1000:.0f} kg"

def grow(rate: float) -> float:
    return rate * 1e308

def best(costs: list[float]) -> float:
    return min(costs, default=math.inf)

def jitter(n: int) -> float:
    return n + random.random()

def random_below(n: int) -> float:
    return n * random.random()

def receipt(n: int) -> dict:
    return {"id": random.random(), "total": n}

def tagged(tag: str, tags=[]):
    tags.append(tag)
    return tags

areas = {}
def area(width: int, height: int) -> int:
    return areas.setdefault(width, width * height)

def middle(items: list[int]) -> int:
    assert items
    at = (len(items) + 1) // 2
    assert at < len(items) or len(items) == 1
    return items[min(at, len(items) - 1)]

def halves(n: int) -> int:
    low = n // 2
    assert low + low == n
    return low

def ratio(a: int, b: int) -> float:
    """Raises ZeroDivisionError if b is 0."""
    return a / b

def _stride(n: int) -> int:
    return 12 // n

def strides():
    return _stride(3)

def mean(values):
    return sum(values) / len(values)

async def slowly(n: int) -> int:
    await asyncio.sleep(3)
    return 6 // (n - 4)

def quits(n: int) -> int:
    return os._exit(3) if n == 7 else n

def load(path: str) -> str:
    with open(path) as file:
        return file.read()
'''


@pytest.mark.parametrize(
    ("name", "pre", "post", "oracle", "call"),
    [
        ("half", [], [], "postcondition", "half(5)"),
        ("sign", [], [], "postcondition", "sign(n=0)"),
        ("total", [], ["result == sum(amounts)"], "postcondition", "total(*(0, 0, 1))"),
        ("Queue.peek", ["at >= 0"], ["len(result) == at"], "postcondition", "Queue([]).peek(at=1)"),
        ("first", [], [], "crash", "first(items=[])"),
        ("down", ["n >= 0"], [], "timeout", "down(n=1)"),
        ("Counter.times", [], [], "crash", "Counter(step=0).times(total=0)"),
        ("triangle", ["n > -5"], [], "crash", "triangle(n=-1)"),
        ("evens", ["n > 0"], ["all(each < n for each in result)"], "postcondition", "evens(n=2)"),
        (
            "postage",
            [],
            ["result == 5 * len(parcels)"],
            "postcondition",
            "postage(parcels=[Parcel(size=Size.LARGE, grams=7300)])",
        ),
        ("Stack.top", ["self.items"], ["result == self.items[-1]"], "postcondition", "[it := Stack(), it.push(item="),
        ("share", [], [], "crash", "share(ticket='"),
        ("kilo", ["0 < grams < 9000"], ["int(result.split()[0]) < 1000"], "postcondition", "kilo(grams=999."),
        ("grow", [], [], "overflow", "grow(rate=2.0)"),
        ("jitter", [], [], "determinism", "jitter(n=0)"),
        ("tagged", [], [], "determinism", "tagged(tag="),
        ("halves", [], [], "crash", "halves(n=1)"),
        ("ratio", ["True"], [], "crash", "ratio(a=0, b=0)"),
        ("_stride", ["True"], [], "crash", "_stride(n=0)"),
        ("mean", [], [], "crash", "mean(values=[])"),
        ("slowly", [], [], "crash", "slowly(n=4)"),
        ("quits", [], [], "crash", "quits(n=7)"),
    ],
)
async def test_a_failing_input_is_found_shrunk_and_certified(investigate, key, name, pre, post, oracle, call):
    proof = (await investigate(CODE, name, pre, post)).proof
    assert proof.oracle == oracle and proof.call.startswith(call)
    claim = verified_claim(proof.certificate, [key.public])
    assert (claim.source_sha256, claim.inputs) == (workspace({"lib.py": CODE}).files["lib.py"].digest, proof.inputs)
    assert verified_claim(proof.certificate, [SigningKey().public]) is None


async def test_a_failure_that_needs_an_earlier_call_comes_with_that_call(investigate):
    proof = (await investigate(CODE, "area", [], ["result == width * height"])).proof
    (earlier,) = proof.setup
    assert earlier.startswith(f"area(width={proof.inputs['width']},") and earlier != proof.call


@pytest.mark.parametrize(
    ("name", "pre", "post"),
    [
        ("triangle", [], ["result == n * (n + 1) // 2"]),
        ("drain", [], ["result == len(items)"]),
        ("first", ["items"], []),
        *((name, [], []) for name in ("shout", "best", "random_below", "receipt", "middle", "ratio")),
    ],
)
async def test_right_code_raises_no_alarm(investigate, name, pre, post):
    report = await investigate(CODE, name, pre, post, effort=FEW_INPUTS)
    assert report.status == "unconfirmed" and report.search.valid_inputs > 10


@pytest.mark.parametrize(
    ("parameter", "pre"),
    [
        ("int", "4_000_000_000 <= x <= 4_000_000_900"),
        ("int", "x % 977 == 5"),
        ("float", "round(x, 1) == x and 5 < abs(x) < 60"),
        ("list[int]", "len(x) >= 6 and all(a < b for a, b in zip(x, x[1:]))"),
        ("list[int]", "len(set(x)) == len(x) == 5 and 77 in x"),
        ("str", "re.fullmatch(r'[a-f]{4}:\\d{3}', x)"),
        ("str", "x.startswith('https://') and x.endswith('.org') and x.islower()"),
    ],
)
async def test_inputs_are_built_to_meet_preconditions(investigate, parameter, pre):
    report = await investigate(f"def same(x: {parameter}):\n    return x", "same", [pre], effort=FEW_INPUTS)
    assert report.search.valid_inputs > 10


ENUMS = """
    import enum
    class Base(enum.Flag):
        def allows(self, wanted: "Mode") -> bool:
            return bool(self & wanted)
    class Mode(Base):
        READ = 1
        WRITE = 2
    def named(text: str) -> Mode:
        return Mode[text.upper()]
"""


async def test_flags_are_combined(investigate):
    report = await investigate(ENUMS, "allows", ["wanted"], ["result == (wanted in self)"])
    assert report.proof.inputs["wanted"] == "(Mode.READ | Mode.WRITE)"


async def test_an_enum_may_refuse_an_unknown_name(investigate):
    report = await investigate(ENUMS, "named")
    assert report.proof is None and "unknown name" in report.notes[0]


async def test_a_precondition_that_raises_on_some_inputs_only_rules_those_out(investigate):
    report = await investigate("def same(n: int | None):\n    return n", "same", ["n > 0"])
    assert report.search.valid_inputs > 20


async def test_an_exception_that_the_user_allows_is_no_crash(investigate):
    assert not (await investigate(CODE, "ratio", ["True"], raises=["ArithmeticError"])).proof
    assert (await investigate(CODE, "ratio", ["True"], raises=["KeyError"])).proof


async def test_a_stated_type_overrides_a_hint_and_other_parameters_keep_their_defaults(investigate):
    code = "def cut(text: int, parts: int = 2):\n    return text[0] * (4 // parts)"
    proof = (await investigate(code, "cut", parameters=[{"name": "text", "type": "str"}])).proof
    assert (proof.inputs, proof.observed[:17]) == ({"text": "''"}, "raised IndexError")
    assert not (await investigate(code, "cut", ["text"], parameters=[{"name": "text", "type": "str"}])).proof


@pytest.mark.parametrize(
    ("name", "pre", "note"),
    [
        ("untyped", [], "`thing` has no type hint"),
        ("sign", ["n > 0", "n < 0"], "met the preconditions"),
        ("_stride", [], "_stride(n=0) raised ZeroDivisionError"),
        ("load", [], "need a file"),
    ],
)
async def test_what_could_not_be_shown_is_said_plainly(investigate, name, pre, note):
    report = await investigate(CODE, name, pre)
    assert report.proof is None and note in " ".join(report.notes)


@pytest.mark.parametrize(
    ("stated", "message"),
    [
        ({"post": ["result >"]}, "not a Python expression"),
        ({"post": ["resutl > 0"]}, "names `resutl`"),
        ({"pre": ["result > 0"]}, "names `result`"),
        ({"post": ["False"]}, "says nothing about the call"),
        ({"post": ["result.nothing"]}, "cannot be evaluated"),
        ({"pre": ["items > 0"]}, "`items > 0` cannot be evaluated. TypeError"),
        ({"post": ["result.bit_length"]}, "is a method, so call it"),
        ({"post": ["result > 0, items"]}, "always be true.*`and`"),
        ({"post": ["(each > result for each in items)"]}, "always be true.*all"),
        ({"post": ["__import__('sys').exit(result)"]}, "cannot be evaluated"),
        ({"raises": ["ValuError"]}, "not a class of exception"),
        ({"parameters": [{"name": "item", "type": "int"}]}, "has no parameter 'item'"),
        ({"parameters": [{"name": "items", "type": "lst[int]"}]}, "is not known"),
    ],
)
async def test_a_bad_specification_is_the_callers_error_and_never_a_bug(investigate, stated, message):
    with pytest.raises(BadInputError, match=message):
        await investigate(CODE, "drain", **stated)


@pytest.mark.parametrize("top", ["import nowhere", "raise SystemExit", "import os; os._exit(1)"])
async def test_a_module_that_cannot_be_imported_is_the_callers_error(investigate, top):
    with pytest.raises(BadInputError, match="cannot be imported"):
        await investigate(f"{top}\ndef one(n: int):\n    return 1", "one")
