"""Scripts and examples for application code: async calls, temporary files, commands and test clients."""

import importlib.metadata
import subprocess
import sys
from dataclasses import replace

import pytest

from bugs_buddy.checks.behaviour import disagreements, expected_behaviour, replay
from bugs_buddy.checks.guest.literals import literals_in
from bugs_buddy.core.layout import Layout
from bugs_buddy.env.grading.example import as_script
from bugs_buddy.factory.bug_sources.diff import fault_in
from bugs_buddy.factory.guest.jobs import TraceScripts
from bugs_buddy.factory.projects.parts import parts_of
from bugs_buddy.factory.projects.recording import codebase_for, record, scripts_reaching
from bugs_buddy.factory.steps import checks
from bugs_buddy.factory.steps.served_tests import failing_tests
from tests.factory.index import serving
from tests.support import diff_of, workspace

NOTES = workspace(
    {
        "notes/__init__.py": """
            import asyncio, os, sys
            from pathlib import Path

            def shorten(source, target):
                width = int(os.environ.get("WIDTH", "40"))
                Path(target).write_text(Path(source).read_text()[:width])

            def main(words):
                if not words:
                    sys.exit(2)
                print("words:", len(words))

            def doubled(number):
                return number * 2

            async def evens(limit):
                for number in range(0, limit, 2):
                    yield number

            class Pool:
                def __init__(self):
                    self.done, self._loop = [], asyncio.get_running_loop()

                async def __aenter__(self):
                    self._tasks = []
                    return self

                async def __aexit__(self, *_):
                    await asyncio.gather(*self._tasks)

                def put(self, job):
                    self._tasks.append(self._loop.create_task(self._work(job)))

                async def _work(self, job):
                    self.done.append(job + 1)
        """,
        "notes/testing.py": "def assert_close(one, other):\n    assert abs(one - other) < 0.1\n",
        "test_notes.py": """
            import unittest, pytest
            from notes import Pool, doubled, evens, main, shorten
            from notes.testing import assert_close

            def test_shorten(tmp_path, monkeypatch):
                monkeypatch.setenv("WIDTH", "3")
                (tmp_path / "in.txt").write_text("abcdef")
                shorten(tmp_path / "in.txt", f"{tmp_path}/out.txt")

            def test_tmpdir(tmpdir, monkeypatch):
                tmpdir.mkdir("old").join("in.txt").write("xy")
                monkeypatch.chdir(tmpdir)
                shorten("old/in.txt", tmpdir.join("out.txt"))

            def test_main():
                main(["a", "b"])
                with pytest.raises(SystemExit):
                    main([])

            def test_doubled():
                assert_close(doubled(4), 8)

            class TestAsync(unittest.IsolatedAsyncioTestCase):
                async def test_evens(self):
                    self.assertEqual([each async for each in evens(5)], [0, 2, 4])

                async def test_pool(self):
                    async with Pool() as pool:
                        pool.put(1)
                    self.assertEqual(pool.done, [2])
        """,
    }
)
TOOL = workspace(
    {
        "tool/__init__.py": "",
        "tool/__main__.py": """
            import sys

            def main():
                print(sys.stdin.read() * int(sys.argv[1]))

            if __name__ == "__main__":
                main()
        """,
        "test_tool.py": """
            import subprocess, sys

            def test_module():
                assert subprocess.check_output([sys.executable, "-m", "tool", "2"], input="a", text=True) == "aa\\n"

            def test_installed():
                assert subprocess.run(["tool", "1"], input="b", text=True, capture_output=True).stdout == "b\\n"
        """,
    },
    Layout(needs_session=True, commands=("tool=tool.__main__:main",)),
)
SERVICE = {
    "service.py": """
        from starlette.applications import Starlette
        from starlette.responses import JSONResponse
        from starlette.routing import Route

        def half(request):
            if request.path_params["number"] % 2:
                return JSONResponse({"detail": "It is odd"}, 400)
            return JSONResponse({"half": request.path_params["number"] // 2})

        app = Starlette(routes=[Route("/half/{number:int}", half)])
    """,
    "test_service.py": """
        from starlette.testclient import TestClient
        from service import app

        def test_even():
            with TestClient(app) as client:
                assert client.get("/half/8").json() == {"half": 4}

        def test_odd():
            assert TestClient(app).get("/half/3").json()["detail"]
    """,
}
STOP = "_4 = asyncio.current_task().cancel()"
LITTLE_EFFORT = replace(checks.FROM_TESTS, work=3000, rounds=1, tries=8, mutants=0, direct_scripts=0)


