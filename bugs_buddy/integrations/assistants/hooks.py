"""Runs an assistant's hooks. Each returns the text to show the assistant, or None if all is well."""

from __future__ import annotations

import asyncio
import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pydantic import BaseModel, ValidationError

from bugs_buddy.core.errors import BadInputError, explain, shortened
from bugs_buddy.core.git import GitError, GitMissingError, run_git
from bugs_buddy.core.layout import is_code

if TYPE_CHECKING:
    from bugs_buddy.buggy.scan import Finding, ScanReport

MOST_ROUNDS = 3
_MOST_SHOWN, _MOST_SESSIONS = 10, 50
_ADVICE = (
    "Mend the cause, not just this input: buggy_investigate looks for a patch. If the input can't occur, narrow the "
    "parameter's type or refuse it with an explicit error. If the code is not what you were asked to work on, tell the "
    "user and leave it."
)


class _ToolInput(BaseModel):
    file_path: str = ""


class Event(BaseModel):
    """The fields that we use of the event that a hook gets on standard input."""

    session_id: str = ""
    cwd: str = "."
    tool_input: _ToolInput = _ToolInput()

    @classmethod
    def read(cls, data: bytes) -> Event:
        try:
            return cls.model_validate_json(data.decode("utf-8-sig", errors="replace").strip() or "{}")
        except ValidationError as error:
            raise BadInputError(f"Standard input must be the hook's event. {explain(error, 'field')}") from None


class _Loop(BaseModel):
    rounds: int = 0
    given_up: list[str] = []
    """Findings that outlasted a loop, and so begin no other."""


class _Loops(BaseModel):
    version: Literal[1] = 1
    by_session: dict[str, _Loop] = {}


def after_edit(event: Event) -> str | None:
    """Scans the file that Claude Code has just written, unless it is not source or not in the project."""
    file = Path(os.path.realpath(Path(event.cwd, event.tool_input.file_path)))
    folders = (Path(each).resolve() for each in (os.environ.get("CLAUDE_PROJECT_DIR"), event.cwd) if each)
    folder = next(filter(file.is_relative_to, folders), None)
    if not (folder and is_code(file.name) and file.is_file()):
        return None
    from bugs_buddy.buggy.project.files import find_root

    os.chdir(folder)
    report = asyncio.run(_scanned(find_root(file), file))
    broken = [f"{each.file}:{each.line}: {each.message}" for each in report.errors if each.line]
    if report.findings or broken:
        return "\n".join([*broken, _listed(report.findings)]).strip()
    _refuse_if_incomplete(report)
    return None


def fix_loop(event: Event) -> str | None:
    """The assistant has finished. It is sent back while the uncommitted changes have proved bugs, up to a limit."""
    from bugs_buddy.buggy.project.files import find_root
    from bugs_buddy.buggy.project.history import state_folder
    from bugs_buddy.core.atomic import write_atomically

    os.chdir(event.cwd)
    root = find_root()
    report, file = asyncio.run(_scanned(root, None)), state_folder(root) / "fix-loop.json"
    loops = _loops_in(file)
    loop = loops.by_session.pop(event.session_id, _Loop())
    fresh = [each for each in report.findings if each.id not in loop.given_up]
    is_over = not fresh or loop.rounds >= MOST_ROUNDS
    # A file that doesn't compile hides its findings, and they must not come back as fresh ones.
    given_up = sorted({*(each.id for each in report.findings), *(loop.given_up if report.errors else ())})
    after = _Loop(given_up=given_up) if is_over else _Loop(rounds=loop.rounds + 1, given_up=loop.given_up)
    loops.by_session = dict([*loops.by_session.items(), (event.session_id, after)][-_MOST_SESSIONS:])
    write_atomically(file, loops.model_dump_json().encode())
    if not is_over:
        last = " This is the last: if a bug is left, say so to the user." if after.rounds == MOST_ROUNDS else ""
        return f"Round {after.rounds} of {MOST_ROUNDS}.{last}\n{_listed(fresh)}"
    _refuse_if_incomplete(report)
    return None


async def _scanned(root: Path, file: Path | None) -> ScanReport:
    """Scans the file. With none, scans the changes since the last commit, or everything if there is no commit."""
    from bugs_buddy.buggy.debugger import ProofDebugger, parts_of
    from bugs_buddy.buggy.scan import scan

    async with ProofDebugger(root) as debugger:
        return await scan(parts_of(debugger).project, file, diff="HEAD" if not file and _has_commit(root) else None)


def _has_commit(root: Path) -> bool:
    with suppress(OSError, GitMissingError, GitError):
        return bool(run_git(root, "rev-parse", "--verify", "HEAD"))
    return False


def _loops_in(file: Path) -> _Loops:
    with suppress(FileNotFoundError, ValidationError):  # Losing it costs at most one more loop.
        return _Loops.model_validate_json(file.read_bytes())
    return _Loops()


def _refuse_if_incomplete(report: ScanReport) -> None:
    if report.is_fruitless:
        raise BadInputError(f"Nothing could be checked. {report.errors[0].message}")
    if report.untrusted:
        raise BadInputError("The check left out what is not trusted. Run `buggy trust`, or `buggy trust --revoke`.")


def _listed(findings: list[Finding]) -> str:
    lines = [
        f"{each.file}:{each.line}: {shortened(each.call, 300)} {shortened(each.observed, 300)} "
        f"(expected: {shortened(each.violated, 200)})"
        for each in sorted(findings, key=lambda each: each.status != "new")[:_MOST_SHOWN]
    ]
    if more := len(findings) - len(lines):
        lines.append(f"And {more} more, which buggy_scan lists.")
    return "\n".join(["Buggy ran the code, and these calls fail:", *lines, _ADVICE]) if findings else ""
