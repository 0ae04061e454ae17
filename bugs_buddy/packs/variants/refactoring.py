"""Refactors several versions of a codebase in the same random way, without changing what they do.

Each choice depends on the seed and on the place that it is about, and never on where the versions differ.
"""

from __future__ import annotations

import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from enum import IntEnum

from bugs_buddy.core.edits import line_changes
from bugs_buddy.core.store import Store
from bugs_buddy.core.workspace import File, Workspace, per_origin
from bugs_buddy.languages.python.source_text import SourceText
from bugs_buddy.packs.variants.equivalent_forms import TEMPORARY, Form
from bugs_buddy.packs.variants.file_options import Detail, FileOptions, options_of
from bugs_buddy.packs.variants.hazards import FRAME_HAZARDS, CodebaseAnalysis, FileAnalysis
from bugs_buddy.packs.variants.rewriting import Rewrite, RewrittenText, stable_hash
from bugs_buddy.packs.variants.synonyms import PRIVATE_WORD, another_name

_VARIANTS_OF_TESTS = 4  # Tests are slow to compile and hold no bug, so variants share them.
_RESULTS = ("result", "outcome", "answer", "value", "res", "out")
_TEST_MODULE = re.compile(r"(^|/)(test_[^/]*|[^/]*_test)\.py$")


class Depth(IntEnum):
    """How much is changed. Each depth includes those before it."""

    NOTHING = 0
    LOCALS = 1
    FORMS = 2
    STRUCTURE = 3
    EVERYTHING = 4
    """Private names are changed too."""


@per_origin
def _details(workspace: Workspace) -> tuple[set[str], dict[str, Detail]]:
    """Returns the library's top packages, and how much must be known of each file."""
    layout = workspace.layout
    library = set(filter(layout.is_library, workspace.files))
    packages = {layout.module_name(path).partition(".")[0] for path in library}

    def detail(path: str) -> Detail:
        if path in library:
            return Detail.FORMS
        if _TEST_MODULE.search(path):
            return Detail.LOCALS
        # The library's `__main__` and copied code count too.
        if path.endswith(".py") and (layout.is_test(path) or layout.module_name(path).partition(".")[0] in packages):
            return Detail.HAZARDS
        return Detail.WORDS

    return packages, {path: detail(path) for path in workspace.files}


def _stands_alone(path: str, analysis: FileAnalysis, library: list[tuple[str, File]], packages: set[str]) -> bool:
    """Whether the file neither imports the rest of the library nor is named by it, and so never meets its frames."""
    name = posixpath.basename(path).removesuffix(".py")
    imported = {package for _, package in analysis.imported}.union(*(each - {""} for each in analysis.origins.values()))
    is_named = name == "__init__" or any(name in (file.text or "") for other, file in library if other != path)
    return not is_named and imported.isdisjoint({*packages, ""})


