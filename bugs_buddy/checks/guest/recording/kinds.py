"""Tells apart the functions and objects that the recorder treats in a way of their own."""

from __future__ import annotations

import inspect
import re
import subprocess
import threading
from types import MethodType
from typing import Any

from ..snapshot import applications
from ..to_source import Library

# Their results show private state, or depend on the scheduler.
_LEFT_OUT_MODULES = ("pickle", "_pickle", "inspect", "sys", "gc", "concurrent", "multiprocessing", "subprocess")
_LEFT_OUT = (id, hash, getattr, threading.Thread, threading.Timer)
# A script makes its own temporary folders.
_MAKES_A_FOLDER = ("mkdtemp", "TemporaryDirectory", "isolated_filesystem")
_FOR_TESTS = re.compile(r"(^|\.)_*(test(s|ing)?|test(ing)?_?(utils?|helpers?|tools))(\.|$)")
_ASSERTION = re.compile(r"_*assert", re.IGNORECASE)
_NOT_IN_AN_ANSWER = ("request", "url", "history", "cookies", "context", "templates", "return_value")


def module_of(function: Any) -> str:
    named = inspect.isroutine(function) or inspect.isclass(function)
    function = function.__func__ if type(function) is MethodType else function
    return str(getattr(function if named else type(function), "__module__", ""))


def is_left_out(function: Any) -> bool:
    if any(function is each for each in _LEFT_OUT) or module_of(function).partition(".")[0] in _LEFT_OUT_MODULES:
        return True
    return _name_of(function) in _MAKES_A_FOLDER


def is_test_helper(function: Any, library: Library) -> bool:
    """Says whether a function is there to check results, as those in `numpy.testing` are. A user would not call it."""
    if not inspect.isroutine(function):
        return False
    module, asserts = module_of(function), bool(_ASSERTION.match(_name_of(function)))
    if _FOR_TESTS.search(module):  # A class there may be a test client, which is how the library is reached.
        return asserts or not inspect.ismethod(function)
    return asserts and not library.has_module(module)


def starts_a_process(function: Any) -> bool:
    return any(function is getattr(subprocess, name) for name in ("run", "call", "check_call", "check_output"))


def is_async_sleep(function: Any) -> bool:
    return _name_of(function) == "sleep" and module_of(function).startswith(("asyncio.", "anyio"))


def is_client(value: Any) -> bool:
    return applications.is_one_of(value, applications.CLIENTS)


def is_in_answer(subject: Any, attribute: str) -> bool:
    """Says whether this is part of a response or of a command's result, whose snapshot has all that should count."""
    return attribute not in _NOT_IN_AN_ANSWER and applications.is_one_of(subject, applications.ANSWERS)


def _name_of(function: Any) -> str:
    return str(getattr(function, "__name__", "")) if inspect.isroutine(function) or inspect.isclass(function) else ""
