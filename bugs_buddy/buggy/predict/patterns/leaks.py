"""Finds files, sockets and connections that are opened, and then neither closed nor handed on."""

from __future__ import annotations

import re
from collections.abc import Iterator

from tree_sitter import Node

from bugs_buddy.buggy.predict.patterns import syntax
from bugs_buddy.buggy.predict.patterns.findings import Finding
from bugs_buddy.buggy.predict.patterns.parsed_file import ParsedFile
from bugs_buddy.buggy.predict.patterns.syntax import MEMBERS, callee, code, last_name, target, user_of
from bugs_buddy.buggy.predict.report import Severity
from bugs_buddy.languages.parsing import first_line, text_of

# Ruff knows more ways to open a file, but passes over one in a `return`.
_FILES = re.compile(r"((io|codecs|gzip|bz2|lzma|tarfile)\.)?open")
_IN_PYTHON = re.compile(
    r"(socket\.)?(socket|create_connection|create_server)|os\.(open|fdopen)|([\w.]+\.)?urlopen|[\w.]+\.HTTPS?Connection"
    r"|(sqlite3|psycopg2?|pymysql|MySQLdb|mysql\.connector|pyodbc|cx_Oracle|oracledb|duckdb|asyncpg|aiosqlite)\.connect"
    r"|(smtplib\.)?SMTP(_SSL)?|(ftplib\.)?FTP(_TLS)?|(zipfile\.)?ZipFile|(aiohttp\.)?ClientSession"
)
# A script's socket lives on through its listeners, so only what has to be given back is listed.
_IN_SCRIPTS = re.compile(
    r"(\w+\.)?openSync|open|(fs\w*|fs\.promises|promises|Deno)\.(open|opendir)|(\w+\.)?createWriteStream"
    r"|[\w.]*[pP]ool\.(connect|getConnection)|MongoClient(\.connect)?|sqlite3\.Database|pg\.Client"
)
_CLOSES = re.compile(r"a?close\w*|end|destroy|release\w*|quit|disconnect|terminate|unref|detach|__exit__")
# These use what they are given, and leave it open. Any other function may take it over.
_BORROWS = re.compile(
    r"(json|pickle|yaml|toml|tomllib|csv|marshal|shutil|console)\.\w+|print|list|len|next|sum|sorted|set|enumerate|zip"
    r"|(parse|read|load|process|count|write|dump|print)_?\w*"
    r"|(os\.|fs\w*\.)?(read|write|fstat|fsync|readFile|writeFile|appendFile)(Sync)?|.*\.(join|writelines)"
)
_HARMLESS = re.compile(r"print|len|str|range|enumerate|console\.\w+|.*\.(append|strip|split|join|format|encode|decode)")
_READS = ("for_statement", "for_in_statement", "for_in_clause", "if_statement", "interpolation", "not_operator")


def leaks(source: ParsedFile) -> Iterator[Finding]:
    openers = _IN_SCRIPTS if source.is_script else _IN_PYTHON
    for name, call in source.calls:
        if not source.is_script and _FILES.fullmatch(name):
            if "noqa" not in "".join(source.comments(first_line(call), first_line(call))):
                yield from judge_opening(source, call)
        elif openers.fullmatch(name):
            yield from judge_opening(source, call)


def judge_opening(source: ParsedFile, call: Node) -> Iterator[Finding]:
    if "fileobj=" in text_of(call):  # The caller owns the file underneath.
        return
    opened, user = user_of(call)
    if user.type in syntax.BINDINGS and (name := target(user)) is not None:
        if name.type == "identifier" and not text_of(user.parent).startswith(("using ", "await using ")):
            yield from _held(source, call, name)
    elif not source.is_script and user.type != "expression_statement" and _usage(opened) == "used":
        description = f"{code(call)} is used and dropped without being closed."
        yield source.finding(call, "resource_leak", "MEDIUM", description, _advice(source, call, "it"))


