"""Says where a run of a pack's codebase finds its dependencies, pytest and its own commands."""

from __future__ import annotations

from dataclasses import replace

from bugs_buddy.core.errors import SandboxError, quoted
from bugs_buddy.core.layout import COMMAND_FORM
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.sandbox.guest.protocol import PYTEST_PACKAGES, Request, Session
from bugs_buddy.sandbox.interpreter import files_of
from bugs_buddy.sandbox.packages import dependency_folder
from bugs_buddy.sandbox.trees import Tree, top_level_modules


def with_imports(request: Request, workspace: Workspace, tree: Tree) -> Request:
    """Adds what the codebase needs to be imported. Compiling never gets this, since its results are shared."""
    if pins := workspace.layout.requirements:
        request = replace(request, dependencies=str(dependency_folder(pins, workspace.layout.hashes, tree.library)))
    if not set(PYTEST_PACKAGES).isdisjoint(tree.provides):  # A warm worker has a healthy copy in its heap.
        request = replace(request, pytest_files=_pytest_files(tree.provides))
    if workspace.layout.needs_session:
        request = replace(request, session=session_for(workspace, request.project))
    return request


def _pytest_files(provides: list[str]) -> dict[str, str]:
    return files_of(*(name for name in (*PYTEST_PACKAGES, "py") if name not in provides))


def session_for(workspace: Workspace, source: str) -> Session:
    """Describes the programs of a session on this workspace, which lies in the folder `source`."""
    # Each command comes from a pack, and names a file that is written before confinement.
    for command in workspace.layout.commands:
        if not COMMAND_FORM.fullmatch(command):
            raise SandboxError(
                f"The command {quoted(command)} is not of the form name=module:function. Build the pack again."
            )
    return Session(source, workspace.layout.commands, _pytest_files(top_level_modules(workspace)))
