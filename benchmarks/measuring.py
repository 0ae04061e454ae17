"""Measures a block of code, or a command that prints JSON."""

from __future__ import annotations

import contextlib
import json
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil


@dataclass
class Measured:
    report: dict[str, Any]
    seconds: float
    megabytes: float
    """At the peak."""


@dataclass
class Cost:
    seconds: float = 0
    cpu: float = 0
    """The seconds of this process and all below it."""


def cpu_seconds() -> float:
    total = 0.0
    for each in [own := psutil.Process(), *own.children(recursive=True)]:
        with contextlib.suppress(psutil.NoSuchProcess):
            total += sum(each.cpu_times()[:4])
    return total


@contextlib.contextmanager
def measured() -> Iterator[Cost]:
    cost, cpu, began = Cost(), cpu_seconds(), time.perf_counter()
    yield cost
    cost.seconds, cost.cpu = time.perf_counter() - began, cpu_seconds() - cpu


def megabytes_of(process: psutil.Process) -> float:
    """The proportional set size of the process and all below it, so that a shared page counts once."""
    total = 0
    for each in [process, *process.children(recursive=True)]:
        with contextlib.suppress(psutil.NoSuchProcess):
            total += each.memory_full_info().pss
    return total / 1e6


def measure(command: list[str], folder: Path | None = None, every: float = 0.1, *, quiet: bool = True) -> Measured:
    began, peak = time.perf_counter(), 0.0
    with tempfile.TemporaryFile() as output:
        process = psutil.Popen(command, cwd=folder, stdout=output, stderr=subprocess.DEVNULL if quiet else None)
        while True:
            with contextlib.suppress(psutil.TimeoutExpired):
                process.wait(every)
                break
            with contextlib.suppress(psutil.Error):
                peak = max(peak, megabytes_of(process))
        seconds = time.perf_counter() - began
        output.seek(0)
        return Measured(json.load(output), seconds, peak)
