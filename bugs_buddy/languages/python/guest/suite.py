"""Runs the codebase's tests with pytest."""

from __future__ import annotations

import contextlib
import io
import os
import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import _pytest.config
import _pytest.fixtures
import _pytest.logging
import _pytest.python
import _pytest.terminal
import pluggy
import pytest
from _pytest._io import saferepr
from _pytest.assertion import rewrite
from _pytest.mark.structures import ParameterSet

from ....sandbox.guest import codebase
from . import conftests, deselection, django_app, fixtures
from .deselection import Budget, SetAside
from .diagnosis import PROCESS_EVENTS, Diagnosis
from .failures import ShortFailure
from .plugins import DjangoSettings, KnownOptions, take_over_loading
from .stalls import Stalls
from .steady_hypothesis import SteadyHypothesis
from .suite_result import SuiteResult
from .survey import Survey

# These write files, need a terminal or report on garbage whenever it happens to be collected.
_UNWANTED_PLUGINS = ["cacheprovider", "faulthandler", "pastebin", "junitxml", "setuponly", "setupplan"]
_UNWANTED_PLUGINS += ["unraisableexception", "threadexception"]
_PLUGIN_ARGS = [argument for name in _UNWANTED_PLUGINS for argument in ("-p", f"no:{name}")]
_OVERRIDES = {
    "addopts": "",  # The layout holds those that matter.
    "log_cli": "false",
    "log_file": "",
    "required_plugins": "",
    "strict_config": "false",
    "strict_markers": "false",  # A plugin that is left out may have added some.
}
_BRIEF = ["--override-ini=console_output_style=classic", "-q", "-rfE", "--tb=short", "--disable-warnings"]
_ARGS = [
    *(f"--override-ini={key}={value}" for key, value in _OVERRIDES.items()),
    *("--capture=sys", "--color=no"),
    *("-W", "ignore::pytest.PytestConfigWarning", "-W", "ignore::pytest.PytestUnknownMarkWarning"),
    *("-W", "ignore::pytest.PytestAssertRewriteWarning", "-W", "ignore::pytest.PytestDeprecationWarning"),
]
DENIED_EVENTS = {"socket.__new__", *PROCESS_EVENTS}
_WARM_SUITE = """
import pytest, unittest
@pytest.fixture
def one(): return 1
@pytest.mark.parametrize("n", [1, 2])
def test_plain(one, n): assert [one, "a"] == [n, "a"]
def test_close(): assert 0.1 == pytest.approx(0.2)
def test_raises():
    with pytest.raises(KeyError): {}[1]
class TestCase(unittest.TestCase):
    def test_equal(self): self.assertEqual(1, 2)
"""
_EMPTY_TEST = "test_nothing_but_the_set_up"
_entered: list[pytest.Session] = []  # Were it freed, its fixtures would be closed.
_prepared: list[pytest.Config] = []
_get_config = _pytest.config.get_config
_rewrite_test, _resolve_ids = rewrite._rewrite_test, _pytest.python.IdMaker._resolve_ids
_parse_parameters = ParameterSet._parse_parametrize_parameters


class Results:
    """A pytest plugin that notes each test's outcome."""

    def __init__(self) -> None:
        self.outcomes: dict[str, str] = {}

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        for item in items:
            if isinstance(item, pytest.Function):
                item.repr_failure = _repr_failure(item.repr_failure)  # type: ignore[method-assign]

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.outcomes[report.nodeid] = "error"

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if self.outcomes.get(report.nodeid) != "failed" and (report.when == "call" or not report.passed):
            self.outcomes[report.nodeid] = report.outcome


