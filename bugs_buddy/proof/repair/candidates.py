"""Proposes candidate patches: small mutations of the suspect lines, the likeliest first."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from bugs_buddy.core.layout import is_script
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.python.guest.swapping import Replacement
from bugs_buddy.languages.python.mutations import Hints, Module, Mutation
from bugs_buddy.languages.python.mutations.wide_repair import wide_mutations_at
from bugs_buddy.proof.language import language_of
from bugs_buddy.proof.prove.guest.messages import Screened
from bugs_buddy.proof.report import Suspect

_SCORE_OF_A_CONSTANT = 0.8  # For one that suspect lines read, as a share of the best score in its file.
_SCORE_OF_AN_UNRANKED_LINE = 0.5


@dataclass(frozen=True)
class Candidate:
    mutation: Mutation
    cost: float
    """The lower, the likelier."""
    screened: Screened = Screened(0)  # noqa: RUF009


@dataclass(frozen=True)
class Scope:
    """Which candidates to propose, and what each costs on top of its mutation's own cost."""

    most_lines: int = 60
    lines_in_depth: int = 0
    """In Python, this many suspects get a wider set of mutations. If any do, only they get guards."""
    cost_of_doubt: float = 2.5
    """For a line with no suspicion at all. It is about the cost of the rarest mutation."""
    cost_by_kind: Mapping[str, float] = field(default_factory=dict)


def propose(
    workspace: Workspace, suspects: list[Suspect], scope: Scope, conditions: Sequence[str] = (), *, guards: bool = False
) -> list[Candidate]:
    """Lists distinct changes to the suspect lines, the cheapest first. It blocks.

    Mutations may borrow from the postconditions in `conditions`, and with `guards` they may add an `if`.
    """
    suspects, found = suspects[: scope.most_lines], dict[object, Candidate]()
    for path in dict.fromkeys(each.file for each in suspects):
        text = workspace.text(path)
        mutator = language_of(path).mutator(path, text)
        scores = {each.line: each.score / (suspects[0].score or 1) for each in suspects if each.file == path}
        constants = mutator.definitions_used_on(list(scores))
        scores = dict.fromkeys(constants, _SCORE_OF_A_CONSTANT * max(scores.values())) | scores
        mutations = mutator.mutations_at(scores, conditions, guards=guards)
        if scope.lines_in_depth and not is_script(path):
            in_depth = {each.line for each in suspects[: scope.lines_in_depth] if each.file == path}
            mutations = itertools.chain(
                wide_mutations_at(Module(path, text), in_depth, Hints(guards=guards)),
                mutator.mutations_at(scores.keys() - in_depth, conditions, guards=False),
            )
        for mutation in (each for each in mutations if each.text != text[each.start : each.end]):
            doubt = 1 - scores.get(mutation.line, _SCORE_OF_AN_UNRANKED_LINE)
            cost = round(mutation.cost + scope.cost_of_doubt * doubt + scope.cost_by_kind.get(mutation.kind, 0), 3)
            key = path, mutation.start, mutation.end, mutation.text
            if key not in found or cost < found[key].cost:
                found[key] = Candidate(mutation, cost)
    return sorted(found.values(), key=lambda each: each.cost)


def replacements_of(mutations: Iterable[Mutation]) -> list[Replacement]:
    """Puts mutations in the form that the sandbox takes."""
    return [Replacement(each.path, each.start, each.end, each.text, each.in_body) for each in mutations]


def as_mutation(path: str, before: str, after: str) -> Mutation:
    """Describes any change to a file as one mutation, which spans all that differs."""
    start = _common_length(before, after)
    tail = _common_length(before[start:][::-1], after[start:][::-1])
    line = before.count("\n", 0, start) + 1
    return Mutation(path, start, len(before) - tail, after[start : len(after) - tail], line, "patch", 1, in_body=False)


def _common_length(one: str, other: str) -> int:
    return sum(1 for _ in itertools.takewhile(bool, map(str.__eq__, one, other)))
