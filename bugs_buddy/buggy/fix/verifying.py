"""Runs the user's build and test steps on a copy of the project that holds the proposed files."""

from __future__ import annotations

import asyncio
import os
import re
import shutil
import sys
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from dataclasses import dataclass
from pathlib import Path

from bugs_buddy.buggy.fix import servers
from bugs_buddy.buggy.fix.case import Ending, Verdict
from bugs_buddy.buggy.fix.changes import changes_between
from bugs_buddy.buggy.fix.copying import ProjectCopy
from bugs_buddy.buggy.fix.processes import RunningCommand, Scratch, in_thread, running
from bugs_buddy.buggy.project.gitignore import repository_of
from bugs_buddy.core.errors import BadInputError, SandboxError, quoted, shortened
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.sandbox.command_grants import for_commands
from bugs_buddy.sandbox.commands import ConfinedCommands
from bugs_buddy.sandbox.guest.grants import Grants

_MODEL_KEYS = (
    *("API_KEY", "HF_TOKEN", "ANTHROPIC_API_KEY", "ANTHROPIC_CUSTOM_HEADERS"),
    *("OPENAI_API_KEY", "OPENAI_CUSTOM_HEADERS"),
)
_NOTHING_TO_RUN = re.compile(
    r"^(?:\S*python[\d.]*: (?:No module named|can't open file)|ERROR: (?:file or directory )?not found:"
    r"|npm (?:error|ERR!) Missing script|make: \*\*\* No rule to make target '[^']*'\.|no tests ran in).*",
    re.M,
)
_REFUSAL = (
    "It seems that a step was refused {}: the steps can write only in the copy, and cannot read your other files or "
    "credentials. If they need that, give --unconfined."
)
_NOT_FOUND, _NOT_EXECUTABLE = 127, 126
_SECONDS_TO_LISTEN = 10  # Some servers say that they are ready, and then load the application.
_POLL_SECONDS = 0.02
_LONGEST_LINE = 300
_MOST_LINES_OF_REFUSAL = 15  # In a longer output, a test that ran may be quoting one.
_Conclusion = tuple[Ending, str]


@dataclass(frozen=True)
class Steps:
    """The user's `--test`, `--build`, `--ready`, `--timeout`, `--repeat` and `--unconfined` options."""

    test: str | None = None
    build: str | None = None
    ready: str | None = None
    seconds: float = 120
    """The time limit for each step."""
    repeat: int = 4
    """How often the steps must fail before a change, and pass after it."""
    unconfined: bool = False

    def __post_init__(self) -> None:
        for option, text in (("--test", self.test), ("--build", self.build), ("--ready", self.ready)):
            if text is not None and not text.strip():
                raise BadInputError(f"{option} is empty. Give it a value, or leave it out.")
        if self.ready and not self.build:
            raise BadInputError("--ready is the text that the build step prints, so it needs --build.")
        if not 0 < self.seconds < float("inf"):
            raise BadInputError(f"--timeout is {self.seconds:g}. Give a number of seconds above 0.")


