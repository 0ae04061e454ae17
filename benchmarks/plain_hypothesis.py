"""Checks a real bug's failing input, and has plain Hypothesis look for one.

uv run python benchmarks/plain_hypothesis.py RELEASE_FOLDER CASES.json ID EXAMPLES

It owes nothing to the pipeline. As there, an error that the package raises on purpose is a refusal and no bug, unless
the case has preconditions to say that the input is fair.
"""

from __future__ import annotations

import functools
import importlib
import inspect
import json
import math
import os
import re
import signal
import sys
import traceback
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hypothesis import HealthCheck, Phase, assume, errors, given, settings, strategies


class Hung(BaseException):
    pass


def stop(*_: object) -> None:
    raise Hung


class Subject:
    def __init__(self, case: dict[str, Any]) -> None:
        self._case = case
        module = importlib.import_module(case["file"].removesuffix(".py").removesuffix("/__init__").replace("/", "."))
        assert Path(module.__file__ or "").is_relative_to(Path.cwd()), "Another copy of the package was imported."
        self._names = {"math": math, "re": re, **vars(module)}
        *owners, name = case["function"].split(".")
        owner = functools.reduce(getattr, owners, module)
        is_method = owners and inspect.isfunction(inspect.getattr_static(owner, name))
        self._function = getattr(owner() if is_method else owner, name)  # type: ignore[operator]
        self._signature = inspect.signature(self._function)

    def is_fair(self, inputs: dict[str, Any]) -> bool:
        return all(eval(each, self._names | inputs) for each in self._case["preconditions"])

    def outcome(self, inputs: dict[str, Any]) -> tuple[str, str]:
        """Returns the kind of failure, or an empty string, and what the function did."""
        arguments = inspect.BoundArguments(self._signature, inputs)
        signal.setitimer(signal.ITIMER_VIRTUAL, 1)
        try:
            result = self._function(*arguments.args, **arguments.kwargs)
            result = list(result) if isinstance(result, Iterator) else result
        except Hung:
            return "hang", "still running after 1 s of CPU time"
        except Exception as error:
            last = traceback.extract_tb(error.__traceback__)[-1]
            on_purpose = (last.line or "").startswith("raise") and Path(last.filename).is_relative_to(Path.cwd())
            return "" if on_purpose and not self._case["preconditions"] else "crash", f"raises {type(error).__name__}"
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        holds = all(eval(each, self._names | inputs | {"result": result}) for each in self._case["postconditions"])
        return "" if holds else "postcondition", f"returns {result!r}"


def finds_a_failure(subject: Subject, types: dict[str, Any], examples: int) -> bool:
    @settings(
        max_examples=examples,
        deadline=None,
        database=None,
        derandomize=True,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(strategies.fixed_dictionaries({name: strategies.from_type(each) for name, each in types.items()}))
    def holds(inputs: dict[str, Any]) -> None:
        assume(subject.is_fair(inputs))
        assert not subject.outcome(inputs)[0]

    try:
        holds()
    except errors.Unsatisfiable:
        return False
    except AssertionError:
        return True
    return False


def main(folder: str, file: str, name: str, examples: int) -> None:
    case = next(each for each in json.loads(Path(file).read_bytes()) if each["id"] == name)
    os.chdir(folder)
    sys.path.insert(0, str(Path.cwd()))
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGVTALRM, stop)
    subject, types = Subject(case), {each["name"]: eval(each["type"]) for each in case["parameters"]}
    witness = {name: types[name](value) for name, value in case["witness"].items()}
    assert subject.is_fair(witness), "The failing input breaks a precondition."
    kind, behaviour = subject.outcome(witness)
    found = bool(examples) and finds_a_failure(subject, types, examples)
    print(json.dumps({"kind": kind, "behaviour": behaviour, "found": found}))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], sys.argv[3], int(sys.argv[4]))
