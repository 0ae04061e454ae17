"""Operators on a mutable default argument, which all calls of a function share."""

import ast

from bugs_buddy.languages.python.mutations.mutation_site import Edit, Edits, MutationSite
from bugs_buddy.languages.python.mutations.operators.base import bug_operator, repair_operator
from bugs_buddy.languages.python.mutations.syntax import Function, defaults_of, name_of, stored_in
from bugs_buddy.languages.python.statements import after_preamble, first_line

_EMPTY = ("[]", "{}", "set()", "list()", "dict()")


@bug_operator("shared default")
def share_default(site: MutationSite, node: Function) -> Edits:
    """Turns `x=None` into `x=[]`, and removes the code that made a new list for each call."""
    body, source = node.body[after_preamble(node.body) :], site.module.text
    for parameter, default in defaults_of(node.args):
        for statement in body:
            if site.text(default) == "None" and (found := _new_value(site, statement, parameter.arg, body)):
                (empty, removal), (start, end), head = found, site.span(default), ""
                if hint := parameter.annotation:
                    is_optional = isinstance(hint, ast.Subscript) and name_of(hint.value) == "Optional"
                    plain = site.text(hint.slice if isinstance(hint, ast.Subscript) and is_optional else hint)
                    head = plain.removesuffix(" | None") + source[site.span(hint)[1] : start]
                    start = site.span(hint)[0]
                yield Edit(start, removal.end, head + empty + source[end : removal.start] + removal.text, cost=1.5)


def _new_value(site: MutationSite, statement: ast.stmt, name: str, body: list[ast.stmt]) -> tuple[str, Edit] | None:
    """Returns the empty value that the statement uses in the place of None, and the edit that stops it doing so."""
    choice: ast.expr | None = None
    empty = None
    match statement:
        case ast.If(test, [ast.Assign([ast.Name(target)], value)], []) if target == name:
            empty = value if site.text(test) in (f"{name} is None", f"not {name}") else None
        case ast.Assign(value=ast.BoolOp(ast.Or(), [ast.Name(given), value])) if given == name:
            choice, empty = statement.value, value
        case ast.Assign(value=ast.IfExp(test, one, other)) if site.text(test).startswith(f"{name} is "):
            choice, empty = statement.value, other if name_of(one) == name else one if name_of(other) == name else None
    if not empty or site.text(empty) not in _EMPTY:
        return None
    if choice and stored_in(statement) != [name]:
        return site.text(empty), site.rewrite(choice, name, cost=0)
    removal = site.delete_lines(*site.extent(statement), opens=statement is body[0], closes=False, cost=0)
    return (site.text(empty), removal) if len(body) > 1 else None


@repair_operator("shared default")
def unshare_default(site: MutationSite, node: Function) -> Edits:
    """Turns `x=[]` into `x=None`, and makes a new list at the start of the function."""
    module, first = site.module, node.body[min(after_preamble(node.body), len(node.body) - 1)]
    indent, at = module.lines[first.lineno - 1][: first.col_offset], module.offset(first_line(first))
    for parameter, default in defaults_of(node.args):
        if isinstance(default, ast.List | ast.Dict | ast.Set | ast.Call) and indent.isspace():
            name, (start, end) = parameter.arg, site.span(default)
            hint_end = site.span(parameter.annotation)[1] if parameter.annotation else start
            optional = " | None" if isinstance(parameter.annotation, ast.Subscript | ast.Name) else ""
            guard = f"{indent}if {name} is None:\n{indent}{module.indent_unit}{name} = {site.text(default)}\n"
            text = optional + module.text[hint_end:start] + "None" + module.text[end:at] + guard
            yield Edit(hint_end, at, text, cost=1)
