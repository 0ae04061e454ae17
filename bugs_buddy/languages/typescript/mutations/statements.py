"""Mutates how a statement assigns, jumps, branches or loops."""

from __future__ import annotations

from collections.abc import Iterator

from tree_sitter import Node

from bugs_buddy.languages.parsing import text_of
from bugs_buddy.languages.python.mutations import Mutation
from bugs_buddy.languages.typescript.mutations.operators import OPERATORS
from bugs_buddy.languages.typescript.mutations.precedence import ATOM, SUM, source_of
from bugs_buddy.languages.typescript.mutations.site import ASSIGNMENTS, Site, is_condition
from bugs_buddy.languages.typescript.nodes import call_parts, kind_of, operator_of, without_brackets
from bugs_buddy.languages.typescript.syntax import field, has_keyword, parts

_UPDATES = {"number": ["+=", "-=", "*="], "string": ["+="], "boolean": ["||=", "&&="]}


def statement_mutations(site: Site) -> Iterator[Mutation]:
    for node in site.expressions:
        if node.type in ASSIGNMENTS:
            yield from _assignment(site, node, parts(node)[0], parts(node)[-1])
        owner, name, arguments = call_parts(node)
        if owner and name == "set" and len(arguments) == 2:
            earlier = f"{source_of(owner, ATOM)}.get({text_of(arguments[0])})"
            yield from _accumulated(site, earlier, arguments[1])
    if site.function:
        yield from _control(site, site.statement)


def _assignment(site: Site, node: Node, target: Node, value: Node) -> Iterator[Mutation]:
    sign = next(each for each in node.children if not each.is_named)
    symbol, type_ = sign.type[:-1], site.type_of(target)
    if target.type.endswith("_pattern") or not site.function:
        return
    if symbol:
        others = [] if type_.name == "string" else OPERATORS.get(symbol, [])
        others = ["??", "&&"] if symbol == "||" else others
        yield from (site.rewrite(sign, f"{each}=", "operator", 1.2) for each in others)
        yield site.rewrite(sign, "=", "operator", 2)
        name = text_of(target)
        if symbol in ("+", "-") and (target.type == "subscript_expression" or type_.is_optional):
            text = f"{name} = ({name} ?? 0) {symbol} {source_of(value, SUM + 1)}"
            yield site.rewrite(node, text, "missing default", 1.2)
        if symbol == "+" and type_.may_be("string"):
            yield site.rewrite(node, f"{name} = {source_of(value, SUM)} + {name}", "swap", 2)
        return
    if is_condition(node):
        yield site.rewrite(node, f"{text_of(target)} === {source_of(value, SUM)}", "operator", 1)
    updates = _UPDATES.get(type_.name or "number", [])
    if target.type == "subscript_expression" or type_.may_be_absent:
        updates = [*updates, "??="]
    yield from (site.rewrite(sign, each, "update", 1.5) for each in updates)
    if target.type == "subscript_expression":
        yield from _accumulated(site, text_of(target), value)
    for limit in ("max", "min") if site.is_in_loop and type_.may_be("number") else ():
        yield site.replace(value, f"Math.{limit}({text_of(target)}, {text_of(value)})", "update", 2)


def _accumulated(site: Site, earlier: str, value: Node) -> Iterator[Mutation]:
    """Adds the value to what was already stored under that key, instead of replacing it."""
    if value.type == "array":
        yield site.replace(value, f"[...({earlier} ?? []), {text_of(value)[1:]}", "update", 1.2)
    elif site.type_of(value).may_be("number") and earlier not in text_of(value):
        yield site.replace(value, f"({earlier} ?? 0) + {source_of(value, SUM + 1)}", "update", 1.2, SUM)


def _control(site: Site, statement: Node) -> Iterator[Mutation]:
    (start, _), end = site.file.span(statement), ";" if text_of(statement).endswith(";") else ""
    match statement.type:
        case "expression_statement":
            yield from _unused(site, parts(statement)[0], start)
        case "break_statement" | "continue_statement" | "return_statement" if site.is_in_loop:
            yield from (site.rewrite(statement, word + end, "jump", 1.3) for word in ("break", "continue"))
        case "if_statement":
            above, before = statement.parent, statement.prev_named_sibling
            is_chained = kind_of(above) == "else_clause"
            if not field(statement, "alternative") and not is_chained:
                yield site.rewrite(statement.children[0], "while", "branch", 1.8)
            if above and is_chained and above.parent and kind_of(above.parent.parent) == "statement_block":
                gap = site.file.span(field(above.parent, "consequence") or above)[1]
                yield site.splice(gap, start, "\n" + site.file.indent_of(above.parent), "branch", 1.8)
            elif before and kind_of(above) == "statement_block" and (last := _open_branch(before)):
                gap = site.file.span(last)[1] if last.type == "statement_block" else start
                yield site.splice(gap, start, "else " if gap == start else " else ", "branch", 1.8)
        case "for_in_statement":
            word = field(statement, "operator") or statement
            source = field(statement, "right") or statement
            if operator_of(statement) == "in" and site.type_of(source).may_be("Array", "Set", "Map", "string"):
                yield site.rewrite(word, "of", "loop", 1)
            elif not site.type_of(source).name and not has_keyword(statement, "await"):
                for name in ("keys", "values"):
                    yield site.replace(source, f"Object.{name}({text_of(source)})", "loop", 2.2)
        case "variable_declaration" if kind_of(statement.parent) == "for_statement":
            yield site.rewrite(statement.children[0], "let", "loop", 1.5)  # Closures share a `var`.


def _unused(site: Site, expression: Node, start: int) -> Iterator[Mutation]:
    """Returns or assigns a result that is thrown away."""
    owner, name, arguments = call_parts(parts(expression)[0] if expression.type == "await_expression" else expression)
    if without_brackets(expression).type in (*ASSIGNMENTS, "update_expression", "string"):
        return
    if site.file.types.returned_by(site.function).awaited.accepts(site.type_of(expression)):
        yield site.splice(start, start, "return ", "missing return", 1.8 if site.statement.next_named_sibling else 1.3)
    for each in filter(None, (owner, *arguments[:1])):
        if site.can_assign(each) and site.is_compatible(each, expression):
            yield site.splice(start, start, f"{text_of(each)} = ", "update", 1.5)
    if owner and name == "concat" and len(arguments) == 1 and site.type_of(owner).may_be("Array"):
        yield site.replace(expression, f"{text_of(owner)}.push(...{source_of(arguments[0])})", "update", 1.5)


def _open_branch(statement: Node) -> Node | None:
    """Returns the last branch of an `if` chain that has no final `else`."""
    while statement.type == "if_statement" and (otherwise := field(statement, "alternative")):
        statement = parts(otherwise)[0]
    return field(statement, "consequence") if statement.type == "if_statement" else None
