"""Weighs the patches that pass. Those that behave alike are one answer, and pool their votes."""

from __future__ import annotations

import itertools
import math
import posixpath
from dataclasses import dataclass, replace

from bugs_buddy.buggy.fix.case import Choice
from bugs_buddy.buggy.fix.changes import Change, patch_of
from bugs_buddy.buggy.fix.without_model.command import Command
from bugs_buddy.buggy.fix.without_model.guest.jobs import ComparePatches
from bugs_buddy.buggy.fix.without_model.guest.messages import Comparison, Difference
from bugs_buddy.buggy.fix.without_model.patches import Patch
from bugs_buddy.buggy.fix.without_model.sandboxed import EXAMPLE, fails_example, importing_beside
from bugs_buddy.checks.guest.jobs import Record
from bugs_buddy.core.errors import shortened
from bugs_buddy.proof.repair.candidates import replacements_of
from bugs_buddy.proof.repair.validation import Reproduction
from bugs_buddy.sandbox import Limits

_LIMITS = Limits(cpu_seconds=15, idle_seconds=10, output_bytes=16 << 20)
_MOST_COMPARED, _MOST_SCRIPTS, _LONGEST_RESULT = 10, 60, 400
# These are in units of cost, and were set on QuixBugs and a sample of bundled tasks.
_UNKNOWN_FIX = 3.4  # The right fix may be one that was never tried. It competes as a patch of this cost.
_TEMPERATURE = 0.5  # A patch that costs this much more has 1/e of the votes.
_FIXES_MORE, _FAILS_THE_EXAMPLE, _ADDS_CRASHES = -1.0, 3.0, 1.5
_CRASHES_BY_CHANCE = 0.05  # Of the inputs. A right patch lets some odd ones get further, to where they crash.
_UNTESTED_NEGATION, _NEGATIONS = 0.6, ("is", "is not", "in", "not in", "==", "!=", "and", "or")
_WORTH_OF_CHECKS, _ENOUGH_CHECKS, _ADDS_A_CONDITION = 0.8, 6, ("missing guard", "missing condition")
_LEAST_SHARE = 0.8


@dataclass
class Ballot:
    patches: list[Patch]
    comparison: Comparison | None = None
    """What running those patches showed, in their order."""
    checks_fixed: int = 1

    def answers(self, rejected: set[str]) -> tuple[list[Patch], str | None]:
        """Returns the best patch of each answer, the likeliest first, and any doubt in words that follow "because"."""
        groups: dict[object, list[Patch]] = {}
        for at, patch in sorted(enumerate(self.patches), key=lambda pair: pair[1].cost):
            behaviour = tuple(each.sides[at] for each in self._differences) if self.comparison else patch.approach
            if patch.id not in rejected:
                groups.setdefault(behaviour, []).append(patch)
        ranked = sorted(groups.values(), key=_votes, reverse=True)
        if not ranked:
            return [], None
        # Each check that a change fixes makes luck less likely, unless it adds a condition, which can fit them all.
        checks = 1 if ranked[0][0].mutation.kind in _ADDS_A_CONDITION else min(self.checks_fixed, _ENOUGH_CHECKS)
        unknown = _weight(_UNKNOWN_FIX + _WORTH_OF_CHECKS * math.log(checks))
        votes, against = _votes(ranked[0]), sum(map(_votes, ranked[1:]))
        doubt = "it is an unlikely change, which may only happen to fit the tests"
        if against > unknown:
            doubt = "different changes pass too, and are about as likely"
        return [group[0] for group in ranked], doubt if votes < _LEAST_SHARE * (votes + against + unknown) else None

    @property
    def _differences(self) -> list[Difference]:
        return self.comparison.differences if self.comparison else []

    def choices(self, command: Command, patches: list[Patch]) -> list[Choice]:
        """Describes the patches, each with what it does on the few inputs that tell them all apart."""
        places, telling = [self.patches.index(each) for each in patches], list[Difference]()
        for one, other in itertools.combinations(places, 2):
            parting = [each for each in (*telling, *self._differences) if each.sides[one] != each.sides[other]]
            telling += [each for each in parting[:1] if each not in telling]
        choices = []
        for at, patch in zip(places, patches, strict=True):
            path = patch.mutation.path
            diff = patch_of([Change(path, command.workspace.files[path], patch.workspace.files[path])])
            results = {each.code: shortened(each.results[at], _LONGEST_RESULT) for each in telling}
            choices.append(Choice(id=patch.id, summary=str(patch), diff=diff, results=results))
        return choices


