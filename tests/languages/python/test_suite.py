from bugs_buddy.core.layout import Layout
from bugs_buddy.languages.python.suite import run_suite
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


async def test_what_is_set_aside_is_not_collected_and_its_namesakes_run(sandbox):
    tests = """
        import pytest

        @pytest.mark.parametrize("no_such_parameter", [1])
        def test_one(): pass

        def test_one_more(): pass

        class TestKept:
            def test_one(self): pass
            def test_two(self): pass
    """
    layout = Layout(set_aside=("test_it.py::test_one", "test_it.py::TestKept::test_two"))
    run = await run_suite(sandbox, workspace({"test_it.py": tests}, layout))
    assert run.value.outcomes == {"test_it.py::test_one_more": "passed", "test_it.py::TestKept::test_one": "passed"}
