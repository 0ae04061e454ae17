"""Writes out what happened: as a failure with its regression test, or as a trial."""

from __future__ import annotations

import inspect

from ....sandbox.guest.tracer import Meter
from .conditions import names_in
from .messages import Case, Failure, Trial
from .oracles import Judge, Verdict
from .subject import MOST_ITEMS_READ, Read, Subject, shown

_LONGEST_RESULT = 4000
_CALLS_FOR_LUCK = 20
_SECONDS_FOR_A_HANG = 10


def failure_of(judge: Judge, case: Case, verdict: Verdict) -> Failure:
    subject = judge.subject
    earlier, call = [subject.call_text(each) for each in case.earlier], subject.call_text(case.inputs)
    imports = subject.imports_for(*earlier, call, case.expects or "0", only_foreign=True)
    return Failure(
        oracle=verdict.oracle,
        violated=verdict.violated,
        observed=verdict.observed,
        case=Case(case.inputs, imports, case.earlier, case.origin, case.expects, case.guessed),
        setup=imports + earlier,
        call=call,
        test=_regression_test(judge, case, verdict),
        files=sorted({subject.target.path, *(path for path, _ in verdict.meter.lines if path)}),
        raised_at=verdict.raised_at,
        is_stateful=bool(case.earlier) or verdict.calls > 1,
    )


def trial_of(subject: Subject, case: Case, verdict: Verdict, *, failed: bool) -> Trial:
    call = subject.call_text(case.inputs)
    imports = subject.imports_for(call, case.expects or "0", only_foreign=True)
    case = Case(case.inputs, imports, case.earlier, case.origin, case.expects, case.guessed)
    result = "" if verdict.raised else shown(verdict.result, _LONGEST_RESULT)
    return Trial(case, failed, lines_of(verdict.meter), call, subject.script(case.inputs), result, verdict.raised)


def lines_of(meter: Meter) -> dict[str, list[int]]:
    lines: dict[str, list[int]] = {}
    for path, line in sorted(meter.lines):
        lines.setdefault(path, []).append(line)
    lines.pop("", None)
    return lines


def _regression_test(judge: Judge, case: Case, verdict: Verdict) -> list[str]:
    subject = judge.subject
    parameters, call = subject.signature.parameters, subject.call_text(case.inputs)
    conditions = [each.text.strip() for each in judge.postconditions] + [case.expects] * bool(case.expects)
    named = {name for each in judge.postconditions for name in names_in(each.tree)}
    earlier = [subject.call_text(each) for each in case.earlier]
    head = subject.imports_for(call, *earlier, *conditions, subject.callee, but=[*named & set(parameters), "result"])
    head += [f"import {name}" for name in ("asyncio", "itertools") if name in _awaited(subject, call, verdict)]
    if inspect.isasyncgenfunction(subject.function):
        head += ["async def read_all(items):", "    return [each async for each in items]"]
    head += [_awaited(subject, each, verdict) for each in earlier]
    call = _awaited(subject, call, verdict)
    if verdict.oracle == "determinism":
        results = f"results = [copy.deepcopy({call}) for _ in range({_CALLS_FOR_LUCK})]"
        states = "states = [getattr(each, '__dict__', each) for each in results]"
        return ["import copy", *head, results, states, "assert all(each == states[0] for each in states)"]
    for name in (name for name in parameters if name in named):
        default = f"__import__('inspect').signature({subject.callee}).parameters[{name!r}].default"
        spread: dict[object, str] = {inspect.Parameter.VAR_POSITIONAL: "()", inspect.Parameter.VAR_KEYWORD: "{}"}
        head.append(f"{name} = {case.inputs.get(name, spread.get(parameters[name].kind, default))}")
    body = [f"result = {call}"] * verdict.calls
    if subject.target.raises:
        allowed = sorted(judge.allowed)
        body = ["try:", *(f"    {each}" for each in body), "except Exception as error:"]
        body += [f"    assert any(cls.__name__ in {allowed} for cls in type(error).__mro__), error", "    return"]
    if verdict.oracle == "timeout":
        alarm = [
            "import signal",
            "import pytest",
            "signal.signal(signal.SIGALRM, lambda *_: pytest.fail('it did not finish'))",
        ]
        alarm += [f"signal.alarm({subject.target.seconds or _SECONDS_FOR_A_HANG})"]
        body = [*alarm, "try:", *(f"    {each}" for each in body), "finally:", "    signal.alarm(0)"]
    if verdict.oracle == "overflow" and not verdict.raised:
        body += ["import re", r"assert not re.search(r'\b(inf|nan)\b', repr(getattr(result, '__dict__', result)))"]
    if verdict.violated.startswith("the result is "):
        body += [f"assert type(result).__name__ != {type(verdict.result).__name__!r}"]
    return [
        *head,
        *body,
        *(f"assert ({each}\n)" if "\n" in each or "#" in each else f"assert {each}" for each in conditions),
    ]


def _awaited(subject: Subject, call: str, verdict: Verdict) -> str:
    if inspect.isasyncgenfunction(subject.function):
        return f"asyncio.run(read_all({call}))"
    if inspect.iscoroutinefunction(subject.function):
        return f"asyncio.run({call})"
    is_iterator = inspect.isgeneratorfunction(subject.function) or isinstance(verdict.result, Read)
    return f"list(itertools.islice({call}, {MOST_ITEMS_READ}))" if is_iterator else call
