"""Runs Ruff, ty and Deno on copies of the source, where no configuration of the project's can reach them."""

from __future__ import annotations

import json
import os
import re
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bugs_buddy.core.errors import BugsBuddyError, shortened
from bugs_buddy.languages.lsp.servers import bundled

MOST_SECONDS = 120
# ty's memory grows with its threads.
_ENVIRONMENT = {"TY_MAX_PARALLELISM": "2", "RAYON_NUM_THREADS": "2", "NO_COLOR": "1", "DENO_NO_UPDATE_CHECK": "1"}
_NEWEST_PYTHON = "3.15"  # So that no syntax or builtin is too new.


class ToolError(BugsBuddyError):
    """A tool gave no answer."""


@dataclass(frozen=True, order=True)
class Diagnostic:
    file: str
    start: tuple[int, int]
    """A line and a column in characters, both from 1."""
    end: tuple[int, int]
    tool: str
    rule: str
    message: str

    @property
    def line(self) -> int:
        return self.start[0]


class ProjectCopy:
    """A copy of the files in UTF-8, which is all that the tools read. `paths` are those to report on."""

    def __init__(self, folder: Path, texts: Mapping[str, str], paths: Sequence[str]) -> None:
        self._folder, self._project = folder.resolve(), folder.resolve() / "project"
        for path, text in texts.items():
            (self._project / path).parent.mkdir(parents=True, exist_ok=True)
            (self._project / path).write_bytes(text.encode())
        (self._folder / "paths").write_bytes("".join(f"./{path}\n" for path in paths).encode())
        (self._folder / "ty.toml").touch()

    def ruff(self, rules: Iterable[str]) -> list[Diagnostic]:
        options = ["--isolated", "--no-cache", "--no-fix", f"--target-version=py{_NEWEST_PYTHON.replace('.', '')}"]
        return self._run("ruff", [*options, f"--select={','.join(rules)}"])

    def ty(self, rules: Iterable[str], python: str | None, import_roots: Iterable[str]) -> list[Diagnostic]:
        roots = [root for root in import_roots if (self._project / root).is_dir()]
        options = [f"--config-file={self._folder / 'ty.toml'}", f"--config=environment.root={json.dumps(roots)}"]
        options += [f"--python={python}"] if python else []
        return self._run("ty", [*options, "--python-platform=all", "--ignore=all", *(f"--warn={r}" for r in rules)])

    def _run(self, tool: str, options: Sequence[str]) -> list[Diagnostic]:
        listing = f"@{self._folder / 'paths'}"
        done = _run_tool(tool, ["check", "--exit-zero", "--output-format=gitlab", *options, listing], self._project)
        try:
            return sorted(_diagnostic(tool, each) for each in json.loads(done.stdout))
        except (ValueError, KeyError, TypeError):
            raise _failure(done) from None


def script_fault(path: str, text: str) -> Diagnostic | None:
    """The first syntax error, by Deno's formatter, which runs nothing. tree-sitter also rejects some sound scripts."""
    kind = "tsx" if path.endswith(".tsx") else "ts" if path.endswith("ts") else "jsx"
    done = _run_tool("deno", ["fmt", "--no-config", f"--ext={kind}", "-"], None, text)
    if done.returncode == 0:
        return None
    if not (said := re.search(r"SyntaxError: (.*)[\s\S]*?at file:.*:(\d+):(\d+)\s", done.stderr)):
        raise _failure(done)
    place = int(said[2]), int(said[3])
    return Diagnostic(path, place, place, "deno", "syntax-error", said[1])


def _run_tool(
    tool: str, words: Sequence[str], folder: Path | None, given: str = ""
) -> subprocess.CompletedProcess[str]:
    if (program := bundled(tool)) is None:
        raise ToolError(f"is not installed (pip install {tool})")
    # Their own variables can send the output elsewhere, and GitLab's changes the paths in it.
    kept = {name: text for name, text in os.environ.items() if not name.startswith(("RUFF_", "TY_", "CI_PROJECT"))}
    try:
        return subprocess.run(
            [program, *words],
            cwd=folder,
            env=kept | _ENVIRONMENT,
            input=given,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=MOST_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise ToolError(f"was stopped after {MOST_SECONDS} s") from None
    except OSError as error:
        raise ToolError(f"could not be started ({error.strerror})") from None


def _failure(done: subprocess.CompletedProcess[str]) -> ToolError:
    said = " ".join(done.stderr.split()) or f"exit status {done.returncode}"
    return ToolError(f"failed ({shortened(said, 200)})")


def _diagnostic(tool: str, entry: Mapping[str, Any]) -> Diagnostic:
    rule, place = entry["check_name"], entry["location"]
    start, end = ((place["positions"][each]["line"], place["positions"][each]["column"]) for each in ("begin", "end"))
    message = entry["description"].removeprefix(f"{rule}: ")
    return Diagnostic(Path(place["path"]).as_posix(), start, end, tool, rule, message)
