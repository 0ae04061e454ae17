"""Writes the virtual environment that a command finds at `/venv`."""

from __future__ import annotations

import shutil
from dataclasses import replace
from functools import cache
from importlib import metadata
from pathlib import Path

from bugs_buddy.core.layout import COMMAND_FORM
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.python.guest.jobs import RunTests
from bugs_buddy.languages.python.suite import command_options
from bugs_buddy.sandbox import Limits, SeedAndClock
from bugs_buddy.sandbox.guest.folders import ALIAS, GUEST_PACKAGES, calling_code
from bugs_buddy.sandbox.guest.protocol import HAND_OVER, PYTEST_PACKAGES, Confinement, Request, Session, encoded
from bugs_buddy.sandbox.guest.session import files
from bugs_buddy.sandbox.imports import session_for
from bugs_buddy.sandbox.trees import top_level_modules
from bugs_buddy.shell.guest import hand_over, offline_pip
from bugs_buddy.shell.guest.messages import PythonSetup
from bugs_buddy.shell.guest.places import CODEBASE, DEPENDENCIES, SETUP, VENV

_GUESTS = {
    name: GUEST_PACKAGES[name]
    for name in (f"{ALIAS}.{part}.guest" for part in ("sandbox", "languages.python", "shell"))
}
_version_of = cache(metadata.version)


def write_venv(
    venv: Path, served: Workspace, dependencies: str | None, confinement: Confinement, hash_seed: str
) -> tuple[str, ...]:
    """Writes it, given the real folder of the dependencies. Returns the files outside it that it refers to."""
    session = session_for(served, CODEBASE)
    start_up = f"import _hand_over\n_hand_over.hand_over({HAND_OVER}, {hash_seed!r})\n"
    start_up += calling_code(_GUESTS, f"{ALIAS}.shell.guest.python_setup", "start_cold()")
    commands = (*_commands_of(dependencies), "pip=pip:main", "pip3=pip:main", *session.commands)
    files.make_venv(venv, VENV, replace(session, commands=commands), start_up)
    packages = venv / files.SITE_PACKAGES
    shutil.copyfile(hand_over.__file__, packages / "_hand_over.py")
    shutil.copyfile(offline_pip.__file__, packages / "pip.py")
    for name in session.pytest_files.keys() & {"pytest", "pluggy"}:
        (described := packages / f"{name}-{_version_of(name)}.dist-info").mkdir()
        (described / "METADATA").write_text(f"Name: {name}\nVersion: {_version_of(name)}\n", "utf-8")
    setup = _python_setup(served, session, confinement, hash_seed)
    (venv / SETUP.removeprefix(f"{VENV}/")).write_bytes(encoded(setup))
    return (*(file.removesuffix("/__init__.py") for file in session.pytest_files.values()), *_GUESTS.values())


@cache
def _commands_of(dependencies: str | None) -> list[str]:
    """Lists the commands that installing the dependencies would make, such as `django-admin`."""
    installed = metadata.distributions(path=[dependencies] if dependencies else [])
    points = (point for each in installed for point in each.entry_points.select(group="console_scripts"))
    commands = (f"{point.name}={point.value}" for point in points if point.name not in PYTEST_PACKAGES)
    return sorted(filter(COMMAND_FORM.fullmatch, commands))


def _python_setup(served: Workspace, session: Session, confinement: Confinement, hash_seed: str) -> PythonSetup:
    layout = served.layout
    has_sockets = confinement.has_sockets and layout.needs_session
    request = Request(
        RunTests([]),
        CODEBASE,
        "",
        list(layout.import_roots),
        top_level_modules(served),
        Confinement("full", "", has_sockets=has_sockets, can_move_files=confinement.can_move_files),
        Limits(),
        SeedAndClock(),
        dependencies=DEPENDENCIES if layout.requirements else "",
        environment=layout.environment,
        session=session,
    )
    digests = {path: file.digest for path, file in served.files.items() if path.endswith(".py")}
    args = command_options(layout, CODEBASE)
    return PythonSetup(request, digests, args, hash_seed)
