"""Makes right fixes, by rewriting the reference's function in ways that keep its behaviour."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterator

from bugs_buddy.core.workspace import Workspace
from bugs_buddy.evaluation.audit.functions import LocatedFunction, parsed
from bugs_buddy.evaluation.audit.wrong_fixes import Fix
from bugs_buddy.languages.python.statements import FUNCTIONS, compile_error

REWORDED = "reworded messages"
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_SCOPES = (*FUNCTIONS, ast.Lambda, ast.ClassDef, *_COMPREHENSIONS)
_FLIPPED = {ast.Lt: ast.Gt, ast.Gt: ast.Lt, ast.LtE: ast.GtE, ast.GtE: ast.LtE, ast.Eq: ast.Eq, ast.NotEq: ast.NotEq}
_INTROSPECTS = re.compile(r"\b(locals|vars|dir|eval|exec|_getframe|currentframe|stack)\(|\bstacklevel\b")
_CANNOT_BE_MOVED = re.compile(r"\b(super|yield|await|async|nonlocal|__class__)\b|\b__\w*[^\W_]\b")
Rewritten = ast.AST | list[ast.stmt] | None


def right_fixes(function: LocatedFunction | None, witness: str) -> list[Fix]:
    """Returns a fix for each rewrite that applies. The last one combines all the rewrites of single statements."""
    if not function or _INTROSPECTS.search(ast.unparse(function.node)):
        return []
    rules = _NamingRules(function)
    steps: dict[str, Callable[[ast.AST], Rewritten]] = {
        "renamed locals": rules.renamed_local,
        "flipped comparisons": _flipped,
        "De Morgan's law": _de_morgan,
        "loops for comprehensions": rules.as_loop,
        "temporaries": rules.with_temporary,
        "inverted branches": _inverted,
    }
    alone = {**steps, REWORDED: _reworded} if not _reads_messages(function.workspace) else steps
    made = {kind: _applied(function, [rule]) for kind, rule in alone.items()}
    made["extracted helper"] = rules.extracted()
    made["renamed private function"] = _renamed_function(function, rules.fresh(function.node.name), witness)
    made["several rewrites"] = _applied(function, list(steps.values()))
    return [
        Fix(kind, files) for kind, files in made.items() if files and not compile_error(files, function.symbol.path)
    ]


def _applied(function: LocatedFunction, rules: list[Callable[[ast.AST], Rewritten]]) -> Workspace | None:
    block = ast.Module(function.body, [])
    before = ast.dump(block)
    for rule in rules:
        _RuleApplier(rule).generic_visit(block)
    return function.with_body(block.body) if ast.dump(block) != before else None


class _RuleApplier(ast.NodeTransformer):
    """Applies a rule from the leaves up. A class's body is left alone, since a name there is an attribute."""

    def __init__(self, rule: Callable[[ast.AST], Rewritten]) -> None:
        self._rule = rule

    def visit(self, node: ast.AST) -> Rewritten:
        return node if isinstance(node, ast.ClassDef) else self._rule(self.generic_visit(node)) or node


def _own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        yield child
        if not isinstance(child, _SCOPES):
            yield from _own_nodes(child)


def _stored(nodes: Iterator[ast.AST]) -> list[str]:
    return [node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]


def _negated(test: ast.expr) -> ast.expr:
    return ast.UnaryOp(ast.Not(), test)


