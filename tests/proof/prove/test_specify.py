from dataclasses import replace

import pytest

from bugs_buddy.proof.runner import Effort

UNTYPED = """
    class Basket:
        def __init__(self, prices):
            self.prices = prices

    def per_item(basket, extra):
        return (sum(basket.prices) + extra["fee"]) / len(basket.prices)

    def double(n):
        return n + 2
"""


async def test_arguments_are_learned_from_the_calls_that_tests_make(investigate):
    tests = """
        import pytest, lib
        @pytest.fixture
        def basket(): return lib.Basket(list(range(2, 5)))
        def test_it(basket):
            extra = dict(fee=3)
            assert lib.per_item(basket, extra) == 4
    """
    assert (await investigate(UNTYPED, "per_item")).search.valid_inputs == 0
    proof = (await investigate({"lib.py": UNTYPED, "test_lib.py": tests}, "per_item")).proof
    assert proof.inputs == {"basket": "Basket([])", "extra": "{'fee': 0}"}


@pytest.mark.parametrize(
    ("test", "expected"),
    [
        ("def test_it(): assert double(5) == 10", "result == 10"),
        (
            "@pytest.mark.parametrize('n', [2, 5])\ndef test_it(n):\n got = double(n)\n assert got == n * 2",
            "result == 5 * 2",
        ),
        ("class Test(unittest.TestCase):\n def test_it(self):\n  self.assertEqual(double(5), 10)", "result == 10"),
        ("def test_it(): assert double(5) == pytest.approx(10.0)", "math.isclose(result, 10.0"),
    ],
)
async def test_a_failing_test_says_what_its_input_should_give(investigate, test, expected):
    files = {"lib.py": UNTYPED, "test_lib.py": f"import pytest, unittest\nfrom lib import *\n{test}"}
    report = await investigate(files, "double", repair=True)
    assert report.proof.call == "double(n=5)" and report.proof.violated.startswith(expected)
    assert report.status == "confirmed_and_repaired" and "1 of them newly" in report.approved_patches[0].reason


async def test_a_test_that_fails_through_another_function_proves_nothing_about_this_one(investigate):
    tests = "from lib import *\ndef test_it(): assert double(2) == per_item(Basket([1]), {'fee': 0})"
    assert not (await investigate({"lib.py": UNTYPED, "test_lib.py": tests}, "double")).proof


async def test_an_exception_that_a_passing_test_provokes_is_a_refusal(investigate):
    code = "def invert(n: int):\n    return 1 / n"
    tests = "import pytest, lib\ndef test_it():\n    with pytest.raises(ZeroDivisionError): lib.invert(0)"
    assert (await investigate(code, "invert")).proof
    assert not (await investigate({"lib.py": code, "test_lib.py": tests}, "invert")).proof


@pytest.mark.parametrize("shown", ['{"b", "a"}', "{'a', 'b'}\n    ```", "{'b', 'a'}  # in any order"])
async def test_an_example_is_read_as_a_person_reads_it(investigate, shown):
    code = f"def letters(text: str):\n    '''\n    >>> letters('ab')\n    {shown}\n    '''\n    return set(text)"
    report = await investigate(code, "letters")
    assert (report.proof, report.search.examples) == (None, 1)


async def test_probe_strengthens_a_property_until_wrong_variants_break_it_and_confirms_nothing(investigate):
    code = "def clip(n: int, top: int) -> int:\n    if n > top:\n        return top\n    return n if n > 0 else 0"

    async def suggested(**changes):
        effort = replace(Effort(most_properties=100, most_refinements=10), **changes)
        report = await investigate(code, "clip", ["top > 0"], effort=effort)
        assert report.status == "unconfirmed"
        return report.suggestions

    def caught(suggestion):
        return int(suggestion.reason.split("rules out ")[1].split()[0])

    strong, weak = (await suggested())[0], (await suggested(most_refinements=0))[0]
    assert " and " in strong.condition and " and " not in weak.condition and caught(strong) > caught(weak)
    assert not (await investigate(code, "clip", ["top > 0"], [strong.condition])).proof
    assert not await suggested(most_properties=1)
