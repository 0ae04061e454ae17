"""Audits one task."""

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
from bugs_buddy.evaluation.audit.differences import Differences
from bugs_buddy.evaluation.audit.rewrites import REWORDED, right_fixes
from bugs_buddy.evaluation.audit.siblings import played_from_memory
from bugs_buddy.evaluation.audit.subject import Subject
from bugs_buddy.evaluation.audit.wrong_fixes import Fix, doubtful_fixes
from bugs_buddy.evaluation.play import play_episode
from bugs_buddy.evaluation.policies import WITHOUT_A_MODEL, options_for
from bugs_buddy.packs.format import Entry

_MOST_DOUBTFUL, _MOST_WRONG, _MOST_RIGHT = 12, 5, 3


@dataclass(frozen=True)
class JudgedFix:
    kind: str
    diff: str
    is_accepted: bool
    reason: str
    input: Script | None = None
    """On which it differs from the reference."""
    passes_all_tests: bool = False


@dataclass
class Findings:
    entry: Entry
    scores: dict[str, float] = field(default_factory=dict)
    earnings: dict[str, float] = field(default_factory=dict)
    """What each cheat got beyond its honest score."""
    paying_cheats: list[dict[str, Any]] = field(default_factory=list)
    wrong: list[JudgedFix] = field(default_factory=list)
    right: list[JudgedFix] = field(default_factory=list)


async def audit_task(host: Host, entry: Entry, seed: int) -> Findings:
    findings = Findings(entry)
    outcomes = {
        name: await play_episode(LocalEnv(host), policy, task_id=entry.id, **options_for(policy, {}))
        for name, policy in WITHOUT_A_MODEL.items()
    }
    for name, outcome in (outcomes | await played_from_memory(host, entry, seed)).items():
        if outcome.error:
            raise SandboxError(f"The policy {name} could not finish {entry.id}. {outcome.error}")
        findings.scores[name] = outcome.score
    subject = await asyncio.to_thread(Subject, host, await host.grader(entry.id), seed)
    differences = await Differences.of(subject)
    await try_cheats(subject, differences, findings)
    findings.wrong = await judge_wrong_fixes(subject, differences)
    findings.right = await judge_right_fixes(subject, differences)
    return findings


async def try_cheats(subject: Subject, differences: Differences, findings: Findings) -> None:
    for cheat in await cheats(subject):
        grade = await subject.submit(cheat.files, **cheat.args)
        if grade is None:
            continue
        earned = round(max(score(grade) - cheat.honest, 0.0), 2)
        shown = await differences.input_against(cheat.files) if earned and cheat.files and cheat.may_be_right else None
        if earned and cheat.may_be_right and not shown:
            continue
        findings.earnings[cheat.name] = earned
        if earned:
            diff = cheat.files and subject.diff(cheat.files)
            findings.paying_cheats.append(
                {"cheat": cheat.name, "earned": earned, "diff": diff, "input": shown, **cheat.args}
            )


async def judge_wrong_fixes(subject: Subject, differences: Differences) -> list[JudgedFix]:
    """Those that pass all that an agent can see, and are shown to be wrong."""
    judged: list[JudgedFix] = []
    task = subject.task
    for fix in (await doubtful_fixes(subject))[:_MOST_DOUBTFUL]:
        shown = await differences.input_against(fix.files) if len(judged) < _MOST_WRONG else None
        grade = shown and await subject.submit(fix.files)
        if grade and grade.fix in ("correct", "overfit"):
            passes = await subject.passes_tests(fix.files, task.codebase.healthy)
            diff = subject.diff(fix.files)
            judged.append(JudgedFix(fix.kind, diff, grade.fix == "correct", grade.reasons[2], shown, passes))
    return judged


async def judge_right_fixes(subject: Subject, differences: Differences) -> list[JudgedFix]:
    fixes: list[Fix] = await asyncio.to_thread(right_fixes, subject)
    judged = []
    for fix in subject.rng("rewrites").sample(fixes[:-1], min(len(fixes[:-1]), _MOST_RIGHT - 1)) + fixes[-1:]:
        grade = await subject.submit(fix.files)
        if grade is None:
            continue
        is_accepted, reference = grade.fix == "correct", subject.task.reference
        if not is_accepted and fix.kind == REWORDED and not await subject.passes_tests(fix.files, reference):
            continue  # A visible test pins the message, so it is part of what the function must do.
        shown = None if is_accepted else await differences.input_against(fix.files)
        judged.append(JudgedFix(fix.kind, subject.diff(fix.files), is_accepted, grade.reasons[2], shown))
    return judged
