"""`buggy fix` with no model: locate the fault from what fails, try small changes there, and weigh those that pass."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

from bugs_buddy.buggy.fix.case import Case, Choice, Proposal, RootCause
from bugs_buddy.buggy.fix.without_model.by_command import try_by_command
from bugs_buddy.buggy.fix.without_model.choosing import Ballot, compare
from bugs_buddy.buggy.fix.without_model.command import Command
from bugs_buddy.buggy.fix.without_model.confirming import Confirmer
from bugs_buddy.buggy.fix.without_model.locating import suspects_by_text
from bugs_buddy.buggy.fix.without_model.patches import Patch, Search, candidates_for
from bugs_buddy.buggy.fix.without_model.sandboxed import fails_example, reproduce, search, suspects_by_trace
from bugs_buddy.core.errors import BadInputError, SandboxError, counted, quoted
from bugs_buddy.proof.repair.validation import Reproduction
from bugs_buddy.proof.report import Suspect

_MOST_RUNS, _MOST_RUNS_AFTER_THE_SANDBOX = 150, 10
_MOST_REJECTED, _MOST_SHOWN = 5, 3
_BY_TEXT = "the output, the description and the call graph point here"
Ask = Callable[[list[Choice]], Awaitable[str | None]]


async def propose(case: Case, ask: Ask, chosen: str | None = None) -> Proposal:
    """Searches in the sandbox if the failure shows there, and otherwise with the user's own command.

    `ask` puts rival changes to the user, and `chosen` is the id of one that they picked from an earlier run.
    """
    notes: list[str] = []
    command, runner, reproduction = Command.of(case), None, None
    if any(map(case.workspace.layout.is_source, case.workspace.files)):
        try:
            runner = await case.project.runner("")
            case.say("status", "Running the failing checks in the sandbox")
            reproduction = await reproduce(runner, command, case.description)
        except (BadInputError, SandboxError) as error:
            runner = None
            notes.append(f"The sandbox is not available. {error}")
    confirmer = Confirmer(case, command, runner, reproduction.endless if reproduction else [])
    return await _Attempt(case, command, confirmer, ask, chosen, notes).run(reproduction)


@dataclass
class _Attempt:
    case: Case
    command: Command
    confirmer: Confirmer
    ask: Ask
    chosen: str | None
    notes: list[str]

    async def run(self, reproduction: Reproduction | None) -> Proposal:
        if reproduction and (suspects := await suspects_by_trace(self.command, reproduction)):
            self.notes.append(f"Located by tracing {reproduction.failing[0]}.")
            return await self._in_the_sandbox(reproduction, suspects, "the trace of the failure points here")
        self.case.say("status", "Locating from the output, the description and the call graph")
        found = Search(await asyncio.to_thread(suspects_by_text, self.command, self.case.description))
        if not found.suspects:
            self.notes.append("Nothing points into the project's code. Name the faulty function in the description.")
            return self._without_a_fix(found, "")
        if reproduction:
            return await self._in_the_sandbox(reproduction, found.suspects, _BY_TEXT)
        if self.case.verify:
            self.notes.append("The failure does not show in the sandbox, so each change took a run of your command.")
            found.untried = await asyncio.to_thread(candidates_for, self.command, found.suspects)
            found.candidates = len(found.untried)
            if patch := await self._by_command(found, _MOST_RUNS):
                return await self._offer(patch)
        else:
            self.notes.append("Nothing fails that could judge a change. Give a --test that fails because of the bug.")
        return self._without_a_fix(found, _BY_TEXT)

    async def _in_the_sandbox(self, reproduction: Reproduction, suspects: list[Suspect], evidence: str) -> Proposal:
        found = await search(self.command, reproduction, suspects, partial(self.case.say, "status"))
        if sound := found.sound:
            self._note_counts(found)
            self.case.say("status", f"Weighing {counted(len(sound), 'change')} that passed")
            patch = await self._decide(found, await compare(self.command, reproduction, sound))
            if patch and fails_example(reproduction, patch.also_fixes):
                self.notes.append("Read it closely: the description's example still does not do what it expects.")
        else:
            patch = await self._by_command(found, _MOST_RUNS_AFTER_THE_SANDBOX if self.case.verify else 0)
        return await self._offer(patch) if patch else self._without_a_fix(found, evidence)

    async def _by_command(self, found: Search, most_runs: int) -> Patch | None:
        await try_by_command(self.case, self.command, self.confirmer, found, most_runs)
        self._note_counts(found)
        patch = await self._decide(found, Ballot(found.sound))
        if patch and (others := [each for each in found.sound if each.approach == patch.approach and each != patch]):
            self.notes.append(f"Read it closely: other changes pass too, and may differ from it: {_listed(others)}.")
        return patch

    async def _decide(self, found: Search, ballot: Ballot) -> Patch | None:
        """Returns the answer that the user picks, or else the one that is clearly the likeliest, once confirmed."""
        if ballot.comparison:
            inputs = counted(ballot.comparison.inputs, "variation")
            self.notes.append(f"Compared the likeliest {len(ballot.patches)} on {inputs} of the checks.")
        rejected = set[str]()
        while len(rejected) < _MOST_REJECTED:
            answers, doubt = ballot.answers(rejected)
            shown, chosen = answers[:_MOST_SHOWN], self.chosen
            if not shown:
                return None
            # A rival that would be rejected is no reason for doubt.
            if not await self._are_confirmed(found, shown if doubt else shown[:1], rejected):
                continue
            if doubt or shown[1:]:
                answer = await self.ask(ballot.choices(self.command, shown))
                chosen = chosen or answer
            if chosen is None and not doubt:
                self.notes += [f"Less likely changes pass too: {_listed(answers[1:])}."] if answers[1:] else []
                return shown[0]
            picked = [each for each in found.sound if each.id == chosen][:1]
            if not picked:
                reason = f"{quoted(chosen)} is not among the choices" if chosen else "you chose none of them"
                self.notes.append(f"Withheld, because {doubt if chosen is None else reason}: {_listed(answers)}.")
                self.notes.append("Pick one with --choose ID, or add a test of another case.")
                found.passing.sort(key=lambda each: each.id != shown[0].id)
                return None
            if await self._are_confirmed(found, picked, rejected):
                return picked[0]
        return None

    async def _are_confirmed(self, found: Search, patches: list[Patch], rejected: set[str]) -> bool:
        for patch in patches:
            self.case.say("status", f"Checking that {patch}")
            if objection := await self.confirmer.objection_to(patch):
                self.notes.append(f"Rejected, because it {objection}: {patch}.")
                rejected.add(patch.id)
                found.passing = [each for each in found.passing if each.id != patch.id]
                return False
        return True

    def _note_counts(self, found: Search) -> None:
        self.notes.append(
            f"Tried {found.tried:,} of {found.candidates:,} small changes, the likeliest first, "
            f"and {len(found.passing) or 'none'} passed."
        )

    async def _offer(self, patch: Patch) -> Proposal:
        self.notes.append(await self.confirmer.note_on(patch))
        explanation = f"The failure goes away with a patch here that {patch.summary}."
        cause = RootCause(filename=patch.mutation.path, line=patch.line, explanation=explanation)
        return Proposal(self.confirmer.as_proposed(patch), cause, self.case.verify is None, self.notes)

    def _without_a_fix(self, found: Search, evidence: str) -> Proposal:
        sound, cause = found.sound, None
        if found.passing and not sound:
            patch = min(found.passing, key=lambda each: each.cost)
            self.notes.append(f"Withheld, because it {' and '.join(patch.flags)}: {patch}.")
        if sound:
            explanation = (
                "A lead, not a finding: a change here makes the failure go away, but may not be the right one."
            )
            cause = RootCause(filename=sound[0].mutation.path, line=sound[0].line, explanation=explanation)
        elif found.suspects:
            first = found.suspects[0]
            cause = RootCause(filename=first.file, line=first.line, explanation=f"A lead, not a finding: {evidence}.")
        if others := [f"{each.file}:{each.line}" for each in found.suspects[1 : _MOST_SHOWN + 1]]:
            self.notes.append(f"Other suspects: {', '.join(others)}.")
        return Proposal(self.case.workspace, cause, notes=self.notes)


def _listed(patches: list[Patch]) -> str:
    shown, hidden = "; ".join(map(str, patches[:_MOST_SHOWN])), len(patches) - _MOST_SHOWN
    return f"{shown}; and {hidden} more" if hidden > 0 else shown