def run_suite(
    args: list[str], diagnose: bool, survey: int, budget: tuple[int, int] | None, stalls: bool
) -> SuiteResult:
    """Does the `RunTests` job."""
    results, surveyed, diagnosis = Results(), Survey(survey) if survey else None, Diagnosis() if diagnose else None
    limited = Budget(budget[0], budget[1], SetAside(args)) if budget else None
    pin_output()
    plugins = [results, surveyed, diagnosis, limited, Stalls() if stalls else None]
    result = SuiteResult(
        status=run_pytest(args, [each for each in plugins if each]),
        outcomes=results.outcomes,
        costs=surveyed.costs if surveyed else {},
        unfit=sorted(surveyed.unfit) if surveyed else [],
        left_out=list(limited.left_out) if limited else [],
    )
    return diagnosis.added_to(result) if diagnosis else result


def pin_output() -> None:
    scrub_before_cutting()
    _pytest.terminal.format_session_duration = lambda seconds: "0.00s"


def adapted(args: list[str], plugins: list[object], typed: Sequence[str] = ()) -> tuple[list[str], list[object]]:
    """Adapts pytest to the sandbox and to the project. Returns all the arguments and plugins to run it with.

    `typed` are a user's own arguments, which come last and are left as they are.
    """
    if any(each.startswith(deselection.OPTIONS) for each in args):
        plugins = [SetAside(args), *plugins]
        args = [each for each in args if not each.startswith(deselection.OPTIONS)]
    if codebase.is_session:  # A child process writes to the descriptors.
        args = ["--capture=fd", *args]
    # It opens the null device for writing, which partial confinement denies.
    _pytest.logging._FileHandler._open = lambda self: io.StringIO()  # type: ignore[method-assign,assignment,return-value]
    rewrite._rewrite_test = _test_code  # type: ignore[assignment]
    _pytest.python.IdMaker._resolve_ids = _stable_ids  # type: ignore[method-assign]
    vars(pluggy).setdefault("__version__", "unknown")  # For `-v`. It would look in files that can't be read here.
    ParameterSet._parse_parametrize_parameters = staticmethod(_stable_parameters)  # type: ignore[method-assign,assignment]
    conftests.forgive()
    take_over_loading()
    return [*_ARGS, *args, *typed], [*plugins, fixtures, KnownOptions(typed), DjangoSettings(), SteadyHypothesis()]


class _EmptyTest:
    """A pytest plugin that puts an empty test in the file that is named, even if that is a conftest."""

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        if type(collector) is pytest.Module:
            vars(collector.obj)[_EMPTY_TEST] = lambda: None


def enter_empty_test(args: list[str]) -> bool:
    """Sets up the fixtures that every test gets, and never tears them down. Django's are left to `django_app`."""
    arguments, plugins = adapted([*_folders(), *args, "--capture=no", "-m", "", "-k", ""], [_EmptyTest()])
    config = _pytest.config._prepareconfig([*_PLUGIN_ARGS, *arguments], plugins)
    config._do_configure()
    _entered.append(session := pytest.Session.from_config(config))
    config.hook.pytest_sessionstart(session=session)
    for item in session.perform_collect():
        if isinstance(item, pytest.Item) and item.name == _EMPTY_TEST and not django_app.settings_in_use():
            item.ihook.pytest_runtest_setup(item=item)
            if "flask" in sys.modules and isinstance(item, pytest.Function):
                with contextlib.suppress(Exception):  # Flask's manual, and pytest-flask, give the fixture this name.
                    item._request.getfixturevalue("app").app_context().push()
            return True
    return False


def find_set_up(args: list[str]) -> SuiteResult:
    """Does the `FindSetUp` job. The result has an outcome only if the fixtures could be set up."""
    diagnosis, outcomes = Diagnosis(), {}
    with contextlib.suppress(BaseException):  # What was set before the failure may be enough.
        outcomes = {_EMPTY_TEST: "passed"} if enter_empty_test(args) else {}
    diagnosis.note_set_up()
    return diagnosis.added_to(SuiteResult(0, outcomes))


def _folders() -> list[str]:
    return ["--rootdir=.", "--confcutdir=.", f"--basetemp={tempfile.gettempdir()}/pytest"]


