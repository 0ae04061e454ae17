"""Runs the codebase's own commands in this process, in place of the child that `subprocess.run` would start.

A child would import the files on disk. It would miss a mutant that is only in memory, and no tracer would see it.
"""

from __future__ import annotations

import contextlib
import functools
import importlib.machinery
import importlib.util
import io
import logging
import os
import pkgutil
import re
import runpy
import shlex
import subprocess
import sys
import types
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, NoReturn

from ...languages.python.guest.swapping import forget_codebase, loaded_modules
from ...sandbox.guest import codebase
from .surroundings import settings_restored

run_as_main: set[str] = set()
"""The files that have been run as `__main__`. Each run defines their functions anew, so none can be swapped."""
_PYTHON = re.compile(r"python[\d.]*")
_SHELL_SYNTAX = re.compile(r"[|&;<>$`*?(\n]")
_STREAMS = (None, subprocess.PIPE, subprocess.STDOUT, subprocess.DEVNULL)
_run, _call = subprocess.run, subprocess.call
_imports_afresh = True


class Command(NamedTuple):
    kind: Literal["module", "file", "installed"]
    name: str
    """The module's name, the file's path in the codebase, or the name of a command that installing it would make."""
    arguments: list[str]


def run_in_process(*, afresh: bool = True) -> None:
    """From now on, runs the codebase's commands here. With `afresh` each imports its modules anew, as a child does."""
    global _imports_afresh
    _imports_afresh = afresh
    vars(subprocess).update(run=_run_here, call=_call_here)


def command_in(args: Any, options: dict[str, Any]) -> Command | None:
    """Reads the arguments of `subprocess.run`. Returns None unless they start one of the codebase's commands."""
    try:
        if options.get("shell"):
            args = shlex.split(args) if isinstance(args, str) and not _SHELL_SYNTAX.search(args) else []
        program, *words = map(os.fsdecode, args if isinstance(args, list | tuple) else [args])
    except (TypeError, ValueError):
        return None
    if (name := os.path.basename(program)) in codebase.commands:
        return Command("installed", name, words)
    if program != sys.executable and not _PYTHON.fullmatch(name):
        return None
    while words and re.fullmatch(r"-[uBbEsq]+|-[WX].*", words[0]):
        del words[: 2 if words[0] in ("-W", "-X") else 1]
    if len(words) > 1 and words[0] == "-m":
        return Command("module", words[1], words[2:]) if _is_own(words[1].partition(".")[0]) else None
    file = os.path.abspath(os.path.join(options.get("cwd") or "", words[0])) if words else ""
    path = codebase.relative(file)
    return Command("file", path, words[1:]) if path and path.endswith(".py") and os.path.isfile(file) else None


def _is_own(package: str) -> bool:
    spec = importlib.util.find_spec(package) if package.isidentifier() and package != "__main__" else None
    return bool(spec and any(map(codebase.relative, [spec.origin or "", *(spec.submodule_search_locations or ())])))


@functools.wraps(_call)
def _call_here(args: Any, *rest: Any, **options: Any) -> Any:
    return _run_here(args, **options).returncode if command_in(args, options) else _call(args, *rest, **options)


@functools.wraps(_run)
def _run_here(args: Any, *rest: Any, **options: Any) -> subprocess.CompletedProcess[Any]:
    command = command_in(args, options)
    if not command or rest or any(options.get(name) not in _STREAMS for name in ("stdin", "stdout", "stderr")):
        return _run(args, *rest, **options)
    if options.get("capture_output"):
        options |= {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    given, encoding = options.get("input") or b"", options.get("encoding") or "utf-8"
    stdout = _Output()
    stderr = stdout if options.get("stderr") == subprocess.STDOUT else _Output()
    with _as_a_child(options.get("cwd"), options.get("env")):
        sys.stdin = io.TextIOWrapper(io.BytesIO(given.encode(encoding) if isinstance(given, str) else given), "utf-8")
        sys.stdout, sys.stderr = (io.TextIOWrapper(each, "utf-8", write_through=True) for each in (stdout, stderr))
        status = _exit_status(command)
    done = subprocess.CompletedProcess[Any](args, status)
    is_text = any(options.get(name) for name in ("text", "universal_newlines", "encoding", "errors"))
    for name, output in (("stdout", stdout), ("stderr", stderr)):
        text = output.getvalue().decode(encoding, "replace")
        if options.get(name) == subprocess.PIPE:
            setattr(done, name, text.replace("\r\n", "\n") if is_text else output.getvalue())
        elif options.get(name) is None:
            getattr(sys, name).write(text)
    if options.get("check"):
        done.check_returncode()
    return done


class _Output(io.BytesIO):
    def close(self) -> None:
        """Stays open, since it is read after the command has closed or dropped its stream."""


@contextlib.contextmanager
def _as_a_child(cwd: Any, environment: dict[str, str] | None) -> Iterator[None]:
    with settings_restored(), contextlib.ExitStack() as stack:
        stack.callback(vars(sys).update, stdout=sys.stdout, stderr=sys.stderr, path=list(sys.path))
        stack.callback(sys.modules.update, __main__=sys.modules["__main__"])
        stack.callback(setattr, logging.root, "handlers", logging.root.handlers)
        stack.callback(logging.root.setLevel, logging.root.level)
        logging.root.handlers = []
        stack.callback(vars(os).update, execv=os.execv, execve=os.execve)
        vars(os).update(execv=_become, execve=_become)
        if _imports_afresh:
            stack.callback(sys.modules.update, loaded_modules())
            stack.callback(forget_codebase)
            forget_codebase()
        if environment is not None:
            variables = dict(environment)
            os.environ.clear()
            os.environ.update(variables)
        if cwd is not None:
            os.chdir(cwd)
        yield


def _become(path: Any, args: Any, env: Any = None) -> NoReturn:
    """Stands in for `os.execve`, which would replace the whole run. The command ends as that program does."""
    os.stat(path)  # `execvp` tries each folder on PATH, and a miss must not use up the input.
    done = _run(args, executable=path, env=env, input=sys.stdin.buffer.read(), capture_output=True)
    sys.stdout.buffer.write(done.stdout)
    sys.stderr.buffer.write(done.stderr)
    raise SystemExit(done.returncode)


def _exit_status(command: Command) -> int:
    try:
        result = _start(command)
    except SystemExit as stop:
        result = stop.code
    except MemoryError:
        raise
    except Exception as error:
        sys.stderr.write(codebase.format_traceback(error))
        return 1
    if result is None or isinstance(result, int):
        return (result or 0) % 256
    print(result, file=sys.stderr)
    return 1


def _start(command: Command) -> object:
    sys.argv = [command.name, *command.arguments]
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    if command.kind == "installed":
        return pkgutil.resolve_name(codebase.commands[command.name].partition("[")[0].strip())()
    if command.kind == "module":
        spec = importlib.util.find_spec(command.name)
        if spec and spec.submodule_search_locations is not None:
            spec = importlib.util.find_spec(f"{command.name}.__main__")
        run_as_main.add(codebase.relative(spec.origin or "") or "" if spec else "")
        runpy.run_module(command.name, run_name="__main__", alter_sys=True)
        return None
    run_as_main.add(command.name)
    main.__file__ = os.path.join(codebase.root, command.name)
    sys.path.insert(0, os.path.dirname(main.__file__))
    exec(importlib.machinery.SourceFileLoader("__main__", main.__file__).get_code("__main__") or "", vars(main))
    return None