async def compare(command: Command, reproduction: Reproduction, patches: list[Patch]) -> Ballot:
    """Runs the likeliest patches on fresh inputs."""
    patches = [replace(each, cost=_cost_of(each, reproduction)) for each in patches]
    patches = list({each.id: each for each in sorted(patches, key=lambda each: each.cost)}.values())[:_MOST_COMPARED]
    comparison = await _compared(command, reproduction, patches) if patches[1:] else None
    if not comparison or not comparison.inputs:
        return Ballot(patches, None, len(reproduction.failing))
    usual = min(comparison.new_crashes) + _CRASHES_BY_CHANCE * comparison.inputs
    penalties = [_ADDS_CRASHES * (count > usual) for count in comparison.new_crashes]
    patches = [replace(each, cost=each.cost + penalty) for each, penalty in zip(patches, penalties, strict=True)]
    return Ballot(patches, comparison, len(reproduction.failing))


def _cost_of(patch: Patch, reproduction: Reproduction) -> float:
    cost, mutation = patch.cost, patch.mutation
    if any(name != EXAMPLE for name in patch.also_fixes):
        cost += _FIXES_MORE
    if fails_example(reproduction, patch.also_fixes):
        cost += _FAILS_THE_EXAMPLE
    # If no passing check runs a condition, negating it can fix every failing one, whatever is really wrong with it.
    if mutation.text in _NEGATIONS and (mutation.path, mutation.line) not in reproduction.passing_by_line:
        cost += _UNTESTED_NEGATION
    return cost


async def _compared(command: Command, reproduction: Reproduction, patches: list[Patch]) -> Comparison | None:
    runner, workspace, checks = reproduction.runner, reproduction.workspace, reproduction.checks
    places = [(each.mutation.path, each.mutation.line) for each in patches]
    passing = [name for place in places for name in reproduction.passing_by_line.get(place, ())]
    tests = [name for name in dict.fromkeys(reproduction.failing + passing) if "::" in name][:_MOST_SCRIPTS]
    programs = [words[0] for words in checks.programs.values()]
    own = {*programs, *command.test_files}
    sources = [path for path in workspace.files if workspace.layout.is_source(path) and path not in own]
    witness = None if tests else next(iter([*map(workspace.text, programs), *checks.snippets.values()]), None)
    recording = Record(sources, [*checks.pytest_args, *(f"--only={test}" for test in tests)], witness)
    # With a patch, the checks run to their ends.
    scripts = (await runner.run(patches[0].workspace, recording, _LIMITS)).value
    if not scripts:
        return None
    if not all(each.mutation.in_body for each in patches):
        places += reproduction.covered[reproduction.failing[0]].lines
    job = ComparePatches(scripts, replacements_of(each.mutation for each in patches), places)
    files = [*programs, *(test.partition("::")[0] for test in tests)]
    loose = [path for path in files if posixpath.join(posixpath.dirname(path), "__init__.py") not in workspace.files]
    return (await runner.run(importing_beside(workspace, loose), job, _LIMITS)).value


def _votes(patches: list[Patch]) -> float:
    return sum(_weight(each.cost) for each in patches)


def _weight(cost: float) -> float:
    return math.exp(-cost / _TEMPERATURE)
