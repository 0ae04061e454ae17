"""Finds the routes of FastAPI and Flask applications, which register them alike."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from bugs_buddy.buggy.fix.routes import templates
from bugs_buddy.buggy.fix.routes.python_values import PythonEvaluator, argument, method_call, positional
from bugs_buddy.buggy.fix.routes.routers import VERBS, Mount, Role, Route, Router, Step, rooted, routes_of
from bugs_buddy.buggy.fix.routes.values import Value
from bugs_buddy.buggy.fix.routes.views import methods_in, view_handlers

_FASTAPI, _FLASK = {"FastAPI", "Starlette", "APIRouter"}, {"Flask", "Quart", "Blueprint", "Api", "Namespace"}
_APPLICATIONS = {"FastAPI", "Starlette", "Flask", "Quart"}
_DECORATORS = (*VERBS, "route", "api_route", "websocket")
_ADDERS = ("add_api_route", "add_route", "add_url_rule", "add_resource")
_MOUNTS = ("include_router", "register_blueprint", "add_namespace", "mount")
_HOOKS: dict[str, Role] = {
    **dict.fromkeys(("middleware", "add_middleware", "before_request", "after_request"), "middleware"),
    **dict.fromkeys(("before_app_request", "after_app_request", "url_value_preprocessor"), "middleware"),
    **dict.fromkeys(("exception_handler", "add_exception_handler", "register_error_handler"), "error handler"),
    **dict.fromkeys(("errorhandler", "app_errorhandler"), "error handler"),
}


def decorated_routes(evaluator: PythonEvaluator) -> list[Route]:
    reader = _Reader(evaluator)
    registering = "|".join((*_ADDERS, *_MOUNTS, *_HOOKS))
    for path in evaluator.files_matching(rf"@[\w.]+\.({'|'.join(_DECORATORS)})\b|\.({registering})\b|\bApi\("):
        for each in evaluator.nodes(path, "call", "decorator"):
            reader.read(each)
    for router in reader.routers.values():
        if router.is_application and router.syntax is templates.in_angles:
            router.shared_steps += reader.application_hooks
    routes = [
        replace(route, steps=tuple(sorted(route.steps, key=lambda step: step.role == "error handler")))
        for route in routes_of(reader.routers)
    ]
    # Flask tries the rule with the fewest parameters first, and FastAPI the one that was declared first.
    return sorted(routes, key=lambda route: (route.template.shown.count("<path:"), route.template.shown.count("<")))


class _Reader:
    def __init__(self, evaluator: PythonEvaluator) -> None:
        self._evaluator = evaluator
        self.routers: dict[Value, Router] = {}
        self.application_hooks: list[Step] = []
        """The hooks that Flask's blueprints add to the whole application."""

    def read(self, node: Value) -> None:
        holder = next(node.around())
        if holder.kind == "decorator" or not node.parts:
            return
        call, decorated = (node.parts[0], holder.field("definition")) if node.kind == "decorator" else (node, None)
        name = method_call(call)[1]
        if name == "Api" and (parent := argument(call, "app", at=0)):  # Flask-RESTful's and Flask-RESTX's.
            self._router(parent).entries.append(Mount(call, self._key(call), ""))
        is_route = name in (_DECORATORS if decorated else _ADDERS)
        for each in self._evaluator.unroll(call) if is_route or name in _HOOKS or name in _MOUNTS else ():
            if (receiver := method_call(each)[0]) is None:
                continue
            if is_route:
                self._add_route(each, receiver, name, decorated)
            elif name in _MOUNTS:
                self._add_mount(each, receiver, name)
            elif hook := decorated or argument(each, at=1 if _HOOKS[name] == "error handler" else 0):
                steps = self.application_hooks if "app_" in name else self._router(receiver).shared_steps
                steps.append(Step(_HOOKS[name], hook.code_of("name") or hook.code, hook))

    def _add_route(self, call: Value, receiver: Value, name: str, decorated: Value | None) -> None:
        if name == "add_resource":
            view, paths = argument(call, "resource", at=0), positional(call)[1:]
        else:
            view = decorated or argument(call, "view_func", at=2 if name == "add_url_rule" else 1)
            view = view or argument(call, "endpoint")
            paths = list(filter(None, [argument(call, "path", "rule", at=0)]))
        listed = argument(call, "methods")
        declared = (name.upper(),) if name in (*VERBS, "websocket") else methods_in(self._evaluator, listed)
        for path in map(self._evaluator.text, paths):
            if view is None or not (
                self._framework_classes(receiver) or path.startswith("/")
            ):  # Such as `@mock.patch("a.b")`.
                continue
            router = self._router(receiver)
            syntax = templates.in_angles if "<" in path else templates.in_braces
            for methods, steps in view_handlers(self._evaluator, view):
                if not any(step.role == "view" for step in steps):
                    methods = declared or (() if listed else ("GET",))
                elif declared and methods and methods[0] not in declared:
                    continue
                steps = (*self._dependencies(call), *steps, *self._options(call, "uses", "response_model"))
                router.entries.append(Route(methods or declared, syntax(rooted(path)), steps, call))

    def _add_mount(self, call: Value, receiver: Value, name: str) -> None:
        if name == "mount":
            child, prefix = argument(call, "app", at=1), argument(call, "path", at=0)
        else:
            child, prefix = argument(call, "router", "blueprint", at=0), argument(call, "prefix", "url_prefix", "path")
        if child:
            replaces = prefix is not None and name in ("register_blueprint", "add_namespace")
            mount = Mount(
                call, self._key(child), rooted(self._evaluator.text(prefix)), self._dependencies(call), replaces
            )
            self._router(receiver).entries.append(mount)

    def _router(self, value: Value) -> Router:
        if (key := self._key(value)) not in self.routers:
            kinds = self._framework_classes(value)
            prefix = argument(key, "prefix", "url_prefix", "path") if kinds else None
            prefix = prefix or (argument(key, "name", at=0) if "Namespace" in kinds else None)
            self.routers[key] = Router(
                templates.in_angles if kinds & _FLASK else templates.in_braces,
                is_application=bool(kinds & _APPLICATIONS),
                prefix=rooted(self._evaluator.text(prefix)),
                shared_steps=[*self._options(key, "middleware", "middleware"), *self._dependencies(key)],
            )
        return self.routers[key]

    def _key(self, value: Value) -> Value:
        return replace(self._evaluator.resolve(value), bound=())

    def _framework_classes(self, value: Value) -> set[str]:
        """Returns the names of the frameworks' classes that a value is an instance of."""
        callee = self._key(value).field("function")
        return self._evaluator.ancestor_names(callee) & (_FASTAPI | _FLASK) if callee else set()

    def _dependencies(self, call: Value) -> tuple[Step, ...]:
        """Returns the `dependencies` argument. Those in a handler's parameters are found with all that it names."""
        return tuple(self._options(call, "dependency", "dependencies"))

    def _options(self, call: Value, role: Role, keyword: str) -> Iterator[Step]:
        for each in self._evaluator.items(argument(call, keyword)):
            inner = argument(each, "dependency", at=0) or each
            yield Step(role, inner.code, inner)
