"""Runs the sandbox's search for a part's hidden checks, and keeps those that depend on nothing but the code."""

from __future__ import annotations

import ast
import asyncio
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from random import Random

from bugs_buddy.checks.behaviour import run_search
from bugs_buddy.checks.guest.messages import Behaviour, Function
from bugs_buddy.checks.guest.scripts import Script
from bugs_buddy.core.errors import BadInputError
from bugs_buddy.core.models import Difficulty
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.env.grading.signatures import parameters_of
from bugs_buddy.factory.guest.jobs import ChooseChecks
from bugs_buddy.factory.guest.messages import (
    Aim,
    CheckEffort,
    CheckSearch,
    CheckSearchResult,
    ChosenCheck,
    FaultyCode,
    Mutant,
)
from bugs_buddy.factory.guest.uncomparable import REFUSAL
from bugs_buddy.factory.projects.parts import Part, module_of
from bugs_buddy.factory.projects.recording import sources_of, test_behind
from bugs_buddy.factory.rejection import Rejected
from bugs_buddy.factory.sandboxes import Sandboxes
from bugs_buddy.factory.steps.stability import Stabiliser
from bugs_buddy.languages.python.guest.swapping import Replacement
from bugs_buddy.languages.python.mutations import Hints, Module, Mutation, mutations_at
from bugs_buddy.languages.python.symbols import symbols_of
from bugs_buddy.packs.format import HiddenChecks
from bugs_buddy.packs.task import Codebase
from bugs_buddy.proof.prove.guest.messages import Target
from bugs_buddy.proof.prove.specify import target_of
from bugs_buddy.proof.specification import Specification
from bugs_buddy.sandbox import Limits

_SEARCH_LIMITS = Limits(cpu_seconds=120, idle_seconds=30, memory_bytes=2 << 30, output_bytes=16 << 20)
WEAKEST = 0.7
"""The least share of a part's mutants that its checks must catch. Some are equivalent, so none catch them all."""
_UNCOMPARABLE = (
    "The faulty code gives {}, which hidden checks cannot compare, so a wrong fix could pass. Put the bug in code "
    "whose public callers give data: numbers, texts, collections or arrays of up to a million items, or objects that "
    "have public attributes or can be pickled."
)
_STOPPED = (
    "The search for hidden checks {}. It runs thousands of varied calls in one process, so this limit is Bugs Buddy's, "
    "and the project may be fine. Choose tests with smaller inputs with --tests."
)
_CALLED_AS = {"property": "property", "cached_property": "property", "classmethod": "classmethod"}


@dataclass(frozen=True)
class CheckSet:
    """The hidden checks of one part, with what the search learned about each bug."""

    checks: HiddenChecks
    found: CheckSearchResult
    strength: float
    """The share of the mutants that some check tells from the healthy code."""
    chosen: list[ChosenCheck]
    """The public checks, then the direct ones. `expected` has the healthy code's behaviour in each."""
    expected: list[Behaviour]

    def exposing(self, bug: int) -> tuple[list[Script], list[Behaviour]]:
        """Returns the scripts of the checks that expose a bug, and what the healthy code does in each."""
        numbers = [at for at, each in enumerate(self.chosen) if bug in each.shows]
        return [self.chosen[at].check.steps(self.found.scripts) for at in numbers], [
            self.expected[at] for at in numbers
        ]


@dataclass(frozen=True)
class CheckSpec:
    """Says which code and which bugs to make checks for."""

    codebase: Codebase
    part: Part
    reaching: list[int]
    """The numbers of the codebase's scripts that reach the part."""
    bugs: list[Mutant]
    effort: CheckEffort
    examples: int = 0
    """How many of the bugs to find an example for."""
    own: Sequence[Script] = ()
    """Scripts that the codebase lacks, such as a witness's."""
    served: Workspace | None = None
    """The buggy code, if there is only one bug. Direct calls follow its signature, which is the one an agent sees."""
    level: Difficulty | None = None
    """The difficulty that the examples should give."""
    seed: int = 0
    shown: int = 0
    """How many of the first scripts in `reaching` are known to show a bug."""
    remnants: int = 0
    """How many of the last bugs are what partial fixes leave of the first."""


def mutant_with(healthy: Workspace, mutations: Sequence[Mutation]) -> Mutant:
    """Returns the mutant that has all these mutations."""
    singles = [mutant_of(module_of(healthy, each.path), each) for each in mutations]
    lines = [line for each in singles for line in each.lines] if all(each.lines for each in singles) else []
    return Mutant([each.variants[0] for each in singles], lines)


def mutant_of(module: Module, mutation: Mutation) -> Mutant:
    variant = Replacement(mutation.path, mutation.start, mutation.end, mutation.text, mutation.in_body)
    if not mutation.in_body or "\n" in mutation.text + module.text[mutation.start : mutation.end]:
        return Mutant([variant], [])
    here = (module.own_lines(each) for each, _ in module.statements_on([mutation.line]))
    return Mutant([variant], sorted(next(here, ())))