def changed(project, path, old, new):
    return project.with_text(path, project.text(path).replace(old, new))


async def example_of(sandboxes, project, path, old, new):
    codebase = await codebase_for(sandboxes.main, None, "project", project)
    fault = fault_in(project, diff_of(project, path, old, new))
    failing = await failing_tests(sandboxes.main, fault.served)
    return (await checks.by_scripts(sandboxes, codebase, fault, failing)).found.examples[0]


def passes(project, code, folder):
    project.write_to(folder)
    done = subprocess.run(
        [sys.executable, "-B", "-c", code], cwd=folder, env={"TMPDIR": str(folder)}, capture_output=True
    )
    return done.returncode == 0


async def test_scripts_make_their_own_files_and_call_no_helper(sandbox):
    scripts = await record(sandbox, NOTES)
    text = "\n".join(step for script in scripts for step in script)
    assert len(scripts) == 6 and "assert_close" not in text and "pytest" not in text
    behaviours = (await replay(sandbox, NOTES, scripts)).value
    assert [step for each in behaviours for step in each.steps if step[0] != "gave"] == [["raised", "SystemExit(2)"]]
    written = [held for each in behaviours for reading, held in each.state.items() if "out.txt')" in reading]
    assert written == ["abc", "xy"]


async def test_a_call_on_what_a_descriptor_gives_is_a_step(sandbox):
    library = """
        class Manager:
            def __get__(self, instance, owner):
                return owner.__dict__["_rows"]

        class Loan:
            objects, _rows = Manager(), []
    """
    test = "from loans import Loan\ndef test_it():\n    Loan.objects.append(4)\n"
    (script,) = await record(sandbox, workspace({"loans.py": library, "test_loans.py": test}))
    assert script[1:] == ["_1 = Loan.objects", "_2 = _1.append(4)"]


@pytest.mark.parametrize("needs_session", [False, True])
async def test_a_script_finds_nothing_that_the_last_one_left(sandbox, needs_session):
    project = workspace({"kept.txt": "kept"}, Layout(needs_session=needs_session))
    start = ["import os, tempfile", "from pathlib import Path", "from tempfile import mkdtemp"]
    looking = [*start, "_1 = os.listdir(), os.listdir(Path.home()), os.getenv('A'), Path('kept.txt').read_text()"]
    leaving = ["Path('kept.txt').write_text('')", "Path('new').mkdir()", "Path.home().joinpath('.rc').touch()"]
    moving = ["_1 = mkdtemp()", "os.chdir(_1)", "os.environ.update(A='1')"]
    scripts = [looking, start + leaving, looking, start + moving, looking, start + moving]
    first, _, second, moved, third, moved_again = (await replay(sandbox, project, scripts)).value
    assert first == second == third and first.steps[-1][0] == "gave" and moved == moved_again


@pytest.mark.slow
@pytest.mark.parametrize(
    ("project", "old", "new", "line"),
    [
        (NOTES, "job + 1", "job - 1", "    async with Pool() as pool:"),
        (NOTES, "[:width]", "[: width + 1]", "print(Path(f'{folder}/out.txt').read_text())"),
        (NOTES, "len(words))", "len(words) - 1)", "with redirect_stdout(StringIO()) as output:"),
        (
            TOOL,
            "int(sys.argv[1])",
            "(int(sys.argv[1]) // 2 + 1) // 2",
            "subprocess.run([sys.executable, '-m', 'tool', '2']",
        ),
    ],
    ids=["async", "file", "output", "process"],
)
async def test_an_example_runs_as_it_stands(sandboxes, tmp_path, monkeypatch, project, old, new, line):
    monkeypatch.setattr(checks, "FROM_TESTS", LITTLE_EFFORT)
    path = "tool/__main__.py" if project is TOOL else "notes/__init__.py"
    example = await example_of(sandboxes, project, path, old, new)
    assert line in example.code
    assert passes(project, example.witness, tmp_path / "healthy")
    assert not passes(changed(project, path, old, new), example.witness, tmp_path / "buggy")
    seed = (await replay(sandboxes.main, project, [as_script(example.witness)])).value[0]
    assert {step[0] for step in seed.steps} == {"gave"}


