"""Runs a task's witness on the buggy code, with hooks in it that note where and how it fails."""

from __future__ import annotations

import ast
import asyncio
import base64
from dataclasses import dataclass, replace
from typing import TypeVar

from bugs_buddy.checks.guest.witness import EndlessLoop
from bugs_buddy.checks.pytest_modules import named_path, tests_in
from bugs_buddy.core.errors import SandboxError
from bugs_buddy.env.grading.fault_diff import FaultDiff
from bugs_buddy.env.grading.witness import witness_run
from bugs_buddy.env.grading.witness_builds import builds_of
from bugs_buddy.env.symptoms.expectations import Refusal, always_fails, checks_in, refusal_in
from bugs_buddy.env.symptoms.guest.jobs import TraceWitness
from bugs_buddy.env.symptoms.guest.messages import CALLEE_HOOK, DATA_HOOK, OPERAND_HOOK, RETURN_HOOK, STATEMENT_HOOK
from bugs_buddy.languages.python.statements import FUNCTIONS, compiling
from bugs_buddy.packs.task import Task
from bugs_buddy.sandbox import Runner

_T = TypeVar("_T")
_DECLARATIONS = (*FUNCTIONS, ast.Global, ast.Nonlocal, ast.Pass)


@dataclass(frozen=True)
class Trace:
    """A witness, and what happened when it ran. `Notes` describes the fields."""

    tree: ast.Module
    raised: str
    message: str
    caught: str
    failed: list[ast.stmt]
    unfinished: list[ast.AST]
    values: dict[ast.AST, str]
    rounds: dict[ast.AST, int]
    parameters: dict[ast.AST, list[str]]

    @property
    def broken_refusal(self) -> tuple[ast.stmt, Refusal] | None:
        """The block that should have raised some error and did not, if that is how the witness failed."""
        for statement in self.failed:
            if refusal := refusal_in(statement):
                handlers = getattr(statement, "handlers", ())
                is_about_the_error = any(self.failed[0] in ast.walk(each) for each in handlers)
                if not is_about_the_error or self.failed[0] is refusal.type_check:
                    return statement, refusal
        return None


async def trace_of(sandbox: Runner, task: Task, witness: str) -> Trace:
    workspace, build = task.served, None
    if EndlessLoop.__name__.encode() in base64.b64decode(task.record.certificate.payload):
        # The grader's build stops a loop by a count. It is slow to make, so only a task that was proved so gets it.
        builds = await asyncio.to_thread(builds_of, FaultDiff(task.served, task.reference))
        workspace, build = builds.workspace, builds.buggy
    tree, hooked = await asyncio.to_thread(_with_hooks, witness)
    workspace, job, limits = witness_run(workspace, hooked, build)
    run = await sandbox.run(workspace, TraceWitness(job), limits)
    if (notes := run.value) is None or not notes.raised:
        raise SandboxError(
            f"The task {task.summary.id!r} has no symptom to report here: on the buggy code, its witness "
            f"{'passes' if notes else run.complaint}. Reset again, or run `bugs-buddy tasks verify` on this server."
        )
    nodes = dict(enumerate(ast.walk(tree)))
    failed = [node for number in notes.failed if isinstance(node := nodes.get(number), ast.stmt)]

    def by_node(numbered: dict[int, _T]) -> dict[ast.AST, _T]:
        return {nodes[number]: each for number, each in numbered.items() if number in nodes}

    unfinished = [nodes[number] for number in notes.unfinished if number in nodes]
    found = by_node(notes.values), by_node(notes.rounds), by_node(notes.parameters)
    return _without_bare_failure(Trace(tree, notes.raised, notes.message, notes.caught, failed, unfinished, *found))


