"""Runs scripts on a budget, and notes how they pass through the part of the codebase under study."""

from __future__ import annotations

import collections
import contextlib
import importlib
import marshal
import math
import os
import signal
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

from ...languages.python.guest import django_app
from ...sandbox.guest import codebase, determinism
from ...sandbox.guest.folders import GUEST_FOLDERS
from ...sandbox.guest.tracer import OverBudget, TraceFunction, Tracer, backstop, following_threads
from . import commands
from .collecting import Collector
from .comparison import behaves_alike
from .direct_calls import DirectCalls
from .input_classes import InputClass, input_classes_of
from .messages import Behaviour, Function, Watched
from .probes import ComparisonProbe, Site
from .replay import import_for, new_names, reaches_out, run_script
from .scripts import Script, Span
from .snapshot import take

MOST_LINES = 30_000
_QUICK_CPU_SECONDS, _MOST_CPU_SECONDS, _MOST_SECONDS = 0.012, 0.25, 2
_FATAL_CPU_SECONDS = 1  # A loop in C stops for no signal but one that ends the process.
_PATIENCE = 8  # A script that may use a framework gets this many times as long, since one does much on first use.
WORK_A_STEP, _WORK_A_CALL_OUTSIDE = 100, 3
_WORK_A_CALL_BESIDE_THREADS = 12  # It stands for a framework's calls on those threads too, which can't be counted.
# A varied script's calls to dependencies may take this much work, or else this many times what is usual.
_MOST_WORK_OUTSIDE, _TIMES_THE_USUAL = 300_000, 5
_MOST_WORK_OUTSIDE_IF_QUICK = 15_000
_MOST_RETURNS_READ = 48
_MOST_FRAMES_MEASURED, _MOST_CALLS_MEASURED, _LARGEST_MEASURED = 4, 16, 1e9
Describe = Callable[[FrameType], Iterable[tuple[object, ...]]]


@dataclass
class Trial:
    """One run of a script, with what was seen during it."""

    behaviour: dict[str, Any] | None = None
    """None if it went over its budget."""
    packed: bytes = b""
    """The behaviour as bytes, for a quick comparison that tells 1 from 1.0."""
    names: dict[str, Any] = field(default_factory=dict)
    cost: int = MOST_LINES
    work_in_dependencies: int = 0
    """The work of its calls outside the codebase, if that has dependencies."""
    arcs: set[tuple[int, int]] = field(default_factory=set)
    signals: set[str] = field(default_factory=set)
    """The rough sizes of variables and gaps, each after its line. A new one makes a script worth keeping."""
    input_classes: set[InputClass] = field(default_factory=set)
    """Those that hold in every call to the studied code."""
    gaps: dict[Site, float] = field(default_factory=dict)
    """How close each comparison came."""
    readings: list[tuple[Site, float, float]] = field(default_factory=list)
    """The two sides of each comparison."""
    inputs: set[tuple[object, ...]] = field(default_factory=set)
    """What the watcher's `describe` said of the calls to the studied code."""
    steps_at: set[tuple[int, int]] = field(default_factory=set)
    """Each line of the studied code that ran, with each step that ran it."""
    returned: list[tuple[str, Any]] = field(default_factory=list)
    """What its first calls gave back, each after the function's name."""
    calls: list[tuple[int, Script]] = field(default_factory=list)
    entered: set[str] = field(default_factory=set)
    """The files that the script calls straight into."""
    depth: int = 0
    """The most calls between the script and the studied code."""
    has_floats: bool = False
    is_fatal: bool = False
    """It was not run, since it took the process down on an earlier try."""
    positions: set[int] = field(default_factory=set)
    """The steps during which the studied code ran."""

    @property
    def outcomes(self) -> list[Any]:
        return self.behaviour["steps"] if self.behaviour else []

    def agrees_with(self, other: Trial) -> bool:
        if self.behaviour is None or other.behaviour is None:
            return False
        return self.packed == other.packed or behaves_alike(self.behaviour, other.behaviour)


