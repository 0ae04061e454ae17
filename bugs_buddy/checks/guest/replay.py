"""The job that runs scripts against the codebase, and reports a snapshot of what each step gave.

A search runs `run_script` under a tracer, which counts every Python call made from it as work. Adding a call here
changes how far a search gets, and so can change a grade.
"""

from __future__ import annotations

import ast
import asyncio
import contextlib
import functools
import inspect
import io
import os
import random
import re
import sys
import warnings
from collections.abc import Coroutine
from types import CodeType
from typing import Any

from ...languages.python.guest import django_app
from ...sandbox.guest import codebase, determinism
from ...sandbox.guest.skipping_loop import SkippingLoop
from ...sandbox.guest.tracer import OverBudget
from . import commands, surroundings
from .messages import Behaviour
from .scripts import ENTERED, EXITED, Script, awaits, is_import, parsed
from .snapshot.reader import outcome_of
from .snapshot.take import snapshot
from .spying import SPY, Spy
from .written_files import files_written

_RESULT = re.compile(r"(_\d+) = ")
_REACHING_OUT = re.compile(
    r"await |async |mkdtemp\(|subprocess\.|\.environ\b|\.chdir\(|sys\.(?:argv|stdin)|"
    r"\b(?:Test|Async)?Client\(|\.test_client\(|CliRunner\("
)
_find_reaching_out = functools.lru_cache(2048)(_REACHING_OUT.search)  # A search runs each script many times.
_STUCK_SECONDS = 30 * 24 * 3600
_ABANDONED = "abandoned script"
_WRITTEN = re.compile(r"_\d+ = \(?(_\d+)\)?\.write")
_IMMUTABLE = (type(None), bool, int, float, str, bytes)
_ballast: list[bytes] = []


def replay(scripts: list[list[str]], seed: int, heap_seed: int) -> list[Behaviour]:
    """Runs each script. Each value of `heap_seed` puts the codebase's classes and objects at other addresses."""
    if heap_seed:
        _scatter(random.Random(heap_seed))
    warnings.simplefilter("ignore")
    determinism.stop_clocks()
    commands.run_in_process()
    results = []
    for script in scripts:
        names = new_names()
        if reaches_out(script) or codebase.has_dependencies():
            import_for(script)
        determinism.restart(seed)  # A script gets the same random numbers wherever it comes in the list.
        results.append(Behaviour(**run_script(script, names)))
    return results


def _scatter(rng: random.Random) -> None:
    """Leaves holes of every size, in no order, for what is made next to fall into."""
    _ballast.extend(bytes(rng.randrange(most)) for most in (100, 500, 4000) for _ in range(1000))
    rng.shuffle(_ballast)
    del _ballast[::2]


def new_names() -> dict[str, Any]:
    django_app.prepare()
    return {"__name__": codebase.SCRIPT_MODULE, SPY: Spy}


def reaches_out(script: Script) -> bool:
    """Says whether the script may use files, settings, commands, an event loop or a client's threads."""
    return codebase.is_session or bool(_find_reaching_out("\n".join(script)))


def import_for(script: Script) -> None:
    """Runs the script's imports, so that what they cost and what they set up belongs to no script."""
    for step in filter(is_import, script):
        with contextlib.suppress(Exception, SystemExit):
            eval(_compiled(step), {})


def run_script(
    script: Script, names: dict[str, Any], *, with_state: bool = True, may_await: bool = True
) -> dict[str, Any]:
    """Runs the steps among `names`. Returns what each gave and printed, and the results' final state."""
    behaviour: dict[str, Any] = {}
    if not (codebase.is_session or _find_reaching_out("\n".join(script))):
        try:
            _run(script, names, with_state, behaviour).send(None)
        except StopIteration:
            return behaviour
        finally:
            if codebase.scratch and os.listdir(codebase.scratch):
                surroundings.empty_scratch()
    with surroundings.restored():
        needs_loop = may_await and any(awaits(parsed(step)) for step in script)
        _finish(_run(script, names, with_state, behaviour), needs_loop)
        if with_state:
            behaviour["state"] |= files_written(script, names)
    return behaviour


