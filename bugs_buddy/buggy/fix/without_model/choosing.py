"""Chooses among the patches that pass. Those that behave alike pool their votes, and a likelier one has more."""

from __future__ import annotations

import math
from dataclasses import dataclass

from bugs_buddy.buggy.fix.without_model.command import Command
from bugs_buddy.buggy.fix.without_model.guest.jobs import ComparePatches
from bugs_buddy.buggy.fix.without_model.guest.messages import Behaviour
from bugs_buddy.buggy.fix.without_model.patches import Patch
from bugs_buddy.buggy.fix.without_model.sandboxed import EXAMPLE, fails_example
from bugs_buddy.checks.guest.jobs import Record
from bugs_buddy.proof.repair.candidates import replacements_of
from bugs_buddy.proof.repair.validation import Reproduction
from bugs_buddy.sandbox import Limits

_LIMITS = Limits(cpu_seconds=10, idle_seconds=10, output_bytes=16 << 20)
_MOST_COMPARED, _MOST_SCRIPTS, _SECONDS_COMPARING = 10, 60, 0.8
# These are in units of cost, and were set on a sample of bundled tasks.
_UNKNOWN_FIX = 3.4  # The right fix may be one that was never tried. It competes as a patch of this cost.
_TEMPERATURE = 0.5  # A patch that costs this much more has 1/e of the votes.
_FIXES_MORE, _FAILS_THE_EXAMPLE, _ADDS_CRASHES = -1.0, 3.0, 1.5
_CRASHES_BY_CHANCE = 0.05  # Of the inputs. A right patch lets some odd ones get further, to where they crash.
_UNTESTED_NEGATION, _NEGATIONS = 0.6, ("is", "is not", "in", "not in", "==", "!=", "and", "or")
_LEAST_SHARE = 0.8


@dataclass
class Entry:
    patch: Patch
    cost: float
    behaviour: object
    """Equal for patches that no input told apart."""


@dataclass(frozen=True)
class Choice:
    best: Patch
    rivals: list[Patch]
    """The likeliest patch of each other group."""
    doubt: str | None
    """Why the best is withheld, if it is, in words that follow "because"."""


async def compare(command: Command, reproduction: Reproduction, patches: list[Patch]) -> tuple[list[Entry], int]:
    """Runs the likeliest patches on fresh inputs. Returns them with what that showed, and the number of inputs."""
    costs = [Entry(each, _cost_of(each, reproduction), None) for each in patches]
    entries = sorted(costs, key=lambda each: each.cost)[:_MOST_COMPARED]
    behaviours = await _behaviours(command, reproduction, [each.patch for each in entries]) if entries[1:] else None
    if not behaviours or not behaviours[0].digests:
        return entries, 0
    before, *after = behaviours
    for entry, behaviour in zip(entries, after, strict=True):
        entry.behaviour = tuple(behaviour.digests)
        new_crashes = sum(now and not then for then, now in zip(before.crashes, behaviour.crashes, strict=True))
        if new_crashes > _CRASHES_BY_CHANCE * len(before.crashes):
            entry.cost += _ADDS_CRASHES
    return entries, len(before.digests)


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


async def _behaviours(command: Command, reproduction: Reproduction, patches: list[Patch]) -> list[Behaviour] | None:
    runner, workspace, checks = reproduction.runner, reproduction.workspace, reproduction.checks
    places = [(each.mutation.path, each.mutation.line) for each in patches]
    passing = [name for place in places for name in reproduction.passing_by_line.get(place, ())]
    tests = [name for name in dict.fromkeys(reproduction.failing + passing) if "::" in name][:_MOST_SCRIPTS]
    programs = [words[0] for words in checks.programs.values()]
    own = {*programs, *command.test_files}
    sources = [path for path in workspace.files if workspace.layout.is_source(path) and path not in own]
    options = [word for word in checks.pytest_args if word not in workspace.files or not word.endswith(".py")]
    witness = None if tests else next(iter([*map(workspace.text, programs), *checks.snippets.values()]), None)
    recording = Record(sources=sources, args=[*options, *tests], witness=witness)
    scripts = (await runner.run(workspace, recording, _LIMITS)).value
    if not scripts:
        return None
    if not all(each.mutation.in_body for each in patches):
        places += reproduction.covered[reproduction.failing[0]].lines
    job = ComparePatches(scripts, replacements_of(each.mutation for each in patches), places, _SECONDS_COMPARING)
    return (await runner.run(workspace, job, _LIMITS)).value


def choose(entries: list[Entry]) -> Choice:
    groups: dict[object, list[Entry]] = {}
    for entry in sorted(entries, key=lambda each: each.cost):
        # A few inputs can show that two patches differ, but not that two approaches always agree.
        groups.setdefault((entry.behaviour, entry.patch.approach), []).append(entry)
    weights = {behaviour: sum(_weight(each.cost) for each in group) for behaviour, group in groups.items()}
    first, *others = sorted(groups, key=weights.__getitem__, reverse=True)
    against = sum(weights[each] for each in others)
    doubt = None
    if weights[first] < _LEAST_SHARE * (weights[first] + against + _weight(_UNKNOWN_FIX)):
        doubt = (
            "different changes pass too, and are about as likely"
            if against > _weight(_UNKNOWN_FIX)
            else "it is an unlikely change, which may only happen to fit the tests"
        )
    return Choice(groups[first][0].patch, [groups[each][0].patch for each in others], doubt)


def _weight(cost: float) -> float:
    return math.exp(-cost / _TEMPERATURE)
