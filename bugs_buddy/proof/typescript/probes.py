"""Instruments TypeScript or JavaScript with probes that count steps, and record comparisons and deliberate errors.

A probe is a call on `__bb`, which `guest/loader.ts` provides. Each carries its line, so no source map is needed.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from tree_sitter import Language, Node, Query, QueryCursor

from bugs_buddy.languages.parsing import first_line
from bugs_buddy.languages.typescript.nodes import JUMPS, LOOPS, VARIABLE_DECLARATIONS, kind_of
from bugs_buddy.languages.typescript.syntax import field, parts

_PLACES_PER_LINE = 16
_STATEMENTS = ("expression_statement", "if_statement", "switch_statement", *VARIABLE_DECLARATIONS, *LOOPS, *JUMPS)
_STATEMENT = "[" + " ".join(f"({each})" for each in _STATEMENTS) + "]"
_LOOPS = " ".join(f"({each} body: (_) @loop)" for each in LOOPS)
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
    """Puts text around the bytes from `start` to `end`. With `drops`, those bytes are removed."""

    start: int
    end: int
    before: str = ""
    after: str = ""
    level: int = _OUTERMOST
    """Of two edits that span the same bytes, the one with the lower level goes outside."""
    drops: bool = False


def replacing(start: int, end: int, text: str = "") -> Edit:
    return Edit(start, end, text, level=_INNERMOST, drops=True)


def edited(data: bytes, edits: list[Edit]) -> str:
    """Applies the edits. One that lies inside the bytes that another drops is left out."""
    marks = [(e.start, 1, -e.end, e.level, e.before, e.end if e.drops else e.start) for e in edits]
    marks += [(e.end, 0, -e.start, -e.level, e.after, e.end) for e in edits if e.after]
    pieces, at = [], 0
    for offset, _, _, _, text, resume in sorted(marks):
        if offset >= at:
            pieces += [data[at:offset], text.encode()]
            at = resume
    return b"".join([*pieces, data[at:]]).decode()


def probes(statement: Node, grammar: Language, *, coverage: bool) -> Iterator[Edit]:
    """Yields the probes for a top-level statement. Without `coverage`, they only stop an endless call."""
    taken = Counter[int]()

    def place(node: Node) -> int:
        taken[line := first_line(node)] += 1
        return line * _PLACES_PER_LINE + taken[line] % _PLACES_PER_LINE

    def around(node: Node, before: str, after: str, level: int) -> Edit:
        return Edit(node.start_byte, node.end_byte, before, after, level)

    captures = QueryCursor(_query(grammar, _NEEDED + _COVERAGE if coverage else _NEEDED)).captures(statement)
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
    """Says whether it is a directive such as "use strict", or is in a `declare` block, and so takes no probe."""
    block = statement.parent
    holder = block.parent if block else None
    while holder is not None and holder.type in ("module", "internal_module"):
        holder = holder.parent
    return kind_of(holder) == "ambient_declaration" or statement.children[0].type == "string"
