"""Makes calls to a function from its type hints."""

from __future__ import annotations

import contextlib
import inspect
from random import Random

from ...checks.guest.scripts import RESULT
from ...checks.guest.values import source
from ...proof.prove.guest.function_under_test import FunctionUnderTest
from ...proof.prove.guest.generate import CannotGenerate, Generator
from ...proof.prove.guest.messages import RequestError, Target
from ...proof.prove.guest.mining import ConstantMiner


def generate_calls(target: Target, count: int) -> list[list[str]]:
    """Returns scripts that each make one call. They reach arguments that no test or witness gives."""
    scripts = []
    with contextlib.suppress(CannotGenerate, RequestError):
        subject, mine = FunctionUnderTest(target), ConstantMiner(Random(0), 0)
        if subject.code:
            mine.read_code(subject.code, subject.names)
        generator = Generator(Random(0), mine.near, subject.names)
        for _ in range(count):
            generator.guessed = False
            inputs = generator.arguments(subject.signature, subject.hints)
            call = subject.call_text({name: source(value) for name, value in inputs.items()})
            waiting = "await " if inspect.iscoroutinefunction(subject.function) else ""
            if not generator.guessed:  # A right fix may treat a value of the wrong type differently.
                scripts.append([*subject.imports_for(call), f"{RESULT} = {waiting}{call}"])
    return scripts
