"""The function under investigation: calls it on one input and judges what happened."""

from __future__ import annotations

import ast
import asyncio
import builtins
import contextlib
import functools
import importlib
import inspect
import io
import itertools
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import CodeType
from typing import Any, Literal

from . import chance, codebase
from .generate import hints_of, is_of_type
from .meter import Meter, OverBudget

_MOST_ITEMS_READ = 1000
_LONGEST_SHOWN = 300
_MISUSE = (TypeError, AttributeError, KeyError)


class UsersError(Exception):
    """The request is at fault, not the code."""


@dataclass
class Verdict:
    kind: Literal["invalid", "passed", "refused", "unchecked", "too_long", "failed"]
    oracle: str = ""
    violated: str = ""
    observed: str = ""
    met: int = 0
    """How many of the preconditions' parts held before one failed."""
    meter: Meter = field(default_factory=lambda: Meter(0))


class Subject:
    SPREAD = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)

    def __init__(self, spec: dict[str, Any]) -> None:
        try:
            with quietly():
                self.module = importlib.import_module(spec["module"])
        except (Exception, SystemExit) as error:
            raise UsersError(f"The module cannot be imported. {codebase.describe(error)}") from None
        *owners, self.name = spec["name"].split(".")
        try:
            self.owner = functools.reduce(getattr, owners, self.module)
            member = inspect.getattr_static(self.owner, self._mangled(owners))
        except AttributeError:
            raise UsersError(f"{spec['name']} cannot be reached from its module. Try the function around it.") from None
        self.callee = ".".join([*owners, self._mangled(owners)])
        self.is_property = isinstance(member, property | functools.cached_property)
        getter = getattr(member, "fget", None) or getattr(member, "func", None)
        self.function: Any = getter if self.is_property else getattr(self.owner, self._mangled(owners))
        self.hints = hints_of(self.function)
        self.takes_self = bool(owners) and not isinstance(member, staticmethod | classmethod)
        if self.name == "__init__":
            self.function, self.callee, self.takes_self = self.owner, ".".join(owners), False
            self.hints.pop("return", None)
        self.signature = inspect.signature(self.function)
        if self.takes_self and self.signature.parameters:
            self.hints[next(iter(self.signature.parameters))] = self.owner
        self.names = {"math": math, **vars(self.module)}
        self.guessing = False
        """Whether the inputs' types are guesses."""
        self._documented = inspect.getdoc(self.function) or ""
        self._preconditions = [part for text in spec["preconditions"] for part in _parts(self._condition(text, []))]
        self._postconditions = [(text, _code(self._condition(text, ["result"]))) for text in spec["postconditions"]]

    def call_text(self, inputs: dict[str, str]) -> str:
        parameters = [each for each in self.signature.parameters.values() if each.name in inputs]
        callee = self.callee
        if self.takes_self and parameters:
            callee = f"{inputs[parameters.pop(0).name]}.{self.callee.rpartition('.')[2]}"
        spreads = any(each.kind is each.VAR_POSITIONAL for each in parameters)
        prefixes: dict[Any, str] = {
            inspect.Parameter.POSITIONAL_ONLY: "",
            inspect.Parameter.VAR_POSITIONAL: "*",
            inspect.Parameter.VAR_KEYWORD: "**",
        }
        if spreads:
            prefixes[inspect.Parameter.POSITIONAL_OR_KEYWORD] = ""
        args = [prefixes.get(each.kind, f"{each.name}=") + inputs[each.name] for each in parameters]
        return callee if self.is_property else f"{callee}({', '.join(args)})"

    def imports_for(self, expression: str, *, only_foreign: bool = False) -> list[str]:
        """`only_foreign` leaves out what the function's own module has."""
        used = {node.id for node in ast.walk(ast.parse(expression)) if isinstance(node, ast.Name)}
        imports = []
        for name in sorted(used & set(self.names)):
            value = self.names[name]
            if only_foreign and vars(self.module).get(name) is value:
                continue
            if inspect.ismodule(value):
                imports.append(f"import {value.__name__} as {name}")
            else:
                home = inspect.getmodule(value) or self.module
                home = home if getattr(home, name, None) is value else self.module
                imports.append(f"from {home.__name__} import {name}")
        return imports

    def judge(self, inputs: dict[str, str], most_lines: int) -> Verdict:
        chance.restart(0)
        meter = Meter(most_lines)
        try:
            with quietly():
                verdict = self._judge(inputs, meter)
        except (OverBudget, MemoryError):
            verdict = Verdict("too_long")
        verdict.meter = meter
        return verdict

    def _judge(self, inputs: dict[str, str], meter: Meter) -> Verdict:
        met = 0
        try:
            with Meter(meter.budget):
                before, arguments = self._bound(inputs), self._bound(inputs)
                before.apply_defaults()
                scope = {**self.names, **before.arguments}
                for code in self._preconditions:
                    if not eval(code, scope):
                        return Verdict("invalid", met=met)
                    met += 1
        except Exception as error:
            return Verdict("invalid", observed=codebase.describe(error), met=met)
        try:
            with meter:
                result, is_whole = self._call(arguments)
        except MemoryError:
            raise
        except RecursionError:
            return Verdict("too_long", "crash", "does not raise RecursionError", "raised RecursionError")
        except (Exception, SystemExit) as error:
            return self._judge_exception(error)
        with Meter(meter.budget):
            return self._judge_result(result, {**scope, "result": result}) if is_whole else Verdict("too_long")

    def _call(self, arguments: inspect.BoundArguments) -> tuple[Any, bool]:
        result = self.function(*arguments.args, **arguments.kwargs)
        if inspect.isasyncgen(result):
            result = _gathered(result)
        if inspect.iscoroutine(result):
            result = asyncio.run(result)
        if isinstance(result, Iterator) and not isinstance(result, io.IOBase):
            result = _Read(itertools.islice(result, _MOST_ITEMS_READ + 1))
            return result, len(result) <= _MOST_ITEMS_READ
        return result, True

    def _judge_result(self, result: Any, scope: dict[str, Any]) -> Verdict:
        for text, code in self._postconditions:
            try:
                holds = bool(eval(code, scope))
            except Exception as error:
                return Verdict("unchecked", violated=text, observed=codebase.describe(error))
            if not holds:
                return Verdict("failed", "postcondition", text, f"returned {shown(result)}")
        promised = self.hints.get("return", Any)
        if not (self.guessing or isinstance(result, _Read) or is_of_type(result, promised)):
            violated = f"the result is {inspect.formatannotation(promised)}"
            return Verdict("failed", "postcondition", violated, f"returned {shown(result)}")
        return Verdict("passed")

    def _judge_exception(self, error: BaseException) -> Verdict:
        name = type(error).__name__
        if self.guessing and isinstance(error, _MISUSE) and not codebase.raised_on_purpose(error):
            return Verdict("invalid", observed=codebase.describe(error))
        documented = any(re.search(rf"\b{cls.__name__}\b", self._documented) for cls in type(error).__mro__[:-3])
        documented |= self.name in ("__getitem__", "__delitem__") and isinstance(error, LookupError)
        if not self._preconditions and (documented or codebase.raised_on_purpose(error)):
            return Verdict("refused")
        return Verdict("failed", "crash", f"does not raise {name}", f"raised {codebase.describe(error)}")

    def _bound(self, inputs: dict[str, str]) -> inspect.BoundArguments:
        values = {name: eval(_compiled(text), self.names) for name, text in inputs.items()}
        bound = inspect.BoundArguments(self.signature, values)
        return self.signature.bind(*bound.args, **bound.kwargs)  # It refuses `*args` after one that was left out.

    def _condition(self, text: str, extra: list[str]) -> ast.expr:
        try:
            tree = ast.parse(text.strip(), mode="eval")
            _code(tree.body)
        except (SyntaxError, ValueError, RecursionError) as error:
            problem = getattr(error, "msg", error)
            raise UsersError(f"The condition `{text}` is not a Python expression: {problem}.") from None
        offered = [*self.signature.parameters, *extra]
        names = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
        bound = {node.id for node in names if isinstance(node.ctx, ast.Store)}
        bound |= {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)}
        used = {node.id for node in names} - bound
        choice = f"It can use {', '.join(offered) or 'no parameter'}."
        if unknown := sorted(used - {*offered, *self.names, *vars(builtins)}):
            raise UsersError(f"The condition `{text}` names `{unknown[0]}`, which is not defined there. {choice}")
        if used.isdisjoint(offered) and text.strip() != "True":
            raise UsersError(f"The condition `{text}` says nothing about the call. {choice}")
        return tree.body

    def _mangled(self, owners: list[str]) -> str:
        private = owners and self.name.startswith("__") and not self.name.endswith("__")
        return f"_{owners[-1].lstrip('_')}{self.name}" if private else self.name


def _code(expression: ast.expr) -> CodeType:
    return compile(ast.Expression(expression), codebase.SCRIPT_FILE, "eval")


def _parts(condition: ast.expr) -> list[CodeType]:
    is_conjunction = isinstance(condition, ast.BoolOp) and isinstance(condition.op, ast.And)
    return [_code(part) for part in (getattr(condition, "values", []) if is_conjunction else [condition])]


class _Read(list[Any]):
    """What an iterator gave."""


async def _gathered(items: Any) -> Iterator[Any]:
    found = []
    async for item in items:
        found.append(item)
        if len(found) > _MOST_ITEMS_READ:
            break
    return iter(found)


@functools.lru_cache(4096)
def _compiled(text: str) -> CodeType:
    return compile(text, codebase.SCRIPT_FILE, "eval")


def shown(value: Any) -> str:
    try:
        text = codebase.stable(repr(value))
    except Exception:
        text = f"<{type(value).__name__}>"
    return text if len(text) <= _LONGEST_SHOWN else text[:_LONGEST_SHOWN] + "..."


@contextlib.contextmanager
def quietly() -> Iterator[io.StringIO]:
    with contextlib.redirect_stdout(io.StringIO()) as output, contextlib.redirect_stderr(io.StringIO()):
        yield output
