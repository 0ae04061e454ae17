"""Rewrites a statement of an example so that it fails unless it does what is expected."""

from __future__ import annotations

import ast
import re
import textwrap

from bugs_buddy.proof.example.expectations import Expected

_AS_REPR = re.compile(r"[\w.]+\(.*\)|<.*>|[\[({].*", re.S)
_EXIT = re.compile(r"SystemExit\((-?\d+)\)")


def printed_by(node: ast.AST) -> ast.expr | None:
    match node:
        case ast.Expr(ast.Call(ast.Name("print"), [shown], [])) if not isinstance(shown, ast.Starred):
            return shown
    return None


def shown_by(node: ast.stmt) -> ast.expr | None:
    """Returns the expression for what a statement prints, gives or assigns."""
    match node:
        case ast.Expr(ast.Call(ast.Name("print"), shown)) if not printed_by(node):
            return ast.parse(f"' '.join(map(str, {ast.unparse(ast.List(shown))}))", mode="eval").body
        case ast.Expr(value):
            return printed_by(node) or value
        case ast.Assign([ast.Name(name)]):
            return ast.Name(name)
    return None


def raising(node: ast.stmt, error: str) -> str:
    """`error` begins with the class's name, and may go on with arguments or a message."""
    name = re.split(r"[^\w.]", error)[0].rpartition(".")[2]
    caught, check = "Exception", f"{name!r} in [kind.__name__ for kind in type(error).__mro__]"
    if name == "SystemExit":
        caught, check = name, f"(error.code or 0) == {status[1]}" if (status := _EXIT.match(error)) else "error"
    return (
        f"try:\n{textwrap.indent(ast.unparse(printed_by(node) or node), '    ')}\nexcept {caught} as error:\n"
        f"    assert {check}\nelse:\n    raise AssertionError('nothing was raised')"
    )


def giving(node: ast.stmt, expected: Expected, *, negated: bool = False) -> str:
    """Compares with `==` where it can, since a trace can then tell which part of a value is wrong."""
    shown, text, literal = shown_by(node), expected.text, _literal_in(expected.text)
    if not shown:
        return ast.unparse(node)
    before, value = f"{ast.unparse(node)}\n" if isinstance(node, ast.Assign) else "", ast.unparse(shown)
    is_scalar = literal and not isinstance(ast.literal_eval(literal), str | bytes | list | tuple | dict | set)
    if literal and not is_scalar and (text == ast.unparse(literal) or not printed_by(node)):
        check = ast.unparse(ast.Compare(shown, [ast.Eq()], [literal]))
    elif literal and not (is_scalar and expected.is_quoted):
        # A person writes 150 for 150.0, and a printed `["a"]` may be JSON.
        before += f"outcome = {value}\n"
        check = f"outcome == {ast.unparse(literal)} or str(outcome) == {text!r}"
    elif _AS_REPR.fullmatch(text):
        before += f"outcome = {value}\n"
        check = f"{text!r} in (str(outcome), repr(outcome))"
    else:
        as_text = ast.unparse(ast.Call(ast.Name("str"), [shown], []))
        check = f"{as_text} == {text!r}" if expected.is_quoted else f"{text!r} in {as_text}"
    return f"{before}assert not ({check})" if negated else f"{before}assert {check}"


def with_simple_checks(witness: str) -> str:
    """Rewrites the lenient checks above as stricter ones that a person might write, which can be put into words."""
    tree = ast.parse(witness)
    for check in (each for each in ast.walk(tree) if isinstance(each, ast.Assert)):
        match check.test:
            case ast.BoolOp(ast.Or(), [ast.Compare(ast.Name("outcome")) as is_equal, _]):
                check.test = is_equal
            case ast.Compare(ast.Constant(name), [ast.In()], [ast.ListComp(ast.Attribute(ast.Name("kind")))]):
                check.test = ast.parse(f"type(error).__name__ == {name!r}", mode="eval").body
    return ast.unparse(tree)


def _literal_in(text: str) -> ast.expr | None:
    try:
        node = ast.parse(text, mode="eval").body
        ast.literal_eval(node)
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return None
    return node
