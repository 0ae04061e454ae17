"""Learns how a project's tests set it up, so that its functions can be run in the same way."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Mapping
from dataclasses import replace

from bugs_buddy.core.layout import PYTEST_CONFIGS
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.python.django_settings import RUNNER, TASK_FILES, with_django_settings
from bugs_buddy.languages.python.guest import django_app
from bugs_buddy.languages.python.guest.application import FIXTURES
from bugs_buddy.languages.python.guest.jobs import FindSetUp
from bugs_buddy.languages.python.suite import pytest_args
from bugs_buddy.proof.runner import InvestigationRunner

_IMPORTS_DJANGO = re.compile(r"^(from|import) django\b", re.M)
_SETS_VARIABLES = re.compile(r"^(?!def |class |async |@|#)\S.*(\benviron\b|sys\.path|load_dotenv)", re.M)
_NAMES_VARIABLES = re.compile(r"^(env|env_files|DJANGO_\w+) *=|pytest_env|--ds\b", re.M)
_DOES_MORE = re.compile(
    r"autouse|usefixtures|^pytest_plugins|^def pytest_(configure|sessionstart|runtest_setup)|^def app\("
    r"|^(?!os\.environ|sys\.path)(\w+[.(\[]|(with|for|if|try)\b(?! TYPE_CHECKING)|\w+ = [\w.]+\()",
    re.M,
)
"""Matches a conftest that may do more to every test than set variables and import paths."""


def bears_on_set_up(workspace: Workspace, path: str) -> bool:
    if path.endswith(".py") and workspace.layout.is_test(path) and not path.endswith("conftest.py"):
        return bool(_SETS_VARIABLES.search(workspace.files[path].text or ""))
    return path.endswith("conftest.py") or path in (*PYTEST_CONFIGS, *TASK_FILES) or bool(RUNNER.fullmatch(path))


def set_up_file(workspace: Workspace, path: str) -> str | None:
    """Returns the conftest that the tests of `path` are likeliest to have, or else a test that sets things up."""
    tests = [each for each in workspace.files if each.endswith(".py") and workspace.layout.is_test(each)]
    conftests = [each for each in tests if posixpath.basename(each) == "conftest.py"]

    def remoteness(file: str) -> tuple[int, bool, int]:
        folder = posixpath.dirname(file)
        in_tests, shared = workspace.layout.is_test(f"{folder}/any.py"), posixpath.commonpath([folder, path])
        return -len(shared), not in_tests, file.count("/")  # pytest also loads every conftest above this one.

    others = (each for each in tests if bears_on_set_up(workspace, each))
    return min(conftests or others, key=remoteness, default=None)


async def with_set_up(
    runner: InvestigationRunner, workspace: Workspace, file: str | None, given: Mapping[str, str]
) -> Workspace:
    """Adds the variables and import roots that pytest has by the start of a test in `file`. Those `given` win."""
    workspace, layout = with_variables(workspace, given), workspace.layout
    sources = [path for path in workspace.files if layout.is_source(path)]
    if file or (layout.pytest_config and _NAMES_VARIABLES.search(workspace.text(layout.pytest_config))):
        args = pytest_args(layout, [file or "--ignore-glob=*"])
        if found := (await runner.run(workspace, FindSetUp(args), runner.suite_limits)).value:
            roots = [root for root in found.import_roots if any(path.startswith(f"{root}/") for path in sources)]
            needs_fixtures = file and found.outcomes and _does_more(workspace, file)
            fixtures = {FIXTURES: repr(args)} if needs_fixtures else {}
            workspace = with_variables(workspace, {**found.environment, **fixtures, **given}, roots)
    is_configured = not {django_app.SETTINGS, django_app.SETTINGS_MODULE}.isdisjoint(variables_of(workspace))
    uses_django = any(_IMPORTS_DJANGO.search(workspace.files[path].text or "") for path in sources)
    if uses_django and not is_configured and (configured := await with_django_settings(runner, workspace)):
        return with_variables(configured, variables_of(workspace))
    return workspace


def _does_more(workspace: Workspace, file: str) -> bool:
    above = [posixpath.join(*file.split("/")[:depth], "conftest.py") for depth in range(file.count("/") + 1)]
    return any(_DOES_MORE.search(workspace.files[each].text or "") for each in above if each in workspace.files)


def variables_of(workspace: Workspace) -> dict[str, str]:
    return dict(each.partition("=")[::2] for each in workspace.layout.environment)


def with_variables(workspace: Workspace, variables: Mapping[str, str], roots: list[str] | None = None) -> Workspace:
    environment = tuple(map("=".join, {**variables_of(workspace), **variables}.items()))
    import_roots = tuple(dict.fromkeys([*workspace.layout.import_roots, *(roots or ())]))
    return Workspace(workspace.files, replace(workspace.layout, environment=environment, import_roots=import_roots))
