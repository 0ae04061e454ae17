"""A small project, and a way to have a scripted model fix it with everything else real."""

import sys
from dataclasses import dataclass

from bugs_buddy.buggy.fix.case import Case, Proposal
from bugs_buddy.buggy.fix.processes import scratch_folder
from bugs_buddy.buggy.fix.verifying import Steps, Verifier
from bugs_buddy.buggy.fix.with_model import propose
from bugs_buddy.buggy.project.open_project import OpenProject
from bugs_buddy.llm.costs import CostReport
from bugs_buddy.llm.model import choose_model
from tests.llm.service import calls, model_service

BUG, FIX = "return total // size", "return (total + size - 1) // size"
PAGING = f"def page_count(total: int, size: int) -> int:\n    {BUG}\n"
CHECK = "from paging import page_count\n\nassert page_count(11, 5) == 3\n"
PROJECT = {"paging.py": PAGING, "check.py": CHECK}
TEST = f"{sys.executable} -S check.py"


def write(root, files):
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text, encoding="utf-8")


def edits(old, new, filename="paging.py"):
    return calls("edit_file", {"filename": filename, "old": old, "new": new})


def submits(new=None, old=BUG, filename="paging.py", line=2, **more):
    changes = [{"filename": filename, "old": old, "new": new}] if new else []
    return calls("submit_root_cause", {"filename": filename, "line": line, "edits": changes, **more})


@dataclass
class Ran:
    proposal: Proposal
    cost: CostReport
    changed: dict
    requests: list

    def told(self, step, at=-1):
        """What the model saw of a step's result, in one of its requests. Step 0 is the report."""
        return self.requests[at]["messages"][1 + 2 * step]["content"]

    @property
    def notes(self):
        return " ".join(self.proposal.notes)


async def fixed_by(root, monkeypatch, *script, files=PROJECT, test=TEST, name=None, feedback=list, **options):
    write(root, files)
    with scratch_folder() as scratch, model_service(monkeypatch, *script) as service:
        project = OpenProject(root, None, scratch.path / "graph.db", {})
        start, model = await project.workspace(), choose_model(name, name=None, cheap_name=None, cheap=False)
        steps = Steps(test, unconfined=True)  # That is quicker, and test_confining.py tests the other way.
        verify = Verifier(root, root, start, steps, scratch).verify if test else None
        reproduced = await verify(start) if verify else None
        case = Case("The last page is lost.", project, start, test, None, verify, reproduced, lambda *_: None, feedback)
        try:
            proposal, cost = await propose(case, model, **options)
        finally:
            await model.close()
    after = proposal.workspace
    changed = {path: after.text(path) if path in after.files else None for path in after.changed_since(start)}
    return Ran(proposal, cost, changed, service.requests)
