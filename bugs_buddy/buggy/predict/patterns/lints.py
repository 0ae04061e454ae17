"""Lists the Ruff rules that show bugs, and turns their diagnostics into findings."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from tree_sitter import Node

from bugs_buddy.buggy.predict.patterns import syntax
from bugs_buddy.buggy.predict.patterns.evals import judge_eval
from bugs_buddy.buggy.predict.patterns.findings import Finding, Interpretation
from bugs_buddy.buggy.predict.patterns.handlers import judge_handler
from bugs_buddy.buggy.predict.patterns.leaks import judge_opening
from bugs_buddy.buggy.predict.patterns.parsed_file import ParsedFile
from bugs_buddy.buggy.predict.patterns.syntax import CALLS, HANDLERS, code, enclosing, is_caught
from bugs_buddy.buggy.predict.patterns.tools import Diagnostic
from bugs_buddy.languages.parsing import text_of
from bugs_buddy.languages.typescript.syntax import field

INVALID_SYNTAX = "invalid-syntax"
_PLAIN: dict[str, Interpretation] = {
    "F821 F823": ("undefined_name", "HIGH", "Import or assign the name before this line, or mend its spelling."),
    "B006": ("mutable_default", "LOW", "Default to None, and make the value inside the function."),
    "RUF024": ("mutable_default", "MEDIUM", "Use a dict comprehension, so that each key gets its own value."),
    "PLE0643": ("off_by_one", "HIGH", "Use an index below the sequence's length."),
    "F501 F502 F503 F505 F506 F507 F509 F521 F524 F525 PLE1205 PLE1206 PLE1300 PLE1307": (
        "type_mismatch",
        "HIGH",
        "Make the format's placeholders agree with the values that it is given.",
    ),
    "F631 F634": ("logic_error", "HIGH", "Remove the brackets or the comma that make the condition a tuple."),
    "F632": ("logic_error", "MEDIUM", "Compare with `==` or `!=`."),
    "F601": ("logic_error", "MEDIUM", "Remove or rename one of the two keys."),
    "PLW0177": ("logic_error", "HIGH", "Use math.isnan."),
    "PLW0133": ("logic_error", "HIGH", "Put `raise` before the exception."),
    "PLW0711": ("logic_error", "HIGH", "List the exceptions in a tuple."),
    "B012": ("logic_error", "MEDIUM", "Move the jump out of the `finally` block."),
    "B016": ("type_mismatch", "HIGH", "Raise an instance of an exception class."),
    "PLW2101": ("race_condition", "HIGH", "Make the lock once, and share it between the threads."),
    "RUF006": ("race_condition", "LOW", "Keep a reference to the task until it is done, or await it."),
    "S306": ("race_condition", "MEDIUM", "Use tempfile.mkstemp or NamedTemporaryFile, which create the file at once."),
}
_MEANINGS = {rule: meaning for rules, meaning in _PLAIN.items() for rule in rules.split()}
_HANDLERS, _EVALS, _OPENS = ("E722", "BLE001"), ("S102", "S307"), ("SIM115",)
# Python 2, Windows, IPython or gettext supplies each of these.
_SUPPLIED = {"unicode", "basestring", "long", "unichr", "xrange", "raw_input", "execfile"}
_SUPPLIED |= {"WindowsError", "get_ipython", "__IPYTHON__", "_"}
_MAKES_NAMES = r"(?m)\b(globals|locals|vars)\(\)|^exec\(|builtins(__)?[.\[,]"
_CHANGERS = {"append", "extend", "insert", "add", "update"}
_CACHE = re.compile(r"_|cache|memo|[A-Z]+\b")  # A default with such a name is meant to be shared.
RULES = (*_MEANINGS, *_HANDLERS, *_EVALS, *_OPENS)


def judge_lint(source: ParsedFile, lint: Diagnostic, contexts: Sequence[str]) -> Iterator[Finding]:
    node = source.spanning(lint.start, lint.end)
    if lint.rule in _HANDLERS:
        if handler := node if node.type in HANDLERS else enclosing(node, HANDLERS):
            yield from judge_handler(source, handler, contexts)
    elif lint.rule in _EVALS or lint.rule in _OPENS:
        if call := node if node.type in CALLS else enclosing(node, CALLS):
            yield from (judge_eval if lint.rule in _EVALS else judge_opening)(source, call)
    elif lint.rule in _MEANINGS:
        pattern, severity, advice = _MEANINGS[lint.rule]
        if pattern == "undefined_name":
            if text_of(node) in _SUPPLIED or is_caught(node, "NameError") or source.has_type_ignore(lint.line):
                return
            # The module makes names as it runs, the name is only in an annotation, or a loop's last turn assigned it.
            is_made = source.has(_MAKES_NAMES) or enclosing(node, ("type",))
            if is_made or source.writes(text_of(node), enclosing(node, syntax.LOOPS) or node):
                return
        elif lint.rule in ("PLE1205", "PLE1206") and not source.has(r"(?m)^(import|from) logging\b"):
            return  # Ruff goes by the name `logger`, and other loggers have other placeholders.
        elif lint.rule == "B006":
            node = node.parent or node
            if _CACHE.match(text_of(node)) or not _is_changed(source, node):
                return
        place = "" if code(node) in lint.message else f"In {code(node)}: "
        yield Finding(source.path, lint.line, pattern, severity, f"{place}{lint.message.rstrip('.')}.", advice)


def _is_changed(source: ParsedFile, parameter: Node) -> bool:
    """Whether the function changes a default value. One that is only read, stored or returned seldom does harm."""
    function = source.scope(parameter)
    if source.scope(function) != source.root:  # An inner function gets a new default each time that it is defined.
        return False
    for mention in source.mentions(text_of(field(parameter, "name")), function, parameter.end_byte):
        use, user = syntax.user_of(mention)
        if user.type in syntax.WRITES and syntax.target(user) == use:
            return user.type in syntax.UPDATES  # Or else the name now holds another value, such as a copy.
        write, key = syntax.user_of(user)[1], syntax.index_of(user)
        is_stored_in = write.type in syntax.WRITES and syntax.target(write) == user and syntax.owner(user) == use
        # A fixed key is only overwritten.
        if (is_stored_in and key is not None and key.type != "string") or syntax.last_name(user) in _CHANGERS:
            return True
    return False
