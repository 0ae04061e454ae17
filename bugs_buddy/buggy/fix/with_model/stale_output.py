"""Marks earlier tool results as out of date when the files change, so that the model does not rely on them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from bugs_buddy.core.errors import shortened
from bugs_buddy.core.workspace import File, Workspace
from bugs_buddy.llm.transcript import Step

_SHORTEST_QUOTED_LINE = 8  # Shorter lines, such as `else:` and `}`, could come from anywhere.
ResultKind = Literal["view", "edit", "run", "listing"]


@dataclass
class ShownResult:
    step: Step
    text: str
    footer: str
    kind: ResultKind
    workspace: Workspace
    """The files after the step."""
    subject: str = ""
    """A file that the text shows, perhaps without naming it."""
    _written: str | None = None

    def refresh(self, now: Workspace) -> None:
        """Rewrites the step only if its text should change, so that a step that was pruned stays pruned."""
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
        return f"{done}[Out of date, since {_joined(stale)} changed. Look again if you need to.]"


def without_stale_lines(output: str, then: Workspace, now: Workspace) -> str:
    """Keeps a run's output, but blanks the source lines that it quotes if they have changed since."""
    if not (changed := now.changed_since(then)):
        return output
    gone = {line for path in changed for line in _lines(then.files.get(path)) - _lines(now.files.get(path))}
    for line in sorted((each for each in gone if len(each) >= _SHORTEST_QUOTED_LINE), key=len, reverse=True):
        output = output.replace(line, "[a line that has since changed]")
    return f"[From before {_joined(changed)} changed.]\n{output}"


def _lines(file: File | None) -> set[str]:
    return set(map(str.strip, (file.text or "").split("\n"))) if file else set()


def _joined(paths: list[str]) -> str:
    return shortened(", ".join(paths), 200)
