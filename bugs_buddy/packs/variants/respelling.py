"""Respells several versions of a codebase alike.

Each choice is drawn from the seed and the place that it is about, and never from where the versions differ.
"""

from __future__ import annotations

import contextlib
import posixpath
import re
import threading
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum

from cachetools import LRUCache, cached

from bugs_buddy.core.edits import line_changes
from bugs_buddy.core.workspace import File, Workspace
from bugs_buddy.languages.python.statements import parse_python
from bugs_buddy.packs.variants.forms import TEMPORARY, Form, forms_in
from bugs_buddy.packs.variants.hazards import OF_FRAMES, Facts, Survey, facts_of
from bugs_buddy.packs.variants.local_names import SEES_LOCALS, Locals, locals_of, outermost_functions
from bugs_buddy.packs.variants.order import Run, runs_in
from bugs_buddy.packs.variants.splicing import Rewrite, Spliced, Text, draw
from bugs_buddy.packs.variants.words import PRIVATE_WORD, WORD, another_name

_MOST_CHARS_STUDIED = 32 << 20
_SPELLINGS_OF_TESTS = 4  # Tests are slow to compile and hold no bug, so variants share them.
_RESULTS = ("result", "outcome", "answer", "value", "res", "out")
_TEST_MODULE = re.compile(r"(^|/)(test_[^/]*|[^/]*_test)\.py$")


class Depth(IntEnum):
    """How much is changed. Each includes those before it."""

    NOTHING = 0
    LOCALS = 1
    FORMS = 2
    STRUCTURE = 3
    EVERYTHING = 4
    """Private names too."""


@dataclass
class _Study:
    """All that could be changed in a file, whatever the seed."""

    size: int
    private_words: frozenset[str]
    facts: Facts
    module_words: frozenset[str] = frozenset()
    functions: dict[str, tuple[Locals, list[Form]]] = field(default_factory=dict)
    runs: list[Run] = field(default_factory=list)


@cached(
    LRUCache(_MOST_CHARS_STUDIED, getsizeof=lambda study: study.size),
    key=lambda file, is_python: (file.digest, is_python),
    lock=threading.Lock(),
)
def _study(file: File, is_python: bool) -> _Study:
    words = frozenset(PRIVATE_WORD.findall(file.text or file.data.decode("latin-1")))
    if is_python and file.text and (tree := parse_python(file.text)):
        with contextlib.suppress(RecursionError):
            text, seen = Text(file.text), Counter[str]()
            outside = re.findall(r"^[^\s#].*", file.text, re.M)
            study = _Study(len(file.text), words, facts_of(tree, text), frozenset(WORD.findall(" ".join(outside))))
            for name, node in outermost_functions(tree):
                seen[name] += 1
                if not SEES_LOCALS.search(text.of(node)):
                    study.functions[f"{name} {seen[name]}"] = locals_of(node, text), list(forms_in(node, text))
            study.runs = list(runs_in(tree, text, study.facts))
            return study
    return _Study(100 + 10 * len(words), words, Facts(pinned=set(words)))


def _stands_alone(path: str, facts: Facts, library: list[tuple[str, File]], packages: set[str]) -> bool:
    """Whether the file neither imports the rest of the library nor is named by it, and so never meets its frames."""
    name = posixpath.basename(path).removesuffix(".py")
    imported = {package for _, package in facts.imported}.union(*(each - {""} for each in facts.origins.values()))
    is_named = name == "__init__" or any(name in (file.text or "") for other, file in library if other != path)
    return not is_named and imported.isdisjoint({*packages, ""})


