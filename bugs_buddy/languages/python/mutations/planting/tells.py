"""Finds what a bug leaves behind that would lead a reader straight to it, with no debugging.

`review.py` looks at each edit as it is drafted. This looks at whole functions and files, with all of a bug's edits in
them. That takes longer, so it is only for the bugs that are about to be tried.
"""

from __future__ import annotations

import ast
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from functools import lru_cache

from bugs_buddy.languages.python.mutations.effects import CHANGES_RECEIVER
from bugs_buddy.languages.python.mutations.module import Module
from bugs_buddy.languages.python.mutations.mutation import Mutation
from bugs_buddy.languages.python.mutations.planting.lint import lint_warnings
from bugs_buddy.languages.python.mutations.syntax import WORD, key_of, name_of
from bugs_buddy.languages.python.mutations.type_inference import words_of
from bugs_buddy.languages.python.statements import FUNCTIONS, parse_python

_CONTAINERS = {"list", "dict", "set", "deque", "defaultdict", "OrderedDict", "Counter", "bytearray"}
_STATES_A_BOUND = re.compile(
    r"\d|\b(negative|positive|zero|one|two|least|most|between|before|after|empty|exceeds?|than|above|below|exactly"
    r"|past|future|must|cannot)\b"
)
_COMMENT = re.compile(r"(?:^|\s)#(.*)", re.MULTILINE)


class _Role(Enum):
    """What one mention does with a variable or an attribute."""

    START = auto()
    """Sets it to a literal or an empty container."""
    CHANGE = auto()
    READ = auto()


_Roles = Counter[tuple[str, _Role]]


def has_tell(module: Module, mutations: Sequence[Mutation]) -> bool:
    """Whether these mutations, each in another function or constant of the file, give themselves away.

    They do if they leave an unused name, a list that nothing fills or reads, code with no effect, a comment about
    code that is gone, or an error message that contradicts its guard.
    """
    gained = _Roles()
    for mutation in mutations:
        start, end = module.statement_span(module.outermost(module.statement_at(mutation.line)))
        start, end = min(start, mutation.start), max(end, mutation.end)
        before = _parsed(module.text[start:end])
        after = _parsed(module.text[start : mutation.start] + mutation.text + module.text[mutation.end : end])
        old, new = _roles_in(before.tree), _roles_in(after.tree)
        if lint_warnings(after.tree) - lint_warnings(before.tree) or not after.statements:
            return True
        if _leaves_a_dead_local(before, old, new) or _leaves_a_comment(after, old, new):
            return True
        if _contradicts_a_message(before, after):
            return True
        gained.update(new)
        gained.subtract(old)
    return _leaves_a_dead_global(module, gained)


@lru_cache(maxsize=4)
def _parsed(code: str) -> Module:
    is_indented = code[:1].isspace() and not parse_python(code)
    return Module("", f"if _:\n{code}" if is_indented else code)


def _leaves_a_dead_local(before: Module, old: _Roles, new: _Roles) -> bool:
    functions = [each for each, _ in before.statements if isinstance(each, FUNCTIONS)]
    names = {each.name for function in functions for each in before.mentions(function) if not each.is_read}
    for name in names - {"self", "cls"}:
        is_bound = new[name, _Role.START] or new[name, _Role.CHANGE]
        if not name.startswith(".") and is_bound and (_is_now_unread(name, old, new) or _is_now_fixed(name, old, new)):
            return True
    return False


def _leaves_a_dead_global(module: Module, gained: _Roles) -> bool:
    """Other files may read a public attribute, but a function that loses its last caller here may well have none."""
    old = _roles_in_file(module)
    for name in {name for name, _ in -gained}:
        new = _Roles({(name, role): max(old[name, role] + gained[name, role], 0) for role in _Role})
        is_private = name.lstrip(".").startswith("_") and not name.endswith("__")
        is_set = new[name, _Role.START] or new[name, _Role.CHANGE]
        is_function = name.lstrip(".") in module.functions and not name.endswith("__")
        is_own = (is_private and is_set) or is_function or name in module.imports or name in module.constants
        if is_own and _is_now_unread(name, old, new):
            return True
        if (name.startswith(".") or name in module.constants) and _is_now_fixed(name, old, new):
            return True
    return False