def _held(source: ParsedFile, call: Node, name: Node) -> Iterator[Finding]:
    scope, text = source.scope(call), text_of(name)
    declared = source.declaration(name)
    is_outer = any(source.uses(text, each) for each in source.nodes(syntax.DECLARED_OUTER, scope))
    if scope == source.root or is_outer or declared is None or source.scope(declared) != scope:
        return  # What a module holds may be meant to last as long as the program.
    # A function that is written earlier may run later.
    later = (use for use in source.mentions(text, scope) if use.end_byte > call.end_byte or source.scope(use) != scope)
    uses = [(use, _usage(use)) for use in later]
    closes = [use for use, usage in uses if usage == "closed"]
    if any(usage == "handed on" for _, usage in uses):
        return
    severity: Severity = "MEDIUM"
    if not closes:
        description = f"{code(name)} is opened by {code(call)} and never closed."
    elif any(_is_sure_to_run(source, close, scope) for close in closes):
        return
    elif exit_node := _early_exit(source, scope, text, call, closes[0]):
        description = f"{code(name)} is left open when line {first_line(exit_node)} leaves before it is closed."
    elif risky := _call_between(source, scope, text, call, closes):
        severity = "LOW"
        description = f"{code(name)} is left open if {code(risky)} on line {first_line(risky)} fails."
    else:
        return
    yield source.finding(call, "resource_leak", severity, description, _advice(source, call, code(name)))


def _usage(use: Node) -> str:
    use, user = user_of(use)
    if user.type in MEMBERS:
        return "closed" if _CLOSES.fullmatch(last_name(user)) else "used"
    if user.type == "keyword_argument" and user.parent is not None:
        user = user.parent
    if user.type in ("argument_list", "arguments") and user.parent is not None:
        function = callee(user.parent)
        if _CLOSES.fullmatch(last_name(function)):
            return "closed"
        return "used" if _BORROWS.fullmatch(text_of(function)) else "handed on"
    is_rebound = user.type in syntax.BINDINGS and target(user) == use
    return "used" if is_rebound or user.type in _READS or user.type in syntax.COMPARISONS else "handed on"


def _is_sure_to_run(source: ParsedFile, close: Node, scope: Node) -> bool:
    return source.scope(close) != scope or any(each.type == "finally_clause" for each in syntax.surroundings(close))


def _early_exit(source: ParsedFile, scope: Node, name: str, call: Node, close: Node) -> Node | None:
    for exit_node in source.own(syntax.RETURNS | syntax.RAISES, scope):
        if call.end_byte < exit_node.start_byte and exit_node.end_byte < close.start_byte:
            # An exit because it failed to open has nothing to close.
            around = [each for each in syntax.surroundings(exit_node) if not syntax.contains(each, call)]
            tests = [syntax.negated(syntax.condition(each)) for each in around if each.type in syntax.BRANCHES]
            if name not in map(text_of, tests) and not any(each.type in syntax.HANDLERS for each in around):
                return exit_node
    return None


def _call_between(source: ParsedFile, scope: Node, name: str, call: Node, closes: list[Node]) -> Node | None:
    """Finds a call that could raise before the close, other than on the resource, in a function with no handler."""
    if source.nodes(syntax.HANDLERS, scope):
        return None
    between = (each for each in source.own(syntax.CALLS, scope) if call.end_byte < each.start_byte)
    others = (each for each in between if each.end_byte < closes[0].start_byte and not source.uses(name, callee(each)))
    return next((each for each in others if not _HARMLESS.fullmatch(text_of(callee(each)))), None)


def _advice(source: ParsedFile, call: Node, name: str) -> str:
    if source.is_script:
        return f"Close {name} in a `finally` block that starts straight after {code(callee(call))}."
    return f"Put {code(call)} in a `with` statement (through contextlib.closing if need be), so that {name} is closed."