class Respelling:
    def __init__(self, versions: Sequence[Workspace], seed: object, depth: Depth, kept: Collection[str] = ()) -> None:
        """The versions have the same layout. `kept` holds names and stripped lines that stay as they are everywhere."""
        self._versions, self._seed, self.depth = versions, seed, depth
        self._layout = layout = versions[0].layout
        files = {(path, file.digest): file for each in versions for path, file in each.files.items()}
        packages = {layout.module_name(path).partition(".")[0] for path, _ in files if layout.is_library(path)}
        facts, library, taken, pinned = [], [], set(kept), set(kept)
        self._reflective: set[str] = set()
        """The files that read frames or code. They stay as written."""
        for (path, _), file in files.items():
            study = _study(file, path.endswith(".py"))
            taken |= study.private_words
            if layout.is_test(path):
                facts.append(study.facts)
            elif path.endswith(".py") and layout.module_name(path).partition(".")[0] in packages:
                facts.append(study.facts)  # The library's `__main__` and copied code too.
                library.append((path, file))
            if not layout.is_library(path):
                pinned |= study.private_words
            if study.facts.hazards & OF_FRAMES:
                self._reflective.add(path)
            pinned.update(PRIVATE_WORD.findall(path))
        # What a test makes of frames is no behaviour of the library's, and running it will show any harm.
        linked = [
            _study(file, True).facts
            for path, file in library
            if path not in self._reflective or not _stands_alone(path, _study(file, True).facts, library, packages)
        ]
        self._survey = Survey(facts, linked, packages)
        self._kept = self._survey.kept.union(kept)
        self.private: dict[str, str] = {}
        for name, role in self._survey.private.items() if depth >= Depth.EVERYTHING else ():
            if name not in pinned:
                self.private[name] = another_name(name, role, lambda new: new in taken or new in pinned, seed)
                taken.add(self.private[name])

    def of(self, version: Workspace) -> Workspace:
        return version.with_files({path: self.file(version, path) for path in version.files if self._covers(path)})

    def file(self, version: Workspace, path: str) -> File:
        file, text = version.files[path], self.spliced(version, path).text
        return file if text == (file.text or "") else file.rewritten(text)

    def in_text(self, text: str) -> str:
        """For a script or prose that may name what is private."""
        return PRIVATE_WORD.sub(lambda word: self.private.get(word[0], word[0]), text)

    def spliced(self, version: Workspace, path: str) -> Spliced:
        return Spliced(version.files[path].text or "", self._rewrites(version.files[path], path))

    def locals_at(self, version: Workspace, path: str, line: int) -> dict[str, str]:
        """The new names of the variables in the function around an old line."""
        for function, (found, _) in _study(version.files[path], True).functions.items() if self._covers(path) else ():
            if found.first <= line <= found.last:
                return self._names(path, function, [_study(each, True) for each in self._editions(path)])
        return {}

    def _covers(self, path: str) -> bool:
        is_code = self._layout.is_library(path) or bool(_TEST_MODULE.search(path))
        is_read = path in self._reflective or "source" in self._survey.hazards
        return is_code and self.depth > Depth.NOTHING and not is_read

    def _editions(self, path: str) -> list[File]:
        return list(
            {each.files[path].digest: each.files[path] for each in self._versions if path in each.files}.values()
        )

    def _rewrites(self, file: File, path: str) -> Iterator[Rewrite]:
        if not self._covers(path):
            return
        editions, is_library = self._editions(path), self._layout.is_library(path)
        study, studies = _study(file, True), [_study(each, True) for each in editions]
        if is_library and self.depth >= Depth.STRUCTURE and "order" not in self._survey.hazards:
            for run in study.runs:
                yield from run.shuffled(self._survey.entangled, self._seed, path)
        forms = self._forms(file, path, editions) if is_library and self.depth >= Depth.FORMS else {}
        for function, (found, _) in study.functions.items():
            names = self._names(path, function, studies)
            for form in forms.get(function, ()):
                if TEMPORARY in names or TEMPORARY not in form.rewrite.parts:
                    parts = tuple(names[TEMPORARY] if each == TEMPORARY else each for each in form.rewrite.parts)
                    yield form.rewrite._replace(parts=parts)
            for name, new in names.items():
                yield from (Rewrite(at, at + len(name), (new,)) for at in found.places.get(name, ()))
        for word in PRIVATE_WORD.finditer(file.text or "") if not study.private_words.isdisjoint(self.private) else ():
            if word[0] in self.private:
                yield Rewrite(*word.span(), (self.private[word[0]],))

    def _names(self, path: str, function: str, studies: list[_Study]) -> dict[str, str]:
        if "locals" in self._survey.hazards:
            return {}
        seed = self._seed if self._layout.is_library(path) else draw(self._seed) % _SPELLINGS_OF_TESTS
        versions = [each.functions[function][0] for each in studies if function in each.functions]
        taken = set[str]().union(*(each.words for each in versions))
        pinned = set[str]().union(*(each.pinned for each in versions))

        def is_taken(name: str) -> bool:
            return name in taken or name in self._kept or any(name in each.module_words for each in studies)

        names = {}
        for name in sorted({name for each in versions for name in each.places} - pinned - self._kept):
            is_item = any(name in each.items for each in versions)
            names[name] = another_name(name, "item" if is_item else "value", is_taken, seed, path, function)
            taken.add(names[name])
        if free := [each for each in _RESULTS if not is_taken(each)]:
            names[TEMPORARY] = min(free, key=lambda each: draw(seed, path, function, each))
        return names

    def _forms(self, file: File, path: str, editions: list[File]) -> dict[str, list[Form]]:
        """A form that moves statements is used in every version or in none, so that they differ no more than before."""
        offers = {each.digest: self._offers(each, editions[0]) for each in editions}
        chosen: dict[str, list[Form]] = {}
        for place, (function, form) in offers[file.digest].items():
            is_shared = self.depth >= Depth.STRUCTURE and all(place in each for each in offers.values())
            if (is_shared or not form.is_structural) and draw(self._seed, path, place) % 5 < 2:
                chosen.setdefault(function, []).append(form)
        return chosen

    def _offers(self, file: File, base: File) -> dict[tuple[str, int, int], tuple[str, Form]]:
        """The safe forms, each by its rule, the line that it has in `base`, and its rank on that line."""
        lines, offers, seen = dict[int, int](), {}, Counter[tuple[str, int]]()
        if file is not base:
            for _, old, old_end, new, new_end in line_changes(
                *((each.text or "").split("\n") for each in (base, file))
            ):
                lines |= {at + 1: old + at - new + 1 if old + at - new < old_end else -at for at in range(new, new_end)}
        study, text = _study(file, True), Text(file.text or "")
        hazards = self._survey.hazards | study.facts.hazards
        for function, (_, forms) in study.functions.items():
            for form in forms:
                covered = text.lines[form.line - 1 : text.line_at(form.rewrite.end)]
                if hazards.isdisjoint(form.unless) and self._kept.isdisjoint(map(str.strip, covered)):
                    seen[place := (form.rule, lines.get(form.line, form.line))] += 1
                    offers[*place, seen[place]] = function, form
        return offers