class Verifier:
    def __init__(self, root: Path, folder: Path, workspace: Workspace, steps: Steps, scratch: Scratch) -> None:
        """Plans the copy, and blocks while it does. `folder` is where the user gave the commands."""
        self._root, self._workspace, self._steps, self._scratch = root, workspace, steps, scratch
        self._copy = ProjectCopy(root, workspace, scratch.path, _installed_into(root, steps))
        self._folder = self._copy.copy_of(folder)
        self._hook = scratch.path / "python"
        self._hook.mkdir()
        shutil.copyfile(Path(__file__).with_name("_redirect.py"), self._hook / "sitecustomize.py")
        self._one_at_a_time = asyncio.Lock()
        self._confined = None if steps.unconfined else self._confine(folder)

    def _confine(self, folder: Path) -> ConfinedCommands:
        commands, scratch = f"{self._steps.build or ''} {self._steps.test}", self._scratch.path
        self._copy.prefix.mkdir()
        grants = for_commands(commands, folder, os.environ, self._root, self._copy.borrowed)
        grants += Grants(runnable=(str(scratch),), writable=(str(self._copy.prefix),))
        try:
            return ConfinedCommands(scratch / "steps", grants, os.environ)
        except SandboxError as error:
            raise BadInputError(
                f"The steps were not run, since this system cannot confine them. {error} That needs user namespaces or "
                "Landlock. To run them with all your rights, on changes that you have not read, give --unconfined."
            ) from None

    def note_on_variables(self) -> str | None:
        """Names the withheld variables that the steps may miss. Their output need not say so. It blocks."""
        texts = [f"{self._steps.build} {self._steps.test}", *(e.text or "" for e in self._workspace.files.values())]
        withheld = self._confined.withheld.difference(_MODEL_KEYS) if self._confined else ()
        names = ", ".join(sorted(name for name in withheld if any(name in text for text in texts)))
        return (
            f"The steps do not get these credentials: {names}. If they need them, give --unconfined." if names else None
        )

    async def verify(self, workspace: Workspace) -> Verdict:
        async with self._one_at_a_time:
            await in_thread(self._copy.reset_to, changes_between(self._root, self._workspace, workspace)[0])
            taken, build, test, conclusion = servers.listeners(), None, None, None
            async with AsyncExitStack() as stack:
                if self._steps.build:
                    build = await stack.enter_async_context(self._start(self._steps.build, is_build=True))
                    conclusion = await self._until_ready(build, taken)
                if conclusion is None:
                    test = await stack.enter_async_context(self._start(self._steps.test or ""))
                    await test.wait(self._steps.seconds)
            conclusion = conclusion or self._conclude(build, test, taken)
        (ending, summary), outputs = conclusion, [each.output if each else "" for each in (build, test)]
        refusal = "" if ending == "passed" else self._refusal("\n".join(outputs))
        return Verdict(ending, *map(self._copy.with_project_paths, (f"{summary} {refusal}".strip(), *outputs, refusal)))

    def _refusal(self, output: str) -> str:
        refused = self._confined and self._confined.refusal_in(output, self._folder)
        return _REFUSAL.format(refused) if refused else ""

    def _start(self, command: str, *, is_build: bool = False) -> AbstractAsyncContextManager[RunningCommand]:
        given = self._confined.environment if self._confined else os.environ
        environment = {name: self._copy.redirected(value) for name, value in given.items() if name not in _MODEL_KEYS}
        environment |= {
            "PWD": str(self._folder),
            "PYTHONPATH": os.pathsep.join(filter(None, [str(self._hook), environment.get("PYTHONPATH")])),
            "BUGGY_ORIGINAL": str(self._root),
            "BUGGY_SCRATCH": str(self._copy.prefix),
            "PYTHONDONTWRITEBYTECODE": "1",  # Linked packages are in the user's tree.
        }
        if self._confined:
            environment |= {"HOME": given["HOME"], "TMPDIR": str(self._copy.temporary)}
        environment.pop("PYTHONPYCACHEPREFIX", None)  # It would keep bytecode from one proposal for the next.
        if any((each / ".venv").exists() for each in (self._root, repository_of(self._root))):
            environment.setdefault("UV_NO_SYNC", "1")
        if is_build:
            environment |= {"PYTHONUNBUFFERED": "1", "TERM": "dumb", "PAGER": "cat", "GIT_PAGER": "cat"}
        command = re.sub(
            r"\bPYTHONPATH=", lambda found: f"{found[0]}{self._hook}:", self._copy.redirected_command(command)
        )
        words = [*(self._confined.launcher if self._confined else []), shutil.which("bash") or "/bin/sh", "-c", command]
        return running(words, self._folder, environment, self._scratch, on_terminal=is_build)

    async def _until_ready(self, build: RunningCommand, taken: set[tuple[int, str]]) -> _Conclusion | None:
        """Waits for the build step. Returns None if the test step can begin, or else why it cannot."""
        steps, ready = self._steps, servers.ready_line(self._steps.ready)
        is_in_time = await build.wait(steps.seconds, ready)
        port = servers.port_in(build.noticed or "")
        is_listening = await _listens(build, port, taken) if port else True
        if conflict := self._conflict(build, taken):
            return conflict
        if not is_listening and port in servers.ports_of(taken):  # Express says that it listens even then.
            return _port_conflict(port, "")
        if build.status:
            return _not_found("build", build) or ("build_failed", f"The build step {_exited(build)}.")
        if not is_in_time:
            wanted = f"printed {quoted(steps.ready)}" if steps.ready else "printed a known server's ready text"
            return "never_ready", (
                f"The build step never got ready: in {steps.seconds:g} s it neither exited nor {wanted}. "
                "Give what it prints with --ready, or more time with --timeout."
            )
        return None

    def _conclude(
        self, build: RunningCommand | None, test: RunningCommand | None, taken: set[tuple[int, str]]
    ) -> _Conclusion:
        assert test
        if build and (conflict := self._conflict(build, taken)):  # Then it was another program that was tested.
            return conflict
        if test.status is None:
            return "hung", (
                f"The test step hung: it had not finished after {self._steps.seconds:g} s, and was stopped. "
                "If it is only slow, raise --timeout."
            )
        if test.status == 0:
            return "passed", "The test step passed."
        conflict = self._conflict(test, taken, must_be_held=True)
        died = f" The build step {_exited(build)} meanwhile." if build and build.status else ""
        return conflict or _not_found("test", test) or ("failed", f"The test step {_exited(test)}.{died}")

    def _conflict(
        self, run: RunningCommand, taken: set[tuple[int, str]], *, must_be_held: bool = False
    ) -> _Conclusion | None:
        """Detects a port conflict. Tests may mention ports, so `must_be_held` requires one that was really taken."""
        complaint = servers.port_in_use_line(run.output)
        if complaint is None:
            return None
        named = re.findall(r"\b\d{2,5}\b", f"{complaint} {self._steps.build} {self._steps.test} {run.output}")
        held = next((port for port in map(int, named) if port > 1023 and port in servers.ports_of(taken)), None)
        return None if must_be_held and not held else _port_conflict(servers.port_in(complaint) or held, complaint)


