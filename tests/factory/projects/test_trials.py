"""How a project is set up for its tests, and what a build says of those that it leaves out."""

import pytest

from bugs_buddy.core.errors import BadInputError
from bugs_buddy.factory.projects.kept_tests import Reason
from bugs_buddy.factory.sandboxes import Sandboxes
from bugs_buddy.languages.python.guest.jobs import RunSnippet
from bugs_buddy.languages.python.suite import run_suite
from bugs_buddy.sandbox import Sandbox

LIBRARY = {"shapes.py": "def area(side):\n    return side * side\ndef main():\n    print(area(3))\n"}
PURE = (
    "import pytest, shapes\n@pytest.mark.parametrize('n', range(4))\ndef test_area(n): assert shapes.area(n) == n**2\n"
)
PROCESS = (
    "import subprocess, sys\ndef test_process(): subprocess.run([sys.executable, '-c', 'import shapes'], check=True)\n"
)
SERVICE = """
    import pathlib, socket, subprocess

    def test_command(): assert subprocess.check_output("shapes") == b"9\\n"
    def test_writes(): pathlib.Path("beside.txt").write_text("a")
    def test_listens():
        with socket.create_server(("127.0.0.1", 0)) as server: socket.create_connection(server.getsockname()).close()
"""
PLUGIN = (
    "import pytest\n@pytest.fixture\ndef {0}(): return 3\ndef pytest_addoption(parser): parser.addoption('--{0}')\n"
)


def project(more=""):
    return LIBRARY | {"pyproject.toml": f'[project]\nname = "shapes"\nversion = "1.5"\n{more}'}


def left_out(prepared):
    return {
        reason: [test.rpartition("::")[2] for test in each.tests] for reason, each in prepared.tests.left_out.items()
    }


def add_plugin(index, name, module, text):
    entry = {f"{name.replace('-', '_')}-1.0.dist-info/entry_points.txt": f"[pytest11]\n{module} = {module}\n"}
    index.add_wheel(name, "1.0", {f"{module}.py": text} | entry)


async def test_one_test_that_starts_a_process_does_not_cost_a_library_the_quick_path(prepare):
    prepared = await prepare(LIBRARY | {"test_shapes.py": PURE + PROCESS})

    assert not prepared.workspace.layout.needs_session
    assert prepared.tests.counts() == {"kept": 4, "skipped": 0, "set_aside": {"needs_session": 1}}
    assert "This limit is ours, not the project's: test_shapes.py::test_process." in prepared.tests.describe()


@pytest.mark.slow
async def test_an_application_gets_a_session_and_a_host_without_sockets_says_what_it_left_out(prepare, sandbox):
    files = project('scripts = {shapes = "shapes:main"}') | {"test_shapes.py": PURE, "test_service.py": SERVICE}
    prepared = await prepare(files)

    layout = prepared.workspace.layout
    assert (layout.needs_session, layout.commands, prepared.tests.kept) == (True, ("shapes=shapes:main",), 7)
    assert layout.socket_tests == ("test_service.py::test_listens",)
    async with Sandbox(methods=["landlock"]) as without_sockets:
        run = await run_suite(without_sockets, prepared.workspace)
        there = await prepare(files, sandboxes=Sandboxes(without_sockets, without_sockets))
    assert run.output.splitlines()[-2:] == [
        "Not run, since this host cannot keep sockets private: 1 of the tests.",
        "6 passed",
    ]
    assert left_out(there) == {Reason.no_sockets: ["test_listens"]}