async def find_checks(sandboxes: Sandboxes, spec: CheckSpec, seeded_runs: int) -> CheckSet:
    """Raises `Rejected` if the search is stopped, or if the code's results vary or cannot be compared."""
    healthy, scripts, rng = spec.codebase.healthy, spec.codebase.scripts, Random(spec.seed)
    others = sorted(set(range(len(scripts))) - set(spec.reaching))
    recorded = spec.reaching[: spec.effort.recorded] + rng.sample(
        others, min(len(others), spec.effort.elsewhere.checks)
    )
    function, target = await asyncio.to_thread(direct_calls, spec.served or healthy, healthy, spec.part)
    search = CheckSearch(
        scripts=[scripts[at] for at in recorded] + list(spec.own),
        direct=list(_constant_reads(healthy, spec.part)),
        sources=sources_of(healthy),
        modules=sorted({healthy.layout.module_name(path) for path, _, _ in spec.part.own + spec.part.spans}),
        spans=spec.part.spans,
        mutants=await asyncio.to_thread(other_mutants, healthy, spec.part, spec.bugs, spec.effort.mutants, rng),
        bugs=spec.bugs,
        examples=spec.examples,
        effort=spec.effort,
        seed=spec.seed,
        own=len(spec.own),
        shown=spec.shown,
        remnants=spec.remnants,
        function=function,
        target=target,
        aim=Aim(spec.level, FaultyCode(spec.part.own, spec.part.spans)) if spec.level else None,
    )
    run = await run_search(
        sandboxes.main,
        healthy,
        lambda runs: ChooseChecks(replace(search, skipped_runs=runs)),
        _SEARCH_LIMITS,
        retries_slow=False,
    )
    if (found := run.value) is None:
        raise Rejected("search_stopped", _STOPPED.format(run.complaint))
    if (reason := found.refused.get(0, "")).startswith(REFUSAL):
        what = reason.removeprefix(REFUSAL)
        raise Rejected(f"uncomparable ({what})", _UNCOMPARABLE.format(what))

    async def origin_of(number: int) -> str:
        if number >= len(search.scripts):
            return "a direct call"
        if not spec.served:  # Planted bugs' rejections are only counted, and to name the test means recording them all.
            return "a test"
        if not spec.examples and number >= len(recorded):
            return "the witness"
        return await test_behind(sandboxes.main, healthy, search.scripts[number]) or "a test"

    stabiliser = Stabiliser(sandboxes, healthy, found, origin_of)
    chosen, expected = await stabiliser.stable_checks(seeded_runs, in_any_order=bool(spec.examples))
    strength = 1 - len(found.survivors) / max(len(search.mutants) + len(search.bugs), 1)
    return CheckSet(stored_checks(chosen, found, recorded, len(scripts)), found, strength, chosen, expected)


def other_mutants(healthy: Workspace, part: Part, bugs: list[Mutant], most: int, rng: Random) -> list[Mutant]:
    """Draws the wrong fixes that a person would most likely write. The checks should catch them too."""
    taken, found = {each.variants[0] for each in bugs}, []
    for path, first, last in part.own:
        module = module_of(healthy, path)
        found += [(module, each) for each in mutations_at(module, range(first, last + 1), Hints())]
    found.sort(key=lambda pair: rng.expovariate(1) * pair[1].cost ** 2)
    mutants = (mutant_of(*pair) for pair in found)
    return list(itertools.islice((each for each in mutants if each.variants[0] not in taken), most))


def direct_calls(served: Workspace, healthy: Workspace, part: Part) -> tuple[Function | None, Target | None]:
    """Describes the part's function, for recording its calls and for making calls from its type hints."""
    entry = part.function
    if not entry or entry.name not in symbols_of(healthy.files[entry.path]).definitions:
        return None, None
    definition, given = symbols_of(served.files[entry.path]).definitions[entry.name], parameters_of(served, entry)
    optional = given.args[len(given.args) - len(given.defaults) :] + given.kwonlyargs if given else []
    function = Function(
        path=entry.path,
        module=healthy.layout.module_name(entry.path),
        name=entry.name,
        kind=next((_CALLED_AS[each] for each in definition.decorators if each in _CALLED_AS), "function"),
        optional=[each.arg for each in optional],
    )
    try:
        return function, target_of(served, entry, Specification())
    except BadInputError:
        return function, None


def _constant_reads(healthy: Workspace, part: Part) -> Iterator[Script]:
    """Yields checks that read a public number, or table of numbers. Other constants have many right spellings."""
    for path, first, _ in part.own:
        module = module_of(healthy, path)
        classes = [each for each in module.tree.body if isinstance(each, ast.ClassDef)]
        for prefix, body in [("", module.tree.body), *((f"{each.name}.", each.body) for each in classes)]:
            match next((each for each in body if each.lineno == first), None):
                case (
                    ast.Assign(targets=[ast.Name(id=name)], value=value)
                    | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value)
                ):
                    dotted, is_table = prefix + name, isinstance(value, ast.Dict)
                    numbers = value.values if isinstance(value, ast.Dict) else [value]
                    is_numeric = all(re.fullmatch(r"[\d\s.e()*/+-]+", ast.unparse(each)) for each in numbers)
                    if is_numeric and "._" not in f".{dotted}":
                        read = f"{{k: float(v) for k, v in {dotted}.items()}}" if is_table else f"float({dotted})"
                        home = healthy.layout.module_name(path)
                        yield [f"from {home} import {dotted.partition('.')[0]}", f"_0 = {read}"]


def stored_checks(
    chosen: list[ChosenCheck], found: CheckSearchResult, recorded: list[int], first_own: int
) -> HiddenChecks:
    """Puts the checks in the pack's form, where new scripts are numbered after the codebase's, from `first_own`."""
    lengths: dict[int, int] = {}
    for each in (each.check for each in chosen if each.check.script >= len(recorded)):
        lengths[each.script] = max(each.length, lengths.get(each.script, 0))
    numbers = dict(enumerate(recorded)) | {script: first_own + at for at, script in enumerate(lengths)}
    public, direct = (
        [each.check._replace(script=numbers[each.check.script]) for each in chosen if each.is_direct == kind]
        for kind in (False, True)
    )
    own = [found.scripts[script][:length] for script, length in lengths.items()]
    return HiddenChecks(scripts=own, public=public, direct=direct)
