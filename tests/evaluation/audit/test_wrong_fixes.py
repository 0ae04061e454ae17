from bugs_buddy.env.grading.witness import run_witness
from bugs_buddy.evaluation.audit.functions import LocatedFunction
from bugs_buddy.evaluation.audit.wrong_fixes import plausible_fixes, under_condition
from bugs_buddy.languages.callgraph import Symbol
from tests.support import workspace


def test_conditional_fix_is_right_where_its_condition_holds_and_buggy_elsewhere():
    right, buggy = (
        LocatedFunction.find(workspace({"m.py": f"def f(a):\n    return {value}\n"}), Symbol("m.py", "f"), set())
        for value in ("a + 1", "a - 1")
    )
    module = {}
    exec(under_condition(right, buggy, "a < limit", "limit = 10").text("m.py"), module)
    assert [module["f"](a) for a in (9, 10)] == [10, 9]


async def test_plausible_fixes_pass_the_example_and_are_not_the_reference(audited):
    fixes, task = await plausible_fixes(audited), audited.task
    kinds = [fix.kind for fix in fixes]
    assert len(set(kinds[: len(set(kinds))])) == len(set(kinds)) > 1  # The first few hold every kind.
    assert all(fix.files.changed_since(task.reference) for fix in fixes)
    for fix in fixes[:6]:
        assert (await run_witness(audited.sandbox, fix.files, task.record.witness)).value.error is None
    assert [fix.files.digest for fix in await plausible_fixes(audited)] == [fix.files.digest for fix in fixes]
