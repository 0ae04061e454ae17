from bugs_buddy.sandbox.suite import run_suite
from tests.support import workspace


async def test_an_id_holds_no_address_or_path(sandbox):
    tests = """
        import pytest

        @pytest.mark.parametrize("text", [repr(object()), __file__])
        def test_it(text):
            assert text
    """
    run = await run_suite(sandbox, workspace({"test_ids.py": tests}))
    assert set(run.value.outcomes) == {
        f"test_ids.py::test_it[{id}]" for id in ("<object object at 0x...>", "test_ids.py")
    }
