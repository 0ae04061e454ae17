"""Finds all that a refactoring could change in a file, whatever the seed. This is slow, so it is done once."""

from __future__ import annotations

import contextlib
import re
from collections import Counter
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cache

from pydantic import TypeAdapter

from bugs_buddy.core.memory import SharedCache
from bugs_buddy.core.store import Store
from bugs_buddy.core.workspace import File
from bugs_buddy.languages.python.mutations.syntax import outermost_functions
from bugs_buddy.languages.python.source_text import SourceText
from bugs_buddy.languages.python.statements import parse_python
from bugs_buddy.packs.variants.equivalent_forms import Form, forms_in
from bugs_buddy.packs.variants.hazards import FileAnalysis, analyse_file
from bugs_buddy.packs.variants.local_names import SEES_LOCALS, Locals, locals_of
from bugs_buddy.packs.variants.reordering import DefinitionGroup, groups_in
from bugs_buddy.packs.variants.synonyms import PRIVATE_WORD, WORD

_BYTES_A_CHARACTER = 30


class Detail(IntEnum):
    """How much must be known of a file. Each level includes those before it."""

    WORDS = 0
    HAZARDS = 1
    LOCALS = 2
    FORMS = 3
    """The forms of its statements, and the order of its definitions."""


@dataclass
class FileOptions:
    size: int
    private_words: frozenset[str]
    analysis: FileAnalysis
    module_words: frozenset[str] = frozenset()
    functions: dict[str, Locals] = field(default_factory=dict)
    """By name, and by rank among those of that name."""
    forms: dict[str, list[Form]] = field(default_factory=dict)
    groups: list[DefinitionGroup] = field(default_factory=list)


_recent = SharedCache[object, FileOptions](lambda options: _BYTES_A_CHARACTER * options.size)


def options_of(file: File, detail: Detail, store: Store | None = None) -> FileOptions:
    key = "file options", file.digest, detail
    if options := _recent.get(key):
        return options
    if store and (stored := store.get(key)):
        options = _adapter().validate_json(stored)
    else:
        options = _find(file, detail)
        if store and detail > Detail.WORDS:
            with contextlib.suppress(ValueError):  # JSON cannot hold half of a surrogate pair.
                store.put(key, _adapter().dump_json(options))
    _recent[key] = options
    return options


def _find(file: File, detail: Detail) -> FileOptions:
    words = frozenset(PRIVATE_WORD.findall(file.text or file.data.decode("latin-1")))
    if detail > Detail.WORDS and file.text and (tree := parse_python(file.text)):
        with contextlib.suppress(RecursionError):
            text, seen = SourceText(file.text), Counter[str]()
            outside = re.findall(r"^[^\s#].*", file.text, re.M)
            options = FileOptions(
                len(file.text), words, analyse_file(tree, text), frozenset(WORD.findall(" ".join(outside)))
            )
            for name, node in outermost_functions(tree) if detail >= Detail.LOCALS else ():
                seen[name] += 1
                if not SEES_LOCALS.search(text.text_of(node)):
                    options.functions[function := f"{name} {seen[name]}"] = locals_of(node, text)
                    if detail >= Detail.FORMS and (forms := list(forms_in(node, text))):
                        options.forms[function] = forms
            if detail >= Detail.FORMS:
                options.groups = list(groups_in(tree, text, options.analysis))
            return options
    return FileOptions(100 + 10 * len(words), words, FileAnalysis(pinned=set(words)))


@cache
def _adapter() -> TypeAdapter[FileOptions]:
    return TypeAdapter(FileOptions)
