"""What the server is compared with: cold pytest, debug-gym, and a WebSocket that only answers."""

from __future__ import annotations

import contextlib
import difflib
import json
import os
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Any

from playing import Script, Server, Times, started
from sizes import sized
from uv import find_uv_bin

from bugs_buddy.core.concurrency import cores
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.python.suite import pytest_args
from bugs_buddy.sandbox.packages import dependency_folder
from bugs_buddy.sandbox.trees import library_modules

HERE = Path(__file__).parent
_COLD_RUNS, _CORES = sized(3, tiny=1), sized(cores(), tiny=1)


def bare_socket(replies: dict[str, str]) -> contextlib.AbstractContextManager[Server]:
    return started([sys.executable, str(HERE / "bare_socket.py")], json.dumps(replies))


def pytest_command(files: Workspace) -> list[str]:
    """As quick as a cold run gets: bytecode is cached and no plugin is loaded."""
    layout, folders = files.layout, list(files.layout.import_roots)
    if layout.requirements:
        folders.append(str(dependency_folder(layout.requirements, layout.hashes, library_modules(files.first))))
    roots = os.pathsep.join(folders)
    variables = ["-u", "PYTHONDONTWRITEBYTECODE", "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1", f"PYTHONPATH={roots}"]
    options = ["-q", "--tb=short", "--rootdir=.", "-o", "addopts=", "-p", "no:cacheprovider"]
    own = [each for each in pytest_args(layout) if not each.startswith("--uses-sockets")]
    aside = [f"--deselect={test}" for test in files.layout.set_aside]
    return ["env", *variables, sys.executable, "-m", "pytest", *options, *own, *aside]


def cold_pytest(script: Script, scratch: Path, times: Times) -> None:
    """Also tells the script what counts to expect of the others."""
    script.task.served.write_to(folder := scratch / f"cold-{script.task.summary.id}")
    for noted in [Times()] + [times] * _COLD_RUNS:  # The first writes the bytecode.
        with noted.of("tests"):
            ended = subprocess.run(pytest_command(script.task.served), cwd=folder, capture_output=True, text=True)
    script.counts = ended.stdout.splitlines()[-1].partition(" passed")[0] + " passed"


def install_debug_gym(python: str) -> Path:
    # `openenv validate` refuses symbolic links, except under a folder named .venv.
    if not (home := HERE.parents[1] / ".tools" / "debug-gym" / ".venv").exists():
        subprocess.run([find_uv_bin(), "venv", "--quiet", "--python", python, home], check=True)
    install = ["pip", "install", "--quiet", "--python", str(home), "debug-gym==1.3.0"]
    subprocess.run([find_uv_bin(), *install], check=True)
    return home / "bin" / "python"


def debug_gym(python: Path, scripts: list[Script], scratch: Path, times: Times, processes: int = _CORES) -> float:
    """Episodes a second, each process playing every script. Its start and a first episode are not counted."""
    (plans := scratch / "plans.json").write_text(json.dumps([_plan(script, scratch) for script in scripts]))
    command = [python, HERE / "gym_episodes.py", plans]
    players = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(processes)]
    reports = [json.loads(player.communicate()[0].splitlines()[-1]) for player in players]
    for report in reports:
        for label, seconds in report["seconds"].items():
            times[label] += seconds
    return float(sum(len(scripts) / (report["end"] - report["start"]) for report in reports))


def _plan(script: Script, scratch: Path) -> dict[str, Any]:
    served, fixed = script.task.served, script.task.reference
    served.write_to(folder := scratch / script.task.summary.id)
    edits = []
    for path in fixed.changed_since(served):
        before, after = (each.text(path).splitlines(keepends=True) for each in (served, fixed))
        if sum(map(len, before)) == sum(map(len, after)):  # Edited within the second, its bytecode would seem fresh.
            after.append("# Fixed.\n")
        for group in reversed(list(difflib.SequenceMatcher(None, before, after).get_grouped_opcodes(1))):
            (_, start, _, new_start, _), (_, _, end, _, new_end) = group[0], group[-1]
            code = "".join(after[new_start:new_end]).removesuffix("\n")
            edits.append({"path": path, "start": start + 1, "end": end, "new_code": code})
    seen = {"counts": script.counts, "reads": script.reads, "query": script.query}
    return {"folder": str(folder), "pytest": shlex.join(pytest_command(served)), "edits": edits, **seen}
