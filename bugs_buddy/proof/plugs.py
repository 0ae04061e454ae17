"""The four places where a project can put code of its own. Plugs run in this process, outside the sandbox."""

from __future__ import annotations

import ast
import importlib.util
import inspect
import sys
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from bugs_buddy.core.errors import BadInputError, BugsBuddyError
from bugs_buddy.proof.prove.guest.messages import Trial
from bugs_buddy.proof.report import Proof, Suspect
from bugs_buddy.proof.syntax import ParseResult
from bugs_buddy.sandbox.guest.protocol import Ending


@dataclass(frozen=True)
class Execution:
    """One call that the built-in oracles passed. A value that is not a literal comes as its source or `repr`."""

    function: str
    inputs: dict[str, Any]
    result: Any
    raised: str | None
    """The class of the exception, if the call was refused."""


@dataclass(frozen=True)
class RepairRequest:
    proof: Proof
    suspects: list[Suspect]
    sources: Mapping[str, str]
    """The text of each file that the failing call ran."""


@dataclass(frozen=True)
class SandboxJob:
    name: str
    arguments: dict[str, Any]
    files: Mapping[str, bytes]


@dataclass(frozen=True)
class SandboxResult:
    ending: Ending
    value: Any
    output: str


@runtime_checkable
class ParsingPlug(Protocol):
    def parse(self, source: str, default: Callable[[str], ParseResult]) -> ParseResult:
        """A file's tree and its errors."""


@runtime_checkable
class OraclePlug(Protocol):
    def detect(self, execution: Execution) -> str | None:
        """The rule that this call broke, if it broke one."""


@runtime_checkable
class RepairPlug(Protocol):
    def generate_patches(self, request: RepairRequest) -> Iterable[tuple[str, str]]:
        """Candidates, the likeliest first. Each is a file's path and its whole new text."""


@runtime_checkable
class SandboxPlug(Protocol):
    async def execute(
        self, job: SandboxJob, default: Callable[[SandboxJob], Awaitable[SandboxResult]]
    ) -> SandboxResult:
        """Run one job. `default` runs one in the built-in sandbox."""


@dataclass(frozen=True)
class Plugs:
    parsing: ParsingPlug | None = None
    oracles: Mapping[str, OraclePlug] = field(default_factory=dict)
    repair: RepairPlug | None = None
    sandbox: SandboxPlug | None = None

    def parse(self, source: str, default: Callable[[str], ParseResult]) -> ParseResult:
        with _blamed("parsing"):
            return ParseResult.model_validate(self.parsing.parse(source, default)) if self.parsing else default(source)

    def detect(self, function: str, trial: Trial) -> tuple[str, str] | None:
        """The first oracle that fails the call, and why."""
        for name, oracle in self.oracles.items():
            inputs = {key: _literal(text) for key, text in trial.case.inputs.items()}
            with _blamed(name):
                if broken := oracle.detect(
                    Execution(function, inputs, _literal(trial.result or "None"), trial.raised or None)
                ):
                    return name, str(broken)
        return None

    def patches(self, request: RepairRequest, most: int) -> list[tuple[str, str]]:
        assert self.repair
        with _blamed("repair"):
            found = [
                (path, text)
                for _, (path, text) in zip(range(most), self.repair.generate_patches(request), strict=False)
            ]
            if not all(path in request.sources and isinstance(text, str) for path, text in found):
                raise TypeError("each patch must be a path from request.sources, and that file's new text")
        return found

    async def execute(
        self, job: SandboxJob, default: Callable[[SandboxJob], Awaitable[SandboxResult]]
    ) -> SandboxResult:
        assert self.sandbox
        with _blamed("sandbox_executor", quiet=False):
            return SandboxResult(**vars(await self.sandbox.execute(job, default)))


def load_plug(file: Path, method: str) -> Any:
    """The module's `plug`, or the module itself, or its one class: whichever has the method."""
    spec = importlib.util.spec_from_file_location(f"_buggy_plug_{file.stem}", file)
    if spec is None:
        raise ImportError("it is not a .py file")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    with redirect_stdout(sys.stderr):
        exec(compile(file.read_bytes(), file, "exec", dont_inherit=True), vars(module))  # It leaves no bytecode.
    classes = [each for each in vars(module).values() if inspect.isclass(each) and each.__module__ == spec.name]
    for holder in (getattr(module, "plug", None), module, *classes):
        if callable(getattr(holder, method, None)):
            return holder() if inspect.isclass(holder) else holder
    raise ImportError(f"it has no function or class with `{method}`")


@contextmanager
def _blamed(name: str, *, quiet: bool = True) -> Iterator[None]:
    """What a plug prints must not get into `--json`. That can't be arranged across an `await`."""
    try:
        if quiet:
            with redirect_stdout(sys.stderr):
                yield
        else:
            yield
    except BugsBuddyError:
        raise
    except Exception as error:
        cure = "Mend it, or take it out of .debugger.yaml."
        raise BadInputError(f"The plug {name!r} failed with {type(error).__name__}: {error}. {cure}") from error


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (SyntaxError, ValueError, TypeError, RecursionError):
        return text
