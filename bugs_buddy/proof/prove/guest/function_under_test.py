"""Imports the function under test, calls it, and writes its calls out as source."""

from __future__ import annotations

import ast
import asyncio
import contextlib
import functools
import inspect
import io
import itertools
import math
import re
import textwrap
import types
import warnings
from collections.abc import Collection, Iterator
from dataclasses import replace
from inspect import Parameter
from types import CodeType
from typing import Any

from ....checks.guest.scripts import RESULT
from ....languages.python.guest import application
from ....languages.python.guest.signatures import signature_of
from ....sandbox.guest import codebase, determinism
from ....sandbox.guest.skipping_loop import SkippingLoop
from .hints import stated_hint
from .messages import Case, RequestError, Target, Texts
from .type_check import IllTypedError, TypeCheck
from .type_model import Scope, Type, class_type, hints_of, type_of, validated_field, with_variadics

MOST_ITEMS_READ = 1000
VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
_LONGEST_SHOWN = 300
_LAZY_IMPORT = getattr(types, "LazyImportType", None)
_PREFIXES: dict[Any, str] = {Parameter.POSITIONAL_ONLY: "", Parameter.VAR_POSITIONAL: "*", Parameter.VAR_KEYWORD: "**"}


class InvalidInputError(Exception):
    """The function could not be reached with this input, so nothing was learned about it."""


class IteratorItems(list[Any]):
    """The items that were read from an iterator which the function returned."""


