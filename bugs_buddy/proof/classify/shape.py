"""Measures a patch by how it changes the syntax tree. The counts rank patches, and flag those that look overfitted."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import astuple, dataclass

from bugs_buddy.languages.python.statements import FUNCTIONS, first_line, parse_python

SPECIAL_CASE, DELETION = "special-cases an input", "deletes behaviour"
_BRANCHES = (ast.If, ast.IfExp, ast.While, ast.BoolOp, ast.ExceptHandler)
_EFFECTS = (ast.Assign, ast.AugAssign, ast.Expr, ast.Raise, ast.Assert, ast.Return, ast.For, ast.While, ast.If)
_EXITS = (ast.Return, ast.Break, ast.Continue, ast.Raise)
_ORDINARY = {"0", "1", "-1", "None", "True", "False", "''", "[]", "0.0", "b''", "{}", "()"}


@dataclass(frozen=True)
class Shape:
    """Counts of what a patch adds and removes."""

    nodes_added: int
    nodes_removed: int
    branches_added: int
    exits_added: int
    clamps_added: int
    statements_removed: int
    names_unread: int
    """Variables and attributes that the code no longer reads."""
    dead_ends: int
    """Conditions that are now constant, and statements that can no longer be reached."""
    handlers_added: int
    inputs_tested: int
    """New comparisons with a value from a failing input."""
    idle_operations: int
    """New operations that do nothing, such as `+ 0` and `[0:]`."""

    @property
    def cost(self) -> float:
        """The weights are set by judgement, and were not fitted."""
        weights = (0.03, 0.03, 0.5, 0.3, 0.6, 1.5, 1.5, 3, 3, 6, 2)
        return float(sum(weight * count for weight, count in zip(weights, astuple(self), strict=True)))

    @property
    def flags(self) -> list[str]:
        deletes = self.dead_ends or self.handlers_added or self.statements_removed or self.names_unread
        return [flag for flag, applies in ((SPECIAL_CASE, self.inputs_tested), (DELETION, deletes)) if applies]


def shape_of(before: str, after: str, inputs: Iterable[str], stated: Iterable[str] = ()) -> Shape:
    """`inputs` are the failing input's values, and `stated` the specification, whose constants are fair to test."""
    old, new = ([node for tree in trees for node in ast.walk(tree)] for trees in _changed(before, after))
    labels_old, labels_new = Counter(map(_label, old)), Counter(map(_label, new))

    def more(*kinds: type) -> int:
        return sum(isinstance(node, kinds) for node in new) - sum(isinstance(node, kinds) for node in old)

    def trees(texts: Iterable[str]) -> list[ast.AST]:
        return [node for text in texts if (tree := parse_python(text.strip())) for node in ast.walk(tree)]

    input_values = _literals(trees(inputs)) - _literals(old) - _literals(trees(stated)) - _ORDINARY
    compared = [each for node in new if isinstance(node, ast.Compare) for each in ast.walk(node)]
    clamps = sum((labels_new - labels_old)[f"read {name}"] for name in ("min", "max", "abs"))
    return Shape(
        nodes_added=(labels_new - labels_old).total(),
        nodes_removed=(labels_old - labels_new).total(),
        branches_added=max(more(*_BRANCHES), 0),
        exits_added=max(more(*_EXITS), 0),
        clamps_added=min(clamps, max(more(ast.Call), 0)),
        statements_removed=max(-more(*_EFFECTS), 0) if (labels_new - labels_old).total() <= 1 else 0,
        names_unread=len((_read(old) - _read(new)) & _defined(new)),
        dead_ends=max(_dead_ends(new) - _dead_ends(old), 0),
        handlers_added=max(more(ast.ExceptHandler), 0),
        inputs_tested=len(input_values & _literals(compared)),
        idle_operations=max(sum(map(_is_no_op, new)) - sum(map(_is_no_op, old)), 0),
    )


def redefined(before: str, after: str) -> set[str]:
    """Names the functions, methods and top-level constants that differ. A method is given as `.name`."""

    def definitions(body: list[ast.stmt], *, in_class: bool = False) -> Iterator[tuple[str, str]]:
        for each in body:
            if isinstance(each, ast.ClassDef):
                yield from definitions(each.body, in_class=True)
            elif isinstance(each, FUNCTIONS):
                yield f".{each.name}" if in_class else each.name, ast.dump(each)
            elif not in_class:
                yield from ((name, ast.dump(each)) for name in _defined(list(ast.walk(each))))

    old, new = (set(definitions(side)) for side in _changed(before, after))
    return {name for name, _ in old ^ new}


def _is_no_op(node: ast.AST) -> bool:
    match node:
        case ast.BinOp(op=ast.Add() | ast.Sub(), right=ast.Constant(0)) | ast.Slice(lower=ast.Constant(0)):
            return True
        case ast.BinOp(op=ast.Mult() | ast.FloorDiv() | ast.Pow(), right=ast.Constant(1)):
            return True
        case ast.BinOp(ast.Constant(0), ast.Add()) | ast.BinOp(ast.Constant(1), ast.Mult()):
            return True
    return False


def _changed(before: str, after: str) -> tuple[list[ast.stmt], list[ast.stmt]]:
    """Gives the top-level statements that differ, as they are before and after."""
    sides = []
    for text in (before, after):
        tree, lines = parse_python(text), text.split("\n")
        sides.append(
            {"\n".join(lines[first_line(each) - 1 : each.end_lineno]): each for each in (tree.body if tree else ())}
        )
    old, new = sides
    return [old[text] for text in old if text not in new], [new[text] for text in new if text not in old]


def _label(node: ast.AST) -> str:
    if isinstance(node, ast.Name | ast.Attribute):
        name = node.id if isinstance(node, ast.Name) else node.attr
        return f"read {name}" if isinstance(node.ctx, ast.Load) else f"write {name}"
    return repr(node.value)[:100] if isinstance(node, ast.Constant) else type(node).__name__


def _read(nodes: list[ast.AST]) -> set[str]:
    return {label.removeprefix("read ") for label in map(_label, nodes) if label.startswith("read ")}


def _defined(nodes: list[ast.AST]) -> set[str]:
    written = {label.removeprefix("write ") for label in map(_label, nodes) if label.startswith("write ")}
    return written | {node.arg for node in nodes if isinstance(node, ast.arg)}


def _literals(nodes: list[ast.AST]) -> set[str]:
    containers = [node for node in nodes if isinstance(node, ast.List | ast.Tuple | ast.UnaryOp)]
    whole = [node for node in containers if not any(isinstance(each, ast.Name) for each in ast.walk(node))]
    return {ast.unparse(node) for node in whole + [node for node in nodes if isinstance(node, ast.Constant)]}


def _dead_ends(nodes: list[ast.AST]) -> int:
    tests = [node.test for node in nodes if isinstance(node, ast.If | ast.IfExp)]
    same = [n for n in nodes if isinstance(n, ast.Compare) and ast.dump(n.left) == ast.dump(n.comparators[0])]
    blocks = [block for node in nodes for _, block in ast.iter_fields(node) if isinstance(block, list)]
    early = [each for block in blocks for each in block[:-1] if isinstance(each, _EXITS)]
    return sum(isinstance(test, ast.Constant) for test in tests) + len(same) + len(early)
