"""What the model was shown at each step, kept true to the files as they are now."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from bugs_buddy.core.errors import shortened
from bugs_buddy.core.workspace import File, Workspace
from bugs_buddy.llm.transcript import Step

_SHORTEST_QUOTED_LINE = 8  # `else:` and `}` quote no line in particular.
Kind = Literal["view", "edit", "run", "listing"]


@dataclass
class Shown:
    step: Step
    text: str
    footer: str
    kind: Kind
    workspace: Workspace
    """The files after the step."""
    subject: str = ""
    """A file that the text shows, perhaps without naming it."""
    _written: str | None = None

    def refresh(self, now: Workspace) -> None:
        """A step is rewritten only when what it should say changes, so that one that was pruned stays so."""
        text = self._text(now) + self.footer
        if text != self._written:
            self._written = self.step.result = text

    def _text(self, now: Workspace) -> str:
        if self.kind == "run":
            return without_stale_lines(self.text, self.workspace, now)
        changed = now.changed_since(self.workspace)
        if self.kind == "listing":
            stale = sorted(now.files.keys() ^ self.workspace.files.keys())
        else:
            stale = [path for path in changed if path == self.subject or path in self.text]
        if not stale:
            return self.text
        done = self.text.partition("\n")[0] + "\n" if self.kind == "edit" else ""
        return f"{done}[Out of date, since {_named(stale)} changed. Look again if you need to.]"


def without_stale_lines(output: str, then: Workspace, now: Workspace) -> str:
    """What a run printed is still worth knowing, but a traceback quotes the source."""
    if not (changed := now.changed_since(then)):
        return output
    gone = {line for path in changed for line in _lines(then.files.get(path)) - _lines(now.files.get(path))}
    for line in sorted((each for each in gone if len(each) >= _SHORTEST_QUOTED_LINE), key=len, reverse=True):
        output = output.replace(line, "[a line that has since changed]")
    return f"[From before {_named(changed)} changed.]\n{output}"


def _lines(file: File | None) -> set[str]:
    return set(map(str.strip, (file.text or "").split("\n"))) if file else set()


def _named(paths: list[str]) -> str:
    return shortened(", ".join(paths), 200)
