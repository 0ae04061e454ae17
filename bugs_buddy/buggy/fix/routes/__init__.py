"""Finds a project's HTTP routes and the code behind them without running it: FastAPI, Flask, Django and Express."""

from __future__ import annotations

from bugs_buddy.buggy.fix.routes.django import django_routes
from bugs_buddy.buggy.fix.routes.express import express_routes
from bugs_buddy.buggy.fix.routes.fastapi_flask import decorated_routes
from bugs_buddy.buggy.fix.routes.python_values import PythonEvaluator
from bugs_buddy.buggy.fix.routes.reachable import Reached, reached_by
from bugs_buddy.buggy.fix.routes.routers import Route, Step
from bugs_buddy.buggy.fix.routes.script_values import ScriptEvaluator
from bugs_buddy.buggy.fix.routes.values import Evaluator, Value
from bugs_buddy.core.layout import is_script
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.callgraph import call_graph
from bugs_buddy.languages.python.import_roots import with_import_roots
from bugs_buddy.languages.source_files import code_paths

__all__ = ["Endpoints", "Reached", "Route", "Step"]


class Endpoints:
    """The routes of a project, apart from those of applications that its tests create. Each method blocks."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace = with_import_roots(workspace)
        paths = [path for path in code_paths(workspace) if not workspace.layout.is_test(path)]
        self._python = PythonEvaluator(workspace, [path for path in paths if not is_script(path)])
        self._scripts = ScriptEvaluator(workspace, list(filter(is_script, paths)))
        self.routes = [*decorated_routes(self._python), *django_routes(self._python), *express_routes(self._scripts)]

    def definition(self, step: Step) -> Value:
        """Returns where a step's code is, or where it is named if it belongs to a library."""
        evaluator = self._evaluator(step.code)
        return step.code if step.role == "view" else evaluator.definition(step.code.field("function") or step.code)

    def reached_by(self, route: Route) -> list[Reached]:
        return reached_by(route, self._evaluator(route.declared), call_graph(self._workspace))

    def _evaluator(self, value: Value) -> Evaluator:
        return self._scripts if is_script(value.path) else self._python
