"""What comes of a run, and the files in which its request and its result pass."""

from __future__ import annotations

import json
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar, get_args

from pydantic import TypeAdapter

from bugs_buddy.core.workspace import Workspace
from bugs_buddy.sandbox.guest import protocol
from bugs_buddy.sandbox.guest.footprint import Footprint
from bugs_buddy.sandbox.guest.jobs import Job
from bugs_buddy.sandbox.guest.protocol import (
    Ending,
    Limits,
    Request,
    SeedAndClock,
)
from bugs_buddy.sandbox.guest.scrub import scrub

T = TypeVar("T")


@dataclass(frozen=True)
class Run(Generic[T]):
    """What came of one job."""

    ending: Ending
    value: T | None
    """The job's result, if it finished. The code that ran could have forged it."""
    output: str
    limits: Limits
    hit_time_limit: bool = False
    """It finished, but the clock cut some part of it short."""
    footprint: Footprint | None = None
    """What it used, if it finished and its layout asked for that."""

    @property
    def complaint(self) -> str:
        """Why there is no value, to follow a subject such as "The code"."""
        return {
            "time": f"went over the time limit ({self.limits.cpu_seconds} s of CPU, or "
            f"{self.limits.idle_seconds:g} s of waiting)",
            "memory": f"went over the memory limit ({self.limits.memory_bytes >> 20} MB)",
            "output": f"went over the output limit ({self.limits.output_bytes >> 20} MB)",
            "disk": f"went over the disk limit ({self.limits.disk_bytes >> 20} MB)",
            "processes": f"went over the limit of {protocol.MOST_THREADS} threads and processes",
        }.get(self.ending, "ended the process early")


class Runner(Protocol):
    """A sandbox, or something that stands in front of one."""

    async def run(
        self, workspace: Workspace, job: Job[T], limits: Limits = ..., seed_and_clock: SeedAndClock = ...
    ) -> Run[T]: ...


def write_request(folder: Path, request: Request) -> Request:
    """Sets up a run's folder, and returns the request as it was written."""
    if not request.mounts:
        (folder / protocol.SCRATCH_FOLDER).mkdir(parents=True)
    if request.session:
        request = replace(request, project=str(folder / protocol.COPY_FOLDER))
    (folder / protocol.OUTPUT_FILE).touch(0o600)  # A child may be ended before it has opened this.
    (folder / protocol.REQUEST_FILE).write_bytes(protocol.encoded(request))
    return request


def read_run(folder: Path, request: Request, ending: Ending, hit_time_limit: bool) -> Run[Any]:
    limits = request.limits
    with (folder / protocol.OUTPUT_FILE).open("rb") as file:
        output = file.read(limits.output_bytes).decode(errors="replace")
    if not request.mounts:
        output = scrub(output, request.project, str(folder / protocol.SCRATCH_FOLDER))
    if ending != "finished":
        return Run(ending, None, output, limits)
    try:
        answer, _, noted = (folder / protocol.RESULT_FILE).read_bytes().partition(b"\n")
        value = result_adapter(type(request.job)).validate_python(json.loads(answer))
        footprint = _footprint_adapter().validate_json(noted) if noted else None
    except (ValueError, RecursionError):
        return Run("exited", None, output, limits)
    return Run(ending, value, output, limits, hit_time_limit, footprint)


@cache
def result_adapter(job: type) -> TypeAdapter[Any]:
    """Returns the validator for a class of job: `Job[list[str]]` gives one for `list[str]`."""
    (result_type,) = get_args(vars(job)["__orig_bases__"][0])
    return TypeAdapter(result_type)


@cache
def _footprint_adapter() -> TypeAdapter[Footprint]:
    return TypeAdapter(Footprint)
