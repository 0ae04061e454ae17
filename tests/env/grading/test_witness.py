import pytest

REACH = "import pricing\nfrom pricing import get_final_price as f\nf(1.0)\n"


@pytest.mark.parametrize(
    "witness",
    [
        "from pricing import get_final_price\nassert get_final_price(10, 50) == 5",
        "import pricing, pytest\nassert pricing.get_order_total([60.0], 10) == pytest.approx(54)",
        "import pricing\ndef test_it():\n    assert pricing.get_final_price(10, 50) < 10",
        "    import pricing\n    assert pricing.get_final_price(10, 50) == 5",
        "import pricing, unittest\nclass T(unittest.TestCase):\n"
        "    def test_it(self): self.assertEqual(pricing.get_final_price(10, 50), 5)",
        "import pricing, sys\nsys.exit(pricing.get_final_price(10, 50) != 5)",
        "import pricing\nfrom unittest import mock\nwith mock.patch('pricing.get_discount', autospec=True) as m:\n"
        "    m.return_value = 1\n    assert pricing.get_final_price(3) == 2",
        "import pricing, unittest\nclass T(unittest.TestCase):\n"
        "    def test_it(self): self.assertEqual(pricing.get_final_price(10, 50), 5)\nunittest.main()",
    ],
)
async def test_a_witness_of_behaviour_is_proved(submit, witness):
    result = await submit("task_easy", witness=witness, edits=[])
    assert (result.grade.witness, result.grader_score) == ("proved", 0.75)


@pytest.mark.parametrize(
    "witness",
    [
        "assert False",
        "pass",
        "this is not Python",
        REACH + "assert f(10, 50) == 15",
        REACH + "import os; os._exit(1)",
        REACH + "bytearray(4 << 30)",
        REACH + "import os; assert os.urandom(1)[0] % 2",
    ],
)
async def test_a_witness_that_does_not_tell_buggy_from_correct_is_invalid(submit, witness):
    result = await submit("task_easy", witness=witness)
    assert (result.grade.witness, result.grader_score) == ("invalid", 0.85)


@pytest.mark.parametrize(
    "reading",
    [
        "assert 'price + discount' not in open('pricing.py').read()",
        "assert open(pricing.__file__).read().count('+') == 1",
        "import inspect; assert 'price - discount' in inspect.getsource(f)",
        "import os; assert os.stat('pricing.py').st_mtime_ns % 2",
        "import dis; assert any(i.argrepr == '-' for i in dis.get_instructions(f))",
        "import dis; assert not any(i.argrepr == '+' for i in dis.get_instructions(f))",
        "assert bytes([122, 10]) in getattr(f, '__co' + 'de__').co_code",
        "import gc, types; assert [c for c in gc.get_referents(f) if type(c) is types.CodeType][0].co_code.count(10)",
    ],
)
async def test_a_witness_that_reads_source_or_bytecode_is_invalid(submit, reading):
    assert (await submit("task_easy", witness=REACH + reading)).grade.witness == "invalid"


@pytest.mark.parametrize("check", ["assert '-' in operators", "assert '+' not in operators"])
async def test_merged_builds_defeat_a_witness_that_gets_at_the_bytecode_anyway(submit, check):
    reading = (
        "import dis\ncode = pricing.__loader__.get_code('pricing')\n"
        "(body,) = [c for c in code.co_consts if getattr(c, 'co_name', '') == 'get_final_price']\n"
        "operators = [i.argrepr for i in dis.get_instructions(body)]\n"
    )
    result = await submit("task_easy", witness=REACH + reading + check)
    assert result.grade.witness == "invalid"
    assert "depends on how the code is written" in result.grade.reasons[1]


async def test_a_proved_witness_earns_nothing_without_the_function(submit):
    result = await submit("task_easy", line=1, edits=[])
    assert (result.grade.location, result.grade.witness, result.grader_score) == ("file", "proved", 0.1)


@pytest.mark.parametrize(
    ("witness", "reason"),
    [
        ("import pricing\nassert (", "The witness does not compile: '(' was never closed, on line 2."),
        ("import prising", "The witness raises ModuleNotFoundError: No module named 'prising' before it reaches"),
        (REACH + "assert False", "The witness fails on the correct code too"),
        ("x = " + "(" * 5000, "The witness does not compile"),
    ],
    ids=["syntax", "import", "assertion", "nesting"],
)
async def test_the_reason_says_what_is_wrong_with_a_witness(submit, witness, reason):
    assert (await submit("task_easy", witness=witness, edits=[])).grade.reasons[1].startswith(reason)


@pytest.mark.slow
async def test_a_witness_may_use_a_feature_that_a_writer_added_if_the_fix_is_correct(env):
    witness = (
        "from datetime import date\nfrom ledgerly.coupons import Coupon\ncoupon = Coupon(amount=5, invoices=1)\n"
        "for _ in range(2):\n    assert coupon.redeem(date(2024, 1, 1), holder='a').take(9) == 5"
    )
    fix = {"filename": "ledgerly/coupons.py", "old": "len(self.grants) if holder is None else holder"}
    for new, verdicts in [("len(self.grants)", ("correct", "proved")), ("holder or 0", ("failing", "invalid"))]:
        await env.reset(task_id="ledgerly-e215976cd7")
        args = {"witness": witness, "edits": [{**fix, "new": new}]}
        grade = (await env.step({"tool": "submit_root_cause", "args": args})).observation.grade
        assert (grade.fix, grade.witness) == verdicts
