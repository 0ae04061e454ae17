"""Pins randomness and the clock, so that a run gives the same bytes each time.

Every Python that a session starts imports this, so it imports little.
"""

from __future__ import annotations

import contextlib
import ctypes
import datetime
import gc
import os
import random
import sys
import time
from collections.abc import Callable, Iterator
from types import MethodType, ModuleType
from typing import Any

_TICK_NS = 1001  # Each reading moves the clock, so that a loop that waits for it ends.
_real_monotonic, _real_sleep, _real_seed = time.monotonic, time.sleep, random.Random.seed


class _Clock:
    epoch_ns = now_ns = 0
    tick_ns = _TICK_NS
    elsewhen: Callable[[], int] | None = None
    """Gives the time of day while time-machine has moved it."""

    def read_ns(self) -> int:
        self.now_ns += self.tick_ns
        return self.now_ns

    def read(self) -> float:
        return self.read_ns() / 1e9

    def time_ns(self) -> int:
        self.now_ns += self.tick_ns
        return self.elsewhen() if self.elsewhen else self.now_ns

    def time(self) -> float:
        return self.time_ns() / 1e9

    def skip(self, seconds: float) -> None:
        _real_sleep(min(seconds, 0))  # Keeps its complaints about bad arguments, and lets other threads run.
        self.now_ns += int(seconds * 1e9)

    def sleep(self, seconds: float) -> None:
        _real_sleep(seconds)
        self.now_ns += int(seconds * 1e9)


class _TimeMachine(ModuleType):
    """Stands in for time-machine's compiled part, which would write over the pinned functions as if they were C."""

    def patch(self) -> None:
        names = vars(sys.modules["time_machine"])
        travellers = names["traveller_stack" if "traveller_stack" in names else "coordinates_stack"]
        clock.elsewhen = lambda: travellers[-1].time_ns() if travellers else clock.now_ns

    def unpatch(self) -> None:
        clock.elsewhen = None

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if not name.startswith("original_"):
            raise AttributeError(name)
        function = getattr(datetime.datetime if name.endswith("now") else time, name.removeprefix("original_"))

        def at_home(*args: Any, **options: Any) -> Any:
            elsewhen, clock.elsewhen = clock.elsewhen, None
            try:
                return function(*args, **options)
            finally:
                clock.elsewhen = elsewhen

        return at_home


clock, _time_machine = _Clock(), _TimeMachine("_time_machine")
_entropy = random.Random(0)


def pin(seed: int, epoch_ns: int | None) -> None:
    """Starts randomness from `seed` and the clock from `epoch_ns`. With None, the clock stays real."""
    random.Random.seed = _seed_from_entropy  # type: ignore[method-assign]
    vars(random)["seed"] = MethodType(_seed_from_entropy, vars(random)["_inst"])  # It was bound to the real one.
    vars(os)["urandom"] = vars(random)["_urandom"] = _entropy.randbytes
    clock.epoch_ns = epoch_ns or 0
    restart(seed)
    if epoch_ns is None:
        return
    sys.modules["_time_machine"] = _time_machine
    vars(time).update(time=clock.time, time_ns=clock.time_ns, sleep=clock.sleep)
    for name in ("localtime", "gmtime", "ctime"):
        setattr(time, name, _defaulting_to_now(getattr(time, name)))
    strftime = time.strftime
    vars(time)["strftime"] = MethodType(lambda _, form, moment=None: strftime(form, moment or time.localtime()), time)
    _override(datetime.datetime, "now", lambda cls, tz=None: cls.fromtimestamp(clock.time(), tz))
    _override(datetime.datetime, "utcnow", lambda cls: cls.now(datetime.UTC).replace(tzinfo=None))
    _override(datetime.date, "today", lambda cls: cls.fromtimestamp(clock.time()))


def stop_clocks(*, ticking: bool = False) -> None:
    """Pins every clock, and makes sleep take no time. Unless `ticking`, reading the clock does not move it."""
    import asyncio

    clock.tick_ns = _TICK_NS if ticking else 0
    for name in ("monotonic", "perf_counter", "process_time"):
        vars(time).update({name: clock.read, f"{name}_ns": clock.read_ns})
    vars(time)["sleep"] = clock.skip
    asyncio.BaseEventLoop.time = lambda self: _real_monotonic()  # type: ignore[method-assign]


def reseed(seed: int) -> None:
    """Starts randomness again from `seed`, and leaves the clock where it is."""
    restart(seed, clock.now_ns - clock.epoch_ns)


def restart(seed: int, later_ns: int = 0) -> None:
    random.seed(seed)
    _entropy.seed(seed + (1 << 64))
    if "numpy.random.mtrand" in sys.modules:
        sys.modules["numpy.random.mtrand"].seed(seed % (1 << 32))
    clock.now_ns = clock.epoch_ns + later_ns


def skip(seconds: float) -> None:
    """Moves the pinned clock as a sleep would, without waiting."""
    clock.now_ns += int(seconds * 1e9)


def now() -> float:
    """Reads the pinned clock, without moving it."""
    return clock.now_ns / 1e9


def state() -> object:
    """Returns a value that changes whenever randomness or the clock is used."""
    return random.getstate(), _entropy.getstate(), clock.now_ns


@contextlib.contextmanager
def undisturbed() -> Iterator[None]:
    """Puts randomness and the clock back afterwards."""
    numbers, entropy, now_ns = random.getstate(), _entropy.getstate(), clock.now_ns
    try:
        yield
    finally:
        random.setstate(numbers)
        _entropy.setstate(entropy)
        clock.now_ns = now_ns


def _seed_from_entropy(self: random.Random, a: Any = None, version: int = 2) -> None:
    _real_seed(self, _entropy.getrandbits(64) if a is None else a, version)


def _defaulting_to_now(convert: Any) -> Any:
    """Like the built-in function that it replaces, the result takes no `self` if it is put in a class."""
    return MethodType(lambda _, seconds=None: convert(clock.time() if seconds is None else seconds), time)


def _override(builtin: type, name: str, method: Any) -> None:
    """Patches a built-in class that reads the clock in C. A subclass would show in `repr` and `type`."""
    method.__name__ = name
    gc.get_referents(builtin.__dict__)[0][name] = classmethod(method)
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(builtin))