async def _listens(build: RunningCommand, port: int, taken: set[tuple[int, str]]) -> bool:
    for _ in range(int(_SECONDS_TO_LISTEN / _POLL_SECONDS) if sys.platform == "linux" else 0):
        if port in servers.ports_of(servers.listeners() - taken):
            return True
        if build.status is not None or servers.port_in_use_line(build.output):
            break
        await asyncio.sleep(_POLL_SECONDS)
    return False


def _port_conflict(port: int | None, complaint: str) -> _Conclusion:
    said = f" ({shortened(complaint, _LONGEST_LINE)})" if complaint else ""
    which = f"port {port}" if port else "the server's port"
    return "port_conflict", f"Port conflict: {which} is already in use{said}. Stop what holds it, or use another port."


def _not_found(step: str, run: RunningCommand) -> _Conclusion | None:
    found = _NOTHING_TO_RUN.search(run.output) if run.output.count("\n") <= _MOST_LINES_OF_REFUSAL else None
    if not found and run.status not in (_NOT_FOUND, _NOT_EXECUTABLE):
        return None
    said = shortened(found[0] if found else run.output.strip().rpartition("\n")[2], _LONGEST_LINE)
    return "not_found", (
        f"The {step} step's command was not found, or has nothing to run ({said or _exited(run)}). "
        f"Check --{step}, and that the project's environment is active."
    )


def _exited(run: RunningCommand) -> str:
    return f"was ended by signal {-run.status}" if run.status and run.status < 0 else f"exited with {run.status}"


def _installed_into(root: Path, steps: Steps) -> list[Path]:
    """Returns the active environment if a step installs into it. It is copied too, or it would point at our copy."""
    python = shutil.which("python")
    if not python or not re.search(r"\b(install|develop|sync)\b", f"{steps.build} {steps.test}"):
        return []
    active = Path(python).absolute().parents[1]
    return [active] if (active / "pyvenv.cfg").exists() and not active.is_relative_to(root) else []
