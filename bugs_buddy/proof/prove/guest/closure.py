"""Tests a nested function: it calls the function around it, and then the closure which that call made."""

from __future__ import annotations
import __future__

import ast
import copy
import inspect
from collections.abc import Collection
from dataclasses import replace
from inspect import Parameter
from types import CodeType
from typing import Any

from ....languages.python.guest.signatures import signature_of
from ....sandbox.guest import codebase
from .function_under_test import VARIADIC, FunctionUnderTest, InvalidInputError, definition_of
from .messages import RequestError, Target, Texts
from .type_model import hints_of

_PASS_IT_ON = ("cast", "update_wrapper", "wraps")
# A failing input and its regression test call this, so it is kept as source.
_LOCAL_FUNCTION = """\
def local_function(outer, name, call):
    import sys
    found, before = {}, sys.getprofile()
    sys.setprofile(lambda frame, event, _: frame.f_code.co_name == outer and found.update(frame.f_locals))
    try:
        call()
    finally:
        sys.setprofile(before)
    return found[name]"""


def subject_of(target: Target) -> FunctionUnderTest:
    return Closure(target) if target.nesting else FunctionUnderTest(target)


def is_returned(outer: ast.FunctionDef | ast.AsyncFunctionDef, name: str) -> bool:
    """Whether the function ends by returning what it defines under this name, and returns nothing else."""

    def is_it(value: ast.expr | None) -> bool:
        if isinstance(value, ast.Call):
            callee = ast.unparse(value.func).partition("(")[0].rpartition(".")[2]
            return callee in _PASS_IT_ON and any(map(is_it, value.args))
        return isinstance(value, ast.Name) and value.id == name

    pending, returns = list[ast.AST](outer.body), []
    while pending:
        if isinstance(node := pending.pop(), ast.Return):
            returns.append(node)
        elif not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            pending += ast.iter_child_nodes(node)
    return outer.body[-1] in returns and all(is_it(each.value) for each in returns)


class Closure(FunctionUnderTest):
    """Its parameters are its own and those of the function around it, so that conditions can use both.

    An outer parameter that one of its own hides is called `outer_NAME`.
    """

    def _find(self) -> None:
        around, _, self.name = self.target.name.rpartition(".")
        outer = self._outer = subject_of(
            replace(self.target, name=around, nesting=self.target.nesting - 1, parameters={}, return_type="")
        )
        constants = outer.code.co_consts if outer.code else ()
        codes = [each for each in constants if isinstance(each, CodeType) and each.co_name == self.name]
        if not (codes and outer.tree and (tree := definition_of(codes[-1]))):
            raise RequestError(f"{self.target.name} is hidden by a decorator. Give a witness that runs it.")
        self.code, self.function = codes[-1], _stand_in(tree, codes[-1], vars(self.module))
        self._is_returned = is_returned(outer.tree, self.name)
        own = signature_of(self.function).parameters
        fixed = [each for each in outer.signature.parameters.values() if each.kind not in VARIADIC]
        self._outer_names = {f"outer_{each.name}" if each.name in own else each.name: each.name for each in fixed}
        added = [
            each.replace(name=name, kind=Parameter.KEYWORD_ONLY)
            for name, each in zip(self._outer_names, fixed, strict=True)
        ]
        self.signature = inspect.Signature(sorted([*own.values(), *added], key=lambda each: each.kind))
        self.hints = {name: outer.hints[each] for name, each in self._outer_names.items() if each in outer.hints}
        self.hints |= hints_of(self.function)
        self.receiver = next((name for name, each in self._outer_names.items() if each == outer.receiver), None)
        self.owner, self.callee, self.takes_self, self.is_property = outer.owner, outer.callee, False, False
        self._helpers: dict[str, Any] = {}
        exec(_LOCAL_FUNCTION, self._helpers)

    def invoke(self, arguments: inspect.BoundArguments) -> Any:
        keywords, outer = arguments.kwargs, self._outer
        given = {theirs: keywords.pop(name) for name, theirs in self._outer_names.items() if name in keywords}
        try:
            if self._is_returned:
                function = outer.call(outer.bound(given))
            else:
                function = self._helpers["local_function"](*self._place, lambda: outer.invoke(outer.bound(given)))
        except Exception as error:
            raise InvalidInputError(f"{outer.name} did not make {self.name}. {codebase.describe(error)}") from None
        return function(*arguments.args, **keywords)

    @property
    def _place(self) -> tuple[str, str]:
        return self._outer.name, self.name

    def call_text(self, inputs: Texts) -> str:
        made = self._outer.call_text({each: inputs[name] for name, each in self._outer_names.items() if name in inputs})
        if not self._is_returned:
            made = f"local_function({self._outer.name!r}, {self.name!r}, lambda: {made})"
        own = {name: text for name, text in inputs.items() if name not in self._outer_names}
        return f"{made}({self.arguments_text(own)})"

    def default_text(self, name: str) -> str:
        if name in self._outer_names:
            return self._outer.default_text(self._outer_names[name])
        return repr(self.signature.parameters[name].default)

    def imports_for(self, *expressions: str, only_foreign: bool = False, but: Collection[str] = ()) -> list[str]:
        imports = super().imports_for(*expressions, only_foreign=only_foreign, but=but)
        needs_helper = not only_foreign and any("local_function(" in each for each in expressions)
        return [*imports, _LOCAL_FUNCTION] if needs_helper else imports


def _stand_in(tree: ast.FunctionDef | ast.AsyncFunctionDef, code: CodeType, names: dict[str, Any]) -> Any:
    """Makes a function with the same signature and kind, to inspect before there is a real one.

    A default that needs the outer function's variables reads as None.
    """

    def known(default: ast.expr) -> ast.expr:
        try:
            eval(compile(ast.Expression(default), codebase.SCRIPT_FILE, "eval"), names)
        except Exception:
            return ast.Constant(None)
        return default

    stub, made = copy.deepcopy(tree), dict[str, Any]()
    yields = code.co_flags & (inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR)
    prose = (ast.get_docstring(tree) or "").partition(">>>")[0]  # An example could not call it by its name.
    stub.body, stub.decorator_list = ast.parse(f"{prose!r}\n{'yield' if yields else 'pass'}").body, []
    stub.args.defaults = [known(each) for each in stub.args.defaults]
    stub.args.kw_defaults = [each and known(each) for each in stub.args.kw_defaults]
    module = ast.parse(ast.unparse(stub))
    exec(compile(module, codebase.SCRIPT_FILE, "exec", __future__.annotations.compiler_flag), names, made)
    return made[stub.name]