def _is_now_unread(name: str, old: _Roles, new: _Roles) -> bool:
    return bool(old[name, _Role.READ]) and not new[name, _Role.READ]


def _is_now_fixed(name: str, old: _Roles, new: _Roles) -> bool:
    """Whether it keeps the value that it starts with, as an empty list or a total of 0."""
    could_change = old[name, _Role.CHANGE] or old[name, _Role.START] > 1
    return bool(could_change) and new[name, _Role.START] == 1 and not new[name, _Role.CHANGE]


@lru_cache(maxsize=8)
def _roles_in_file(module: Module) -> _Roles:
    return _roles_in(module.tree)


def _roles_in(tree: ast.AST) -> _Roles:
    roles: dict[ast.AST, _Role] = {}
    found, started = _Roles(), set[str]()
    for node in ast.walk(tree):  # A statement comes before the names in it.
        match node:
            case ast.Assign([target], value) | ast.AnnAssign(target, _, ast.expr() as value) if _is_blank(value):
                roles[target] = _Role.START
                started.add(key_of(target))
            case ast.Expr(ast.Call(ast.Attribute(receiver, method))) if method in CHANGES_RECEIVER:
                roles[receiver] = _Role.CHANGE
            case ast.Call(ast.Attribute(receiver, method)) if method in CHANGES_RECEIVER and receiver not in roles:
                found[key_of(receiver), _Role.CHANGE] += 1  # Its result is used, so it is a read too.
            case ast.Subscript(container, _, ast.Store() | ast.Del()):
                roles[container] = _Role.CHANGE
            case ast.arg(name) | ast.ExceptHandler(_, str(name)):
                found[name, _Role.CHANGE] += 1
            case ast.Name() | ast.Attribute():
                name, is_loaded = key_of(node), isinstance(node.ctx, ast.Load)
                role = roles.get(node, _Role.READ if is_loaded else _Role.CHANGE)
                # To fill a list that came from elsewhere is to use it.
                is_borrowed = is_loaded and isinstance(node, ast.Name) and name not in started
                found[name, _Role.READ if is_borrowed else role] += 1
    return found


def _is_blank(value: ast.expr) -> bool:
    match value:
        case ast.Constant() | ast.List([]) | ast.Dict([]):
            return True
        case ast.Call(_, arguments) if name_of(value) in _CONTAINERS:
            return not arguments or name_of(value) == "defaultdict"
    return False


def _leaves_a_comment(after: Module, old: _Roles, new: _Roles) -> bool:
    """Whether a comment still speaks of a name that the function no longer has."""
    gone = {name.lstrip(".") for name, _ in old} - {name.lstrip(".") for name, _ in new}
    return any(not gone.isdisjoint(WORD.findall(comment)) for comment in _COMMENT.findall(after.text))


def _contradicts_a_message(before: Module, after: Module) -> bool:
    """Whether an error's guard has changed, while its message still states the bound, or names what was tested."""
    old, new = dict(_guards(before)), dict(_guards(after))
    for message in old.keys() & new.keys():
        if old[message] != new[message]:
            untested = words_of(old[message]) - words_of(new[message]) - {"not", "and", "or", "is", "in", "self"}
            is_reversed = {"<", ">"} <= set(old[message]) ^ set(new[message])
            if is_reversed or _STATES_A_BOUND.search(message.lower()) or untested & words_of(message):
                return True
    return False


def _guards(module: Module) -> Iterator[tuple[str, str]]:
    """Yields what each `if` that raises says, with its test. The message may be built on the line before."""
    for statement, _ in module.statements:
        match statement:
            case ast.If(test, [ast.Raise(ast.Call(_, [_, *_]))] | [ast.Assign(), ast.Raise()] as body):
                yield " ".join(map(ast.unparse, body)), ast.unparse(test)
