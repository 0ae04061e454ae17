"""Finds exception handlers that catch everything, except in the contexts where the user accepts that."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from tree_sitter import Node

from bugs_buddy.buggy.predict.patterns import syntax
from bugs_buddy.buggy.predict.patterns.findings import Finding
from bugs_buddy.buggy.predict.patterns.parsed_file import ParsedFile
from bugs_buddy.buggy.predict.patterns.syntax import CALLS, FUNCTIONS, HANDLERS, RAISES, arguments, callee, code, words
from bugs_buddy.buggy.predict.report import Severity
from bugs_buddy.languages.parsing import first_line, last_line, text_of
from bugs_buddy.languages.typescript.syntax import bound_names, field, parts

_EVERYTHING = re.compile(r"^$|\b(Base)?Exception\b")
_PASSES_ON = r"( = |set_exception\(|\.throw\(){}\b(?![.(\[])"
_NOTHING = re.compile(r"(pass|continue|\.\.\.|null|undefined|void 0)?;?")


def handlers(source: ParsedFile, contexts: Sequence[str]) -> Iterator[Finding]:
    for clause in source.nodes(HANDLERS):
        if _EVERYTHING.search(text_of(field(clause, "value"))):
            yield from judge_handler(source, clause, contexts)
    for name, call in source.calls if source.is_script else ():
        for function in arguments(call)[:1] if name.endswith(".catch") else ():
            if function.type in FUNCTIONS:
                yield from judge_handler(source, function, contexts)


def judge_handler(source: ParsedFile, handler: Node, contexts: Sequence[str]) -> Iterator[Finding]:
    """`handler` is a clause, or the function that a promise's `catch` is given."""
    body = field(handler, "body") or next((each for each in parts(handler) if each.type == "block"), None)
    if body is None or source.own(RAISES, handler) or _is_accepted(source, handler, contexts):
        return
    is_empty = all(_NOTHING.fullmatch(text_of(each)) for each in syntax.statements(body))
    is_explained = bool(source.comments(first_line(handler), last_line(handler)))
    severity: Severity = "MEDIUM" if is_empty and not is_explained else "LOW"
    if source.is_script:
        names = bound_names(field(handler, "parameter")) or syntax.parameters(handler)
        if any(source.uses(name, body) for name in names) or "reject(" in text_of(body):
            return
        subject = "`catch`" if handler.type in HANDLERS else "`.catch()`"
        effect = "discards every error" if is_empty else "treats every error alike, without looking at it"
        advice = "Check that the error is the one that you expect, and throw any other again."
    else:
        caught = field(handler, "value")
        if (name := text_of(field(caught, "alias"))) and re.search(_PASSES_ON.format(name), text_of(body)):
            return
        subject = f"`except {text_of(caught)}:`" if caught else "A bare `except:`"
        effect = "silently discards every error" if is_empty else "catches every error, including those from bugs"
        if caught is None:
            severity, effect = "MEDIUM", effect + ", and even Ctrl-C"
        tried = source.nodes(CALLS, field(handler.parent, "body") or handler)
        culprit = code(callee(tried[0])) if tried else "the `try` block"
        advice = f"Catch only the exceptions that {culprit} is expected to raise, or log and raise again."
    place = f" in `{name}`" if (name := syntax.name_of(source.scope(handler))) else ""
    yield source.finding(handler, "broad_exception", severity, f"{subject}{place} {effect}.", advice)


def _is_accepted(source: ParsedFile, handler: Node, contexts: Sequence[str]) -> bool:
    if not contexts:
        return False
    definitions = (each for each in syntax.ancestors(handler) if each.type in FUNCTIONS | syntax.CLASSES)
    names = [name for name in map(syntax.name_of, definitions) if name]
    wholes = [*names, ".".join(reversed(names)), source.path, *source.path.split("/")]
    phrases = [*wholes, *source.comments(first_line(handler) - 1, last_line(handler))]
    return any(
        any(fnmatchcase(whole.lower(), context.strip().lower()) for whole in wholes)
        if re.search(r"[*?\[]", context)
        else any(_has_words(phrase, context) for phrase in phrases)
        for context in contexts
    )


def _has_words(phrase: str, context: str) -> bool:
    """Whether some words in a row spell the context, so that `cleanup` is in `cleanUp` but `log` is not in `login`."""
    wanted, had = "".join(words(context)), words(phrase)
    runs = (had[start:end] for start in range(len(had)) for end in range(start + 1, len(had) + 1))
    return wanted in "".join(had) and any("".join(run) == wanted for run in runs)
