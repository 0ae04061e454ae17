"""Decides which library calls and annotations may give None, null or undefined."""

from __future__ import annotations

import re

from tree_sitter import Node

from bugs_buddy.buggy.predict.patterns import syntax
from bugs_buddy.buggy.predict.patterns.parsed_file import ParsedFile
from bugs_buddy.buggy.predict.patterns.syntax import CALLS, FUNCTIONS, arguments, callee, last_name, owner
from bugs_buddy.languages.parsing import text_of

_NO_MATCH, _NO_KEY, _NO_ROW = "when nothing matches", "when the key is missing", "when there is no row"
_IN_PYTHON = {
    **dict.fromkeys(("fetchone", "find_one", "one_or_none", "scalar_one_or_none", "first"), _NO_ROW),
    **dict.fromkeys(("match", "fullmatch", "search", "select_one", "find"), _NO_MATCH),
    **dict.fromkeys(("get", "getenv"), _NO_KEY),
}
_IN_SCRIPTS = {
    **dict.fromkeys(("find", "findLast", "match", "exec", "getElementById", "querySelector"), _NO_MATCH),
    **dict.fromkeys(("get", "getItem", "getAttribute"), _NO_KEY),
    **dict.fromkeys(("findOne", "findById", "findUnique", "findFirst"), _NO_ROW),
}
LOOKUPS = frozenset({*_IN_PYTHON, *_IN_SCRIPTS, "next", "getattr"})
# Their `get` fetches something, and raises if it cannot.
_FETCHERS = re.compile(
    r"^re[qs]$|request|client|session|http|queue|^_?q$|objects|api|axios|^(app|self|cls)$|router|pool|manager|collection|inject",
    re.I,
)
_OF_A_RESPONSE = {"json", "text", "content", "status_code", "raise_for_status", "ok", "iter_content", "then"}
# A ContextVar's `get` takes only a default.
_NOT_KEYS = ("keyword_argument", "list_splat", "dictionary_splat", "list", "dictionary", "set", "none")
_OF_A_MATCH = {"group", "groups", "groupdict", "span", "start", "end"}
_ADMITS_NULL = re.compile(r"(^|\|)\s*(None|null|undefined)\s*(\||$)|^(\w+\.)?Optional\[")


def why_absent(source: ParsedFile, call: Node, member: str) -> str | None:
    """Says when a library's lookup gives null. `member` is what is used of the result, which tells APIs apart."""
    name, receiver, given = last_name(callee(call)), owner(callee(call)), arguments(call)
    if not source.is_script and receiver is None:
        has_default = len(given) == {"next": 2, "getattr": 3}.get(name) and text_of(given[-1]) == "None"
        return "as its default" if has_default else None
    if name == "get" and call.parent is not None and call.parent.type in syntax.AWAITS:
        return None
    is_lookup = _is_script_lookup if source.is_script else _is_python_lookup
    why = (_IN_SCRIPTS if source.is_script else _IN_PYTHON).get(name)
    return why if why and receiver is not None and is_lookup(source, name, receiver, given, member) else None


def _is_python_lookup(source: ParsedFile, name: str, receiver: Node, given: list[Node], member: str) -> bool:
    match name:
        case "get" | "getenv":
            has_no_default = [text_of(each) for each in given[1:]] in ([], ["None"])
            is_table = receiver.type not in CALLS and not _FETCHERS.search(last_name(receiver))
            is_keyed = bool(given) and given[0].type not in _NOT_KEYS
            return is_keyed and has_no_default and is_table and member not in _OF_A_RESPONSE
        case "match" | "fullmatch" | "search":
            return text_of(receiver) == "re" or member in _OF_A_MATCH
        case "find":
            return member in ("text", "get", "get_text", "attrib", "string", "find", "find_all", "findall")
        case "first":
            return not given and bool(re.search(r"\b(query|filter|filter_by|objects|scalars)\b", text_of(receiver)))
        case "fetchone":  # An aggregate always gives a row.
            return not re.search(r"(?i)select\s+\w+\(|returning|pragma", source.before(receiver) + text_of(receiver))
    return True


def _is_script_lookup(source: ParsedFile, name: str, receiver: Node, given: list[Node], member: str) -> bool:
    match name:
        case "find" | "findLast":
            return len(given) == 1 and (source.constant(given[0]) or given[0]).type in FUNCTIONS
        case "match":
            return len(given) == 1 and given[0].type not in (*FUNCTIONS, "object")
        case "exec":
            return len(given) == 1 and (not member or (source.constant(receiver) or receiver).type == "regex")
        case "get":
            held = re.escape(last_name(receiver))
            is_map = source.has(rf"{held}\??\s*(=\s*new|:)\s*(Readonly|Weak)?Map\b")
            declared = source.declaration(receiver) if receiver.type == "identifier" else None
            is_untyped = declared is not None and "parameter" in declared.type and declared.named_child_count == 1
            may_be_map = re.search(r"(?i:map|cache)$|By[A-Z]", held) or (is_untyped and not _FETCHERS.search(held))
            return len(given) == 1 and bool(held) and bool(is_map or may_be_map) and member not in _OF_A_RESPONSE
    return member not in ("then", "exec", "lean", "populate", "select", "catch", "sort")


def admits_null(annotation: Node | None) -> bool:
    text = re.sub(r"^Promise<(.*)>$", r"\1", text_of(annotation).removeprefix(":").strip(" \"'"))
    return "=>" not in text and bool(_ADMITS_NULL.search(re.sub(r"[<{(].*[>})]|(?<!Optional)\[.*\]", "", text)))
