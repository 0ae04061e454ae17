"""Runs a command that prints JSON, and measures it."""

from __future__ import annotations

import contextlib
import json
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil


@dataclass
class Measured:
    report: dict[str, Any]
    seconds: float
    megabytes: float
    """The peak of the whole process tree's proportional set size."""


def measure(command: list[str], folder: Path | None = None, every: float = 0.1, *, quiet: bool = True) -> Measured:
    began, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile() as output:
        process = psutil.Popen(command, cwd=folder, stdout=output, stderr=subprocess.DEVNULL if quiet else None)
        while True:
            with contextlib.suppress(psutil.TimeoutExpired):
                process.wait(every)
                break
            with contextlib.suppress(psutil.Error):
                peak = max(peak, sum(each.memory_full_info().pss for each in [process, *process.children(True)]))
        seconds = time.perf_counter() - began
        output.seek(0)
        return Measured(json.load(output), seconds, peak / 1e6)