@pytest.mark.parametrize(
    ("steps", "stopped"),
    [
        (["_1 = asyncio.current_task().cancel()", "await asyncio.sleep(9)"], 1),
        (["_1 = asyncio.timeout(1)", "_2 = await _1.__aenter__()", "await asyncio.sleep(9)"], 1),
        (["await asyncio.sleep(0)", "_1 = asyncio.current_task().cancel()"], 0),
        (["_1 = asyncio.TaskGroup()", "_2 = await _1.__aenter__()", "_3 = _1.create_task(asyncio.sleep(9))", STOP], 0),
    ],
    ids=["cancel", "timeout", "at_the_end", "while_leaving"],
)
async def test_a_script_that_cancels_its_own_task_goes_on_to_its_end(sandbox, steps, stopped):
    script = ["import asyncio", *steps, "_9 = 6 * 7"]
    run = await replay(sandbox, NOTES, [script])
    assert run.value, run.output
    outcomes = [step[0] for step in run.value[0].steps]
    assert outcomes.count("crashed") == stopped and run.value[0].steps[-1] == ["gave", 42]


async def test_a_script_that_is_stuck_or_whose_other_task_exits_does_not_end_the_tracing(sandbox):
    project = workspace({"jobs.py": "async def leave():\n    raise SystemExit\n"})
    start = ["import asyncio", "from jobs import leave"]
    exiting, stuck = "await asyncio.create_task(leave())", "await asyncio.Event().wait()"
    scripts = [[*start, exiting], [*start, stuck, stuck], [*start, "await leave()"]]
    run = await sandbox.run(project, TraceScripts(scripts, [parts_of(project)[0].spans], start))
    assert [each.scripts for each in run.value] == [[2]], run.output


async def test_only_what_a_command_is_given_is_varied(sandbox):
    scripts = await record(sandbox, TOOL)
    assert [set(literals_in(script[-1])) for script in scripts] == [{"['2']", "'2'", "'a'"}, {"['1']", "'1'", "'b'"}]
    assert [sorted(each.scripts) for each in await scripts_reaching(sandbox, TOOL, scripts, parts_of(TOOL))] == [[0, 1]]


async def test_a_command_that_becomes_another_program_does_not_replace_the_run(sandbox):
    becoming = changed(TOOL, "tool/__main__.py", "print(", "__import__('os').execvp('sh', ['sh', '-c', 'cat']); (")
    scripts = [["import subprocess", "_1 = subprocess.run(['tool'], input='said', text=True, capture_output=True)"]]
    (seen,) = (await replay(sandbox, becoming, scripts)).value
    assert "said" in str(seen.steps[1])
    assert [each.scripts for each in await scripts_reaching(sandbox, becoming, scripts, parts_of(becoming))] == [[0]]


async def test_a_command_that_crashes_on_the_reference_binds_no_fix(sandbox):
    scripts = [["import subprocess", f"_1 = subprocess.run(['tool', {word!r}], capture_output=True)"] for word in "1x"]
    expected = await expected_behaviour(sandbox, TOOL, scripts)
    lenient = changed(TOOL, "tool/__main__.py", "sys.stdin.read() * int(sys.argv[1])", "'other'")
    assert disagreements(expected, (await replay(sandbox, lenient, scripts)).value) == [0]


@pytest.fixture
def starlette_pins(tmp_path):
    """Offers the copies of Starlette and its test client's packages that are installed here."""
    pins = []
    with serving(tmp_path / "cache") as index:
        for name in ("starlette", "httpx", "httpcore", "h11", "anyio", "idna", "typing-extensions"):
            package = importlib.metadata.distribution(name)
            files = {str(each): each.read_binary() for each in package.files if each.suffix == ".py"}
            index.add_wheel(name, package.version, files)
            pins.append(f"{name}=={package.version}")
        yield tuple(pins)


@pytest.mark.slow
async def test_a_request_is_a_step_and_is_followed_onto_its_thread(sandbox, starlette_pins):
    service = workspace(SERVICE, Layout(requirements=starlette_pins))
    scripts = await record(sandbox, service)
    handler = [part for part in parts_of(service) if part.function]
    assert [sorted(each.scripts) for each in await scripts_reaching(sandbox, service, scripts, handler)] == [[0, 1]]
    expected = await expected_behaviour(sandbox, service, scripts)
    reworded_and_wrong = changed(changed(service, "service.py", "It is odd", "No"), "service.py", "// 2", "// 4")
    assert disagreements(expected, (await replay(sandbox, reworded_and_wrong, scripts)).value) == [0]
