"""Connects `buggy fix --stdio` to an editor, with one JSON object a line in each direction."""

from __future__ import annotations

import asyncio
import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bugs_buddy.buggy.fix.case import Choice, ProgressKind
from bugs_buddy.buggy.fix.changes import Change
from bugs_buddy.buggy.fix.fixing import FixResult
from bugs_buddy.cli.buggy.fix_input import Listener, described
from bugs_buddy.core.errors import BugsBuddyError, quoted
from bugs_buddy.core.workspace import File

PROTOCOL = 1


class Editor(Listener):
    def __init__(self) -> None:
        super().__init__()
        self._sink = sys.stdout
        self._decision: asyncio.Future[list[str]] | None = None

    @contextmanager
    def errors_reported(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            is_deliberate = isinstance(error, BugsBuddyError | OSError)
            self._send("error", message=str(error) if is_deliberate else f"{type(error).__name__}: {error}")
            raise

    def begin(self, root: Path, model: str | None) -> None:
        self._send("started", protocol=PROTOCOL, root=str(root), model=model)
        self._is_model_reading = bool(model)
        self._listen()

    def say(self, kind: ProgressKind, text: str) -> None:
        self._send("progress", kind=kind, text=text)

    async def choose(self, choices: list[Choice]) -> None:
        self.say("output", described(choices))

    async def review(self, result: FixResult, changes: Sequence[Change]) -> list[str]:
        self._decision, self._is_model_reading = asyncio.get_running_loop().create_future(), False
        files = [{"path": each.path, "before": _text(each.before), "after": _text(each.after)} for each in changes]
        self._send("proposal", **result.model_dump(include={"root_cause", "verified", "notes"}), files=files)
        accepted = await self._decision
        for path in sorted(set(accepted) - {each.path for each in changes}):
            self.say("status", f"{quoted(path)} is not in the proposal, and was ignored.")
        return accepted

    def finish(self, result: FixResult, changes: Sequence[Change]) -> None:
        self._send("result", **result.model_dump(mode="json"))

    def _on_line(self, line: str | None) -> None:
        try:
            message = {"type": "stop"} if line is None else json.loads(line)
        except (ValueError, RecursionError):
            message = None
        match message:
            case {"type": "feedback", "text": str(text)}:
                if text.strip() and (refusal := self._accept_feedback(text)):
                    self.say("status", refusal)
            case {"type": "stop"}:
                if not (self._decision and self._decision.done()):  # An editor may decide, and close our input.
                    self.stopped.set()
            case {"type": "decide", "accept": list(paths)} if all(isinstance(each, str) for each in paths):
                if self._decision and not self._decision.done() and not self.stopped.is_set():
                    self._decision.set_result(paths)
                else:
                    self.say("status", "A decision was ignored, since no proposal is waiting for one.")
            case _ if line:
                self.say("status", f"A line was ignored, since it is not feedback, stop or decide: {quoted(line)}")

    def _send(self, type: str, **fields: Any) -> None:
        try:
            print(json.dumps({"type": type, **fields}), file=self._sink, flush=True)
        except BrokenPipeError:  # The editor has gone.
            self.stopped.set()


def _text(file: File | None) -> str | None:
    if file is None:
        return None
    return file.data.decode(errors="replace") if file.text is None else file.text