@pytest.mark.slow
async def test_threads_and_short_waits_are_kept_unless_they_race(prepare):
    tests = """
        import asyncio, concurrent.futures, threading, time

        def test_joins():
            (thread := threading.Thread(target=(done := []).append, args=[1])).start()
            thread.join()
            assert done

        def test_polls():
            threading.Thread(target=(done := []).append, args=[1]).start()
            while not done: time.sleep(0.01)

        def test_pool():
            with concurrent.futures.ThreadPoolExecutor() as pool: assert pool.submit(abs, -1).result(timeout=10) == 1

        def test_waits_at_least():
            began = time.monotonic()
            asyncio.run(asyncio.sleep(0.05))
            assert time.monotonic() - began > 0.04

        def test_sleeps_and_hopes():
            threading.Thread(target=(done := []).append, args=[1]).start()
            time.sleep(0.3)
            assert done

        def test_short_timeout():
            threading.Thread(target=(done := threading.Event()).set).start()
            assert done.wait(0.4)

        def test_stopwatch():
            began = time.perf_counter()
            assert time.perf_counter() - began < 0.4

        def test_async_timeout():
            asyncio.run(asyncio.wait_for(asyncio.sleep(0.01), 0.4))
    """
    prepared = await prepare(LIBRARY | {"test_shapes.py": tests})

    racing = ["test_async_timeout", "test_short_timeout", "test_sleeps_and_hopes", "test_stopwatch"]
    assert (prepared.tests.kept, left_out(prepared)) == (4, {Reason.races: racing})


async def test_no_test_is_lost_without_a_reason(prepare):
    tests = """
        import os, pytest, time

        def test_wrong(): assert 0
        def test_fixture(mocker): pass
        def test_timed(benchmark): pass
        def test_optional(): pytest.importorskip("absent")
        def test_own_skip(): pytest.skip()
        def test_backup(): open("data.bak")
        def test_age(tmp_path): assert abs(tmp_path.stat().st_mtime - time.time()) < 5
    """
    files = {"test_more.py": tests, "test_yaml.py": "import yaml\ndef test_a(): pass\ndef test_b(): pass\n"}
    prepared = await prepare(LIBRARY | files | {"data.bak": "", "test_shapes.py": PURE.replace("(4)", "(5)")})

    set_aside = {"fails": 1, "missing": 4, "left_out_plugin": 1, "left_out_file": 1, "clock": 1}
    assert prepared.tests.counts() == {"kept": 5, "skipped": 1, "set_aside": set_aside}
    assert "Add --with pytest-mock --with PACKAGE --with pyyaml." in prepared.tests.describe()


async def test_plugins_come_from_entry_points_and_those_that_disturb_a_grade_stay_out(prepare, index):
    add_plugin(index, "pytest-sides", "sides", PLUGIN.format("side"))
    add_plugin(index, "added", "added", PLUGIN.format("extra_side"))
    add_plugin(index, "pytest-randomly", "pytest_randomly", "def pytest_configure(): raise SystemError")
    add_plugin(index, "pytest-outdated", "outdated", "from _pytest import removed_long_ago")
    config = """
entry-points.pytest11 = {own = "own_plugin"}
[dependency-groups]
dev = ["pytest-sides", "pytest-outdated", "pytest-cov"]
[tool.pytest.ini_options]
addopts = "-p pytest_cov -p no:sugar --cov shapes -n 2 --ds absent --own 5 --strict-markers"
strict_markers = true
"""
    tests = """
        import importlib.metadata, pytest

        @pytest.mark.timeout(5)
        def test_it(side, extra_side, own, pytestconfig):
            assert (side, extra_side, own, pytestconfig.getoption("own")) == (3, 3, 3, "5")
            assert importlib.metadata.distribution("shapes").entry_points["own"].value == "own_plugin"
    """
    files = project(config) | {"own_plugin.py": PLUGIN.format("own"), "test_it.py": tests}
    prepared = await prepare(files, "added", "pytest-randomly")

    assert (prepared.tests.kept, prepared.tests.left_out) == (1, {})
    assert not [path for path in index.asked if "cov" in path]


async def test_a_package_that_tests_can_do_without_is_added_if_many_need_it(prepare, index):
    index.add_wheel("units", "1.0", {"units.py": ""})
    tests = "import pytest\npytest.importorskip('units')\ndef test_a(): pass\ndef test_b(): pass\n"
    files = project('optional-dependencies = {metric = ["units"]}') | {"test_shapes.py": PURE, "test_units.py": tests}

    assert (await prepare(files)).tests.counts() == {"kept": 6, "skipped": 0, "set_aside": {}}


@pytest.mark.parametrize("package", ["../units", "units @ file:///units", "pytest<8"])
async def test_a_package_that_cannot_be_added_is_refused(prepare, package):
    with pytest.raises(BadInputError, match="--with"):
        await prepare(LIBRARY | {"test_shapes.py": PURE}, package)


