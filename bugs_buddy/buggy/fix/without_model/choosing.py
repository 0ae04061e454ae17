"""Of the patches that pass, which is the fix, if any? Those that behave alike vote together, the likelier for more."""

from __future__ import annotations

import math
from dataclasses import dataclass

from bugs_buddy.buggy.fix.without_model.guest.jobs import ComparePatches
from bugs_buddy.buggy.fix.without_model.guest.messages import Conduct
from bugs_buddy.buggy.fix.without_model.patches import Patch
from bugs_buddy.buggy.fix.without_model.sandboxed import EXAMPLE, Reproduced, fails_example
from bugs_buddy.checks.guest.jobs import Record
from bugs_buddy.proof.repair.search import replacements_of
from bugs_buddy.proof.runner import InvestigationRunner
from bugs_buddy.sandbox import Limits

_LIMITS = Limits(cpu_seconds=10, idle_seconds=10, output_bytes=16 << 20)
_MOST_COMPARED, _MOST_SCRIPTS, _SECONDS_COMPARING = 10, 60, 0.8
# These are in units of cost, and were set on a sample of bundled tasks.
_UNKNOWN_FIX = 3.4  # The right fix may be one that was never tried. It competes as a patch of this cost.
_A_FACTOR_OF_E = 0.5
_MENDS_MORE, _FAILS_THE_EXAMPLE, _CRASHES_ANEW = -1.0, 3.0, 1.5
_CRASHES_BY_CHANCE = 0.05  # Of the inputs. A right patch lets some odd ones get further, to where they crash.
_TURNED_BLINDLY, _OPPOSITES = 0.6, ("is", "is not", "in", "not in", "==", "!=", "and", "or")
_LEAST_SHARE = 0.8


@dataclass(frozen=True)
class Entry:
    patch: Patch
    cost: float
    behaviour: object
    """The same for patches that no input told apart."""


@dataclass(frozen=True)
class Choice:
    best: Patch
    rivals: list[Patch]
    """The likeliest of each other behaviour."""
    doubt: str | None
    """Why it is withheld, to follow "because"."""


async def compare(runner: InvestigationRunner, reproduced: Reproduced, patches: list[Patch]) -> tuple[list[Entry], int]:
    """Also how many fresh inputs they were run on."""

    def cost(patch: Patch) -> float:
        mends_more = any(name != EXAMPLE for name in patch.also_mends)
        mutation = patch.mutation
        # Where every check goes the wrong way, turning the condition round mends them all, whatever is wrong with it.
        is_blind = mutation.text in _OPPOSITES and (mutation.path, mutation.line) not in reproduced.runs
        evidence = _MENDS_MORE * mends_more + _FAILS_THE_EXAMPLE * fails_example(reproduced, patch.also_mends)
        return patch.cost + evidence + _TURNED_BLINDLY * is_blind

    patches = sorted(patches, key=cost)[:_MOST_COMPARED]
    conducts = await _conducts(runner, reproduced, patches) if patches[1:] else None
    if not conducts or not conducts[0].digests:
        return [Entry(each, cost(each), None) for each in patches], 0
    before, *after = conducts
    entries = []
    for patch, conduct in zip(patches, after, strict=True):
        anew = sum(now and not then for then, now in zip(before.crashes, conduct.crashes, strict=True))
        crashes = anew > _CRASHES_BY_CHANCE * len(before.crashes)
        entries.append(Entry(patch, cost(patch) + _CRASHES_ANEW * crashes, tuple(conduct.digests)))
    return entries, len(before.digests)


async def _conducts(runner: InvestigationRunner, reproduced: Reproduced, patches: list[Patch]) -> list[Conduct] | None:
    workspace, plan = reproduced.command.workspace, reproduced.plan
    places = [(each.mutation.path, each.mutation.line) for each in patches]
    checks = dict.fromkeys(
        [*reproduced.failing, *(name for place in places for name in reproduced.runs.get(place, ()))]
    )
    tests = [name for name in checks if "::" in name][:_MOST_SCRIPTS]
    programs = [words[0] for words in plan.programs.values()]
    own = {*programs, *reproduced.command.test_files}
    sources = [path for path in workspace.files if workspace.layout.is_source(path) and path not in own]
    options = [word for word in plan.pytest_args if word not in workspace.files or not word.endswith(".py")]
    witness = None if tests else next(iter([*map(workspace.text, programs), *plan.snippets.values()]), None)
    recording = Record(sources=sources, args=[*options, *tests], witness=witness)
    scripts = (await runner.run(workspace, recording, _LIMITS)).value
    if not scripts:
        return None
    if not all(each.mutation.in_body for each in patches):
        places += reproduced.seen[reproduced.failing[0]].lines
    job = ComparePatches(
        scripts=scripts,
        patches=replacements_of(each.mutation for each in patches),
        lines=places,
        seconds=_SECONDS_COMPARING,
    )
    return (await runner.run(workspace, job, _LIMITS)).value


def choose(entries: list[Entry]) -> Choice:
    groups: dict[object, list[Entry]] = {}
    for entry in sorted(entries, key=lambda each: each.cost):
        # A few inputs can show that two patches differ, but not that two ideas come to the same.
        groups.setdefault((entry.behaviour, entry.patch.idea), []).append(entry)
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
    return math.exp(-cost / _A_FACTOR_OF_E)
