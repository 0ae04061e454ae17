"""Mutations of one expression: operators, boundaries, constants, variables and calls."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Iterator

from bugs_buddy.languages.python.mutations.site import ATOM, COMPARISON, PRODUCT, SUM, Mutation, Site, binding
from bugs_buddy.languages.python.statements import FUNCTIONS

# What each operator is mistaken for, the likeliest first.
OPERATORS: dict[type, tuple[str, ...]] = {
    ast.Add: ("-", "*"),
    ast.Sub: ("+",),
    ast.Mult: ("/", "+", "//"),
    ast.Div: ("//", "*"),
    ast.FloorDiv: ("/", "%", "*"),
    ast.Mod: ("//",),
    ast.Pow: ("*",),
    ast.LShift: (">>",),
    ast.RShift: ("<<",),
    ast.BitAnd: ("|", "^"),
    ast.BitOr: ("&", "^"),
    ast.BitXor: ("|", "&"),
    ast.And: ("or",),
    ast.Or: ("and",),
    ast.Lt: ("<=", ">", ">=", "!="),
    ast.LtE: ("<", ">=", ">", "=="),
    ast.Gt: (">=", "<", "<=", "!="),
    ast.GtE: (">", "<=", "<", "=="),
    ast.Eq: ("!=", "<=", ">="),
    ast.NotEq: ("==", "<", ">"),
    ast.Is: ("is not", "=="),
    ast.IsNot: ("is", "!="),
    ast.In: ("not in",),
    ast.NotIn: ("in",),
}
_SIMILAR_CALLS = [
    group.split()
    for group in (
        *("min max", "any all", "len sum", "int round float", "floor ceil trunc", "sorted list reversed set"),
        *("removeprefix lstrip strip rstrip removesuffix", "startswith endswith", "lower upper casefold"),
        *("append extend", "add update", "find rfind index", "split rsplit", "partition rpartition", "ljust rjust"),
        *("keys values items", "pop popleft", "pop get setdefault", "append appendleft", "remove discard"),
        *("match fullmatch search", "bisect_left bisect_right", "isdigit isdecimal isalnum isalpha", "copy deepcopy"),
        *("title capitalize", "union intersection difference", "issubset issuperset", "weekday isoweekday"),
    )
]


def expression_mutations(site: Site, node: ast.expr) -> Iterator[Mutation]:
    is_read = isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
    is_callee = node is getattr(site.parents.get(node), "func", None)
    match node:
        case ast.BinOp():
            yield from _arithmetic(site, node)
        case ast.Compare() | ast.BoolOp():
            yield from _logic(site, node)
        case ast.UnaryOp(operand=operand):
            yield site.replace(node, site.text(operand), "operator", 1.5, binding(operand))
        case ast.IfExp(test, body, orelse):
            yield site.replace(
                node, f"{site.text(orelse, 1)} if {site.text(test, 1)} else {site.text(body)}", "swap", 2, 0
            )
        case ast.Constant():
            yield from _constant(site, node)
        case ast.Name() | ast.Attribute() if not is_callee:
            yield from _variable(site, node)
        case ast.Call():
            yield from _call(site, node)
        case ast.Subscript() if is_read:
            yield from _subscript(site, node)
        case ast.List(elts=[only]) if is_read:
            yield site.replace(node, site.text(only), "nesting", 2.5, binding(only))
        case ast.Tuple(elts=[one, other]):
            yield swapped(site, one, other)
    if is_read and not is_callee:
        yield from _as_a_condition(site, node) if is_condition(site, node) else _as_a_value(site, node)


def _operators(site: Site, operator: ast.AST, left: ast.expr, right: ast.expr) -> Iterator[Mutation]:
    for rank, symbol in enumerate(OPERATORS.get(type(operator), ())):
        is_boundary = not rank and isinstance(operator, ast.Lt | ast.LtE | ast.Gt | ast.GtE)
        yield site.replace_between(left, right, symbol, "boundary" if is_boundary else "operator", 1 + min(rank, 2) / 2)


def _arithmetic(site: Site, node: ast.BinOp) -> Iterator[Mutation]:
    left, right, level = node.left, node.right, binding(node)
    yield from _operators(site, node.op, left, right)
    for kept, dropped in ((left, right), (right, left)):
        yield site.replace(
            node, site.text(kept), "term", 1.2 if isinstance(dropped, ast.Constant) else 3.5, binding(kept)
        )
    symbol = _symbol(node)
    if not isinstance(node.op, ast.Mult):
        yield site.replace(node, f"{site.text(right, level)} {symbol} {site.text(left, level + 1)}", "swap", 1.5, level)
    yield from (site.replace(node, text, "grouping", 1.3, binds) for text, binds in regroupings(site, node))
    division = left if isinstance(node.op, ast.Add) and ast.unparse(right) == "1" else node
    if isinstance(division, ast.BinOp) and isinstance(division.op, ast.FloorDiv):
        dividend, divisor = site.text(division.left, SUM), site.text(division.right, PRODUCT + 1)
        yield site.replace(node, f"({dividend} + {divisor} - 1) // {divisor}", "rounding", 1, PRODUCT)


def regroupings(site: Site, node: ast.BinOp) -> Iterator[tuple[str, int]]:
    """The same operands and operators in another grouping, each with how tightly it binds."""
    left, right, level, symbol = node.left, node.right, binding(node), _symbol(node)
    if isinstance(right, ast.BinOp):
        first = f"{site.text(left, level)} {symbol} {site.text(right.left, level + 1)}"
        first = f"({first})" if level < binding(right) else first
        text = f"{first} {_symbol(right)} {site.text(right.right, binding(right) + 1)}"
        yield text, binding(right)
    if isinstance(left, ast.BinOp):
        last = f"{site.text(left.right, level)} {symbol} {site.text(right, level + 1)}"
        last = f"({last})" if level <= binding(left) else last
        yield f"{site.text(left.left, binding(left))} {_symbol(left)} {last}", binding(left)


def _logic(site: Site, node: ast.Compare | ast.BoolOp) -> Iterator[Mutation]:
    if isinstance(node, ast.Compare):
        for operator, (left, right) in zip(node.ops, itertools.pairwise([node.left, *node.comparators]), strict=True):
            yield from _operators(site, operator, left, right)
        if isinstance(node.ops[0], ast.In | ast.NotIn):
            yield swapped(site, node.left, node.comparators[0])
        if isinstance(node.ops[0], ast.Is | ast.IsNot) and ast.unparse(node.comparators[0]) == "None":
            yield site.replace(
                node, "not " * isinstance(node.ops[0], ast.Is) + site.text(node.left), "truthiness", 2, 3
            )
        return
    for left, right in itertools.pairwise(node.values):
        yield from _operators(site, node.op, left, right)
        yield swapped(site, left, right)
    level, word = binding(node), " and " if isinstance(node.op, ast.And) else " or "
    for dropped in node.values:
        yield site.replace(
            node, word.join(site.text(each, level) for each in node.values if each is not dropped), "term", 3, level
        )
    if word == " or " and len(node.values) == 2 and not is_condition(site, node):
        first, otherwise = (site.text(each, COMPARISON + 1) for each in node.values)
        yield site.replace(node, f"{first} if {first} is not None else {otherwise}", "truthiness", 1, 0)


def _constant(site: Site, node: ast.Constant) -> Iterator[Mutation]:
    value = node.value
    choices: list[tuple[object, float]] = []
    if isinstance(value, bool):
        choices = [(not value, 1.2)]
    elif isinstance(value, int | float):
        choices = [
            (value + 1, 1.2),
            (value - 1, 1.2),
            (type(value)(0), 2),
            (type(value)(1), 2),
            (value * 10, 2),
            (type(value)(value / 10), 2),
        ]
    if type(value) in (int, float, str):
        choices += [(each, 1.6) for each in site.constants if type(each) is type(value)][:8]
    for other, oddity in choices:
        yield site.replace(node, site.literal(other), "constant", oddity, 11 if repr(other)[0] == "-" else ATOM)
    if type(value) is int and site.function:
        yield from (site.replace(node, name, "variable", 3) for name in site.variables)
    if value == 0 and isinstance(site.statement, ast.Assign) and site.statement.value is node:  # Where a search starts.
        starts = [*(f"{name}[0]" for name in site.parameters), *(f"float({site.literal(s)})" for s in ("inf", "-inf"))]
        yield from (site.replace(node, text, "constant", 2) for text in starts)


def _variable(site: Site, node: ast.Name | ast.Attribute) -> Iterator[Mutation]:
    end = site.module.span(node)[1]
    if isinstance(node, ast.Attribute):
        for other in site.module.attributes.get(node.attr, [])[:12]:
            yield site.splice(end - len(node.attr), end, other, "attribute", 1.6)
    elif node.id in site.variables:
        oddity = 1.6 if isinstance(node.ctx, ast.Load) else 2.5
        yield from (site.replace(node, other, "variable", oddity) for other in site.variables)
    elif node.id.isupper():
        names = (
            n.id
            for each in site.module.tree.body
            if isinstance(each, ast.Assign | ast.AnnAssign)
            for n in ast.walk(each)
            if isinstance(n, ast.Name)
        )
        yield from (
            site.replace(node, name, "variable", 1.6) for name in itertools.islice(filter(str.isupper, names), 12)
        )


def _call(site: Site, node: ast.Call) -> Iterator[Mutation]:
    name, end = getattr(node.func, "id", None) or getattr(node.func, "attr", ""), site.module.span(node.func)[1]
    similar = [(other, 1.2 + at / 20) for group in _SIMILAR_CALLS if name in group for at, other in enumerate(group)]
    defined = [each for each, _ in site.module.statements if isinstance(each, FUNCTIONS) and each is not site.function]
    arities = {len(each.args.args) for each in defined if each.name == name}
    similar += [(each.name, 2.2) for each in defined if len(each.args.args) in arities][:8]
    yield from (site.splice(end - len(name), end, other, "call", oddity) for other, oddity in similar)
    yield from (swapped(site, *pair) for pair in itertools.combinations(node.args[:4], 2))
    if len(node.args) == 1 and not isinstance(node.args[0], ast.Starred | ast.GeneratorExp):
        yield site.replace(node, site.text(node.args[0]), "call", 3, binding(node.args[0]))
    if isinstance(node.func, ast.Attribute) and not node.args:
        yield site.replace(node, site.text(node.func.value), "call", 3, binding(node.func.value))
    arguments: list[ast.expr | ast.keyword] = [*node.args, *node.keywords]
    close = site.module.span(arguments[-1])[1] if arguments else site.module.span(node)[1] - 1
    if len(arguments) > 1:
        yield site.splice(site.module.span(arguments[-2])[1], close, "", "argument", 2)
    added = {"sorted": ["reverse=True"], "sort": ["reverse=True"], "split": ["1"], "replace": ["1"], "enumerate": ["1"]}
    added |= {"get": ["0"], "pop": ["0", "None"], "next": ["None"], "min": ["default=0"], "max": ["default=0"]}
    for argument in added.get(name, site.parameters if arities else []):
        yield site.splice(close, close, ", " * bool(arguments) + argument, "argument", 1.8)


def _subscript(site: Site, node: ast.Subscript) -> Iterator[Mutation]:
    whole, index = site.text(node.value, ATOM), node.slice
    if isinstance(index, ast.Slice):
        for bound in (index.lower, index.upper):
            if isinstance(bound, ast.UnaryOp) and not isinstance(bound.operand, ast.Constant):  # -0 is the start.
                yield site.replace(bound, f"len({whole}) - {site.text(bound.operand, SUM + 1)}", "boundary", 1, SUM)
        lower, upper = (site.text(each) if each else "" for each in (index.lower, index.upper))
        yield site.replace(node, f"{whole}[{upper}:{lower}]", "swap", 2)
        yield site.replace(node, whole, "term", 3)
    elif ast.unparse(index) in ("0", "-1"):
        yield site.replace(node, whole + ("[:1]" if ast.unparse(index) == "0" else "[-1:]"), "boundary", 1.5)
    else:
        yield from (site.replace(node, f"{whole}.get({site.text(index)}{rest})", "call", 2) for rest in (", 0", ""))


def _as_a_condition(site: Site, node: ast.expr) -> Iterator[Mutation]:
    operand = node.operand if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not) else node
    if operand is node and not isinstance(node, ast.Compare | ast.Constant):
        yield site.replace(node, f"not {site.text(node, 3)}", "operator", 1.5, 3)
    if isinstance(operand, ast.Name | ast.Attribute | ast.Subscript | ast.Call):
        test = "is not None" if operand is node else "is None"
        yield site.replace(node, f"{site.text(operand)} {test}", "truthiness", 1, COMPARISON)


def _as_a_value(site: Site, node: ast.expr) -> Iterator[Mutation]:
    parent = site.parents.get(node)
    is_part = isinstance(parent, ast.Attribute | ast.Expr) or (
        isinstance(parent, ast.Subscript) and node is parent.value
    )
    if is_part or not isinstance(node, ast.Name | ast.Attribute | ast.Call | ast.BinOp | ast.Subscript):
        return
    text = site.text(node)
    if not (isinstance(parent, ast.BinOp) and binding(parent) == SUM) and not text.endswith(("+ 1", "- 1")):
        oddity = 2.2 if isinstance(parent, ast.BinOp | ast.Compare) or text.isupper() else 1.4
        yield from (site.replace(node, f"{site.text(node, SUM)} {sign} 1", "off by one", oddity, SUM) for sign in "+-")
    wrappers = ["abs({})", "max({}, 0)"] if not isinstance(node, ast.Attribute) else []
    if isinstance(node, ast.Name | ast.Attribute | ast.Subscript):
        yield site.replace(node, f"{text}.copy()", "copy", 1.5)
        wrappers += ["list({})", "sorted({})", "{}.lower()", "{}.strip()", "{}[::-1]", "len({})"]
    if isinstance(parent, ast.Return | ast.Assign):
        wrappers += ["round({})", "int({})"] + [
            f"{limit}({{}}, {name})" for limit in ("min", "max") for name in site.parameters
        ]
    yield from (site.replace(node, each.replace("{}", text), "missing call", 3) for each in wrappers)


def is_condition(site: Site, node: ast.expr) -> bool:
    parent = site.parents.get(node)
    if isinstance(parent, ast.BoolOp):
        return is_condition(site, parent)
    return node is getattr(parent, "test", None) or node in getattr(parent, "ifs", ())


def swapped(site: Site, one: ast.expr, other: ast.expr) -> Mutation:
    (start, middle), (resume, end), text = site.module.span(one), site.module.span(other), site.module.text
    return site.splice(start, end, text[resume:end] + text[middle:resume] + text[start:middle], "swap", 1.5)


def _symbol(node: ast.BinOp) -> str:
    return ast.unparse(ast.BinOp(ast.Name("a"), node.op, ast.Name("b")))[2:-2]
