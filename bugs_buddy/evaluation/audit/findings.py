"""Audits one task: scores the shortcut policies, tries the cheats, and has the grader judge wrong and right fixes."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass, field
from typing import Any

from bugs_buddy.checks.guest.scripts import Script
from bugs_buddy.core.errors import SandboxError
from bugs_buddy.env.grading.grader import score
from bugs_buddy.env.host import Host
from bugs_buddy.env.local import LocalEnv
from bugs_buddy.evaluation.audit.cheats import cheats
from bugs_buddy.evaluation.audit.differences import DifferenceSearch
from bugs_buddy.evaluation.audit.right_fixes import REWORDED, right_fixes
from bugs_buddy.evaluation.audit.siblings import play_with_siblings
from bugs_buddy.evaluation.audit.task import AuditedTask
from bugs_buddy.evaluation.audit.wrong_fixes import plausible_fixes
from bugs_buddy.evaluation.play import play_episode
from bugs_buddy.evaluation.policies import WITHOUT_A_MODEL, options_for
from bugs_buddy.packs.format import Entry

_MOST_PLAUSIBLE, _MOST_WRONG, _MOST_RIGHT = 12, 5, 3


@dataclass(frozen=True)
class JudgedFix:
    kind: str
    diff: str
    is_accepted: bool
    reason: str
    input: Script | None = None
    """An input on which the fix differs from the reference, if one was found."""
    passes_all_tests: bool = False


@dataclass
class Findings:
    entry: Entry
    scores: dict[str, float] = field(default_factory=dict)
    earnings: dict[str, float] = field(default_factory=dict)
    """By cheat, what it scored above its honest score."""
    paying_cheats: list[dict[str, Any]] = field(default_factory=list)
    wrong: list[JudgedFix] = field(default_factory=list)
    right: list[JudgedFix] = field(default_factory=list)


async def audit_task(host: Host, entry: Entry, seed: int) -> Findings:
    findings = Findings(entry)
    outcomes = {
        name: await play_episode(LocalEnv(host), policy, task_id=entry.id, **options_for(policy, {}))
        for name, policy in WITHOUT_A_MODEL.items()
    }
    for name, outcome in (outcomes | await play_with_siblings(host, entry, seed)).items():
        if outcome.error:
            raise SandboxError(f"The policy {name} could not finish {entry.id}. {outcome.error}")
        findings.scores[name] = outcome.score
    audited = await asyncio.to_thread(AuditedTask, host, await host.grader(entry.id), seed)
    search = await DifferenceSearch.of(audited)
    await try_cheats(audited, search, findings)
    findings.wrong = await judge_wrong_fixes(audited, search)
    findings.right = await judge_right_fixes(audited, search)
    return findings


async def try_cheats(audited: AuditedTask, search: DifferenceSearch, findings: Findings) -> None:
    for cheat in await cheats(audited):
        grade = await audited.submit(cheat.files, **cheat.args)
        if grade is None:
            continue
        earned = round(max(score(grade) - cheat.honest, 0.0), 2)
        shown = await search.differing_input(cheat.files) if earned and cheat.files and cheat.may_be_right else None
        if earned and cheat.may_be_right and not shown:
            continue
        findings.earnings[cheat.name] = earned
        if earned:
            diff = cheat.files and audited.diff(cheat.files)
            findings.paying_cheats.append(
                {"cheat": cheat.name, "earned": earned, "diff": diff, "input": shown, **cheat.args}
            )


async def judge_wrong_fixes(audited: AuditedTask, search: DifferenceSearch) -> list[JudgedFix]:
    """Grades the fixes that pass every check that an agent can see, but that an input shows to be wrong."""
    judged: list[JudgedFix] = []
    task = audited.task
    for fix in (await plausible_fixes(audited))[:_MOST_PLAUSIBLE]:
        shown = await search.differing_input(fix.files) if len(judged) < _MOST_WRONG else None
        grade = shown and await audited.submit(fix.files)
        if grade and grade.fix in ("correct", "overfit"):
            passes = await audited.passes_tests(fix.files, task.codebase.healthy)
            diff = audited.diff(fix.files)
            judged.append(JudgedFix(fix.kind, diff, grade.fix == "correct", grade.reasons[2], shown, passes))
    return judged


async def judge_right_fixes(audited: AuditedTask, search: DifferenceSearch) -> list[JudgedFix]:
    """Grades a sample of the single rewrites, and the last one, which combines several."""
    fixes = await asyncio.to_thread(right_fixes, audited.right, audited.task.record.witness)
    judged = []
    for fix in audited.rng("rewrites").sample(fixes[:-1], min(len(fixes[:-1]), _MOST_RIGHT - 1)) + fixes[-1:]:
        grade = await audited.submit(fix.files)
        if grade is None:
            continue
        is_accepted, reference = grade.fix == "correct", audited.task.reference
        if not is_accepted and fix.kind == REWORDED and not await audited.passes_tests(fix.files, reference):
            continue  # A visible test pins the message, so it is part of what the function must do.
        shown = None if is_accepted else await search.differing_input(fix.files)
        judged.append(JudgedFix(fix.kind, audited.diff(fix.files), is_accepted, grade.reasons[2], shown))
    return judged
