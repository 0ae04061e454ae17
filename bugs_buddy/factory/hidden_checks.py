"""Orders the search for a part's hidden checks, and keeps those that depend on nothing but the code."""

from __future__ import annotations

import ast
import asyncio
import itertools
import re
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from random import Random

from bugs_buddy.checks.behaviour import disagreements, expected_behaviour, replay, run_search
from bugs_buddy.checks.guest.messages import Behaviour, Function
from bugs_buddy.checks.guest.scripts import Script
from bugs_buddy.core.errors import BadInputError
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.env.grading.signatures import parameters_of
from bugs_buddy.factory.guest.jobs import ChooseChecks
from bugs_buddy.factory.guest.messages import CheckEffort, CheckSearch, Chosen, Found, Mutant
from bugs_buddy.factory.guest.unchecked import REFUSAL
from bugs_buddy.factory.parts import Part, module_of
from bugs_buddy.factory.recording import sources_of
from bugs_buddy.factory.validation import Bench
from bugs_buddy.languages.python.guest.swapping import Replacement
from bugs_buddy.languages.python.mutations import Hints, Module, Mutation, mutations_at
from bugs_buddy.languages.python.symbols import symbols_of
from bugs_buddy.packs.format import HiddenChecks
from bugs_buddy.packs.task import Codebase
from bugs_buddy.proof.prove.guest.messages import Target
from bugs_buddy.proof.prove.specify import target_of
from bugs_buddy.proof.specification import Specification
from bugs_buddy.sandbox import Limits

_SEARCHING = Limits(cpu_seconds=120, idle_seconds=30, output_bytes=16 << 20)
_SETTLING = Limits(cpu_seconds=3, idle_seconds=1)  # A fifth of what a fix gets, so that a slower right one passes.
_MOST_SETTLING_ROUNDS = 6
_CALLED_AS = {"property": "property", "cached_property": "property", "classmethod": "classmethod"}


class UncomparableError(BadInputError):
    """The faulty code gives something that hidden checks cannot compare."""

    def __init__(self, what: str) -> None:
        super().__init__(
            f"The faulty code gives {what}, which hidden checks cannot compare, so a wrong fix could pass. Put the "
            "bug in code whose public callers give data: numbers, texts, collections or arrays of up to a million "
            "items, or objects that have public attributes or can be pickled."
        )
        self.reason = f"uncomparable ({what})"


@dataclass(frozen=True)
class Hardened:
    checks: HiddenChecks
    found: Found
    strength: float
    """The share of the mutants that some check tells from the healthy code."""
    chosen: list[Chosen]
    """The public ones, then the direct ones."""
    expected: list[Behaviour]

    def showing(self, bug: int) -> tuple[list[Script], list[Behaviour]]:
        places = [at for at, each in enumerate(self.chosen) if bug in each.shows]
        return [self.chosen[at].check.steps(self.found.scripts) for at in places], [self.expected[at] for at in places]


@dataclass(frozen=True)
class CheckSpec:
    """What to make checks for."""

    codebase: Codebase
    part: Part
    reaching: list[int]
    """The codebase's scripts that get there."""
    bugs: list[Mutant]
    effort: CheckEffort
    examples: int = 0
    own: Sequence[Script] = ()
    """Scripts that the codebase lacks, such as a witness's."""
    served: Workspace | None = None
    """If there is one bug: its signature is the one that an agent sees."""
    seed: int = 0


def mutant_of(module: Module, mutation: Mutation) -> Mutant:
    variant = Replacement(mutation.path, mutation.start, mutation.end, mutation.text, mutation.in_body)
    if not mutation.in_body or "\n" in mutation.text + module.text[mutation.start : mutation.end]:
        return Mutant([variant], [])
    here = (lines for each, _ in module.statements if mutation.line in (lines := module.own_lines(each)))
    return Mutant([variant], sorted(next(here, ())))


