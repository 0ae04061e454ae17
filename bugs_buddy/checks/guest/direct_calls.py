"""Writes down the calls that the library makes to one of its functions, as scripts that call it directly."""

from __future__ import annotations

import contextlib
import dis
import inspect
import sys
from collections.abc import Collection
from types import CodeType, FrameType
from typing import Any

from ...sandbox.guest import codebase
from .messages import Function
from .scripts import RESULT
from .to_source import Library, NoSourceError, SourceWriter, bind

_MOST_CALLS_A_SCRIPT = 6
_RESUME, _AFTER_SUSPENSION = dis.opmap["RESUME"], 0b11


class NamespaceWriter(SourceWriter):
    """Writes a value as source to be evaluated among `names`, and adds to them what that source needs."""

    def __init__(self, names: dict[str, Any]) -> None:
        super().__init__(Library({path for name in list(sys.modules) if (path := codebase.file_of(name))}))
        self._names = names

    def known(self, value: Any) -> str | None:
        """Uses the `repr` of a standard-library value, where that shows how the value is made."""
        kind, text = type(value), repr(value)
        if kind.__module__ in sys.stdlib_module_names - {"builtins"} and text.startswith(f"{kind.__name__}("):
            return self.source_of(kind) + text.removeprefix(kind.__name__)
        return None

    def imported(self, module: str, name: str | None) -> str:
        value = getattr(sys.modules[module], name) if name else sys.modules[module]
        return bind(self._names, name or module.replace(".", "_"), value)


class CallWriter(SourceWriter):
    """Watches calls begin, so that an object can be written as the call that built it."""

    def __init__(self, sources: Collection[str], function: Function) -> None:
        super().__init__(Library(sources))
        self._function = function
        self._built: dict[int, tuple[Any, CodeType, dict[str, Any]]] = {}

    def notice(self, frame: FrameType) -> bool:
        """Notes any object that the frame builds, and says whether the frame starts a call to the function."""
        code = frame.f_code
        if code.co_code[frame.f_lasti] != _RESUME or code.co_code[frame.f_lasti + 1] & _AFTER_SUSPENSION:
            return False  # A generator's frame is entered again at each item.
        if code.co_name == "__init__" and code.co_argcount:
            arguments = dict(frame.f_locals)
            instance = arguments[code.co_varnames[0]]
            self._built.setdefault(id(instance), (instance, code, arguments))
        return self._is_wanted(code)

    def known(self, value: Any) -> str | None:
        if id(value) in self._built and not hasattr(type(value), "__dataclass_fields__"):
            made = self._built.pop(id(value))
            try:
                return f"{self.source_of(type(value))}({self._arguments(*made[1:], skip=1)})"
            finally:
                self._built[id(value)] = made
        return None

    def _is_wanted(self, code: CodeType) -> bool:
        return code.co_qualname == self._function.name and codebase.relative(code.co_filename) == self._function.path

    def _arguments(self, code: CodeType, values: dict[str, Any], skip: int) -> str:
        names = code.co_varnames
        keywords_end = code.co_argcount + code.co_kwonlyargcount
        args = [values[name] for name in names[skip : code.co_argcount]]
        keywords = {name: values[name] for name in names[code.co_argcount : keywords_end]}
        if self._is_wanted(code) and not code.co_flags & inspect.CO_VARARGS:
            # None may be only the reference's own stand-in for "not given", which a right fix needn't accept.
            unset = {name for name in self._function.optional if values.get(name, ...) is None}
            cut = next((at for at, name in enumerate(names[skip : code.co_argcount]) if name in unset), len(args))
            keywords = {name: values[name] for name in names[skip + cut : keywords_end] if name not in unset}
            args = args[:cut]
        rest = iter(names[keywords_end:])
        if code.co_flags & inspect.CO_VARARGS:
            args += values[next(rest)]
        if code.co_flags & inspect.CO_VARKEYWORDS:
            keywords |= values[next(rest)]
        return self.arguments(
            map(self.source_of, args), {name: self.source_of(value) for name, value in keywords.items()}
        )


class DirectCalls(CallWriter):
    """Collects a script for each call that reaches the function."""

    def __init__(self, sources: Collection[str], function: Function, names: dict[str, Any]) -> None:
        super().__init__(sources, function)
        self._names = names
        self._imports: list[str] = []
        self._may_use_script = self._uses_script = False
        self.found: list[tuple[int, list[str]]] = []
        """How many of the script's steps each call needs before it, and its own steps."""

    def record(self, frame: FrameType) -> None:
        if not self.notice(frame):
            return
        # Once with the script's own objects, and once by value, whose contents can be varied.
        for self._may_use_script in (True, False):
            with contextlib.suppress(NoSourceError, RecursionError, KeyError):
                self._add(frame)

    def known(self, value: Any) -> str | None:
        for name, held in self._names.items() if self._may_use_script else ():
            if held is value and not name.startswith("__") and not (inspect.ismodule(held) or _is_import(held)):
                self._uses_script = True
                return name
        return super().known(value)

    def imported(self, module: str, name: str | None) -> str:
        alias = name or module.replace(".", "_")
        self._imports.append(f"from {module} import {name}" if name else f"import {module} as {alias}")
        return alias

    def _add(self, frame: FrameType) -> None:
        if len(self.found) >= _MOST_CALLS_A_SCRIPT:
            return
        self._imports, self._uses_script = [], False
        code, arguments, kind = frame.f_code, dict(frame.f_locals), self._function.kind
        outermost, *inner = self._function.name.split(".")
        owner = ".".join([self.imported(self._function.module, outermost), *inner[:-1]])
        name = code.co_name
        if inner and name.startswith("__") and not name.endswith("__"):
            name = f"_{owner.rpartition('.')[2].lstrip('_')}{name}"
        if name == "__init__":
            call = f"{owner}({self._arguments(code, arguments, skip=1)})"
        elif kind == "property" and code.co_argcount == 1:
            call = f"{self.source_of(arguments[code.co_varnames[0]])}.{name}"
        elif kind == "property":
            raise NoSourceError
        else:
            callee = f"{owner}.{name}" if inner else owner
            call = f"{callee}({self._arguments(code, arguments, skip=1 if kind == 'classmethod' else 0)})"
        waiting = "await " if code.co_flags & inspect.CO_COROUTINE else ""
        steps = [*dict.fromkeys(self._imports), f"{RESULT} = {waiting}{call}"]
        entry = (self._names["__position__"] if self._uses_script else 0, steps)
        if entry not in self.found:
            self.found.append(entry)


def _is_import(value: Any) -> bool:
    is_definition = inspect.isclass(value) or inspect.isroutine(value)
    return is_definition and getattr(value, "__module__", "") != codebase.SCRIPT_MODULE
