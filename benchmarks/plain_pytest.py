"""Finds which of a project's tests pass offline under plain pytest, with none of our set-up.

This runs the project's build script and tests outside the sandbox, so give it only projects that you trust. The tests
run in a network namespace that has only loopback, which needs Linux with `unshare` and `ip`.
"""

from __future__ import annotations

import contextlib
import email
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from importlib.metadata import version
from pathlib import Path

from uv import find_uv_bin

from bugs_buddy.core.project_folder import read_project
from bugs_buddy.core.store import cache_folder
from bugs_buddy.factory.naming import short_hash
from bugs_buddy.factory.projects.catalogue import Project
from bugs_buddy.factory.projects.dependencies import with_dependencies
from bugs_buddy.factory.projects.fetching import fetched
from bugs_buddy.factory.projects.metadata import Metadata

MOST_SECONDS = 900
# It has its own processes too, so that none outlives the run.
OFFLINE = ["unshare", "-rnpf", "--kill-child", "--mount-proc", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]
RECORDER = """
import json, os

passed, failed, file = set(), set(), os.environ["PASSED_TESTS"]

def pytest_runtest_logreport(report):
    if report.failed:
        failed.add(report.nodeid)
    elif report.passed and report.when == "call":
        passed.add(report.nodeid)

def pytest_sessionfinish():
    with open(file, "w") as output:
        json.dump(sorted(passed - failed), output)
"""


class BaselineError(Exception):
    """The project could not be installed, or none of its tests passed."""


def passing_tests(project: Project) -> list[str]:
    """Returns the tests' ids. They are cached, with pytest's output in a `.log` beside them."""
    key = short_hash(8, repr((project.sha256, project.tests, project.with_packages, sys.version, version("pytest"))))
    kept = cache_folder("plain-pytest") / f"{re.sub(r'[^A-Za-z0-9.]+', '-', project.source)}-{key}.json"
    if not kept.exists():
        kept.parent.mkdir(parents=True, exist_ok=True)
        with fetched(project.source, sha256=project.sha256) as source, tempfile.TemporaryDirectory() as home:
            folder = shutil.copytree(source.folder, Path(home, "project"))
            log, ours = kept.with_suffix(".log"), version("pytest")
            # A project that uses pytest's private names may need the major version before ours.
            for pytest in (f"pytest=={ours}", f"pytest<{ours.partition('.')[0]}"):
                install(project, folder, Path(home), pytest)
                if passed := run(project, folder, Path(home), log):
                    break
            else:
                raise BaselineError(f"No test passed under plain pytest. See {log}.")
            kept.write_text(json.dumps(passed))
    tests: list[str] = json.loads(kept.read_text())
    return tests


def install(project: Project, folder: Path, home: Path, pytest: str) -> None:
    (home / "overrides.txt").write_text(pytest)
    wanted = [*declared_for_tests(folder), *project.with_packages, "pytest", "pytest-cov"]
    for command in (
        ["venv", "--clear", "--python", sys.executable, str(home / "venv")],
        ["pip", "install", "--python", str(home / "venv"), f"--overrides={home / 'overrides.txt'}", *wanted],
    ):
        done = subprocess.run([find_uv_bin(), "--no-config", *command], cwd=folder, capture_output=True, text=True)
        if done.returncode:
            raise BaselineError(f"It cannot be installed: {done.stderr[-500:]}")


def declared_for_tests(folder: Path) -> list[str]:
    """Returns uv's arguments for the project, its extras, and what it lists for tests, whether we use that or not."""
    extras, groups = [], []
    with contextlib.suppress(FileNotFoundError):
        extras = email.message_from_bytes((folder / "PKG-INFO").read_bytes()).get_all("Provides-Extra", [])
    with contextlib.suppress(FileNotFoundError):
        groups = list(tomllib.loads((folder / "pyproject.toml").read_text()).get("dependency-groups", {}))
    extras = [name for name in extras if not re.search("doc|dev|lint|typ|mypy|bench", name)]
    groups = [name for name in groups if re.fullmatch("test(s|ing)?", name)] or list({"dev"} & {*groups})
    workspace = read_project(folder)
    plugins = {each.name for each in Metadata(workspace).optional if each.name.startswith("pytest-")}
    # These cover the places that uv does not read, such as tox.ini.
    ours = [pin.partition("==")[0] for pin in with_dependencies(workspace).layout.requirements]
    return ["-e", f".[{','.join(extras)}]" if extras else ".", *(f"--group={each}" for each in groups), *plugins, *ours]


def run(project: Project, folder: Path, home: Path, log: Path) -> list[str]:
    (home / "plugin").mkdir(exist_ok=True)
    (home / "plugin/record_passed_tests.py").write_text(RECORDER)
    environment = {
        "PATH": f"{home / 'venv/bin'}:{os.environ['PATH']}",
        "HOME": str(home),
        "LANG": "C.UTF-8",
        "PYTHONPATH": str(home / "plugin"),
        "PASSED_TESTS": str(result := home / "passed.json"),
    }
    options = ["-precord_passed_tests", "-pno:randomly", "--no-cov", "--continue-on-collection-errors", "--tb=line"]
    command = [*OFFLINE, "python", "-m", "pytest", *options, f"--basetemp={home / 'tmp'}", *project.tests]
    with log.open("w") as output, contextlib.suppress(subprocess.TimeoutExpired):
        subprocess.run(
            command,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            timeout=MOST_SECONDS,
        )
    tests: list[str] = json.loads(result.read_text()) if result.exists() else []
    return tests