async def harden(bench: Bench, job: CheckSpec, seeded_runs: int) -> Hardened | None:
    """None if the code takes the sandbox down, or its results vary. Raises if they cannot be compared."""
    healthy, scripts, rng = job.codebase.healthy, job.codebase.scripts, Random(job.seed)
    others = sorted(set(range(len(scripts))) - set(job.reaching))
    recorded = job.reaching[: job.effort.recorded] + rng.sample(others, min(len(others), job.effort.elsewhere.checks))
    function, target = await asyncio.to_thread(direct_calls, job.served or healthy, healthy, job.part)
    order = CheckSearch(
        scripts=[scripts[at] for at in recorded] + list(job.own),
        direct=list(_constant_reads(healthy, job.part)),
        sources=sources_of(healthy),
        modules=sorted({healthy.layout.module_name(path) for path, _, _ in job.part.own + job.part.spans}),
        spans=job.part.spans,
        mutants=await asyncio.to_thread(_mutants, healthy, job, rng),
        bugs=job.bugs,
        examples=job.examples,
        effort=job.effort,
        seed=job.seed,
        own=len(job.own),
        function=function,
        target=target,
    )
    run = await run_search(
        bench.sandbox, healthy, lambda shunned: ChooseChecks(replace(order, shunned=shunned)), _SEARCHING
    )
    found = run.value
    if found and (reason := found.refused.get(0, "")).startswith(REFUSAL):
        raise UncomparableError(reason.removeprefix(REFUSAL))
    settled = found and await _settled(bench, healthy, found, seeded_runs, -1 if job.examples else 1)
    if not found or not settled:
        return None
    chosen, expected = settled
    strength = 1 - len(found.survivors) / max(len(order.mutants) + len(order.bugs), 1)
    return Hardened(_stored(chosen, found, recorded, len(scripts)), found, strength, chosen, expected)


def _mutants(healthy: Workspace, job: CheckSpec, rng: Random) -> list[Mutant]:
    """The wrong fixes that a person would most likely write."""
    taken, found = {each.variants[0] for each in job.bugs}, []
    for path, first, last in job.part.own:
        module = module_of(healthy, path)
        found += [(module, each) for each in mutations_at(module, range(first, last + 1), Hints())]
    found.sort(key=lambda pair: rng.expovariate(1) * pair[1].oddity ** 2)
    mutants = (mutant_of(*pair) for pair in found)
    return list(itertools.islice((each for each in mutants if each.variants[0] not in taken), job.effort.mutants))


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
    """A public number, or table of numbers, must itself be mended. Other values have many right spellings."""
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


async def _settled(
    bench: Bench, healthy: Workspace, found: Found, seeded_runs: int, direction: int
) -> tuple[list[Chosen], list[Behaviour]] | None:
    """Drops checks until the rest are quick, and give the same results whatever the luck, run in that direction."""
    chosen = sorted(found.checks, key=lambda each: each.is_direct)
    for _ in range(_MOST_SETTLING_ROUNDS):
        scripts = [each.check.steps(found.scripts) for each in chosen]
        if not scripts:
            return [], []
        others = bench.seeded_runs(seeded_runs + 1)[1:]
        runs = await asyncio.gather(
            *(
                replay(each, healthy, scripts[::direction], seed_and_clock.seed + 1, _SETTLING)
                for each, seed_and_clock in others
            )
        )
        finished = all(run.value is not None for run in runs)
        expected = await expected_behaviour(bench.sandbox, healthy, scripts) if finished else None
        if expected is None:
            median = statistics.median(each.cost for each in chosen)
            chosen = [each for each in chosen if each.cost < median]
            continue
        unstable = {at for run in runs for at in disagreements(expected, (run.value or [])[::direction])}
        if not unstable:
            return chosen, expected
        chosen = [each for at, each in enumerate(chosen) if at not in unstable]
    return None


def _stored(chosen: list[Chosen], found: Found, recorded: list[int], first_own: int) -> HiddenChecks:
    lengths: dict[int, int] = {}
    for each in (each.check for each in chosen if each.check.script >= len(recorded)):
        lengths[each.script] = max(each.length, lengths.get(each.script, 0))
    places = dict(enumerate(recorded)) | {script: first_own + at for at, script in enumerate(lengths)}
    public, direct = (
        [each.check._replace(script=places[each.check.script]) for each in chosen if each.is_direct == kind]
        for kind in (False, True)
    )
    own = [found.scripts[script][:length] for script, length in lengths.items()]
    return HiddenChecks(scripts=own, public=public, direct=direct)