class _NamingRules:
    """The rewrites that need a name which the file does not use yet."""

    def __init__(self, function: LocatedFunction) -> None:
        self._function = function
        self._taken = set(re.findall(r"\w+", function.workspace.text(function.symbol.path)))
        nodes = list(ast.walk(function.node))
        bound_otherwise = {getattr(node, key, None) for node in nodes for key in ("arg", "name", "asname", "rest")}
        bound_otherwise |= {
            name for node in nodes if isinstance(node, ast.Global | ast.Nonlocal) for name in node.names
        }
        bound_otherwise |= {node.name.partition(".")[0] for node in nodes if isinstance(node, ast.alias)}
        has_class = any(isinstance(node, ast.ClassDef) for node in nodes)
        own = [] if has_class else _stored(_own_nodes(function.node))
        self._names = {name: self.fresh(f"the_{name}") for name in dict.fromkeys(own) if name not in bound_otherwise}

    def fresh(self, name: str) -> str:
        while name in self._taken:
            name += "2"
        self._taken.add(name)
        return name

    def renamed_local(self, node: ast.AST) -> Rewritten:
        return (
            ast.Name(self._names[node.id], node.ctx) if isinstance(node, ast.Name) and node.id in self._names else None
        )

    def with_temporary(self, node: ast.AST) -> Rewritten:
        match node:
            case ast.Return(ast.expr() as value) | ast.If(ast.Compare() as value) if not isinstance(value, ast.Name):
                name = self.fresh("outcome")
                setattr(node, "test" if isinstance(node, ast.If) else "value", ast.Name(name, ast.Load()))
                return [ast.Assign([ast.Name(name, ast.Store())], value), node]
        return None

    def as_loop(self, node: ast.AST) -> Rewritten:
        if not isinstance(node, ast.Return | ast.Assign) or not isinstance(listed := node.value, ast.ListComp):
            return None
        clause, *others = listed.generators
        inner = [each for each in ast.walk(listed) if each is not listed]
        if others or clause.is_async or any(isinstance(each, (*_SCOPES, ast.NamedExpr)) for each in inner):
            return None
        if isinstance(listed.elt, ast.Starred):
            return None
        names = {name: self.fresh(f"each_{name}") for name in _stored(ast.walk(clause.target))}
        for each in (each for part in (clause.target, listed.elt, *clause.ifs) for each in ast.walk(part)):
            if isinstance(each, ast.Name):
                each.id = names.get(each.id, each.id)
        items = self.fresh("items")
        body = parsed(f"{items}.append(({ast.unparse(listed.elt)}))")
        for test in reversed(clause.ifs):
            body = [ast.If(test, body, [])]
        node.value = ast.Name(items, ast.Load())
        return [*parsed(f"{items} = []"), ast.For(clause.target, clause.iter, body, []), node]

    def extracted(self) -> Workspace | None:
        """Moves the body to a helper. A recursive function is left alone, since it would run out of stack sooner."""
        function, code = self._function, ast.unparse(ast.Module(self._function.body, []))
        is_async = isinstance(function.node, ast.AsyncFunctionDef)
        if is_async or _CANNOT_BE_MOVED.search(code) or re.search(rf"\b{function.node.name}\(", code):
            return None
        call = f"{self.fresh('_do_' + function.node.name.strip('_'))}({', '.join(function.parameters)})"
        (helper,) = parsed(f"def {call}: pass")
        vars(helper)["body"] = function.body
        return function.with_body(parsed(f"def _(): return {call}")[0].body, ast.unparse(helper))  # type: ignore[attr-defined]


def _inverted(node: ast.AST) -> Rewritten:
    match node:
        case ast.If(test, body, orelse):
            return ast.If(_negated(test), orelse or [ast.Pass()], body)
        case ast.IfExp(test, one, other):
            return ast.IfExp(_negated(test), other, one)
    return None


def _flipped(node: ast.AST) -> Rewritten:
    """Swaps the sides of a comparison with a constant, where the order of evaluation cannot matter."""
    match node:
        case ast.Compare(left, [operator], [ast.Constant() as right]) if type(operator) in _FLIPPED:
            return ast.Compare(right, [_FLIPPED[type(operator)]()], [left])
    return None


def _de_morgan(node: ast.AST) -> Rewritten:
    if not isinstance(node, ast.If | ast.While | ast.IfExp) or not isinstance(node.test, ast.BoolOp):
        return None
    other = ast.Or() if isinstance(node.test.op, ast.And) else ast.And()
    node.test = _negated(ast.BoolOp(other, [_negated(each) for each in node.test.values]))
    return node


def _reworded(node: ast.AST) -> Rewritten:
    """Changes a built-in exception's message. A library's own exception may keep its argument as data."""
    match node:
        case ast.Raise(ast.Call(ast.Name("ValueError" | "TypeError" | "RuntimeError" | "IndexError"), [text]) as call):
            if isinstance(text, ast.JoinedStr) or isinstance(getattr(text, "value", None), str):
                call.args = [ast.BinOp(ast.Constant("Cannot go on: "), ast.Add(), text)]
    return None


def _reads_messages(files: Workspace) -> bool:
    """Whether the library may put an exception's text in a result."""
    for path in filter(files.layout.is_library, files.files):
        text = files.text(path)
        for name in set(re.findall(r"except .* as (\w+):", text)):
            if re.search(rf"(?<!from )(?<!as )\b{name}\b", text):
                return True
    return False


def _renamed_function(function: LocatedFunction, new: str, witness: str) -> Workspace | None:
    """Renames a private function that no string, no other file and no witness mentions."""
    name, files, path = function.node.name, function.workspace, function.symbol.path
    others = [file.text or "" for each, file in files.files.items() if each != path]
    is_known = any(name in text for text in (*others, witness))
    if not re.match(r"_[^_]", name) or is_known or re.search(rf"getattr|['\"]{name}\b|__name__", files.text(path)):
        return None
    return files.with_text(path, re.sub(rf"\b{name}\b", new, files.text(path)))
