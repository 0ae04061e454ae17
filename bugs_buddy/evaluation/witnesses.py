"""Writes a witness from a proof, or from a failing test."""

from __future__ import annotations

import builtins
import re
import textwrap

from bugs_buddy.core.layout import Layout
from bugs_buddy.evaluation.clues import InspectedFunction, Proof
from bugs_buddy.languages.python.statements import parse_python

_EXAMPLE = re.compile(r"the docstring's example (gives|raises) (.*)", re.S)
_PROMISE = re.compile(r"the result is (\w+)(?:\[.*\])?")


def from_proof(function: InspectedFunction, proof: Proof) -> str:
    return "\n".join([*_imports(function), *proof.setup, _check(proof)])


def from_tests(function: InspectedFunction, assertions: list[str]) -> str | None:
    """Uses a failed assertion that calls the function. If that needs its test's variables it is invalid, at no cost."""
    calling = [each for each in assertions if re.search(rf"(?<![\w.]){re.escape(function.name)}\(", each)]
    return "\n".join([*_imports(function), min(calling, key=len)]) if calling else None


def _imports(function: InspectedFunction) -> list[str]:
    module = Layout(import_roots=(".", "src")).module_name(function.path)
    return [f"from {module} import *", f"from {module} import {function.name.partition('.')[0]}"]  # It may be private.


def _check(proof: Proof) -> str:
    if example := _EXAMPLE.fullmatch(proof.expected):
        verb, shown = example.groups()
        if verb == "raises":
            kind = shown.partition(":")[0].rpartition(".")[2]
            call = textwrap.indent(proof.call, "    ")
            return f"try:\n{call}\nexcept {kind}:\n    pass\nelse:\n    raise AssertionError('nothing was raised')"
        spelled = (
            f"str({proof.call.removeprefix('print')})" if proof.call.startswith("print(") else f"repr({proof.call})"
        )
        return f"assert {spelled}.split() == {shown.split()!r}"
    if promise := _PROMISE.fullmatch(proof.expected):
        kind = {"float": "(int, float)"}.get(promise[1], promise[1])
        if hasattr(builtins, promise[1]):
            return f"assert isinstance({proof.call}, {kind})"
        return f"assert {proof.call} is not None"
    if re.search(r"\bresult\b", proof.expected) and parse_python(proof.expected):  # What a failing test expects.
        return f"import math\nresult = {proof.call}\nassert {proof.expected}"
    return proof.call  # It crashes or hangs.
