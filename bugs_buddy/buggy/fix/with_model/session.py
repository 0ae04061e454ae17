"""Holds the conversation with a model about one bug: runs its tool calls, and has its submissions reviewed."""

from __future__ import annotations

import asyncio
import json
import logging
from contextlib import suppress
from dataclasses import replace
from typing import Any

from bugs_buddy.buggy.fix.case import Case, Proposal, RootCause
from bugs_buddy.buggy.fix.tools import PROJECT_TOOLS
from bugs_buddy.buggy.fix.tools.project import ProjectOnDisk
from bugs_buddy.buggy.fix.tools.run_javascript import RunJavascript
from bugs_buddy.buggy.fix.tools.session_tools import GoBack, Submit, Verify
from bugs_buddy.buggy.fix.with_model import prompts as defaults
from bugs_buddy.buggy.fix.with_model.causes import first_change, submitted_cause
from bugs_buddy.buggy.fix.with_model.prints import AddedPrints
from bugs_buddy.buggy.fix.with_model.restricted_project import RestrictedProject
from bugs_buddy.buggy.fix.with_model.reviewing import Review, Reviewer
from bugs_buddy.buggy.fix.with_model.stale_output import ResultKind, ShownResult, without_stale_lines
from bugs_buddy.core.edits import apply_edits
from bugs_buddy.core.errors import BadInputError, BugsBuddyError, ModelError, counted, shortened
from bugs_buddy.core.layout import is_script
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.env.tools.base import Tool, ToolResult, truncated_text
from bugs_buddy.env.tools.context import Context
from bugs_buddy.env.tools.investigate import Investigate
from bugs_buddy.env.tools.list_files import ListFiles
from bugs_buddy.env.tools.run_python import RunPython
from bugs_buddy.env.tools.run_tests import RunTests
from bugs_buddy.env.tools.toolset import Toolset, error_text, names_sentence, openai_schemas, parse_call
from bugs_buddy.languages.source_files import can_parse_scripts
from bugs_buddy.llm.chat import Chat
from bugs_buddy.llm.costs import Budget
from bugs_buddy.llm.model import Model
from bugs_buddy.llm.prompts import Prompts
from bugs_buddy.llm.refusals import is_auth_error
from bugs_buddy.llm.replies import Reply

log = logging.getLogger("bugs_buddy")
_MOST_CHARS_SHOWN = 12_000
_MOST_USELESS_REPLIES = 6  # In a row. A model that has lost its way would only go on spending.
_LAST_STEPS = 3