class FunctionUnderTest:
    def __init__(self, target: Target) -> None:
        warnings.simplefilter("ignore")
        determinism.stop_clocks(ticking=True)
        self.target = target
        try:
            with quietly():
                self.module = application.imported(target.module)
        except (Exception, SystemExit) as error:
            is_developers = bool(target.seconds)  # An agent in an episode can change no setting.
            reason = application.cause_and_cure(error) if is_developers else f"{codebase.describe(error).rstrip('.')}. "
            raise RequestError(f"{target.path} cannot be imported. {reason}") from None
        if codebase.relative(getattr(self.module, "__file__", None) or "") != target.path:
            raise RequestError(f"{target.path} cannot be imported: Python has another {target.module!r}. Rename it.")
        self._find()
        own = getattr(inspect.unwrap(self.function), "__globals__", {})  # Some modules put a proxy in their place.
        self._globals: dict[str, Any] = own if own.get("__name__") == target.module else vars(self.module)
        _resolve_lazy_imports(self._globals)
        self.names = {"math": math, "re": re, **self._globals}
        self.need(target.imports)
        self.hints |= self._stated_hints()
        self.documentation = inspect.getdoc(self.function) or ""

    def _find(self) -> None:
        *owners, self.name = self.target.name.split(".")
        is_mangled = owners and self.name.startswith("__") and not self.name.endswith("__")
        attribute = f"_{owners[-1].lstrip('_')}{self.name}" if is_mangled else self.name
        try:
            self.owner = functools.reduce(getattr, owners, self.module)
            member = inspect.getattr_static(self.owner, attribute) if owners else None
            self.is_property = isinstance(member, property | functools.cached_property)
            getter: Any = getattr(member, "fget", None) or getattr(member, "func", None)
            self.function: Any = getter if self.is_property else getattr(self.owner, attribute)
            self.callee = ".".join([*owners, attribute])
            self.code: CodeType | None = getattr(inspect.unwrap(self.function), "__code__", None)
            self.hints = hints_of(self.function, _scope_of(self.owner))
            self.takes_self = bool(owners) and not isinstance(member, staticmethod | classmethod)
            if self.name in ("__init__", "__new__", "__post_init__"):
                self.function, self.callee, self.takes_self = self.owner, ".".join(owners), False
                self.hints = dict(class_type(self.owner).constructor[1])
            self.signature = signature_of(self.function)
        except (AttributeError, TypeError, ValueError):
            advice = "Give a witness that runs it."
            raise RequestError(f"{self.target.name} cannot be called from outside its module. {advice}") from None
        if getattr(self.function, "__isabstractmethod__", False):  # Its hint is a promise for subclasses to keep.
            self.hints.pop("return", None)
        self.receiver = next(iter(self.signature.parameters), None) if self.takes_self else None
        if self.receiver:
            self.hints[self.receiver] = class_type(self.owner)
        if self.signature.parameters and (field := validated_field(self.owner, self.name)):
            self.hints[next(iter(self.signature.parameters))] = field
        for name, each in self.signature.parameters.items():
            if name in self.hints and _is_declaration(each.default):
                self.hints[name] = self.hints[name].annotated(each.default)

    def _stated_hints(self) -> dict[str, Type]:
        known = self.signature.parameters
        if unknown := [name for name in self.target.parameters if name not in known]:
            raise RequestError(f"{self.name} has no parameter {unknown[0]!r}. It has: {', '.join(known) or 'none'}.")
        stated = {**self.target.parameters, **({"return": self.target.return_type} if self.target.return_type else {})}
        hints = {name: type_of(stated_hint(text, self.names), Scope(self.names)) for name, text in stated.items()}
        return with_variadics(hints, self.signature)

    @functools.cached_property
    def varied(self) -> inspect.Signature:
        """The parameters that get values: the required ones, and those with stated types or else all public ones."""
        stated, kept = self.target.parameters, []
        for name, each in self.signature.parameters.items():
            kind = each.kind if each.kind in VARIADIC else each.KEYWORD_ONLY
            is_required = each.default is each.empty and each.kind not in VARIADIC
            if name in stated or _is_declaration(each.default):
                kept.append(each.replace(default=each.empty, kind=kind))
            elif is_required or not (stated or name.startswith("_")):
                kept.append(each.replace(kind=kind))
        return inspect.Signature(sorted(kept, key=lambda each: each.kind))

    @functools.cached_property
    def tree(self) -> ast.FunctionDef | ast.AsyncFunctionDef | None:
        return definition_of(self.code) if self.code else None

    def need(self, imports: list[str]) -> None:
        for statement in imports:
            with contextlib.suppress(ImportError):  # An input that needs it will be invalid.
                exec(statement, self.names)

    def values(self, inputs: Texts) -> dict[str, Any]:
        return {name: eval(compiled(text), self.names) for name, text in inputs.items()}

    def checked_values(self, inputs: Texts, check: TypeCheck) -> dict[str, Any]:
        """Evaluates an input and adds the defaults. It raises `IllTypedError` if the input breaks its types."""
        values = {}
        for name, text in inputs.items():
            is_from_test = any(each.get(name) == text for each in self.target.recorded)
            values[name] = check.value(name, text, self.hints.get(name), is_from_test=is_from_test)
        for name, each in self.signature.parameters.items():
            if name not in inputs and _is_declaration(each.default):
                raise IllTypedError(f"`{name}` is left out, and its default is only a declaration.")
            if (
                name not in inputs
                and each.kind is each.VAR_KEYWORD
                and name in self.hints
                and self.hints[name].is_typed_dict
            ):
                check.value(name, "{}", self.hints[name])
            elif name not in inputs and each.default is None and name in self.hints:
                check.absent.add(name)
        return self.with_defaults(values)

    def with_defaults(self, values: dict[str, Any]) -> dict[str, Any]:
        for name, each in self.signature.parameters.items():
            if name not in values and each.kind in VARIADIC:
                values[name] = () if each.kind is each.VAR_POSITIONAL else {}
            elif name not in values and each.default is not each.empty:
                values[name] = each.default.copy() if type(each.default) in (list, dict, set) else each.default
        return values

    def bound(self, values: dict[str, Any]) -> inspect.BoundArguments:
        bound = inspect.BoundArguments(self.signature, values)
        return self.signature.bind(*bound.args, **bound.kwargs)  # It refuses `*args` after one that was left out.

    def invoke(self, arguments: inspect.BoundArguments) -> Any:
        return self.function(*arguments.args, **arguments.kwargs)

    def call(self, arguments: inspect.BoundArguments) -> Any:
        """Invokes the function, and awaits or reads what it returns."""
        result = self.invoke(arguments)
        if inspect.isasyncgen(result):
            result = _gathered(result)
        if inspect.iscoroutine(result):
            with asyncio.Runner(loop_factory=SkippingLoop) as runner:
                result = runner.run(result)
        if isinstance(result, Iterator) and not isinstance(result, io.IOBase):
            return IteratorItems(itertools.islice(result, MOST_ITEMS_READ))
        return result

    def call_text(self, inputs: Texts) -> str:
        callee, others = self.callee, dict(inputs)
        if self.receiver and self.receiver in inputs:
            callee = f"{others.pop(self.receiver)}.{self.callee.rpartition('.')[2]}"
        return callee if self.is_property else f"{callee}({self.arguments_text(others)})"

    def arguments_text(self, inputs: Texts) -> str:
        parameters = [each for each in self.signature.parameters.values() if each.name in inputs]
        has_star_args = any(each.kind is each.VAR_POSITIONAL for each in parameters)
        prefixes = {**_PREFIXES, Parameter.POSITIONAL_OR_KEYWORD: ""} if has_star_args else _PREFIXES
        return ", ".join(prefixes.get(each.kind, f"{each.name}=") + inputs[each.name] for each in parameters)

    def default_text(self, name: str) -> str:
        return f"__import__('inspect').signature({self.callee}).parameters[{name!r}].default"

    def script(self, inputs: Texts) -> list[str]:
        """Writes the call as steps. Each argument gets a name, so that what the call does to it is seen too."""
        names = {name: f"_{at}" for at, name in enumerate(inputs)}
        call = self.call_text(names)
        if inspect.isasyncgenfunction(self.function):
            call = f"[each async for each in {call}]"
        elif inspect.iscoroutinefunction(self.function):
            call = f"await {call}"
        steps = [f"{names[name]} = {text}" for name, text in inputs.items()]
        return [*self.imports_for(self.call_text(inputs)), *steps, f"{RESULT} = {call}"]

    def with_imports(self, case: Case) -> Case:
        """Returns the case with the imports that it needs, beyond the names in the function's own module."""
        calls = map(self.call_text, [*case.earlier, case.inputs])
        return replace(case, imports=self.imports_for(*calls, case.expects, only_foreign=True))

    def imports_for(self, *expressions: str, only_foreign: bool = False, but: Collection[str] = ()) -> list[str]:
        nodes = [node for each in expressions for node in ast.walk(ast.parse(each)) if isinstance(node, ast.Name)]
        stored = {node.id for node in nodes if isinstance(node.ctx, ast.Store)}
        imports = []
        for name in sorted(({node.id for node in nodes} - stored - set(but)) & set(self.names)):
            value = self.names[name]
            if name in self._globals and self._globals[name] is value:
                if not only_foreign:
                    imports.append(_import(self.target.module, name))
            elif recorded := [each for each in self.target.imports if each.endswith(f" {name}")]:
                imports.append(recorded[0])
            elif inspect.ismodule(value):
                imports.append(f"import {_aliased(value.__name__, name)}")
            elif home := inspect.getmodule(value):
                imports.append(f"from {home.__name__} import {_aliased(getattr(value, '__qualname__', name), name)}")
        return imports