def _finish(running: Coroutine[Any, Any, None], needs_loop: bool) -> None:
    """Runs all the steps as one task on a loop of their own, as the body of an async test is run."""
    if not needs_loop:
        try:
            running.send(None)
        except StopIteration:
            return
    with asyncio.Runner(loop_factory=SkippingLoop) as runner:
        loop = runner.get_loop()
        if not codebase.is_session:  # Nothing else could wake it, so the loop skips to this if it is stuck.
            loop.call_later(_STUCK_SECONDS, loop.stop)
        task = loop.create_task(running)
        try:  # Another task that exits stops the loop, and leaves this one unfinished.
            with contextlib.suppress(RuntimeError, asyncio.CancelledError, SystemExit, KeyboardInterrupt):
                loop.run_until_complete(task)
        finally:
            task.set_name(_ABANDONED)  # If it is not done, the runner now cancels it.
        if not task.done():
            raise OverBudget
        if not task.cancelled():
            task.result()


async def _run(script: Script, names: dict[str, Any], with_state: bool, behaviour: dict[str, Any]) -> None:
    """Fills in `behaviour`, since a task that cancels itself has no result. Only a step that awaits suspends it."""
    steps, printed, entered, streams = [], [], dict[str, bool](), (sys.stdout, sys.stderr)
    try:  # Not contextlib's redirections: a search runs this under a tracer, where each call is slow.
        for position, step in enumerate(script):
            names["__position__"] = position
            sys.stdout, sys.stderr = (output := io.StringIO()), io.StringIO()
            steps.append(await _step(step, names, entered))
            printed.append((text := "" if output.closed else output.getvalue()) and snapshot(text))
        sys.stdout, sys.stderr = io.StringIO(), io.StringIO()
        names["__position__"] = len(script)
        state = _state(names) if with_state else {}
    finally:
        if sys.getprofile():  # A spy that was never stopped.
            sys.setprofile(None)
        try:
            if entered:
                await _leave(entered, names)
        finally:
            sys.stdout, sys.stderr = streams
    behaviour.update(steps=steps, printed=printed, state=state)


def _state(names: dict[str, Any]) -> dict[str, Any]:
    """Reads each result again, thoroughly. Numbers are left out, so that Python's own will do for NumPy's."""
    found = {
        name: snapshot(value, thorough=True)
        for name, value in list(names.items())
        if name[1:].isdigit() and name[0] == "_" and type(value) not in _IMMUTABLE
    }
    return {name: data for name, data in found.items() if type(data) is list and data[0] != "scalar"}


async def _step(step: str, names: dict[str, Any], entered: dict[str, bool]) -> Any:
    try:
        code = _compiled(step)
        if found := EXITED.match(step):
            entered.pop(found[1], None)
        pending = eval(code, names)
        if code.co_flags & inspect.CO_COROUTINE:
            await pending
        if found := ENTERED.fullmatch(step):
            entered[found[3]] = bool(found[2])
        if (found := _WRITTEN.match(step)) and isinstance(file := names.get(found[1]), io.IOBase):
            file.flush()  # The test may have let go of the file, which closed it. A script holds on.
    except (OverBudget, MemoryError):
        raise
    except SystemExit as stop:
        return ["raised", f"SystemExit({stop.code or 0 if isinstance(stop.code, int | None) else 1:d})"]
    except BaseException as error:
        if isinstance(error, asyncio.CancelledError) and _is_abandoned():
            raise
        return outcome_of(error)
    found = _RESULT.match(step.rpartition("\n")[2])
    return ["gave", snapshot(names.get(found[1])) if found else None]


def _is_abandoned() -> bool:
    """Says whether the script has been given up on. A timeout or a cancel scope of its own cancels only a step."""
    with contextlib.suppress(RuntimeError):
        return bool((task := asyncio.current_task()) and task.get_name() == _ABANDONED)
    return False


async def _leave(entered: dict[str, bool], names: dict[str, Any]) -> None:
    """Exits the contexts that are still open, so that a script that was cut short leaves no mocks for the next."""
    for name, is_async in reversed(entered.items()):
        with contextlib.suppress(Exception, SystemExit, asyncio.CancelledError, BaseExceptionGroup):
            if is_async:
                await names[name].__aexit__(None, None, None)
            else:
                names[name].__exit__(None, None, None)


@functools.cache
def _compiled(step: str) -> CodeType:
    code: CodeType = compile(step, codebase.SCRIPT_FILE, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    return code
