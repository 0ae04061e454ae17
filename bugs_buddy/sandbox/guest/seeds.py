"""Inputs that people wrote: the arguments of calls in docstrings and elsewhere in the codebase."""

from __future__ import annotations

import ast
import builtins
import contextlib
import inspect
from typing import Any

from .generate import is_of_type
from .subject import Subject
from .values import Call, Code, Pool, Repeated, constants_in, from_ast, source


class Seeds:
    def __init__(self, subject: Subject, snippets: list[str], pool: Pool) -> None:
        self._subject = subject
        self.inputs: list[dict[str, Any]] = []
        self.instances: list[Call] = []
        """Calls that build the class that the function belongs to."""
        for snippet in snippets:
            with contextlib.suppress(SyntaxError, ValueError):
                tree = ast.parse(snippet)
                pool.add(constants_in(tree))
                for node in ast.walk(tree):
                    if isinstance(node, ast.Call) and isinstance(call := from_ast(node), Call):
                        self._add(node, call)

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
            if all(self._stands_alone(value) and self._fits(name, value) for name, value in inputs.items()):
                self.inputs.append(inputs)

    def _stands_alone(self, value: Any) -> bool:
        """A caller's variable may be named like a global or a builtin, so only classes, constants and callees count."""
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
        """Tests also pass values of the wrong type, to see them refused."""
        is_spread = self._subject.signature.parameters[name].kind in self._subject.SPREAD
        is_literal = not isinstance(value, Call | Code | Repeated)
        return is_spread or not is_literal or is_of_type(value, self._subject.hints.get(name, Any))