def _scope_of(owner: Any) -> Scope | None:
    return class_type(owner).scopes[owner] if isinstance(owner, type) else None


def _is_declaration(default: Any) -> bool:
    """Whether a default is one that a framework replaces, such as FastAPI's `Query(ge=1)` or Typer's `Option()`."""
    return any(cls.__name__ in ("FieldInfo", "Depends", "ParameterInfo") for cls in type(default).__mro__)


def _resolve_lazy_imports(names: dict[str, Any]) -> None:
    """Does a module's `lazy` imports, so that its constants can be mined and its classes named in inputs."""
    for name in [name for name, value in names.items() if type(value) is _LAZY_IMPORT]:
        with contextlib.suppress(Exception, SystemExit), quietly():  # It may be optional, and never used.
            names[name] = names[name].resolve()


def _aliased(original: str, name: str) -> str:
    return name if name == original else f"{original} as {name}"


def _import(module: str, name: str) -> str:
    if all(map(str.isidentifier, module.split("."))):
        return f"from {module} import {name}"
    return f"{name} = __import__('importlib').import_module({module!r}).{name}"  # As in `my-script.py`.


def definition_of(code: CodeType) -> ast.FunctionDef | ast.AsyncFunctionDef | None:
    """Parses a function's source, keeping the line numbers that it has in its file."""
    try:
        lines, first = inspect.getsourcelines(code)
        indented = lines[0][0].isspace()  # Dedenting would fail on a string that has a line further left.
        tree = ast.parse("if 1:\n" + "".join(lines) if indented else textwrap.dedent("".join(lines)))
    except (OSError, SyntaxError, ValueError, IndexError):
        return None
    ast.increment_lineno(tree, first - 1 - indented)
    return next((node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)), None)


async def _gathered(items: Any) -> Iterator[Any]:
    found = []
    async for item in items:
        found.append(item)
        if len(found) >= MOST_ITEMS_READ:
            break
    return iter(found)


@functools.lru_cache(4096)
def compiled(text: str) -> CodeType:
    return compile(text, codebase.SCRIPT_FILE, "eval")


def short_repr(value: Any, longest: int = _LONGEST_SHOWN) -> str:
    try:
        text = codebase.printable(repr(value))
    except Exception:
        text = f"<{type(value).__name__}>"
    return text if len(text) <= longest else text[:longest] + "..."


class _Stream(io.StringIO):
    """Has what a command-line program expects of its standard output."""

    encoding = "utf-8"

    @functools.cached_property
    def buffer(self) -> io.BytesIO:
        return io.BytesIO()

    def reconfigure(self, **_: object) -> None:
        pass


@contextlib.contextmanager
def quietly() -> Iterator[io.StringIO]:
    with contextlib.redirect_stdout(_Stream()) as output, contextlib.redirect_stderr(_Stream()):
        yield output