class Session:
    def __init__(
        self, case: Case, project: RestrictedProject, prompts: Prompts, model: Model, budget: Budget, max_steps: int
    ) -> None:
        self._case, self._project, self._prompts, self._budget = case, project, prompts, budget
        self._max_steps, self._workspace = max_steps, project.start
        self._tools = _useful_tools(case, project)
        schemas = openai_schemas(self._tools)
        self._chat = Chat(model, prompts.text("agent", defaults.AGENT), schemas, budget)
        self._reviewer = Reviewer(case, project)
        self._shown: list[ShownResult] = []
        self._useless = 0
        self._prose: list[str] = []
        """The replies that have made no call since the last one that did."""
        self._is_over = False
        self._cause: RootCause | None = None
        self._witness: str | None = None
        self._reviews: dict[tuple[str, str | None], Review] = {}
        self._submitted: Review | None = None
        """The last submission, until the files are changed again."""
        self._notes: list[str] = []

    async def run(self) -> Proposal:
        self._add_feedback()
        try:
            ending = await self._chat.run(self._opening(), self._act, self._max_steps)
            if ending == "turns":
                self._notes.append(f"The model stopped at {counted(self._max_steps, 'step')}. --max-steps raises that.")
            elif ending != "finished":
                self._notes.append(self._budget.report.explained(ending))
        except ModelError as error:
            if is_auth_error(error) and not self._chat.turns:
                raise BadInputError(str(error)) from None
            self._notes.append(str(error))
        if not self._submitted and self._workspace.changed_since(self._project.start):
            self._notes.append("The model did not finish. These are its edits so far.")
            await self._review_unsubmitted("The model named no cause. This is the first line that it changed.")
        return self._proposal(self._submitted or Review(self._workspace))

    def so_far(self) -> Proposal:
        edited = self._submitted.workspace if self._submitted else self._workspace
        prints = AddedPrints(self._project.start, edited)
        return self._proposal(Review(prints.keeping(prints.intended(self._case.description, self._workspace))))

    def _proposal(self, review: Review) -> Proposal:
        notes = [self._project.redacted(each) for each in (*self._notes, *review.notes)]
        whole = self._project.whole(review.workspace)
        if self._cause and whole is self._case.workspace:
            notes.append("The model named a line, and gave no fix.")
        return Proposal(whole, self._cause, review.reproduction_passes, notes, review.objection)

    def _opening(self) -> str:
        case = self._case
        if case.reproduced:
            output = without_stale_lines(
                self._reviewer.verdict_text(case.reproduced), self._project.start, self._workspace
            )
            reproduction = f"The developer's steps reproduce it, and `verify` runs them again. {output}"
        else:
            reproduction = self._prompts.text("agent_reproduce", defaults.AGENT_REPRODUCE)
        values = {"description": self._project.redacted(case.description), "files": defaults.file_list(self._workspace)}
        return self._prompts.text("agent_task", defaults.AGENT_TASK, reproduction=reproduction, **values)

    async def _act(self, action: dict[str, Any], reply: Reply | None) -> str | None:
        if thought := reply.text if reply else "":
            self._case.say("thought", thought)
        is_prose = not action and thought and reply and not reply.truncated
        self._prose = [*self._prose, thought] if is_prose else []
        tool = None
        try:
            if self._prose and self._case.verify and self._workspace.changed_since(self._project.start):
                result = await self._answered_in_prose()
            else:
                tool = self._tool_for(action)
                self._case.say("tool", f"{action['tool']} {shortened(json.dumps(action['args'], ensure_ascii=False))}")
                result = await self._result_of(tool)
        except BugsBuddyError as error:
            result = ToolResult(error_text(error, "list_files"), success=False)
        except Exception as error:  # A fault in one tool must not cost the user the whole conversation.
            log.debug("A tool failed", exc_info=True)
            self._notes.append(f"The tool {action.get('tool')} failed: {shortened(repr(error), 200)}")
            result = ToolResult(f"The tool failed with {type(error).__name__}. Try another way.", success=False)
        self._useless = 0 if tool else self._useless + 1
        text = self._remember(tool, result)
        if self._add_feedback():
            self._is_over, self._useless, self._prose = False, 0, []
        if not self._is_over and self._useless >= _MOST_USELESS_REPLIES:
            self._notes.append(f"The model was stopped after {self._useless} replies in a row with no valid tool call.")
            return None
        return None if self._is_over else text

    def _tool_for(self, action: dict[str, Any]) -> Tool:
        if not action.get("tool") or not isinstance(action["args"], dict):
            advice = 'Call a tool, or reply with {"tool": NAME, "args": {...}}.'
            raise BadInputError(f"{advice} {names_sentence(self._tools)}")
        return parse_call(self._tools, action["tool"], action["args"])

    async def _result_of(self, tool: Tool) -> ToolResult:
        if isinstance(tool, Submit):
            return await self._submit(tool)
        if isinstance(tool, GoBack):
            return self._go_back(tool)
        if isinstance(tool, Verify):
            return ToolResult(self._reviewer.verdict_text(await self._reviewer.verify(self._workspace)))
        project = self._project
        result = await tool.run(Context(self._workspace, project=ProjectOnDisk(project, project.start)))
        self._reviewer.note_proof(tool, result)
        return replace(result, text=project.redacted(result.text)) if tool.runs_code else result

    async def _answered_in_prose(self) -> ToolResult:
        """Handles a reply with no call. The first may be only a thought, so only a second counts as submitting."""
        if len(self._prose) == 1:
            return ToolResult("That was no tool call. If you have finished, call submit_root_cause.")
        review = await self._review_unsubmitted(self._prose[0])
        self._is_over = not review.complaint
        return ToolResult(f"Your edits are not accepted. Call a tool to go on.\n{review.complaint}")

    async def _review_unsubmitted(self, explanation: str) -> Review:
        review = await self._review(self._workspace)
        if not review.objection:
            self._cause = self._cause or first_change(self._project.start, review.workspace, explanation)
        return review

    async def _review(self, edited: Workspace) -> Review:
        if (key := (edited.digest, self._witness)) not in self._reviews:
            self._reviews[key] = await self._reviewer.review(edited, self._cause, self._witness, self._workspace)
        self._submitted = self._reviews[key]
        return self._submitted

    def _go_back(self, tool: GoBack) -> ToolResult:
        if tool.step > len(self._shown):
            raise BadInputError(f"There is no step {tool.step} yet. Give one from 0 to {len(self._shown)}.")
        earlier = self._shown[tool.step - 1].workspace if tool.step else self._project.start
        undone = ", ".join(self._workspace.changed_since(earlier)) or "no file"
        for shown in self._shown[tool.step :]:
            if shown.kind in ("edit", "run"):
                shown.text, shown.kind, shown.subject = "[Undone by go_back.]", "view", ""
        if tool.lesson:
            self._chat.transcript.newest.remarks.append(f"What you learned: {tool.lesson}")
        return ToolResult(f"You are back at step {tool.step}. That undid changes to {undone}.", workspace=earlier)

    async def _submit(self, tool: Submit) -> ToolResult:
        """Reviews a submission. If it is sent back its `edits` are dropped, so the files stay as the model saw them."""
        seen, start = self._workspace, self._project.start
        edited = await asyncio.to_thread(apply_edits, seen, tool.edits)
        self._cause, self._witness = submitted_cause(tool, start, seen), tool.witness or self._witness
        is_repeated = (edited.digest, self._witness) in self._reviews
        review = await self._review(edited)
        self._is_over = is_repeated or not review.complaint
        if self._is_over:
            return ToolResult("It was submitted." + (" Its `edits` are not in your files." if tool.edits else ""))
        self._case.say("status", f"Sent back to the model. {review.complaint.partition(chr(10))[0]}")
        unapplied = "Its `edits` were not kept. " if tool.edits else ""
        return ToolResult(
            f"Not accepted. {unapplied}Mend it, or submit the very same again to stop there.\n{review.complaint}"
        )

    def _remember(self, tool: Tool | None, result: ToolResult) -> str:
        if result.workspace and self._workspace.changed_since(result.workspace):
            self._workspace, self._submitted = result.workspace, None
        text, transcript, number = truncated_text(result, _MOST_CHARS_SHOWN), self._chat.transcript, self._chat.turns
        if not self._is_over:
            self._case.say("output", text)
        hurry = " Submit now." if self._max_steps - number < _LAST_STEPS else ""
        footer = f"\n\n[Step {number} of {self._max_steps}.{hurry}]"
        subject = _subject(tool, self._workspace)
        self._shown.append(ShownResult(transcript.newest, text, footer, _kind(tool, result), self._workspace, subject))
        for shown in self._shown if result.workspace else self._shown[-1:]:
            shown.refresh(self._workspace)
        if result.workspace:
            transcript.opening.result = self._opening()
        return transcript.newest.result

    def _add_feedback(self) -> bool:
        remarks = [f"Feedback from the developer: {each}" for each in self._case.feedback() if each.strip()]
        self._chat.transcript.newest.remarks += remarks
        return bool(remarks)


def _useful_tools(case: Case, project: RestrictedProject) -> Toolset:
    """Leaves out the tools that have nothing to work on here."""
    is_useful = {
        "run_tests": project.has_python,
        "run_python": project.has_python,
        "run_javascript": can_parse_scripts() and any(map(is_script, project.start.files)),
        "verify": case.verify is not None,
    }
    return {name: tool for name, tool in PROJECT_TOOLS.items() if is_useful.get(name, True)}


def _kind(tool: Tool | None, result: ToolResult) -> ResultKind:
    if result.workspace:
        return "edit"
    if tool is None or isinstance(tool, Verify | Submit | RunTests | RunPython | RunJavascript | Investigate):
        return "run"
    return "listing" if isinstance(tool, ListFiles) else "view"


def _subject(tool: Tool | None, workspace: Workspace) -> str:
    with suppress(BadInputError):
        return workspace.find_file(name) if (name := getattr(tool, "filename", None)) else ""
    return ""
