"""Configures Django for a project whose tests are meant to be run by `manage.py` or a script of its own."""

from __future__ import annotations

import posixpath
import re
from dataclasses import replace

from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.python.guest.django_app import SETTINGS_MODULE
from bugs_buddy.languages.python.guest.jobs import FindDjangoSettings
from bugs_buddy.languages.python.suite import suite_limits
from bugs_buddy.sandbox import Runner

RUNNER = re.compile(r"([^/]+/)?(run_?tests?|quicktest|load_?tests|manage)\.py")
_NAMED = re.compile(r"(?:DJANGO_SETTINGS_MODULE\s*[:?]?=\s*|--(?:settings|ds)[= ])['\"]?([\w.]+)")
TASK_FILES = ("pytest.ini", "tox.ini", "tox.toml", "pyproject.toml", "setup.cfg", "Makefile", "justfile", "noxfile.py")
_USUAL_SETTINGS = ("tests/settings.py", "tests/test_settings.py", "test_settings.py")
_DJANGOS_TEST_FILES = "--override-ini=python_files=test*.py *_test.py"


def uses_django(project: Workspace) -> bool:
    return any(pin.startswith("django==") for pin in project.layout.requirements)


async def with_django_settings(sandbox: Runner, project: Workspace) -> Workspace | None:
    """Returns the project with the settings that its own way of running tests would use, if any can be found."""
    folder, variables = await _settings(sandbox, project)
    if not variables:
        return None
    layout = project.layout
    names_its_tests = layout.pytest_config and "python_files" in project.text(layout.pytest_config)
    layout = replace(
        layout,
        import_roots=tuple(dict.fromkeys([*layout.import_roots, folder])),
        pytest_args=layout.pytest_args if names_its_tests else (*layout.pytest_args, _DJANGOS_TEST_FILES),
        environment=tuple(f"{name}={value}" for name, value in variables.items()),
    )
    return Workspace(project.files, layout)


async def _settings(sandbox: Runner, project: Workspace) -> tuple[str, dict[str, str]]:
    """Returns the folder from which the settings are imported, and their variables. Those for tests come first."""
    layout = project.layout
    modules = {layout.module_name(path) for path in project.files if path.endswith(".py")}
    texts = (project.files[path].text or "" for path in TASK_FILES if path in project.files)
    if named := [name for text in texts for name in _NAMED.findall(text) if name in modules]:
        return ".", {SETTINGS_MODULE: named[0]}
    scripts = filter(RUNNER.fullmatch, project.files)
    for script in sorted(scripts, key=lambda path: (path.endswith("manage.py"), "/" in path, path)):
        if variables := (await sandbox.run(project, FindDjangoSettings(script), suite_limits(layout))).value:
            module, folder = variables.get(SETTINGS_MODULE), posixpath.dirname(script) or "."
            return (folder if module and module not in modules else "."), variables
    usual = [path for path in _USUAL_SETTINGS if path in project.files and "INSTALLED_APPS" in project.text(path)]
    return ".", {SETTINGS_MODULE: layout.module_name(usual[0])} if usual else {}
