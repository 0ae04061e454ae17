"""What a source of bugs gives to the pipeline."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from bugs_buddy.core.models import Difficulty
from bugs_buddy.env.grading.fault_diff import FaultDiff
from bugs_buddy.factory.projects.targets import MutationTarget
from bugs_buddy.languages.python.mutations import Mutation
from bugs_buddy.packs.format import Report


class PlantedBug(NamedTuple):
    mutation: Mutation
    target: MutationTarget


@dataclass(frozen=True)
class Candidate:
    """A bug that may become a task. The pipeline makes whatever the source leaves out.

    Attributes:
        id: The id that the task will have.
        origin: The kind of source, as `Summary.origin` names it.
        fault: The code with the bug, and without it.
        seed: Seeds the choice of the tests that are served, and the wording of the report.
        witness: A script that should fail only on the buggy code.
        difficulty: If it is given, the task is served with all the tests and nothing is measured.
        is_generated: The factory found the bug itself, as one of many. It gets the quicker of the two proofs.
        planted: The mutation, if the bug is one.
        fix_tests: If the bug undoes a real fix, the tests that it breaks. The codebase's first test subset must be
            the tests from before that fix.
    """

    id: str
    origin: str
    fault: FaultDiff
    seed: str = ""
    report: Report | None = None
    witness: str | None = None
    difficulty: Difficulty | None = None
    is_generated: bool = False
    planted: PlantedBug | None = None
    fix_tests: frozenset[str] = frozenset()
