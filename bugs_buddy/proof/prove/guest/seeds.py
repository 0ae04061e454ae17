"""Collects seed inputs from what people wrote: docstrings, call sites, and the calls that the tests made."""

from __future__ import annotations

import ast
import builtins
import contextlib
import inspect
from typing import Any

from ....checks.guest.values import Call, Code, from_ast, from_source, source
from ....sandbox.guest.tracer import LineMeter, OverBudget
from .function_under_test import VARIADIC, FunctionUnderTest, quietly
from .mining import ConstantMiner
from .type_check import TypeCheck
from .type_model import Type

_MOST_LINES = 100_000


class Seeds:
    def __init__(self, subject: FunctionUnderTest, snippets: list[str], miner: ConstantMiner | None = None) -> None:
        self._subject = subject
        self.inputs: list[dict[str, Any]] = []
        self.instances: list[Any] = list(map(from_source, subject.target.instances))
        """Calls that build the class that the function belongs to."""
        for snippet in snippets:
            with contextlib.suppress(SyntaxError, ValueError):
                tree = ast.parse(snippet)
                if miner:
                    miner.read_tree(tree)
                for node in ast.walk(tree):
                    if isinstance(node, ast.Call) and isinstance(call := from_ast(node), Call):
                        self._add(node, call)
        for texts in subject.target.recorded if miner else ():
            self._keep({name: from_source(text) for name, text in texts.items()})

    def _add(self, node: ast.Call, call: Call) -> None:
        subject, name = self._subject, call.callee.rpartition(".")[2]
        owner = subject.callee.rpartition(".")[0]
        if subject.takes_self and name == owner and self._stands_alone(built := Call(owner, call.args, call.keywords)):
            self.instances.append(built)
        if name != subject.callee.rpartition(".")[2]:
            return
        receiver = [from_ast(node.func.value)] if subject.takes_self and isinstance(node.func, ast.Attribute) else []
        with contextlib.suppress(TypeError):
            inputs = dict(subject.signature.bind(*receiver, *call.args, **dict(call.keywords)).arguments)
            if all(map(self._stands_alone, inputs.values())):
                self._keep(inputs)

    def _keep(self, inputs: dict[str, Any]) -> None:
        varied = self._subject.varied.parameters
        inputs = {name: value for name, value in inputs.items() if name in varied}
        is_whole = all(
            name in inputs for name, each in varied.items() if each.default is each.empty and each.kind not in VARIADIC
        )
        if is_whole and all(self._fits(name, value) for name, value in inputs.items()) and inputs not in self.inputs:
            hints = self._subject.hints
            self.inputs.append({name: _as_hinted(value, hints.get(name)) for name, value in inputs.items()})

    def _stands_alone(self, value: Any) -> bool:
        """Whether a value needs no variable of its caller's: it names only classes, constants, modules and callees."""
        tree = ast.parse(source(value))
        callees = {id(node.func) for node in ast.walk(tree) if isinstance(node, ast.Call)}
        known = {**vars(builtins), **self._subject.names}
        return all(
            node.id in known
            and node.id != "super"
            and (id(node) in callees or node.id[0].isupper() or inspect.ismodule(known[node.id]))
            for node in ast.walk(tree)
            if isinstance(node, ast.Name)
        )

    def _fits(self, name: str, value: Any) -> bool:
        """Whether a value has the hinted type. Tests also pass values of the wrong type, to see them refused."""
        if isinstance(value, Call | Code) or name not in self._subject.hints:  # It is checked when it is built.
            return name not in self._subject.target.parameters
        with contextlib.suppress(Exception, SystemExit, OverBudget), quietly(), LineMeter(_MOST_LINES):
            TypeCheck(self._subject.names).value(name, source(value), self._subject.hints[name], is_from_test=True)
            return True
        return False


def _as_hinted(value: Any, hint: Type | None) -> Any:
    """Turns an int into a float where the hint asks for one, since a value is varied within its type."""
    if hint and type(value) is list and hint.origin is list and hint.args:
        return [_as_hinted(item, hint.args[0]) for item in value]
    return float(value) if hint and hint.origin is float and type(value) is int and abs(value) < 1e300 else value
