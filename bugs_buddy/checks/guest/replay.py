"""The job that runs scripts against the codebase, and reports a snapshot of what each step gave.

A search runs `run_script` under a tracer, which counts every Python call made from it as work. Adding a call here
changes how far a search gets, and so can change a grade.
"""

from __future__ import annotations

import ast
import contextlib
import functools
import inspect
import io
import random
import re
import sys
import warnings
from types import CodeType
from typing import Any

from ...languages.python.guest import django_app
from ...sandbox.guest import codebase, determinism
from ...sandbox.guest.tracer import OverBudget
from .messages import Behaviour
from .snapshot.reader import outcome_of
from .snapshot.take import snapshot
from .spying import SPY, Spy

_RESULT = re.compile(r"(_\d+) = ")
_ENTERED = re.compile(r"_\d+ = (_\d+)\.__enter__\(\)")
_EXITED = re.compile(r"(_\d+)\.__exit__\(")
_WRITTEN = re.compile(r"_\d+ = \(?(_\d+)\)?\.write")
_IMMUTABLE = (type(None), bool, int, float, str, bytes)
_ballast: list[bytes] = []


def replay(scripts: list[list[str]], seed: int, heap_seed: int) -> list[Behaviour]:
    """Runs each script. Each value of `heap_seed` puts the codebase's classes and objects at other addresses."""
    if heap_seed:
        _scatter(random.Random(heap_seed))
    warnings.simplefilter("ignore")
    determinism.stop_clocks()
    results = []
    for script in scripts:
        determinism.restart(seed)  # A script gets the same random numbers wherever it comes in the list.
        results.append(Behaviour(**run_script(script, new_names())))
    return results


def _scatter(rng: random.Random) -> None:
    """Leaves holes of every size, in no order, for what is made next to fall into."""
    _ballast.extend(bytes(rng.randrange(most)) for most in (100, 500, 4000) for _ in range(1000))
    rng.shuffle(_ballast)
    del _ballast[::2]


def new_names() -> dict[str, Any]:
    django_app.prepare()
    return {"__name__": codebase.SCRIPT_MODULE, SPY: Spy}


def run_script(script: list[str], names: dict[str, Any], *, with_state: bool = True) -> dict[str, Any]:
    """Runs the steps among `names`. Returns what each gave and printed, and the results' final state."""
    steps, printed, entered, streams = [], [], list[str](), (sys.stdout, sys.stderr)
    try:  # Not contextlib's redirections: a search runs this under a tracer, where each call is slow.
        for position, step in enumerate(script):
            names["__position__"] = position
            sys.stdout, sys.stderr = (output := io.StringIO()), io.StringIO()
            steps.append(_step(step, names, entered))
            printed.append((text := output.getvalue()) and snapshot(text))
        sys.stdout, sys.stderr = io.StringIO(), io.StringIO()
        names["__position__"] = len(script)
        state = _state(names) if with_state else {}
    finally:
        if sys.getprofile():  # A spy that was never stopped.
            sys.setprofile(None)
        try:
            _leave(entered, names)
        finally:
            sys.stdout, sys.stderr = streams
    return {"steps": steps, "printed": printed, "state": state}


def _state(names: dict[str, Any]) -> dict[str, Any]:
    """Reads each result again, thoroughly. Numbers are left out, so that Python's own will do for NumPy's."""
    found = {
        name: snapshot(value, thorough=True)
        for name, value in list(names.items())
        if name[1:].isdigit() and name[0] == "_" and type(value) not in _IMMUTABLE
    }
    return {name: data for name, data in found.items() if type(data) is list and data[0] != "scalar"}


def _step(step: str, names: dict[str, Any], entered: list[str]) -> Any:
    try:
        code = _compiled(step)
        if found := _EXITED.match(step):
            entered[:] = [name for name in entered if name != found[1]]
        pending = eval(code, names)
        if code.co_flags & inspect.CO_COROUTINE:
            _loop().run_until_complete(pending)
        if found := _ENTERED.fullmatch(step):
            entered.append(found[1])
        if (found := _WRITTEN.match(step)) and isinstance(file := names.get(found[1]), io.IOBase):
            file.flush()  # The test may have let go of the file, which closed it. A script holds on.
    except (OverBudget, MemoryError):
        raise
    except BaseException as error:
        return outcome_of(error)
    found = _RESULT.match(step.rpartition("\n")[2])
    return ["gave", snapshot(names.get(found[1])) if found else None]


def _leave(entered: list[str], names: dict[str, Any]) -> None:
    """Exits the contexts that are still open, so that a script that was cut short leaves no mocks for the next."""
    for name in reversed(entered):
        with contextlib.suppress(Exception):
            names[name].__exit__(None, None, None)


@functools.cache
def _compiled(step: str) -> CodeType:
    code: CodeType = compile(step, codebase.SCRIPT_FILE, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    return code


_loop = functools.cache(determinism.SkippingLoop)
