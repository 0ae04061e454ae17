"""Candidate patches at the suspect lines, and what is known of one that passes."""

from __future__ import annotations

import keyword
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from bugs_buddy.buggy.fix.without_model.command import Command
from bugs_buddy.buggy.fix.without_model.waste import wasted_work
from bugs_buddy.core.edits import line_changes
from bugs_buddy.core.errors import BadInputError, shortened
from bugs_buddy.core.layout import is_script
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.callgraph import call_graph
from bugs_buddy.languages.python.mutations import Hints, Module, Mutation, mutations_at
from bugs_buddy.languages.python.mutations.repair_operators import further_mutations_at
from bugs_buddy.languages.python.mutations.site import WORD
from bugs_buddy.proof.language import Mutator, language_of
from bugs_buddy.proof.repair.search import Candidate, proposed
from bugs_buddy.proof.report import Suspect

_MOST_LINES, _MOST_LINES_IN_DEPTH, _MOST_LITERALS, _LONGEST_SHOWN = 150, 25, 400, 160
_WEIGHT_OF_PLACE = 0.5  # Of the weight that Repair gives it. Tests say less of place than generated inputs do.
# These can be written around almost any value, so one of them often fits a few tests by chance.
_FITS_ANYWHERE = {"off by one": 0.5, "copy": 0.5, "update": 0.2, "missing statement": 0.2}
_LITERAL = re.compile(r"""(?<![\w.])-?\d+(?:\.\d+)?|"[^"\\\n]*"|'[^'\\\n]*'""")
_SYNONYMS = {"casefold": "lower", "toLocaleLowerCase": "toLowerCase", "toLocaleUpperCase": "toUpperCase"}
_CHECKING = re.compile(r"\bassert|\bexit\(|\bSystemExit\b|\bdef (main|test)")


@dataclass(frozen=True)
class Patch:
    """One that makes the failing checks pass."""

    mutation: Mutation
    workspace: Workspace
    order: float
    """Its cost as a candidate."""
    cost: float
    """With that of its shape. The lower, the likelier."""
    flags: list[str]
    line: int
    told: str
    """What it does, to follow "it"."""
    new_names: frozenset[str]
    also_mends: Sequence[str] = ()

    @property
    def idea(self) -> object:
        """The same for patches that may be spellings of one change: at one place, and with the same new names."""
        mutation, is_move = self.mutation, self.mutation.kind in ("order", "indentation", "missing statement")
        return mutation.path, is_move or mutation.line, self.new_names

    def __str__(self) -> str:
        return f"{self.mutation.path}:{self.line} {self.told}"


@dataclass
class Search:
    suspects: list[Suspect]
    """The likeliest first."""
    candidates: int = 0
    tried: int = 0
    passing: list[Patch] = field(default_factory=list)
    left: list[Candidate] = field(default_factory=list)
    """Those that only the user's own command can judge."""


class _Python:
    def __init__(self, path: str, text: str, likeliest: set[int]) -> None:
        self._module, self._likeliest = Module(path, text), likeliest

    def definitions_used_on(self, lines: Collection[int]) -> Iterable[int]:
        return self._module.definitions_used_on(list(lines))

    def mutations_at(self, lines: Collection[int], conditions: Sequence[str], *, guards: bool) -> Iterator[Mutation]:
        yield from further_mutations_at(self._module, self._likeliest, Hints(guards=guards))
        yield from mutations_at(self._module, set(lines) - self._likeliest, Hints())


def candidates_for(command: Command, suspects: list[Suspect]) -> list[Candidate]:
    """The likeliest first. It blocks."""

    def mutator(path: str, text: str) -> Mutator:
        likeliest = {each.line for each in suspects[:_MOST_LINES_IN_DEPTH] if each.file == path}
        return language_of(path).mutator(path, text) if is_script(path) else _Python(path, text, likeliest)

    found = proposed(command.workspace, suspects, guards=True, most_lines=_MOST_LINES, mutator_of=mutator)
    found = [replace(each, cost=_cost(each)) for each in found]
    found.sort(key=lambda each: each.cost)
    open_lines = {path: _open_lines(command.workspace, path) for path in command.files if command.may_change(path)}
    return [
        each
        for each in found
        if each.mutation.path not in open_lines or each.mutation.line in open_lines[each.mutation.path]
    ]


def _cost(candidate: Candidate) -> float:
    mutation = candidate.mutation
    place = _WEIGHT_OF_PLACE * (candidate.cost - mutation.oddity)
    return mutation.oddity + place + _FITS_ANYWHERE.get(mutation.kind, 0)


def _open_lines(workspace: Workspace, path: str) -> set[int]:
    """A program that the command runs holds its own expectations, so only functions that check nothing may change."""
    lines = workspace.lines(path)
    functions = [each for each in call_graph(workspace).symbols(path).definitions.values() if each.kind == "function"]
    return {
        line
        for each in functions
        if not _CHECKING.search("\n".join(lines[each.first - 1 : each.last]))
        for line in range(each.first, each.last + 1)
    }


def patch_of(command: Command, candidate: Candidate, also_mends: Sequence[str] = ()) -> Patch | None:
    """None if it does not compile, or is to the checks themselves. It blocks."""
    before, path = command.workspace, candidate.mutation.path
    try:
        after = candidate.mutation.applied_to(before)
    except BadInputError:  # The file's encoding cannot hold it.
        return None
    language = language_of(path)
    if (
        after.lines(path) == before.lines(path)
        or language.compile_error(after, path)
        or command.is_to_checks(path, after)
    ):
        return None
    checks = "\n".join(before.files[each].text or "" for each in (*command.files, *command.test_files) if each != path)
    inputs = list(dict.fromkeys(_LITERAL.findall(f"{checks}\n{command.output}")))[:_MOST_LITERALS]
    shape = language.shape_of(path, before.text(path), after.text(path), inputs, ())
    if not shape.branches_added:  # A limit that is put right may well be a number that a test holds.
        shape = replace(shape, inputs_tested=0)
    if not is_script(path) and wasted_work(after.text(path)) > wasted_work(before.text(path)):
        shape = replace(shape, statements_removed=1)
    line, told = _told(before.lines(path), after.lines(path))
    mutation = candidate.mutation
    old, new = (set(WORD.findall(each)) for each in (before.text(path)[mutation.start : mutation.end], mutation.text))
    names = frozenset(_SYNONYMS.get(name, name) for name in new - old if not keyword.iskeyword(name))
    return Patch(
        mutation, after, candidate.cost, candidate.cost + shape.cost, shape.flags, line, told, names, also_mends
    )


def _told(before: list[str], after: list[str]) -> tuple[int, str]:
    changes = [each for each in line_changes(before, after) if each[0] != "equal"]
    (_, first, _, new_first, _), (_, _, last, _, new_last) = changes[0], changes[-1]
    old, new = before[first:last], after[new_first:new_last]
    shown_old, shown_new = (f"`{shortened(' / '.join(map(str.strip, side)), _LONGEST_SHOWN)}`" for side in (old, new))
    if not old or not new:
        return min(first + 1, len(before)), f"adds {shown_new}" if new else f"removes {shown_old}"
    return first + 1, f"changes the indentation of {shown_old}" if shown_old == shown_new else (
        f"changes {shown_old} to {shown_new}"
    )
