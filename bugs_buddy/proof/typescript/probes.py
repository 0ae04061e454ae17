"""Puts probes in TypeScript or JavaScript: they count steps, and note comparisons and the errors made on purpose.

They are calls on `__bb`, which sandbox/script_guest provides. Each carries its line, so no source map is needed.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from tree_sitter import Language, Node, Query, QueryCursor

from bugs_buddy.languages.parsing import first_line
from bugs_buddy.languages.typescript.syntax import field, parts

_PLACES_A_LINE = 16
_STATEMENTS = (
    "expression_statement lexical_declaration variable_declaration return_statement throw_statement if_statement "
    "for_statement for_in_statement while_statement do_statement switch_statement break_statement continue_statement"
)
_STATEMENT = "[" + " ".join(f"({each})" for each in _STATEMENTS.split()) + "]"
_LOOPS = " ".join(f"({each}_statement body: (_) @loop)" for each in ("for", "for_in", "while", "do"))
_NEEDED = f"""
[{_LOOPS}]
(formal_parameters) @parameters
(arrow_function parameter: (_) @parameters)
(new_expression constructor: (identifier) @_name (#match? @_name "Error$")) @error
(call_expression function: (identifier) @_name (#match? @_name "^[A-Z]\\\\w*Error$")) @error
(call_expression function: (import) @import)
(meta_property) @meta
(enum_declaration "const" @inlined)
"""
_COVERAGE = f"""
(statement_block {_STATEMENT} @statement)
(switch_case {_STATEMENT} @statement)
(switch_default {_STATEMENT} @statement)
(if_statement consequence: {_STATEMENT} @arm)
(else_clause {_STATEMENT} @arm)
(ternary_expression consequence: (_) @branch alternative: (_) @branch)
(binary_expression operator: ["&&" "||" "??"] right: (_) @branch)
(binary_expression operator: ["<" "<=" ">" ">=" "===" "!==" "==" "!="]) @comparison
"""
_NEVER_NUMBERS = ("string", "template_string", "null", "undefined", "true", "false", "private_property_identifier")
_OUTERMOST, _STATEMENT_LEVEL, _BRANCH_LEVEL, _OPERAND_LEVEL, _INNERMOST = range(5)


@dataclass(frozen=True)
class Edit:
    """Puts text around the bytes from `start` to `end`, which it may also drop."""

    start: int
    end: int
    before: str = ""
    after: str = ""
    level: int = _OUTERMOST
    """Which goes outside, of two that span the same bytes."""
    drops: bool = False


def replacing(start: int, end: int, text: str = "") -> Edit:
    return Edit(start, end, text, level=_INNERMOST, drops=True)


def edited(data: bytes, edits: list[Edit]) -> str:
    """An edit inside what another drops is left out."""
    marks = [(e.start, 1, -e.end, e.level, e.before, e.end if e.drops else e.start) for e in edits]
    marks += [(e.end, 0, -e.start, -e.level, e.after, e.end) for e in edits if e.after]
    pieces, at = [], 0
    for offset, _, _, _, text, resume in sorted(marks):
        if offset >= at:
            pieces += [data[at:offset], text.encode()]
            at = resume
    return b"".join([*pieces, data[at:]]).decode()


def probes(statement: Node, grammar: Language, *, coverage: bool) -> Iterator[Edit]:
    """For a top-level statement. Without `coverage`, only enough to stop a call that never ends."""
    taken = Counter[int]()

    def place(node: Node) -> int:
        taken[line := first_line(node)] += 1
        return line * _PLACES_A_LINE + taken[line] % _PLACES_A_LINE

    def around(node: Node, before: str, after: str, level: int) -> Edit:
        return Edit(node.start_byte, node.end_byte, before, after, level)

    captures = QueryCursor(_query(grammar, _NEEDED + _COVERAGE * coverage)).captures(statement)
    for kind, node in sorted(((k, n) for k in captures for n in captures[k]), key=lambda e: (e[1].start_byte, e[0])):
        if kind == "import" or (kind == "meta" and node.children[0].type == "import"):
            yield replacing(node.start_byte, node.end_byte, f"__bb.{kind}")
        elif kind == "inlined":
            yield replacing(node.start_byte, node.end_byte)
        elif statement.has_error:  # The tree can't be trusted.
            continue
        elif kind in ("loop", "arm"):
            line = (node.parent if kind == "loop" else None) or node
            yield around(node, f"{{__bb.at({place(line)});", "}", _STATEMENT_LEVEL)
        elif kind == "statement" and not _is_inert(node):
            yield around(node, f"__bb.at({place(node)});", "", _STATEMENT_LEVEL)
        elif kind == "branch":
            yield around(node, f"(__bb.at({place(node)}), ", ")", _BRANCH_LEVEL)
        elif kind == "parameters" and (body := field(node.parent, "body")):
            if body.type != "statement_block":
                yield around(body, f"(__bb.at({place(body)}), ", ")", _BRANCH_LEVEL)
            elif not coverage:
                yield Edit(body.start_byte + 1, body.end_byte - 1, f"__bb.at({place(body)});")
        elif kind == "error":
            yield around(node, "__bb.made(", ")", _INNERMOST)
        elif kind == "comparison" and not any(each.type in _NEVER_NUMBERS for each in parts(node)):
            left, right = parts(node)
            yield around(left, " __bb.left(", ")", _OPERAND_LEVEL)
            yield around(right, f" __bb.right({place(node)}, ", ")", _OPERAND_LEVEL)


@cache
def _query(grammar: Language, source: str) -> Query:
    return Query(grammar, source)


def _is_inert(statement: Node) -> bool:
    """A directive such as "use strict", or a line of a `declare` block."""
    block = statement.parent
    holder = block.parent if block else None
    while holder is not None and holder.type in ("module", "internal_module"):
        holder = holder.parent
    is_declared = holder is not None and holder.type == "ambient_declaration"
    return is_declared or statement.children[0].type == "string"
