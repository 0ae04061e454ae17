"""Defines and calls plugs, the four places for a project's own code. They run in this process, outside the sandbox."""

from __future__ import annotations

import ast
import importlib.util
import inspect
import sys
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, redirect_stdout
from dataclasses import dataclass, field
from itertools import islice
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
        """Returns a file's tree and its errors."""


@runtime_checkable
class OraclePlug(Protocol):
    def detect(self, execution: Execution) -> str | None:
        """Returns the rule that this call broke, if it broke one."""


@runtime_checkable
class RepairPlug(Protocol):
    def generate_patches(self, request: RepairRequest) -> Iterable[tuple[str, str]]:
        """Yields candidates, the likeliest first. Each is a file's path and its whole new text."""


@runtime_checkable
class SandboxPlug(Protocol):
    async def execute(
        self, job: SandboxJob, default: Callable[[SandboxJob], Awaitable[SandboxResult]]
    ) -> SandboxResult:
        """Runs one job. `default` runs one in the built-in sandbox."""


@dataclass(frozen=True)
class Plugs:
    parsing: ParsingPlug | None = None
    oracles: Mapping[str, OraclePlug] = field(default_factory=dict)
    repair: RepairPlug | None = None
    sandbox: SandboxPlug | None = None

    def parse(self, source: str, default: Callable[[str], ParseResult]) -> ParseResult:
        with _calling_plug("parsing"):
            return ParseResult.model_validate(self.parsing.parse(source, default)) if self.parsing else default(source)

    def detect(self, function: str, trial: Trial) -> tuple[str, str] | None:
        """Returns the name of the first oracle that fails the call, and its reason."""
        for name, oracle in self.oracles.items():
            inputs = {key: _literal(text) for key, text in trial.case.inputs.items()}
            with _calling_plug(name):
                if broken := oracle.detect(
                    Execution(function, inputs, _literal(trial.result or "None"), trial.raised or None)
                ):
                    return name, str(broken)
        return None

    def patches(self, request: RepairRequest, most: int) -> list[tuple[str, str]]:
        assert self.repair
        with _calling_plug("repair"):
            found = [(path, text) for path, text in islice(self.repair.generate_patches(request), most)]
            if not all(path in request.sources and isinstance(text, str) for path, text in found):
                raise TypeError("each patch must be a path from request.sources, and that file's new text")
        return found

    async def execute(
        self, job: SandboxJob, default: Callable[[SandboxJob], Awaitable[SandboxResult]]
    ) -> SandboxResult:
        assert self.sandbox
        with _calling_plug("sandbox_executor", quiet=False):
            return SandboxResult(**vars(await self.sandbox.execute(job, default)))


def load_plug(file: Path, method: str) -> Any:
    """Returns the module's `plug`, the module itself, or an instance of its class: whichever has the method."""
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
def _calling_plug(name: str, *, quiet: bool = True) -> Iterator[None]:
    """Reports an error as the plug's. `quiet` keeps its prints out of `--json`, and is unsafe across an `await`."""
    try:
        with redirect_stdout(sys.stderr) if quiet else nullcontext():
            yield
    except BugsBuddyError:
        raise
    except Exception as error:
        advice = "Mend it, or take it out of .debugger.yaml."
        raise BadInputError(f"The plug {name!r} failed with {type(error).__name__}: {error}. {advice}") from error


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (SyntaxError, ValueError, TypeError, RecursionError):
        return text