def run_pytest(args: list[str], plugins: list[object]) -> int:
    arguments, plugins = adapted([*_BRIEF, *_folders(), *args], plugins)
    if not _prepared:
        return int(pytest.main([*_PLUGIN_ARGS, *arguments], plugins))
    config = _prepared.pop()
    config.invocation_params = pytest.Config.InvocationParams(args=arguments, plugins=plugins, dir=Path.cwd())

    def get_config(*_: object, **__: object) -> pytest.Config:
        _pytest.config.get_config = _get_config  # A test may run pytest itself.
        return config

    _pytest.config.get_config = get_config
    return int(pytest.main(arguments, plugins))


def _stable_ids(self: Any) -> Iterable[Any]:
    """Takes addresses and paths out of tests' ids, since a grade compares the ids of two runs."""
    return [codebase.stable(each) if isinstance(each, str) else each for each in _resolve_ids(self)]


def _stable_parameters(values: Any, *args: Any, **options: Any) -> Any:
    return _parse_parameters(in_stable_order(values), *args, **options)


def in_stable_order(items: Any) -> Any:
    """Sorts a set, and leaves anything else. One that holds None or a class is in another order in each process."""
    if type(items) not in (set, frozenset):
        return items
    return sorted(items, key=lambda item: codebase.stable(saferepr.saferepr_unlimited(item)))


def _test_code(file: Path, config: Any) -> tuple[Any, CodeType]:
    code = codebase.provided_code(str(file))
    return (None, code) if code else _rewrite_test(file, config)


def warm_up(folder: str) -> None:
    """Runs a small suite so that pytest's lazy work is done, and leaves a configuration for each child to use once."""
    path = list(sys.path)
    os.chdir(folder)
    Path("test_warm.py").write_text(_WARM_SUITE, encoding="utf-8")
    _index_builtin_fixtures()
    with contextlib.redirect_stdout(io.StringIO()):
        run_pytest(["-c", os.devnull], [Results()])
    sys.path[:] = path
    del sys.modules["test_warm"]
    _prepared.append(_pytest.config.get_config(_PLUGIN_ARGS))


def _repr_failure(original: Callable[..., Any]) -> Callable[..., Any]:
    return lambda error: original(error) if error.errisinstance(pytest.FixtureLookupError) else ShortFailure(error)


def _index_builtin_fixtures() -> None:
    """Finds pytest's own fixtures once. It would search its plugins each time, which is a third of a small run."""
    manager, kind = _pytest.fixtures.FixtureManager, _pytest.fixtures.FixtureFunctionDefinition
    search = manager.pytest_plugin_registered
    holders = {}
    for name, module in sys.modules.items():
        if name.startswith("_pytest."):
            found = {key: member for key, member in vars(module).items() if type(member) is kind}
            holder = ModuleType(name)
            vars(holder).update(found)
            holders[module] = holder if found else None

    def pytest_plugin_registered(self: Any, plugin: Any, plugin_name: str) -> None:
        home = type(plugin).__module__
        # Of pytest's plugins that are objects, only those for `tmpdir` and `testdir` have fixtures.
        is_builtin_object = home.startswith(("_pytest.", f"{__package__}.")) and home != "_pytest.legacypath"
        holder = holders.get(plugin, plugin) if isinstance(plugin, ModuleType) else plugin
        if holder is not None and not is_builtin_object:
            search(self, holder, plugin_name)

    manager.pytest_plugin_registered = pytest_plugin_registered  # type: ignore[method-assign]


def scrub_before_cutting() -> None:
    """Takes addresses and paths out of long values before pytest cuts them, after which they can't be recognised."""
    ellipsize, repr_str = saferepr._ellipsize, saferepr.SafeRepr.repr_str
    saferepr._ellipsize = lambda s, maxsize: ellipsize(codebase.stable(s), maxsize)
    saferepr.SafeRepr.repr_str = lambda self, x, level: repr_str(self, codebase.stable(x), level)  # type: ignore[method-assign]