def _without_bare_failure(trace: Trace) -> Trace:
    """Blames what led to a statement such as `raise AssertionError`, since that says nothing itself."""
    match trace.failed:
        case [last, ast.If() as check, *outer] if checks_in(check) and last in check.body:
            return replace(trace, failed=[check, *outer])
        case [last, ast.Try(body) as block, *outer] if always_fails(last) and trace.caught and not refusal_in(block):
            raising = [each for each in body if any(node in trace.unfinished for node in ast.walk(each))]
            return replace(trace, raised=trace.caught, message="", failed=[*(raising or body)[:1], block, *outer])
    return trace


def _with_hooks(witness: str) -> tuple[ast.Module, str]:
    """Returns the witness's tree, and its text with the hooks. They number its nodes in the order of `ast.walk`."""
    with compiling():
        tree, copy = (_OneManagerEach().visit(ast.parse(witness)) for _ in range(2))
    code = ast.unparse(ast.fix_missing_locations(_Hooking(copy).visit(copy)))
    return tree, f"# {path}\n{code}" if (path := named_path(witness)) else code


class _OneManagerEach(ast.NodeTransformer):
    """Writes `with a, b:` as two blocks, so that it is plain which of them expects an error."""

    def visit_With(self, node: ast.With) -> ast.AST:
        self.generic_visit(node)
        while len(node.items) > 1:
            node.body = [ast.copy_location(ast.With([node.items.pop()], node.body), node)]
        return node


class _Hooking(ast.NodeTransformer):
    def __init__(self, tree: ast.Module) -> None:
        self._numbers = {node: number for number, node in enumerate(ast.walk(tree))}
        self._test_classes = {owner for owner, _ in tests_in(tree)}
        self._operands: dict[ast.AST, int] = {}
        """Each operand of a check, and the number of its statement."""
        self._results: set[ast.AST] = set()
        """The expressions that give a result where they should raise."""
        for node in (node for node in ast.walk(tree) if isinstance(node, ast.stmt)):
            for check in checks_in(node):
                self._operands.update(dict.fromkeys(check.operands, self._numbers[node]))
            if (refusal := refusal_in(node)) and refusal.result:
                self._results.add(refusal.result)

    def visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, ast.pattern):  # No call can stand in one.
            return node
        number, stays = self._numbers[node], isinstance(node, ast.stmt) and self._must_stay(node)
        self.generic_visit(node)
        if isinstance(node, ast.For | ast.AsyncFor):
            node.body[:0] = [self._note(each, each.id) for each in ast.walk(node.target) if isinstance(each, ast.Name)]
        if isinstance(node, FUNCTIONS):
            at = ast.get_docstring(node) is not None
            node.body[at:at] = [self._note(each, each.arg) for each in node.args.args]
        if isinstance(node, ast.expr):
            return self._hooked(node, number)
        if isinstance(node, ast.stmt) and not stays:
            return ast.With([ast.withitem(_hook(STATEMENT_HOOK, number))], [node])
        return node

    def _hooked(self, node: ast.expr, number: int) -> ast.expr:
        hooked = node
        if isinstance(node, ast.Call) and getattr(node.func, "attr", "") != "main":  # It marks a script of unittest's.
            node.func = _hook(CALLEE_HOOK, number, node.func)
            hooked = _hook(RETURN_HOOK, number, node)
        if node in self._operands:
            return _hook(OPERAND_HOOK, self._operands[node], number, hooked)
        return _hook(DATA_HOOK, number, hooked) if node in self._results else hooked

    def _must_stay(self, statement: ast.stmt) -> bool:
        """Says whether the statement would lose its meaning, or a test would not be found, inside a `with`."""
        match statement:
            case ast.Expr(ast.Constant()) | ast.ImportFrom("__future__"):
                return True
        return isinstance(statement, _DECLARATIONS) or statement in self._test_classes

    def _note(self, node: ast.AST, name: str) -> ast.stmt:
        return ast.Expr(_hook(DATA_HOOK, self._numbers[node], ast.Name(name, ast.Load())))


def _hook(name: str, *arguments: int | ast.expr) -> ast.Call:
    given = [ast.Constant(each) if isinstance(each, int) else each for each in arguments]
    return ast.Call(ast.Name(name, ast.Load()), given, [])
