"""Connects `buggy fix` to a person: shows progress, takes feedback, and reviews the changes file by file."""

from __future__ import annotations

import asyncio
import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path

from bugs_buddy.buggy.fix.case import Choice, ProgressKind
from bugs_buddy.buggy.fix.changes import Change, grouped_for_review, readable_diff
from bugs_buddy.buggy.fix.fixing import FixResult
from bugs_buddy.cli.buggy.common import is_interactive
from bugs_buddy.cli.buggy.fix_input import Listener, described
from bugs_buddy.cli.buggy.reports import print_diff, print_notes, print_text
from bugs_buddy.cli.common import err, out
from bugs_buddy.core.errors import shortened
from bugs_buddy.core.workspace import split_lines

_STYLES = {"status": "bold", "thought": "italic", "tool": "cyan", "output": "dim"}
_LINES_OF_OUTPUT, _LONGEST_LINE = 6, 200
_ANSWERS = {"y": "y", "yes": "y", "n": "n", "no": "n", "a": "a", "all": "a", "q": "q", "quit": "q"}


class Terminal(Listener):
    """The user of `buggy fix` at a terminal. Until `finish`, the command sends all output to standard error."""

    def __init__(self, verbose: bool) -> None:
        super().__init__()
        self._verbose, self._is_interactive = verbose, is_interactive()
        self._has_shown = self._has_asked = self._has_input_ended = False
        self._notes_shown = 0
        self._answers: asyncio.Queue[str] | None = None

    def errors_reported(self) -> AbstractContextManager[None]:
        return nullcontext()  # As for any command.

    def begin(self, root: Path, model: str | None) -> None:
        self._is_model_reading = bool(model)
        self.say("status", f"Working on {root}, with {model or 'no model'}")
        if self._is_interactive:
            invitation = "Type feedback and press Enter at any time. " if model else ""
            err.print(f"{invitation}Ctrl-C stops.", style="dim")
            self._listen()

    def say(self, kind: ProgressKind, text: str) -> None:
        lines = text.rstrip().split("\n")
        if kind == "output" and not self._verbose:
            lines = [shortened(each, _LONGEST_LINE) for each in lines[-_LINES_OF_OUTPUT:]]
        indent = "  " if kind == "output" else ""
        print_text("\n".join(indent + each for each in lines), _STYLES[kind])

    async def choose(self, choices: list[Choice]) -> str | None:
        if not self._is_interactive or self._has_input_ended:
            return None
        print_text(f"\n{described(choices)}\n")
        ids = {str(number): each.id for number, each in enumerate(choices, 1)}
        question = f"Which is right? {', '.join(f'[{number}]' for number in ids)}, or [n]one: "
        self._has_asked, answer = True, await self._ask(question, ids | dict.fromkeys(("n", "none", "q"), "q"))
        return "" if answer == "q" else answer

    async def review(self, result: FixResult, changes: Sequence[Change]) -> list[str]:
        if not self._is_interactive or self._has_input_ended:
            result.notes.append("Nothing was applied. To apply a verified fix, give --yes, or run it in a terminal.")
            return []
        self._has_shown, accepted, answer = os.isatty(1), [], ""
        err.print()
        _print_verdict(result)
        print_notes(result.notes)
        self._notes_shown = len(result.notes) if self._has_shown else 0
        for together in grouped_for_review(changes):
            if answer not in ("a", "q"):
                _print_change(together)
                answer = await self._ask(f"{_action(together)}? [y]es, [n]o, [a]ll that remain, [q]uit: ", _ANSWERS)
            accepted += [each.path for each in together if answer in ("y", "a")]
        return accepted

    def finish(self, result: FixResult, changes: Sequence[Change]) -> None:
        if not self._has_shown:
            _print_verdict(result)
            if out.is_terminal:
                for together in grouped_for_review(changes):
                    _print_change(together)
            else:
                sys.stdout.buffer.write(result.diff.encode())  # As it is, for `git apply`.
        if result.choices and not self._has_asked:
            print_text(described(result.choices))
        print_notes(result.notes[self._notes_shown :])
        if result.applied_files:
            print_text(f"Applied: {', '.join(result.applied_files)}", "bold green")
        elif self._has_shown:
            out.print("Your files are as they were.")
        if result.cost_report.turns:
            print_text(result.cost_report.summary, "dim")

    async def _ask(self, question: str, answers: Mapping[str, str]) -> str:
        """Asks until it gets an answer. Anything typed before the question is discarded."""
        import termios

        with suppress(termios.error):
            termios.tcflush(0, termios.TCIFLUSH)
        self._answers = asyncio.Queue()
        while not self._has_input_ended:
            err.print(question, end="", style="bold")
            if answer := answers.get((await self._answers.get()).lower()):
                return answer
        return "q"

    def _on_line(self, line: str | None) -> None:
        self._has_input_ended = line is None
        if self._answers:
            self._answers.put_nowait(line or "")
        elif line:
            err.print(self._accept_feedback(line) or "Noted, for the next step.", style="dim")


def _action(together: Sequence[Change]) -> str:
    change = together[0]
    if len(together) > 1:
        return f"Rename {change.moved_from} to {change.path}"
    return f"{'Create' if not change.before else 'Change' if change.after else 'Delete'} {change.path}"


def _print_change(together: Sequence[Change]) -> None:
    print_text(f"\n{_action(together)}", "bold")
    diff = readable_diff(together[0].path, together[-1].before, together[0].after)
    print_diff(split_lines(diff.replace("\r\n", "\n"))[2:])


def _print_verdict(result: FixResult) -> None:
    if result.verified:
        out.print("Found a fix, and verified it.", style="bold green")
    else:
        out.print("Found a change, but it is not verified." if result.diff else "Not fixed.", style="bold red")
    if cause := result.root_cause:
        print_text(f"Root cause: {cause.filename}:{cause.line}. {cause.explanation}")