@pytest.mark.parametrize(
    ("path", "module", "config", "roots"),
    [("src", "src.shapes", ".", (".",)), ("src", "shapes", "", (".", "src")), ("a/b", "shapes", "a/b", (".", "a/b"))],
)
async def test_modules_are_named_as_the_tests_import_them(prepare, path, module, config, roots):
    files = {f"{path}/shapes.py": LIBRARY["shapes.py"], "pytest.ini": f"[pytest]\npythonpath = {config}"}
    prepared = await prepare(files | {"tests/test_it.py": f"from {module} import area\ndef test(): assert area(1)"})

    layout = prepared.workspace.layout
    assert (layout.import_roots, layout.module_name(f"{path}/shapes.py")) == (roots, module)


@pytest.mark.slow
async def test_published_plugins_work_with_the_pinned_clock_and_give_the_same_run_every_time(prepare, sandboxes):
    tests = """
        import datetime, time
        import freezegun, hypothesis, pytest, shapes, trio

        @freezegun.freeze_time("2001-02-03")
        def test_frozen(): assert (datetime.date.today().year, time.time()) == (2001, 981158400)

        def test_travels(time_machine):
            time_machine.move_to(0, tick=False)
            time_machine.shift(5)
            assert (time.time(), datetime.datetime.now().second, time.gmtime().tm_year) == (5, 5, 1970)

        def test_is_back(): assert datetime.date.today().year > 2020

        def test_mock(mocker): assert mocker.patch("shapes.area", return_value=1)(5) == shapes.area(7)

        @pytest.mark.asyncio
        async def test_async(): pass

        def test_trio(): trio.run(trio.sleep, 0)

        tried = []

        @hypothesis.settings(deadline=0.01, max_examples=20)
        @hypothesis.given(hypothesis.strategies.integers())
        def test_property(n): tried.append(shapes.area(n))

        def test_inputs(capsys):
            with capsys.disabled(): print(hash(tuple(tried)))
    """
    packages = ["freezegun", "time-machine", "pytest-mock", "pytest-asyncio", "hypothesis", "trio"]
    prepared = await prepare(project(f"[dependency-groups]\ndev = {packages}") | {"test_it.py": tests})

    assert prepared.tests.counts() == {"kept": 8, "skipped": 0, "set_aside": {}}
    runs = [await run_suite(each, prepared.workspace, seed_and_clock=way) for each, way in sandboxes.seeded_runs(2)]
    assert runs[0].output == runs[1].output


SETTINGS = "INSTALLED_APPS=['lending'], DATABASES={'default': {'ENGINE': 'django.db.backends.sqlite3', 'NAME': 'db'}}"
CONFIGURE = f"from django.conf import settings\nsettings.configure({SETTINGS})\n"
MANAGE = """
    import os, sys
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "site_settings")
    from django.core.management import execute_from_command_line
    execute_from_command_line(sys.argv)
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    "configuring",
    [
        {"manage.py": MANAGE, "site_settings.py": f"globals().update({SETTINGS})"},
        {"runtests.py": f"{CONFIGURE}import django\ndjango.setup()\nraise SystemError"},
    ],
    ids=["manage.py", "runtests.py"],
)
async def test_django_is_set_up_for_tests_and_for_scripts(prepare, sandbox, configuring):
    tests = """
        from django.test import TestCase
        from lending.models import Loan

        class Loans(TestCase):
            def test_create(self): self.assertEqual(Loan.objects.create().pk, 1)
    """
    models = "from django.db import models\nclass Loan(models.Model):\n    days = models.IntegerField(default=0)\n"
    files = {"requirements.txt": "django", "lending/__init__.py": "", "lending/models.py": models}
    prepared = await prepare(files | configuring | {"lending/tests.py": tests})

    script = "from lending.models import Loan\nLoan.objects.create()\nprint(Loan.objects.count())"
    assert prepared.tests.kept == 1
    assert (await sandbox.run(prepared.workspace, RunSnippet(script))).output == "1\n"