class Watcher:
    """Runs the scripts of one search, and adds up the work that they take."""

    def __init__(
        self,
        spans: Sequence[Span],
        modules: Sequence[str],
        skipped_runs: Collection[int] = (),
        describe: Describe | None = None,
        work_a_thread: int = 0,
    ) -> None:
        """`work_a_thread` is charged for each thread that a script starts, since a framework's calls there are not."""
        self._work_a_thread = work_a_thread
        warnings.simplefilter("ignore")
        determinism.stop_clocks()
        commands.run_in_process(afresh=False)  # Or a command would not see the functions that are swapped in.
        self.comparisons, self.work = ComparisonProbe(), 0
        self._modules, self._skipped_runs, self._runs = modules, skipped_runs, 0
        self._describe, self._collector = describe, Collector()
        self._work_in_dependencies = 0
        self.study(spans)
        self.load()

    def study(self, spans: Sequence[Span]) -> None:
        """Sets the functions whose calls, branches and comparisons are noted."""
        self._spans: dict[str, list[range]] = {}
        for path, first, last in spans:
            self._spans.setdefault(path, []).append(range(first, last + 1))

    @property
    def work_a_run(self) -> int:
        return self.work // max(self._runs, 1)

    def _most_work_outside(self, is_varied: bool) -> float:
        """A budget of lines would let a varied script make thousands of requests, since each takes only a few."""
        if not (is_varied and codebase.has_dependencies()):
            return math.inf
        return max(_MOST_WORK_OUTSIDE, _TIMES_THE_USUAL * self._work_in_dependencies // max(self._runs, 1))

    def load(self) -> None:
        """Imports the modules, so that the first script is not charged for that."""
        django_app.prepare()
        with contextlib.suppress(Exception, SystemExit, OverBudget), backstop(_FATAL_CPU_SECONDS * 5):
            for module in self._modules:
                importlib.import_module(module)

    def run(self, script: Script, budget: int = MOST_LINES, seed: int = 0, *, with_state: bool = True) -> Trial:
        return self._run(script, Trial(names=new_names()), Tracer(budget), seed, with_state=with_state)

    def run_quickly(self, script: Script, parent: Trial, *, is_varied: bool = False) -> Trial:
        """Runs a script without counting its lines, which is several times quicker. The caller charges for the work.

        A script that does not end at once is run again with the count, so the clock never decides what is returned
        for a script that keeps within its budget. If `parent`, the run of the script that it was made from, took
        much work in dependencies, it is counted and charged here.
        """
        # To stop one that reaches out at any moment could leave a thread running, or an import half done.
        if reaches_out(script) or parent.work_in_dependencies > _MOST_WORK_OUTSIDE_IF_QUICK:
            tracer = _LimitingTracer(MOST_LINES, self._most_work_outside(is_varied))
            return self._run(script, Trial(names=new_names()), tracer)
        trial, runs = Trial(), self._runs
        if not self._begin():
            trial.is_fatal = True
            return trial
        determinism.restart(0)
        try:
            with backstop(_QUICK_CPU_SECONDS, _MOST_SECONDS, is_retried=True), _fatal_timer():
                trial.behaviour = run_script(script, new_names())
            trial.packed = marshal.dumps(trial.behaviour, 2)
        except (OverBudget, MemoryError, ValueError):
            self._runs = runs
            with self.free_of_charge():
                trial = self.run(script)
        return trial

    def _begin(self) -> bool:
        """Prints the run's number, so that a later try can skip a run that ends the process. False if this is one."""
        self._collector.between_runs()
        self._runs += 1
        os.write(1, b"\n%d " % self._runs)
        return self._runs not in self._skipped_runs

    def watch(
        self,
        script: Script,
        sources: Sequence[str] = (),
        function: Function | None = None,
        budget: int = MOST_LINES,
        *,
        is_varied: bool = False,
    ) -> Trial:
        """Runs a script, and notes how it passes through the studied functions. Calls to `function` become scripts.

        `is_varied` is for the first run of a script that a search made up, which is given up if it is too costly.
        """
        trial = Trial(names=new_names())
        calls = DirectCalls(sources, function, trial.names) if function else None
        tracer = _NotingTracer(budget, self._most_work_outside(is_varied), trial, self._spans, calls, self._describe)
        self.comparisons.readings.clear()
        self._run(script, trial, tracer)
        trial.calls = calls.found if calls else []
        trial.signals.update(signal for frame in tracer.frames for signal in _sizes(frame, trial))
        trial.readings = list(self.comparisons.readings)
        for site, left, right in trial.readings:
            gap = left - right
            trial.gaps[site] = min(gap, trial.gaps.get(site, gap), key=abs)
            size = int(abs(left)).bit_length() // 2 if gap == 0 else ""
            trial.signals.add(f"{site[0]}:{site[1]} {max(-2, min(int(gap) or (gap > 0) - (gap < 0), 2))} {size}")
        return trial

    def _run(self, script: Script, trial: Trial, tracer: Tracer, seed: int = 0, *, with_state: bool = True) -> Trial:
        if not self._begin():
            trial.is_fatal = True
            return trial
        patience = _PATIENCE if reaches_out(script) or codebase.has_dependencies() else 1
        if patience > 1:
            with contextlib.suppress(OverBudget), backstop(_FATAL_CPU_SECONDS * patience):
                import_for(script)
        determinism.restart(seed)
        summarised = take.items_summarised
        # Under a tracer it is slow to look through a framework's long set-up. Other codebases' work counts that look.
        may_await = not codebase.has_dependencies() or any("await" in step or "async" in step for step in script)
        with contextlib.suppress(OverBudget, MemoryError, ValueError):
            limits = backstop(_MOST_CPU_SECONDS * patience, _MOST_SECONDS * patience)
            with limits, _fatal_timer(patience), following_threads(tracer), tracer:
                behaviour = run_script(script, trial.names, with_state=with_state, may_await=may_await)
            if not tracer.is_spent:
                trial.packed, trial.behaviour = marshal.dumps(behaviour, 2), behaviour
                trial.cost = tracer.count + len(trial.packed) // 3  # Reading a large result takes time too.
                trial.cost += (take.items_summarised - summarised) // 2
        self.work += trial.cost + WORK_A_STEP * len(script) + _work_outside(tracer)
        self.work += self._work_a_thread * tracer.threads_started
        if codebase.has_dependencies():
            trial.work_in_dependencies = _work_outside(tracer)
            self._work_in_dependencies += trial.work_in_dependencies
        return trial

    @contextlib.contextmanager
    def free_of_charge(self) -> Iterator[None]:
        """Is for runs that the clock decides on, and which therefore must not change how far a search gets."""
        work = self.work, self._work_in_dependencies
        yield
        self.work, self._work_in_dependencies = work


def _work_outside(tracer: Tracer) -> int:
    is_beside_threads = tracer.threads_started and codebase.has_dependencies()
    return tracer.outside_calls * (_WORK_A_CALL_BESIDE_THREADS if is_beside_threads else _WORK_A_CALL_OUTSIDE)


class _LimitingTracer(Tracer):
    """Also stops a script whose calls outside the codebase take too much work."""

    def __init__(self, budget: int, most_work_outside: float) -> None:
        super().__init__(budget, self._note_call)
        self._most_work_outside = most_work_outside

    def _note_call(self, frame: FrameType, path: str) -> TraceFunction:
        # It stops in the script's own statements, where no framework is halfway through a call.
        is_statement = not path and frame.f_code.co_name in ("<module>", "<listcomp>")
        return self._check_work if is_statement and self._most_work_outside < math.inf else self.count_event

    def _check_work(self, frame: FrameType, event: str, argument: Any) -> TraceFunction:
        if _work_outside(self) > self._most_work_outside:
            self.count = int(self.budget)
        self.count_event(frame, event, argument)
        return self._check_work


class _NotingTracer(_LimitingTracer):
    """Notes in a trial how its script gets to the studied functions, and what happens in them."""

    def __init__(
        self,
        budget: int,
        most_work_outside: float,
        trial: Trial,
        spans: dict[str, list[range]],
        calls: DirectCalls | None,
        describe: Describe | None,
    ) -> None:
        super().__init__(budget, most_work_outside)
        self._trial, self._spans, self._calls, self._describe = trial, spans, calls, describe
        self._calls_measured = 0
        self.frames = collections.deque[FrameType](maxlen=_MOST_FRAMES_MEASURED)
        """The latest calls to the studied functions."""

    def _note_call(self, frame: FrameType, path: str) -> TraceFunction:
        if not path:
            return super()._note_call(frame, path)
        if self._calls:
            self._calls.record(frame)
        if path not in self._trial.entered and is_entry(frame):
            self._trial.entered.add(path)
        for span in self._spans.get(path, ()):
            if frame.f_code.co_firstlineno in span:
                return self._follow(frame)
        return self.count_event

    def _follow(self, frame: FrameType) -> TraceFunction:
        trial, frames, describe, count_event = self._trial, self.frames, self._describe, self.count_event
        if is_named := not frame.f_code.co_name.startswith("<"):
            is_outermost = "<locals>" not in frame.f_code.co_qualname
            if is_outermost and frame not in frames and self._calls_measured < _MOST_CALLS_MEASURED:
                self._calls_measured += 1
                trial.input_classes = (
                    trial.input_classes & input_classes_of(frame) if frames else input_classes_of(frame)
                )
                trial.inputs.update(describe(frame) if describe else ())
            frames.append(frame)
        trial.depth = trial.depth or _library_depth(frame)
        previous, position = 0, trial.names["__position__"]
        trial.positions.add(position)

        def note_event(frame: FrameType, event: str, argument: Any) -> TraceFunction:
            nonlocal previous
            count_event(frame, event, argument)
            trial.arcs.add((previous, previous := frame.f_lineno))
            if describe:
                trial.steps_at.add((previous, position))
                if event == "return" and is_named and len(trial.returned) < _MOST_RETURNS_READ:
                    trial.returned.append((frame.f_code.co_name, take.snapshot(argument)))
            return note_event

        return note_event


def watch_scripts(
    scripts: list[Script], spans: list[Span], modules: list[str], sources: list[str], function: Function | None
) -> list[Watched]:
    """The job that says what each script does, whether it gets to the spans, and how it calls the function."""
    watcher = Watcher(spans, modules)
    trials = (watcher.watch(script, sources, function) for script in scripts)
    return [
        Watched(Behaviour(**each.behaviour) if each.behaviour else None, bool(each.arcs), each.calls) for each in trials
    ]


def is_entry(frame: FrameType) -> bool:
    """Says whether the script called the frame's code, itself or by way of a framework or a command."""
    caller, is_imported = frame.f_back, frame.f_code.co_name == "<module>" and frame.f_globals["__name__"] != "__main__"
    while caller and not is_imported:
        filename = caller.f_code.co_filename
        if filename in (codebase.SCRIPT_FILE, commands.__file__):
            return True
        if filename.startswith((codebase.root, *GUEST_FOLDERS)):
            return False
        caller = caller.f_back
    return not is_imported


def _library_depth(frame: FrameType) -> int:
    """Counts the named functions of the codebase that are running, this one included."""
    depth, each = 0, frame
    while each.f_back and each.f_code.co_filename != codebase.SCRIPT_FILE:
        depth += bool(codebase.relative(each.f_code.co_filename)) and not each.f_code.co_name.startswith("<")
        each = each.f_back
    return depth


@contextlib.contextmanager
def _fatal_timer(patience: int = 1) -> Iterator[None]:
    if not hasattr(signal, "setitimer"):
        yield
        return
    signal.setitimer(signal.ITIMER_VIRTUAL, _FATAL_CPU_SECONDS * patience)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def _sizes(frame: FrameType, trial: Trial) -> Iterator[str]:
    """Yields the rough size of each number and collection of a finished call, with the line where it left."""
    for name, value in frame.f_locals.items():
        size = len(value) if type(value) in (str, bytes, list, tuple, dict, set) else value
        trial.has_floats |= type(value) is float
        if type(size) in (int, float) and abs(size) < _LARGEST_MEASURED:
            yield f"{frame.f_lineno} {name} {'-' if size < 0 else ''}{int(abs(size)).bit_length()}"
        elif value is None or type(value) is bool:
            yield f"{frame.f_lineno} {name} {value}"
