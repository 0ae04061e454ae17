"""Finds text that is run as code."""

from __future__ import annotations

import re
from collections.abc import Iterator

from tree_sitter import Node

from bugs_buddy.buggy.predict.patterns.findings import Finding
from bugs_buddy.buggy.predict.patterns.parsed_file import ParsedFile
from bugs_buddy.buggy.predict.patterns.syntax import FUNCTIONS, arguments, callee, code, enclosing, parameters
from bugs_buddy.languages.parsing import text_of
from bugs_buddy.languages.typescript.syntax import walk

_IN_PYTHON = re.compile(r"(builtins\.)?(eval|exec)")
_IN_SCRIPTS = re.compile(
    r"((window|global|globalThis|self)\.|\w+, ?)?(eval|Function|setTimeout|setInterval)"
    r"|vm\.(runIn\w*Context|Script|compileFunction)"
)
_FROM_OUTSIDE = re.compile(r"\b(input|prompt|argv|stdin|request|req|recv|environ|location)\b")
_STRINGS = ("string", "template_string")


def evals(source: ParsedFile) -> Iterator[Finding]:
    runners = _IN_SCRIPTS if source.is_script else _IN_PYTHON
    for name, call in source.calls:
        if runners.fullmatch(name.strip("()")) and source.declaration(callee(call) or call) is None:
            yield from judge_eval(source, call)


def judge_eval(source: ParsedFile, call: Node) -> Iterator[Finding]:
    runner, given = text_of(callee(call)), arguments(call)
    if not given:
        return
    text = source.constant(given[-1] if runner.endswith("Function") else given[0]) or call
    if runner.endswith(("setTimeout", "setInterval")) and not text_of(text).startswith(("'", '"', "`")):
        return
    if text.type in _STRINGS and not any(part.type == "identifier" for part in walk(text)):
        description = f"{code(call)} runs fixed text as code, which no checker can see into."
        yield source.finding(call, "eval_exec", "LOW", description, "Write that code directly, in a function.")
        return
    # A namespace of its own, or compiled code, is the mark of a loader or a code generator.
    is_deliberate = not source.is_script and (text_of(text).startswith("compile(") or len(given) > 1)
    given_by_caller = parameters(enclosing(call, FUNCTIONS)).keys() - {"self", "cls"}
    is_foreign = _FROM_OUTSIDE.search(text_of(text)) or any(source.uses(name, text) for name in given_by_caller)
    parser = "JSON.parse" if source.is_script else "ast.literal_eval or json.loads"
    yield source.finding(
        call,
        "eval_exec",
        "HIGH" if is_foreign and not is_deliberate else "MEDIUM",
        f"{code(call)} runs text as code, so whoever controls that text controls the program.",
        f"Replace `{runner}` with {parser} if the text is data, or with a table of the allowed operations.",
    )
