"""Proposes the patches that `buggy fix` may try, and describes and costs each one that passes."""

from __future__ import annotations

import hashlib
import keyword
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from bugs_buddy.buggy.fix.without_model.command import Command
from bugs_buddy.buggy.fix.without_model.no_ops import count_no_ops
from bugs_buddy.core.edits import line_changes
from bugs_buddy.core.errors import BadInputError, shortened
from bugs_buddy.core.layout import is_script
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.callgraph import call_graph
from bugs_buddy.languages.python.mutations import Mutation
from bugs_buddy.languages.python.mutations.syntax import WORD
from bugs_buddy.proof.language import language_of
from bugs_buddy.proof.repair.candidates import Candidate, Scope, propose
from bugs_buddy.proof.report import Suspect

_SCOPE = Scope(
    most_lines=150,
    lines_in_depth=25,
    cost_of_doubt=1.25,
    # These can be written around almost any value, so one of them often fits a few tests by chance.
    cost_by_kind={"off by one": 0.5, "copy": 0.5, "update": 0.2, "missing statement": 0.2},
)
_MOST_LITERALS, _LONGEST_SHOWN = 400, 160
_LITERAL = re.compile(r"""(?<![\w.])-?\d+(?:\.\d+)?|"[^"\\\n]*"|'[^'\\\n]*'""")
_SYNONYMS = {"casefold": "lower", "toLocaleLowerCase": "toLowerCase", "toLocaleUpperCase": "toUpperCase"}
_CHECKING = re.compile(r"\bassert|\bexit\(|\bSystemExit\b|\bdef (main|test)")


@dataclass(frozen=True)
class Patch:
    """A change that makes the failing checks pass."""

    mutation: Mutation
    workspace: Workspace
    candidate_cost: float
    cost: float
    """The candidate's cost plus that of its shape. The lower, the likelier."""
    flags: list[str]
    line: int
    summary: str
    """What it does, such as "adds `x = 1`"."""
    new_names: frozenset[str]
    also_fixes: Sequence[str] = ()

    @property
    def id(self) -> str:
        """The user chooses it by this, which is the same in every run."""
        path = self.mutation.path
        return hashlib.sha256(path.encode(errors="replace") + self.workspace.files[path].data).hexdigest()[:6]

    @property
    def approach(self) -> object:
        """Equal for patches that may be two ways to write one change: at one place, with the same new names."""
        mutation, is_move = self.mutation, self.mutation.kind in ("order", "indentation", "missing statement")
        return mutation.path, is_move or mutation.line, self.new_names

    def __str__(self) -> str:
        return f"{self.mutation.path}:{self.line} {self.summary}"


@dataclass
class Search:
    """What a search has found so far."""

    suspects: list[Suspect]
    candidates: int = 0
    tried: int = 0
    passing: list[Patch] = field(default_factory=list)
    untried: list[Candidate] = field(default_factory=list)
    """The candidates that only the user's own command can judge."""

    @property
    def sound(self) -> list[Patch]:
        """The passing patches that neither special-case an input nor delete behaviour."""
        return [each for each in self.passing if not each.flags]


def candidates_for(command: Command, suspects: list[Suspect]) -> list[Candidate]:
    """Proposes changes at the suspect lines, the likeliest first, and leaves the checks alone. It blocks."""
    workspace = command.workspace
    # A trace has no step for `while True:`, which may be where a condition is missing.
    above = (each.model_copy(update={"line": each.line - 1}) for each in suspects[: _SCOPE.lines_in_depth])
    loops = [each for each in above if workspace.lines(each.file)[each.line - 1].strip() == "while True:"]
    found = propose(workspace, sorted([*suspects, *loops], key=lambda each: -each.score), _SCOPE, guards=True)
    allowed = {path: _changeable_lines(workspace, path) for path in command.files if command.may_change(path)}
    places = ((each, each.mutation.path, each.mutation.line) for each in found)
    return [each for each, path, line in places if path not in allowed or line in allowed[path]]


def _changeable_lines(workspace: Workspace, path: str) -> set[int]:
    """A program that the command runs holds its own expectations, so only functions that check nothing may change."""
    lines = workspace.lines(path)
    functions = [each for each in call_graph(workspace).symbols(path).definitions.values() if each.kind == "function"]
    return {
        line
        for each in functions
        if not _CHECKING.search("\n".join(lines[each.first - 1 : each.last]))
        for line in range(each.first, each.last + 1)
    }


def patch_of(command: Command, candidate: Candidate, also_fixes: Sequence[str] = ()) -> Patch | None:
    """Returns None if the candidate does not compile, or changes the checks themselves. It blocks."""
    before, path = command.workspace, candidate.mutation.path
    try:
        after = candidate.mutation.applied_to(before)
    except BadInputError:  # The file's encoding cannot hold it.
        return None
    language = language_of(path)
    if (
        after.lines(path) == before.lines(path)
        or language.compile_error(after, path)
        or command.changes_checks(path, after)
    ):
        return None
    checks = "\n".join(before.files[each].text or "" for each in (*command.files, *command.test_files) if each != path)
    inputs = list(dict.fromkeys(_LITERAL.findall(f"{checks}\n{command.output}")))[:_MOST_LITERALS]
    shape = language.shape_of(path, before.text(path), after.text(path), inputs, ())
    if not shape.branches_added:  # A corrected limit may well be a number that a test holds.
        shape = replace(shape, inputs_tested=0)
    if not is_script(path) and count_no_ops(after.text(path)) > count_no_ops(before.text(path)):
        shape = replace(shape, statements_removed=1)
    line, summary = _summarise(before.lines(path), after.lines(path))
    mutation = candidate.mutation
    old, new = (set(WORD.findall(each)) for each in (before.text(path)[mutation.start : mutation.end], mutation.text))
    names = frozenset(_SYNONYMS.get(name, name) for name in new - old if not keyword.iskeyword(name))
    return Patch(
        mutation, after, candidate.cost, candidate.cost + shape.cost, shape.flags, line, summary, names, also_fixes
    )


def _summarise(before: list[str], after: list[str]) -> tuple[int, str]:
    """Returns the first line that changes, and the change in words."""
    changes = [each for each in line_changes(before, after) if each[0] != "equal"]
    (_, first, _, new_first, _), (_, _, last, _, new_last) = changes[0], changes[-1]
    old, new = before[first:last], after[new_first:new_last]
    shown_old, shown_new = (f"`{shortened(' / '.join(map(str.strip, side)), _LONGEST_SHOWN)}`" for side in (old, new))
    if not old or not new:
        return min(first + 1, len(before)), f"adds {shown_new}" if new else f"removes {shown_old}"
    if shown_old == shown_new:
        return first + 1, f"changes the indentation of {shown_old}"
    return first + 1, f"changes {shown_old} to {shown_new}"
