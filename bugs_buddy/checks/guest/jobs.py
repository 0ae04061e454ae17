"""The jobs that record, replay and watch scripts, and run a witness."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self

from ...sandbox.guest.jobs import Job
from .messages import Behaviour, Function, Observation, Watched, WitnessResult
from .scripts import Script, Span


@dataclass(frozen=True)
class Record(Job[list[Script]]):
    """Records what the witness does to the library, or else what each test does."""

    name = "record"
    sources: list[str]
    """The library's files."""
    args: list[str]
    """The arguments for pytest."""
    witness: str | None
    is_labelled: bool = False
    """End each test's script with the test's id."""

    @classmethod
    def handler(cls) -> Callable[[Self], list[Script]]:
        from .recording.recorder import record

        return lambda job: record(job.sources, job.args, job.witness, job.is_labelled)


@dataclass(frozen=True)
class Replay(Job[list[Behaviour]]):
    """Runs scripts, and reports a snapshot of what each step gave."""

    name = "replay"
    preload = "always"
    scripts: list[Script]
    seed: int = 0
    heap_seed: int = 0
    """Each number puts the codebase's classes and objects at other addresses."""
    sources: dict[str, bytes] = field(default_factory=dict)
    """Modules to import in place of the files of those names."""

    @classmethod
    def handler(cls) -> Callable[[Self], list[Behaviour]]:
        from ...sandbox.guest.codebase import replace_sources
        from .replay import replay

        def run(job: Self) -> list[Behaviour]:
            replace_sources(job.sources)
            return replay(job.scripts, job.seed, job.heap_seed)

        return run


@dataclass(frozen=True)
class ObserveTests(Job[list[Observation]]):
    """Runs checks that are pytest modules, and reports a snapshot of each value that they observe."""

    name = "observe_tests"
    args: list[str]
    paths: list[str]
    seed: int = 0
    is_trial: bool = False
    """Stop any that is slow, and say more of each."""

    @classmethod
    def handler(cls) -> Callable[[Self], list[Observation]]:
        from .pytest_runs import observe_modules

        return lambda job: observe_modules(job.args, job.paths, job.seed, job.is_trial)


@dataclass(frozen=True)
class Watch(Job[list[Watched]]):
    """Says what each script does, whether it gets to the spans, and how it calls the function."""

    name = "watch"
    scripts: list[Script]
    spans: list[Span]
    modules: list[str]
    """Imported first, so that no script's budget pays for that."""
    sources: list[str]
    """The library's files."""
    function: Function | None

    @classmethod
    def handler(cls) -> Callable[[Self], list[Watched]]:
        from .watching import watch_scripts

        return lambda job: watch_scripts(job.scripts, job.spans, job.modules, job.sources, job.function)


@dataclass(frozen=True)
class RunWitness(Job[WitnessResult]):
    """Runs a witness, and keeps it from reading the source."""

    name = "witness"
    code: str
    builds: dict[str, str]
    """Compiled modules to import in place of the files of those names."""
    pytest_module: tuple[list[str], str] | None = None
    """If pytest is to run it, the arguments for that, and the witness's path."""

    @classmethod
    def handler(cls) -> Callable[[Self], WitnessResult]:
        from .witness import run_witness

        return lambda job: run_witness(job.code, job.builds, job.pytest_module)
