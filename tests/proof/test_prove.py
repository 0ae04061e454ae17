import pytest

from bugs_buddy.errors import BadInputError
from bugs_buddy.proof.certificate import SigningKey, verified_claim
from bugs_buddy.proof.prove import Specification, prove
from bugs_buddy.source.callgraph import call_graph
from tests.support import workspace

KEY = SigningKey()
CODE = workspace(
    {
        "lib.py": '''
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
        ''',
    }
)


async def finding(sandbox, name, pre=(), post=()):
    specification = Specification(preconditions=pre, postconditions=post)
    return await prove(sandbox, CODE, call_graph(CODE).find_one(name), specification, KEY)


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
    ],
)
async def test_a_failing_input_is_found_shrunk_and_certified(sandbox, name, pre, post, oracle, call):
    found = await finding(sandbox, name, pre, post)
    assert (found.failure.oracle, found.failure.call) == (oracle, call)
    assert verified_claim(found.certificate, [KEY.public]).source_sha256 == CODE.digest
    assert verified_claim(found.certificate, [SigningKey().public]) is None


@pytest.mark.parametrize(
    ("name", "pre", "post"),
    [
        ("triangle", [], ["result == n * (n + 1) // 2"]),
        ("drain", [], ["result == len(items)"]),
        ("first", ["items"], []),
        ("shout", [], []),
    ],
)
async def test_right_code_raises_no_alarm(sandbox, name, pre, post):
    found = await finding(sandbox, name, pre, post)
    assert found.failure is None and found.valid_inputs > 20


@pytest.mark.parametrize(
    ("name", "pre", "note"),
    [
        ("untyped", [], "`thing` has no type hint"),
        ("sign", ["n > 0", "n < 0"], "met the preconditions"),
        ("third_call", [], "not in a fresh sandbox"),
    ],
)
async def test_what_could_not_be_shown_is_said_plainly(sandbox, name, pre, note):
    found = await finding(sandbox, name, pre)
    assert found.failure is None and note in found.note


@pytest.mark.parametrize(
    ("pre", "post", "message"),
    [
        ([], ["result >"], "not a Python expression"),
        ([], ["resutl > 0"], "names `resutl`"),
        (["result > 0"], [], "names `result`"),
        ([], ["False"], "says nothing about the call"),
        ([], ["result.nothing"], "cannot be evaluated"),
    ],
)
async def test_a_bad_condition_is_the_callers_error_and_never_a_bug(sandbox, pre, post, message):
    with pytest.raises(BadInputError, match=message):
        await finding(sandbox, "drain", pre, post)
