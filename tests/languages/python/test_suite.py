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


async def test_every_built_in_fixture_works(sandbox):
    tests = """
        import logging, os, warnings

        def test_paths(tmpdir, tmpdir_factory, tmp_path):
            tmpdir.join("a").write("b")
            assert (tmp_path / "a").read_text() == "b" and tmpdir_factory.mktemp("c").isdir()

        def test_cache(cache, pytestconfig):
            cache.set("a/b", [1])
            assert pytestconfig.cache.get("a/b", None) == [1]

        def test_capture(capfd, caplog, recwarn):
            os.write(1, b"a"), logging.warning("b"), warnings.warn("c")
            assert (capfd.readouterr().out, caplog.messages, len(recwarn)) == ("a", ["b"], 1)

        def test_reports(record_property, record_testsuite_property, record_xml_attribute, worker_id, request):
            record_property("a", 1), record_testsuite_property("b", 2), record_xml_attribute("c", 3)
            assert request.node.user_properties == [("a", 1)]

        def test_pytester(testdir, pytester):
            testdir.makepyfile("def test_inner(tmpdir): pass\\ndef test_other(): assert 0")
            pytester.runpytest().assert_outcomes(passed=1, failed=1)

        def test_subtests(subtests):
            for n in range(2):
                with subtests.test(n=n):
                    assert n
    """
    run = await run_suite(sandbox, workspace({"test_it.py": tests, "conftest.py": "pytest_plugins = 'pytester'"}))
    assert (run.value.having("failed"), len(run.value.having("passed"))) == ({"test_it.py::test_subtests"}, 5), (
        run.output
    )


async def test_a_filter_for_a_warning_that_does_not_exist_leaves_the_other_filters_working(sandbox):
    config = "[pytest]\nfilterwarnings =\n  error\n  ignore::absent.Warning\n  ignore::pytest.PytestRemovedIn4Warning"
    tests = "import warnings\ndef test_quiet(): pass\ndef test_warns(): warnings.warn('a')"
    run = await run_suite(
        sandbox, workspace({"pytest.ini": config, "test_it.py": tests}, Layout(pytest_config="pytest.ini"))
    )
    assert run.value.outcomes == {"test_it.py::test_quiet": "passed", "test_it.py::test_warns": "failed"}


async def test_a_suite_may_leave_more_on_disk_than_a_snippet(sandbox):
    tests = """
        import pytest

        @pytest.mark.parametrize("number", range(5))
        def test_large(number, tmp_path):
            with (tmp_path / "file").open("wb") as file:
                file.truncate(16 << 20)
    """
    assert (await run_suite(sandbox, workspace({"test_large.py": tests}))).output.endswith("5 passed")
