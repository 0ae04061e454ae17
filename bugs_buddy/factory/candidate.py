"""What a source of bugs gives to the pipeline."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from bugs_buddy.core.models import Difficulty
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.env.grading.fault_diff import FaultDiff
from bugs_buddy.factory.projects.parts import Part, module_of
from bugs_buddy.factory.projects.targets import MutationTarget
from bugs_buddy.languages.python.mutations import Mutation
from bugs_buddy.languages.python.mutations.deep_bugs.draft import SEPARABLE_KINDS
from bugs_buddy.languages.python.mutations.mutation import with_mutations
from bugs_buddy.packs.format import Report, ServedTests


class PlantedBug(NamedTuple):
    kind: str
    mutations: tuple[Mutation, ...]
    """An ordinary bug has one. A deep bug may have more, each in another function."""
    target: MutationTarget
    showing: Sequence[int] = ()
    """The codebase's scripts that are known to show it, or one of its faults."""

    @property
    def separate_faults(self) -> tuple[Mutation, ...]:
        """The mutations that are each a fault alone, and that a partial fix would leave. Most bugs have none."""
        return self.mutations if self.kind in SEPARABLE_KINDS else ()

    def applied_to(self, healthy: Workspace) -> Workspace:
        return with_mutations(healthy, self.mutations)

    def served_part(self, healthy: Workspace) -> Part | None:
        """Returns the target's functions at their lines in the buggy code, or None if it changes anything else."""
        part, added = self.target.part, list[tuple[str, int, int]]()
        for each in self.mutations:
            module = module_of(healthy, each.path)
            first, last = module.line_at(each.start), module.line_at(max(each.end - 1, each.start))
            if part.own != part.spans or not (part.holds(each.path, first) and part.holds(each.path, last)):
                return None
            added.append((each.path, first, each.text.count("\n") - module.text.count("\n", each.start, each.end)))

        def moved(path: str, line: int) -> int:
            return line + sum(count for file, at, count in added if file == path and at < line)

        spans = sorted((path, moved(path, first), moved(path, last + 1) - 1) for path, first, last in part.own)
        return Part(spans, spans, part.function)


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
        planted: The mutations, if the bug was made by them.
        fix_tests: If the bug undoes a real fix, the tests that it breaks. The codebase's first test subset must be
            the tests from before that fix.
        failure: How the witness fails, if the source has been through the thorough proof itself.
        served_tests: The tests to serve, if the source has chosen them.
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
    failure: str | None = None
    served_tests: ServedTests | None = None
