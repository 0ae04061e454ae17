"""The job that splits costly scripts. A test that tries fifty inputs in a row gives fifty quick scripts."""

from __future__ import annotations

import ast
import contextlib
import warnings

from ...checks.guest import commands
from ...checks.guest.replay import new_names, reaches_out, run_script
from ...checks.guest.scripts import ENTERED, Script, is_import, names_in, parsed
from ...sandbox.guest import determinism
from ...sandbox.guest.tracer import OverBudget, Tracer, backstop
from .many_runs import prepare_for_many_runs

_MOST_EVENTS = 6000  # A cheaper script stays whole, since its steps may share state that no variable shows.
_MOST_CPU_SECONDS, _MOST_SECONDS = 2, 4


def split_costly(scripts: list[Script]) -> list[Script]:
    warnings.simplefilter("ignore")
    determinism.stop_clocks()
    commands.run_in_process(afresh=False)
    prepare_for_many_runs()
    found = []
    for script in scripts:
        pieces = pieces_of(script)
        found += pieces if len(pieces) > 1 and _is_costly(script) else [script]
    return found


def pieces_of(script: Script) -> list[Script]:
    """Splits a script into runs of steps that share no variable. Each keeps the imports that it uses."""
    if reaches_out(script) or any(map(ENTERED.fullmatch, script)):  # Its settings and mocks apply to all that follows.
        return [script]
    groups: list[tuple[set[str], list[int]]] = []
    for at, step in enumerate(script):
        if not is_import(step):
            variables, positions = _bound_by(step), [at]
            touched = variables | names_in(step)
            for joined in [group for group in groups if not touched.isdisjoint(group[0])]:
                groups.remove(joined)
                variables |= joined[0]
                positions += joined[1]
            groups.append((variables, positions))
    imports = {at: _bound_by(step) for at, step in enumerate(script) if is_import(step)}
    pieces = []
    for positions in sorted(sorted(positions) for _, positions in groups):
        used = {name for at in positions for name in names_in(script[at])}
        needed = [at for at, names in imports.items() if not used.isdisjoint(names)]
        pieces.append([script[at] for at in sorted(needed + positions)])
    return pieces


def _bound_by(step: str) -> set[str]:
    names = set[str]()
    for statement in parsed(step).body:
        match statement:
            case ast.Import(aliases) | ast.ImportFrom(names=aliases):
                names.update(each.asname or each.name.partition(".")[0] for each in aliases)
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                names.add(name)
            case ast.Assign(targets):
                names.update(node.id for target in targets for node in ast.walk(target) if isinstance(node, ast.Name))
    return names


def _is_costly(script: Script) -> bool:
    determinism.restart(0)
    tracer, names = Tracer(_MOST_EVENTS), new_names()
    with contextlib.suppress(OverBudget, MemoryError), backstop(_MOST_CPU_SECONDS, _MOST_SECONDS), tracer:
        run_script(script, names, with_state=False)
        return tracer.is_spent
    return True
