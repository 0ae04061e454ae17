"""The job that runs a witness. A witness may see what the code does, but not how it is written."""

from __future__ import annotations

import ast
import base64
import builtins
import dis
import inspect
import os
import sys
import traceback
import unittest
from collections.abc import Callable, Collection
from pathlib import Path
from types import FrameType
from typing import Any

from ...languages.python.guest.signatures import signature_of
from ...languages.python.guest.snippet import execute
from ...sandbox.guest import codebase, determinism
from .child_builds import share_builds
from .messages import WitnessResult
from .pytest_runs import SOCKET_EVENTS, failure_in

REACHED_HOOK, LOOP_HOOK = "__scope_reached__", "__loop_turned__"
_FILENAME = "<witness>"
_MOST_TURNS = 2_000_000
_CODE_ATTRIBUTES = {"__code__", "f_code", "gi_code", "cr_code", "ag_code"}
_INSPECTING_EVENTS = ("gc.get_", "ctypes.", "sys.settrace", "sys.setprofile", "sys._current_", "sys.monitoring")
_LOAD_ATTR = dis.opmap["LOAD_ATTR"]


class EndlessLoop(BaseException):
    """Stops a loop. It is not an Exception, so that the loop's own handlers let it pass."""


def run_witness(code: str, builds: dict[str, str], pytest_module: tuple[list[str], str] | None = None) -> WitnessResult:
    """Runs a witness. `builds` holds compiled modules to import in place of the files of those names."""
    reached, refused, ran_text, used_sockets = [False], [False], [False], [False]
    turns = iter(range(_MOST_TURNS))

    def loop_turned() -> None:
        if next(turns, None) is None:
            raise EndlessLoop(f"a loop turned {_MOST_TURNS:,} times")

    vars(builtins).update({REACHED_HOOK: lambda: reached.__setitem__(0, True), LOOP_HOOK: loop_turned})
    reached_by_child = _install(builds)
    if builds:
        sys.addaudithook(_guard(set(builds), pytest_module[1] if pytest_module else "", refused, used_sockets))
    else:
        sys.addaudithook(_noticing_text_run(ran_text))
    builds.clear()
    if pytest_module:  # It gets the clocks that the project's tests are known to pass with.
        if isinstance(error := failure_in(*pytest_module), MemoryError):
            raise error
    else:
        determinism.stop_clocks(ticking=True)
        error = _failure(code)
    caught = error.__context__ if isinstance(error, AssertionError) else None
    return WitnessResult(
        error=None if error is None else codebase.describe(error),
        caught=None if caught is None else codebase.describe(caught),
        reached=reached[0] or bool(reached_by_child and reached_by_child.exists()),
        refused=refused[0],
        ran_text=ran_text[0],
        used_sockets=used_sockets[0],
    )


def _install(builds: dict[str, str]) -> Path | None:
    """Has the builds imported. In a session, it returns a file that will exist once a child process gets to the bug."""
    codes = {path: base64.b64decode(build) for path, build in builds.items()}
    for path, code in codes.items():
        codebase.replace_code(path, code)
    return share_builds(codes, REACHED_HOOK, LOOP_HOOK, _MOST_TURNS) if codes and codebase.is_session else None


def run_uncalled_tests(code: str, names: dict[str, Any]) -> None:
    """Calls the tests that a witness defines. One written for pytest would otherwise pass without running."""
    tree = ast.parse(code)
    used = {getattr(node, "id", None) or getattr(node, "attr", None) for node in ast.walk(tree)}
    defined = [node.name for node in tree.body if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    for name, test in ((name, names.get(name)) for name in defined if name not in used):
        if inspect.isfunction(test) and name.startswith("test"):
            if signature_of(test).parameters:
                raise TypeError(f"{name} takes arguments, and a witness has no fixtures")
            test()
        elif isinstance(test, type) and issubclass(test, unittest.TestCase) and "main" not in used:
            unittest.defaultTestLoader.loadTestsFromTestCase(test).debug()
        elif isinstance(test, type) and name.startswith("Test") and not issubclass(test, unittest.TestCase):
            for method in (each for each in vars(test) if each.startswith("test")):
                getattr(test(), method)()


def _failure(code: str) -> BaseException | None:
    try:
        run_uncalled_tests(code, execute(code, _FILENAME))
    except MemoryError:
        raise
    except SystemExit as stop:
        by_codebase = any(codebase.relative(frame.filename) for frame in traceback.extract_tb(stop.__traceback__))
        return stop if stop.code or by_codebase else None
    except BaseException as error:
        return error
    return None


def _noticing_text_run(ran_text: list[bool]) -> Callable[[str, tuple[Any, ...]], None]:
    """Returns an audit hook that notices when the codebase makes code from text or bytes, in whatever way."""

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event not in ("compile", "marshal.loads", "code.__new__"):
            return
        filename = str(arguments[1]) if event == "compile" else ""
        is_data = bool(codebase.relative(filename)) and not filename.endswith(".py")
        is_ours = bool(codebase.relative(sys._getframe(1).f_code.co_filename))
        ran_text[0] |= is_ours or is_data or filename.startswith(codebase.scratch)

    return hook


def _guard(
    hidden: Collection[str], own_path: str, refused: list[bool], used_sockets: list[bool]
) -> Callable[[str, tuple[Any, ...]], None]:
    """Returns an audit hook that keeps the hidden files' code objects from being read.

    It refuses alike in every build, so a witness that depends on them fails on the reference too.
    """
    busy = False

    def is_hidden(owner: Any, attribute: str) -> bool:
        return codebase.relative(getattr(owner, attribute).co_filename) in hidden

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        nonlocal busy
        if busy:
            return
        busy = True
        try:
            if event == "object.__getattr__" and arguments[1] in _CODE_ATTRIBUTES:
                refuse = is_hidden(*arguments) and not _is_ordinary_use(sys._getframe(1), own_path)
            elif event == "open":
                path = os.path.abspath(arguments[0]) if isinstance(arguments[0], str | os.PathLike) else ""
                refused[0] |= codebase.relative(path) in hidden and sys._getframe(1).f_globals["__name__"] != "tokenize"
                refuse = False  # The file is blank.
            else:
                used_sockets[0] |= event in SOCKET_EVENTS
                refuse = event.startswith(_INSPECTING_EVENTS)
        finally:
            busy = False
        if refuse:
            refused[0] = True
            raise AttributeError("a witness cannot read source or code objects")

    return hook


def _is_ordinary_use(frame: FrameType, own_path: str) -> bool:
    """Libraries read code objects for signatures and log lines. They name the attribute, where `getattr` doesn't."""
    filename = frame.f_code.co_filename
    if filename == inspect.__file__ and frame.f_code.co_name.startswith("_signature"):
        return True
    on_disk = os.path.isabs(filename) and os.path.exists(filename) and codebase.relative(filename) != own_path
    return on_disk and filename != dis.__file__ and frame.f_code.co_code[frame.f_lasti] == _LOAD_ATTR
