"""The job that runs scripts against the codebase, and reports what each step gave as plain data."""

from __future__ import annotations

import ast
import collections
import contextlib
import functools
import importlib
import inspect
import io
import json
import re
import time
import warnings
import zlib
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any

from . import chance, codebase
from .direct_calls import DirectCalls
from .meter import Meter, OverBudget, backstop
from .plain import outcome_of, plain

_RESULT = re.compile(r"(_\d+) = ")
_ENTERED = re.compile(r"_\d+ = (_\d+)\.__enter__\(\)")
_EXITED = re.compile(r"(_\d+)\.__exit__\(")
_WRITTEN = re.compile(r"_\d+ = \(?(_\d+)\)?\.write")
_MOST_LINES = 30_000
_MOST_CPU_SECONDS, _MOST_SECONDS = 0.25, 2
_MOST_FRAMES_MEASURED, _LARGEST_MEASURED = 4, 1e9
_IMMUTABLE = (type(None), bool, int, float, str, bytes)


def replay(scripts: list[list[str]], seed: int, survey: dict[str, Any] | None) -> list[dict[str, Any]]:
    """A `survey` names the faulty scope, and asks how each script gets there and at what cost."""
    warnings.simplefilter("ignore")
    chance.stop_clocks()
    for module in (survey or {}).get("modules", ()):
        importlib.import_module(module)  # Or the first script would be charged for it.
    results = []
    for script in scripts:
        chance.restart(seed)  # A script gets the same luck wherever it comes in the list.
        names: dict[str, Any] = {"__name__": codebase.SCRIPT_MODULE}
        results.append(_survey(script, names, survey) if survey else _run(script, names))
    return results


def _survey(script: list[str], names: dict[str, Any], survey: dict[str, Any]) -> dict[str, Any]:
    calls = DirectCalls(survey["sources"], survey["function"], names) if survey["function"] else None
    spans, frames = survey["spans"], collections.deque[FrameType](maxlen=_MOST_FRAMES_MEASURED)

    def notice(frame: FrameType) -> None:
        if calls:
            calls.record(frame)
        if _within(spans, codebase.relative(frame.f_code.co_filename), frame.f_code.co_firstlineno):
            frames.append(frame)

    meter = Meter(_MOST_LINES, notice)
    began = time.thread_time()
    try:
        with backstop(_MOST_CPU_SECONDS, _MOST_SECONDS), meter:
            result = _run(script, names)
    except (OverBudget, MemoryError):
        return {"steps": [], "printed": [], "state": {}, "too_costly": True, "cost": _MOST_LINES}
    route = [arc for arc in meter.arcs if _within(spans, arc[0], arc[2])]
    return {
        **result,
        "route": zlib.crc32(repr(sorted(route)).encode()) if route else None,
        "sizes": sorted({size for frame in frames for size in _sizes(frame)}),
        "seconds": time.thread_time() - began,
        "calls": calls.found if calls else [],
        "cost": meter.count + len(json.dumps(result)) // 2,  # Reading a large result takes time too.
    }


def _within(spans: list[Any], path: str | None, line: int) -> bool:
    return any(path == each and first <= line <= last for each, first, last in spans)


def _sizes(frame: FrameType) -> Iterator[str]:
    """Roughly how large each of a finished call's numbers and collections was, and the line where it left."""
    for name, value in frame.f_locals.items():
        size = len(value) if type(value) in (str, bytes, list, tuple, dict, set) else value
        if type(size) in (int, float) and abs(size) < _LARGEST_MEASURED:
            yield f"{frame.f_lineno} {name} {'-' * (size < 0)}{int(abs(size)).bit_length()}"


def _run(script: list[str], names: dict[str, Any]) -> dict[str, Any]:
    steps, printed = [], []
    with contextlib.ExitStack() as cleanup:
        entered: list[str] = []
        cleanup.callback(_leave, entered, names)
        for position, step in enumerate(script):
            names["__position__"] = position
            with contextlib.redirect_stdout(io.StringIO()) as output, contextlib.redirect_stderr(io.StringIO()):
                steps.append(_step(step, names, entered))
            printed.append(plain(output.getvalue()))
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            names["__position__"] = len(script)
            state = {
                name: plain(value, thorough=True)
                for name, value in list(names.items())
                if name[1:].isdigit() and name[0] == "_" and type(value) not in _IMMUTABLE
            }
    return {"steps": steps, "printed": printed, "state": state}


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
    return ["gave", plain(names.get(found[1])) if found else None]


def _leave(entered: list[str], names: dict[str, Any]) -> None:
    """A script that was cut short must not leave its mocks for the next."""
    for name in reversed(entered):
        with contextlib.suppress(Exception):
            names[name].__exit__(None, None, None)


@functools.cache
def _compiled(step: str) -> CodeType:
    code: CodeType = compile(step, codebase.SCRIPT_FILE, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    return code


_loop = functools.cache(chance.SkippingLoop)
