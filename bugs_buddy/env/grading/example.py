"""Runs the report's example, which is the task's own witness, on a fix, and rewrites it as a script to search from."""

from __future__ import annotations

import ast
import asyncio
import builtins
import re
from collections.abc import Iterator

from bugs_buddy.checks.guest.messages import WitnessResult
from bugs_buddy.checks.guest.scripts import EXITED, Script
from bugs_buddy.checks.pytest_modules import is_pytest_module
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.env.grading.witness import passed, run_witness, summary_of
from bugs_buddy.languages.python.statements import parse_python
from bugs_buddy.packs.task import Task
from bugs_buddy.sandbox import Run, Runner


async def run_example(sandbox: Runner, task: Task, fixed: Workspace) -> WitnessResult | str:
    """Returns the example's result if it passes with the fix. Otherwise, returns a sentence on what happened."""
    run = await _example_on(sandbox, task, fixed)
    if run.value is None:
        return f"On the reported example, the fix {run.complaint}."
    if passed(run):
        return run.value
    return _what_happened(run.value, (await run_witness(sandbox, task.served, task.record.witness)).value)


async def passes_example(sandbox: Runner, task: Task, fixed: Workspace) -> bool:
    return passed(await _example_on(sandbox, task, fixed))


async def _example_on(sandbox: Runner, task: Task, fixed: Workspace) -> Run[WitnessResult]:
    witness = task.record.witness
    run = await run_witness(sandbox, fixed, witness)
    if run.value and not passed(run) and (lenient := accepting_subclasses(witness)) != witness:
        on_fix, on_bug = await asyncio.gather(*(run_witness(sandbox, each, lenient) for each in (fixed, task.served)))
        # The bug itself may be that a subclass is raised. Then only the class that was asked for will do.
        if passed(on_fix) and not passed(on_bug):
            return on_fix
    return run


def _what_happened(fix: WitnessResult, bug: WitnessResult | None) -> str:
    if bug and (fix.error, fix.caught) == (bug.error, bug.caught):
        return "The reported example still fails."
    if fix.raised == "AssertionError":
        return "With the fix, the reported example does not give what the report expects."
    return f"On the reported example, the fix raises {summary_of(fix)}."


def accepting_subclasses(witness: str) -> str:
    """Rewrites a witness so that, where it asserts an exception's exact class, a subclass passes too."""
    tree, is_changed = parse_python(witness), False
    if not tree:
        return witness
    for check in (node for node in ast.walk(tree) if isinstance(node, ast.Assert)):
        for node in ast.walk(check.test):
            if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Eq | ast.Is) and len(node.ops) == 1:
                one, other = node.left, node.comparators[0]
                is_changed |= _loosen(node, one, other) or _loosen(node, other, one)
    comment = witness.partition("\n")[0] if witness.startswith("#") else ""  # It may say where pytest runs it.
    return f"{comment}\n{ast.unparse(tree)}".lstrip() if is_changed else witness


def _loosen(comparison: ast.Compare, found: ast.expr, expected: ast.expr) -> bool:
    """Rewrites `type(x) is C` or `type(x).__name__ == "C"` to look among the ancestors, if `x` is an exception."""
    field = ""
    if isinstance(found, ast.Attribute) and found.attr in ("__name__", "__qualname__"):
        field = f".{found.attr}"
        found = found.value
    match found:
        case ast.Call(func=ast.Name("type"), args=[_]) | ast.Attribute(attr="__class__" | "type"):
            kinds = "kind.__mro__ if isinstance(kind, type) and issubclass(kind, BaseException) else [kind]"
            ancestors = parse_python(f"(lambda kind: [each{field} for each in ({kinds})])({ast.unparse(found)})")
            if ancestors and isinstance(statement := ancestors.body[0], ast.Expr):
                comparison.left, comparison.ops, comparison.comparators = expected, [ast.In()], [statement.value]
                return True
    return False


def as_script(witness: str) -> Script:
    """Rewrites a witness in the form of a recorded test: numbered variables, and no assertions."""
    tree = (not is_pytest_module(witness) and parse_python(witness)) or ast.Module([], [])
    statements = list(_flattened(_without_event_loop(tree.body)))
    assigned = [each.targets[0] for each in statements if isinstance(each, ast.Assign)]
    names = dict.fromkeys(each.id for each in assigned if isinstance(each, ast.Name))
    variables = {name: f"_{number}" for number, name in enumerate(names, 1)}
    for node in ast.walk(ast.Module(statements, [])):
        if isinstance(node, ast.Name):
            node.id = variables.get(node.id, node.id)
    steps: Script = []
    for statement in statements:
        if isinstance(statement, ast.Assert | ast.Expr) and not EXITED.match(ast.unparse(statement)):
            for call in _outermost_uses(statement.test if isinstance(statement, ast.Assert) else statement.value):
                steps.append(f"_{len(variables) + len(steps) + 1} = {ast.unparse(call)}")
        else:
            steps.append(ast.unparse(statement))
    return steps


def _without_event_loop(body: list[ast.stmt]) -> list[ast.stmt]:
    """Takes the statements out of a final `async def` that is only there to be run. A script's steps can await."""
    match body:
        case [*before, ast.AsyncFunctionDef() as main, last] if ast.unparse(last) == f"asyncio.run({main.name}())":
            return [*before, *main.body]
    return body


def _flattened(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """Yields the statements inside `try` and `with`, and enters and leaves a context as a recorded test does."""
    for statement in body:
        if isinstance(statement, ast.Try):
            yield from _flattened(statement.body)
        elif not isinstance(statement, ast.With | ast.AsyncWith) or _only_catches(statement.items[0].context_expr):
            yield statement
        else:
            wait, a = ("await ", "a") if isinstance(statement, ast.AsyncWith) else ("", "")
            managers = {f"manager_{statement.lineno}_{at}": item for at, item in enumerate(statement.items)}
            for name, item in managers.items():
                target = ast.unparse(item.optional_vars) if item.optional_vars else f"entered_{name}"
                made = f"{name} = {ast.unparse(item.context_expr)}"
                yield from ast.parse(f"{made}\n{target} = {wait}{name}.__{a}enter__()").body
            yield from _flattened(statement.body)
            for name in reversed(managers):
                yield from ast.parse(f"{wait}{name}.__{a}exit__(None, None, None)").body


def _only_catches(manager: ast.expr) -> bool:
    """Says whether a context catches an exception or the output, which it can do only within one step."""
    return bool(re.match(r"([\w.]+\.)?(suppress|raises|redirect_std\w+)\(", ast.unparse(manager)))


def _outermost_uses(node: ast.expr) -> list[ast.expr]:
    """Returns an expression's calls and attributes, without the comparisons and built-in functions around them."""
    is_built_in = isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and hasattr(builtins, node.func.id)
    if isinstance(node, ast.Call | ast.Attribute | ast.BinOp | ast.Await) and not is_built_in:
        return [node]
    return [
        use for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr) for use in _outermost_uses(child)
    ]
