"""Imports a module of an application after the set-up that its tests would do, and explains a failure to."""

from __future__ import annotations

import ast
import builtins
import contextlib
import functools
import importlib
import io
import os
import re
import sys
import traceback
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

from ....sandbox.guest import codebase
from . import django_app

FIXTURES = "BUGS_BUDDY_FIXTURES"
"""If the project's conftest does more than set variables, this one holds the arguments with which pytest loads it."""
_ABOUT_SETTINGS = re.compile(r"environ|\benv\b|setting|config|Error: '[A-Z\d_]+'$", re.I)


def imported(name: str) -> ModuleType:
    with writing_to_scratch():
        _set_up()
        try:
            module = importlib.import_module(name)
        except (ImportError, AttributeError) as error:
            if "circular import" not in str(error):
                raise
            # Such a cycle often works from its other end, which is where the application starts.
            importlib.import_module([*traceback.walk_tb(error.__traceback__)][-1][0].f_globals["__name__"])
            module = importlib.import_module(name)
        if (flask := sys.modules.get("flask")) and not codebase.file_of("flask"):
            with contextlib.suppress(Exception):
                _enter_a_request(flask)
    return module


def _enter_a_request(flask: Any) -> None:
    """Makes `current_app` and `request` usable. The application is the tests' own, or else the first that is found."""
    if flask.has_request_context():
        return
    names = [vars(module) for name, module in list(sys.modules.items()) if codebase.file_of(name)]
    made = [each for held in names for each in held.values() if issubclass(type(each), flask.Flask)]
    apps = [flask.current_app._get_current_object()] if flask.has_app_context() else made
    app = apps[0] if apps else next(each["create_app"] for each in names if "create_app" in each)()
    app.test_request_context().push()


@functools.cache
def _set_up() -> None:
    django_app.prepare()
    if FIXTURES in codebase.environment and not django_app.settings_in_use():
        with codebase.tools_importable():
            from .suite import enter_empty_test
        with contextlib.suppress(Exception):  # If the project's code is at fault, importing it will say so.
            enter_empty_test(ast.literal_eval(codebase.environment[FIXTURES]))


def cause_and_cure(error: BaseException) -> str:
    """Says why an import failed, and what a developer can do about it."""
    if django_app.failure and type(error).__module__.startswith("django."):  # It only says that Django has not started.
        error = django_app.failure
    places = [(codebase.relative(frame.f_code.co_filename), n) for frame, n in traceback.walk_tb(error.__traceback__)]
    place = next((f" ({path}:{line})" for path, line in reversed(places) if path), "")
    cause = codebase.describe(error).rstrip(".")
    if type(error).__module__.startswith("pydantic") and hasattr(error, "errors"):  # Its own text is long.
        faults = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
        cause = f"The settings are not valid. {'; '.join(faults)}"
    if isinstance(error, ModuleNotFoundError) and not codebase.file_of((error.name or "").partition(".")[0]):
        return f"{cause}. Install it for {sys.executable}, or set sandbox.python to a Python that has it."
    if type(error).__module__.startswith("django.") and not django_app.settings_in_use():
        cure = "Give DJANGO_SETTINGS_MODULE under sandbox.environment in .debugger.yaml."
    elif isinstance(error, OSError) or "OperationalError" in cause:
        cure = (
            "The sandbox has no network, no other process and only the project's files, less hidden ones such as "
            ".env. Do that work in a function, or have conftest.py replace it."
        )
    elif _ABOUT_SETTINGS.search(cause) or "environ" in traceback.format_tb(error.__traceback__)[-1]:
        cure = (
            "The sandbox has neither your environment variables nor .env. Give values that are fit for tests in "
            "conftest.py, or under sandbox.environment in .debugger.yaml."
        )
    else:
        cure = "Mend that, or do any set-up that it needs in conftest.py."
    return f"{cause}{place}. {cure}"


@contextlib.contextmanager
def writing_to_scratch() -> Iterator[None]:
    """Lets a module make its log, its folders and its SQLite file as it loads, though the codebase is read-only."""
    places = [(builtins, "open"), (io, "open"), (os, "mkdir")]
    with contextlib.suppress(ImportError):
        places += [(importlib.import_module(name), "connect") for name in ("sqlite3", "sqlite3.dbapi2")]
    originals = [(module, name, getattr(module, name)) for module, name in places]
    for module, name, function in originals:
        setattr(module, name, functools.partial(_here_or_in_scratch, function))
    try:
        yield
    finally:
        for module, name, function in originals:
            setattr(module, name, function)


def _here_or_in_scratch(function: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
    try:
        return function(*args, **options)
    except Exception as error:
        mode = args[1] if len(args) > 1 else options.get("mode", "r")
        only_reads = function.__name__ == "open" and set(mode).isdisjoint("wax")
        if only_reads or isinstance(error, FileExistsError) or not (args and isinstance(args[0], str | os.PathLike)):
            raise
        return function(os.path.join(codebase.scratch, re.sub(r"\W", "_", str(args[0]))[-200:]), *args[1:], **options)