class Refactoring:
    def __init__(
        self,
        versions: Sequence[Workspace],
        seed: object,
        depth: Depth,
        kept: Collection[str] = (),
        store: Store | None = None,
    ) -> None:
        """Makes the choices that concern the whole codebase.

        Args:
            versions: They have the same layout.
            seed: Decides every choice.
            depth: How much is changed.
            kept: Names and stripped lines that stay as they are everywhere.
            store: Keeps what is found in each file, for the next process.
        """
        self._versions, self._seed, self.depth, self._store = versions, seed, depth, store
        layout, packages, self._details = versions[0].layout, set[str](), dict[str, Detail]()
        for own_packages, details in map(_details, versions):
            packages |= own_packages
            self._details |= details
        files = {(path, file.digest): file for each in versions for path, file in each.files.items()}
        analyses, library, taken, pinned = [], [], set(kept), set(kept)
        self._reflective: set[str] = set()
        """The files that read frames or code. They stay as written."""
        for (path, _), file in files.items():
            options = self._options(file, path)
            taken |= options.private_words
            if layout.is_test(path):
                analyses.append(options.analysis)
            elif self._details[path] > Detail.WORDS:
                analyses.append(options.analysis)
                library.append((path, file))
            if not self._is_library(path):
                pinned |= options.private_words
            if options.analysis.hazards & FRAME_HAZARDS:
                self._reflective.add(path)
            pinned.update(PRIVATE_WORD.findall(path))
        # What a test makes of frames is no behaviour of the library's, and running it will show any harm.
        linked = [
            self._options(file, path).analysis
            for path, file in library
            if path not in self._reflective
            or not _stands_alone(path, self._options(file, path).analysis, library, packages)
        ]
        self._codebase = CodebaseAnalysis(analyses, linked, packages)
        self._kept = self._codebase.kept.union(kept)
        self.private: dict[str, str] = {}
        for name, role in self._codebase.private.items() if depth >= Depth.EVERYTHING else ():
            if name not in pinned:
                self.private[name] = another_name(name, role, lambda new: new in taken or new in pinned, seed)
                taken.add(self.private[name])

    def of(self, version: Workspace) -> Workspace:
        """Returns one of the versions, refactored."""
        return version.with_files({path: self.file(version, path) for path in version.files if self._covers(path)})

    def file(self, version: Workspace, path: str) -> File:
        file, text = version.files[path], self.rewritten(version, path).text
        return file if text == (file.text or "") else file.rewritten(text)

    def in_text(self, text: str) -> str:
        """Renames the private names in a script or in prose."""
        return PRIVATE_WORD.sub(lambda word: self.private.get(word[0], word[0]), text)

    def rewritten(self, version: Workspace, path: str) -> RewrittenText:
        return RewrittenText(version.files[path].text or "", self._rewrites(version.files[path], path))

    def locals_at(self, version: Workspace, path: str, line: int) -> dict[str, str]:
        """Returns the new names of the variables in the function around an old line."""
        for function, found in self._options(version.files[path], path).functions.items() if self._covers(path) else ():
            if found.first <= line <= found.last:
                return self._names(path, function, [self._options(each, path) for each in self._versions_of(path)])
        return {}

    def _options(self, file: File, path: str) -> FileOptions:
        return options_of(file, self._details[path], self._store)

    def _is_library(self, path: str) -> bool:
        return self._details[path] == Detail.FORMS

    def _covers(self, path: str) -> bool:
        is_read = path in self._reflective or "source" in self._codebase.hazards
        return self._details[path] >= Detail.LOCALS and self.depth > Depth.NOTHING and not is_read

    def _versions_of(self, path: str) -> list[File]:
        files = [each.files[path] for each in self._versions if path in each.files]
        return list({each.digest: each for each in files}.values())

    def _rewrites(self, file: File, path: str) -> Iterator[Rewrite]:
        if not self._covers(path):
            return
        versions, is_library = self._versions_of(path), self._is_library(path)
        options, all_options = self._options(file, path), [self._options(each, path) for each in versions]
        if is_library and self.depth >= Depth.STRUCTURE and "order" not in self._codebase.hazards:
            for group in options.groups:
                yield from group.shuffled(self._codebase.exposed, self._seed, path)
        forms = self._forms(file, path, versions) if is_library and self.depth >= Depth.FORMS else {}
        for function, found in options.functions.items():
            names = self._names(path, function, all_options, function in forms)
            for form in forms.get(function, ()):
                if TEMPORARY in names or TEMPORARY not in form.rewrite.parts:
                    parts = tuple(names[TEMPORARY] if each == TEMPORARY else each for each in form.rewrite.parts)
                    yield form.rewrite._replace(parts=parts)
            for name, new in names.items():
                yield from (Rewrite(at, at + len(name), (new,)) for at in found.places.get(name, ()))
        for word in (
            PRIVATE_WORD.finditer(file.text or "") if not options.private_words.isdisjoint(self.private) else ()
        ):
            if word[0] in self.private:
                yield Rewrite(*word.span(), (self.private[word[0]],))

    def _names(
        self, path: str, function: str, all_options: list[FileOptions], with_temporary: bool = False
    ) -> dict[str, str]:
        versions = [each.functions[function] for each in all_options if function in each.functions]
        renamable = set[str]().union(*(each.places for each in versions))
        renamable = renamable.difference(*(each.pinned for each in versions)) - self._kept
        if "locals" in self._codebase.hazards or not (renamable or with_temporary):
            return {}
        seed = self._seed if self._is_library(path) else stable_hash(self._seed) % _VARIANTS_OF_TESTS
        taken = set[str]().union(*(each.words for each in versions))

        def is_taken(name: str) -> bool:
            return name in taken or name in self._kept or any(name in each.module_words for each in all_options)

        names = {}
        for name in sorted(renamable):
            is_item = any(name in each.loop_variables for each in versions)
            names[name] = another_name(name, "item" if is_item else "value", is_taken, seed, path, function)
            taken.add(names[name])
        if with_temporary and (free := [each for each in _RESULTS if not is_taken(each)]):
            names[TEMPORARY] = min(free, key=lambda each: stable_hash(seed, path, function, each))
        return names

    def _forms(self, file: File, path: str, versions: list[File]) -> dict[str, list[Form]]:
        """A form that moves statements is used in every version or in none, so that they differ no more than before."""
        safe = {each.digest: self._safe_forms(each, path, versions[0]) for each in versions}
        chosen: dict[str, list[Form]] = {}
        for place, (function, form) in safe[file.digest].items():
            is_shared = self.depth >= Depth.STRUCTURE and all(place in each for each in safe.values())
            if (is_shared or not form.is_structural) and stable_hash(self._seed, path, place) % 5 < 2:
                chosen.setdefault(function, []).append(form)
        return chosen

    def _safe_forms(self, file: File, path: str, base: File) -> dict[tuple[str, int, int], tuple[str, Form]]:
        """Returns the safe forms, keyed by rule, by their line in `base`, and by their rank on that line."""
        lines, safe, seen = dict[int, int](), {}, Counter[tuple[str, int]]()
        if file is not base:
            base_lines, file_lines = ((each.text or "").split("\n") for each in (base, file))
            for _, old, old_end, new, new_end in line_changes(base_lines, file_lines):
                lines |= {at + 1: old + at - new + 1 if old + at - new < old_end else -at for at in range(new, new_end)}
        options, text = self._options(file, path), SourceText(file.text or "")
        hazards = self._codebase.hazards | options.analysis.hazards
        for function, forms in options.forms.items():
            for form in forms:
                covered = text.lines[form.line - 1 : text.line_at(form.rewrite.end)]
                if hazards.isdisjoint(form.unless) and self._kept.isdisjoint(map(str.strip, covered)):
                    seen[place := (form.rule, lines.get(form.line, form.line))] += 1
                    safe[*place, seen[place]] = function, form
        return safe
