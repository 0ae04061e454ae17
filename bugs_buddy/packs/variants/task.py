"""Makes a variant of a task: its code is refactored, and its report and checks are updated to match."""

from __future__ import annotations

import hashlib
import re
import threading
from functools import cached_property
from weakref import WeakKeyDictionary

from cachetools import cached

from bugs_buddy.core.garbage_collection import collection_paused
from bugs_buddy.core.store import Store
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.python.changes import Difference
from bugs_buddy.packs.format import Report
from bugs_buddy.packs.quoted_places import frames_in, with_places_moved
from bugs_buddy.packs.task import Task
from bugs_buddy.packs.variants.local_names import CODE_IN_PROSE
from bugs_buddy.packs.variants.refactoring import Depth, Refactoring
from bugs_buddy.packs.variants.synonyms import PRIVATE_WORD, WORD

_MOST_ATTEMPTS = 4
_BYTES_A_CHARACTER = 20  # A rewritten file has its text, its indexes and a record of each change.
_SHORTEST_QUOTE = 10  # A shorter line, such as `else:`, points at no place.
_CODE = re.compile(r"```(?![^`]*^Traceback).*?```|`[^`\n]+`", re.S | re.M)
_VARIABLE = re.compile(r"(?:(?<=variable ')|(?<=name '))\w+(?=')")


class Variant(Task):
    """A refactored task. Its `codebase`, and its record's `bug` and `certificate`, are still the original's."""

    def __init__(self, original: Task, refactoring: Refactoring) -> None:
        self.original, self.refactoring, self.is_hunt = original, refactoring, original.is_hunt
        self.summary, self.codebase, self.checks = original.summary, original.codebase, original.checks
        paths = original.reference.changed_since(original.served)
        self.served = refactoring.of(original.served)
        self.reference = self.served.with_files({path: refactoring.file(original.reference, path) for path in paths})
        line_map = refactoring.rewritten(original.served, paths[0]).line_map()
        record = original.record
        self.record = record.model_copy(
            update={
                "witness": refactoring.in_text(record.witness),
                "other_lines": sorted({line for old in record.other_lines for line in line_map.get(old, ())}),
            }
        )
        title, description, trace = (each and self._updated(each) for _, each in record.report)
        self.set_report(Report(title=title, description=description, stack_trace=trace))

    @property
    def members(self) -> list[Task]:
        return self.original.members

    @property
    def size(self) -> int:
        own = sum(len(self.served.files[path].data) for path in self.served.changed_since(self.original.served))
        return self.original.size + _BYTES_A_CHARACTER * own

    @cached_property
    def digest(self) -> str:
        parts = self.original.digest, self.served.digest, self.reference.digest
        return hashlib.sha256(repr(parts).encode()).hexdigest()

    def with_served_names(self, code: str) -> str:
        return self.refactoring.in_text(code)

    def _updated(self, text: str) -> str:
        """Updates the line numbers, quoted code and names in a part of the report."""
        served, variables = self.original.served, dict[str, str]()
        for path, line in frames_in(text, served):
            variables.update(self.refactoring.locals_at(served, path, line))

        def new_line(path: str, line: int) -> int | None:
            lines = self.refactoring.rewritten(served, path).line_map().get(line)
            return lines[0] if lines else None

        text = with_places_moved(text, self.served, new_line)
        return self.refactoring.in_text(_VARIABLE.sub(lambda name: variables.get(name[0], name[0]), text))


@collection_paused()
def variant_of(task: Task, seed: int, depth: Depth = Depth.EVERYTHING, store: Store | None = None) -> Variant | None:
    """Returns None if no attempt keeps the fix's shape: the number of statements changed, added and removed.

    The task's id is part of the seed, or one seed would make a codebase's tasks differ only in their bugs again.
    """
    paths = task.reference.changed_since(task.served)
    shape, kept = _shape_of(task), _kept(task)
    for attempt in range(_MOST_ATTEMPTS if paths else 0):
        refactoring = Refactoring([task.reference, task.served], (task.summary.id, seed, attempt), depth, kept, store)
        buggy, healthy = (
            each.with_files({path: refactoring.file(each, path) for path in paths})
            for each in (task.served, task.reference)
        )
        if sorted(_shape(buggy, healthy)) == sorted(map(refactoring.in_text, shape)):
            return Variant(task, refactoring)
    return None


@cached(WeakKeyDictionary[Task, list[str]](), key=lambda task: task, lock=threading.Lock())
def _shape_of(task: Task) -> list[str]:
    return _shape(task.served, task.reference)


def _shape(buggy: Workspace, healthy: Workspace) -> list[str]:
    changes = Difference(buggy, healthy).changes
    return [repr((each.path, each.scope.name, each.old is None, each.new is None)) for each in changes]


def _kept(task: Task) -> set[str]:
    """Returns the names and lines that must stay, so that the tests' settings and a written report remain true."""
    layout, report = task.served.layout, task.record.report
    kept = set(PRIVATE_WORD.findall(" ".join((*layout.set_aside, *layout.pytest_args, *layout.test_paths))))
    # A planted bug's report quotes only its own example.
    if any(each.summary.origin != "mutation" for each in task.members):
        prose = f"{report.title}\n{report.description}"
        code = "\n".join(_CODE.findall(prose)).replace("`", "\n")
        kept |= {word for word in (*WORD.findall(code), *CODE_IN_PROSE.findall(prose)) if not word.startswith("_")}
        kept |= {line for line in map(str.strip, code.split("\n")) if len(line) >= _SHORTEST_QUOTE and " " in line}
    return kept
