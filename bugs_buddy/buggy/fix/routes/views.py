"""Works out what runs for each HTTP method in a Python view, whether it is a function or a class."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from bugs_buddy.buggy.fix.routes.python_values import PythonEvaluator, argument, decorators, method_call, positional
from bugs_buddy.buggy.fix.routes.routers import VERBS, Role, Step
from bugs_buddy.buggy.fix.routes.values import UNKNOWN, Value

ACTIONS = {
    "list": "get",
    "retrieve": "get",
    "create": "post",
    "update": "put",
    "partial_update": "patch",
    "destroy": "delete",
}
"""Maps each action of Django REST framework to its HTTP method."""
_REGISTERING = frozenset({*VERBS, "route", "api_route", "websocket"})
_ACTION_DECORATORS = ("action", "detail_route", "list_route")
_METHOD_DECORATORS = {"require_GET": ("GET",), "require_safe": ("GET",), "require_POST": ("POST",)}
_PLAIN_BASES = frozenset({"View", "APIView", "GenericAPIView", "MethodView", "Resource", "HTTPEndpoint"})
Handler = tuple[tuple[str, ...], tuple[Step, ...]]
"""Some HTTP methods, or none for any, and the steps that run for them."""


def view_handlers(evaluator: PythonEvaluator, view: Value, wrappers: tuple[Step, ...] = ()) -> Iterator[Handler]:
    found = evaluator.definition(view)
    receiver, name = method_call(found) if found.kind == "call" else (None, "")
    if receiver and name == "as_view":
        given = next((each for each in map(evaluator.resolve, positional(found)) if each.kind == "dictionary"), None)
        pairs = given.parts if given else []
        actions = {evaluator.text(each.field("key")): evaluator.text(each.field("value")) for each in pairs}
        yield from _class_handlers(evaluator, receiver, actions, wrappers)
    elif found.kind == "class_definition":
        yield from _class_handlers(evaluator, found, {}, wrappers)
    elif found.kind == "function_definition":
        yield _allowed_methods(evaluator, found), (*wrappers, *_function_steps(found, found.code_of("name")))
    elif (inner := argument(found, at=0)) and (callee := found.field("function")) and len(wrappers) < 10:
        is_view = evaluator.definition(inner).kind in ("call", "function_definition")
        wrapper = Step("decorator" if is_view else "handler", callee.code, callee)
        yield from view_handlers(evaluator, inner, (*wrappers, wrapper)) if is_view else [((), (*wrappers, wrapper))]
    else:
        yield (), (*wrappers, Step("handler", view.code, view))


def actions_of(evaluator: PythonEvaluator, kind: Value) -> set[str]:
    """Returns the ACTIONS that a class defines, or inherits from the framework."""
    found = {name for name in ACTIONS if evaluator.member(evaluator.resolve(kind), name)}
    for base in evaluator.ancestor_names(kind):
        if base.endswith("ModelViewSet"):
            found |= {"list", "retrieve"} if base.startswith("ReadOnly") else set(ACTIONS)
        elif re.fullmatch(r"(List|Create|Retrieve|Update|Destroy)+(APIView|ModelMixin)", base):
            found |= {name for name in ACTIONS if name.removeprefix("partial_") in base.lower()}
    return found


def members(evaluator: PythonEvaluator, kind: Value) -> dict[str, Value]:
    """Returns a class's methods and assignments, with those that it inherits within the project."""
    found: dict[str, Value] = {}
    for body in filter(None, (each.field("body") for each in evaluator.class_and_bases(evaluator.resolve(kind)))):
        for each in body.parts:
            each = each.parts[-1] if each.kind in ("decorated_definition", "expression_statement") else each
            if each.kind in ("function_definition", "assignment"):
                found.setdefault(each.code_of("name") or each.code_of("left"), each)
    return found


def extra_action(function: Value) -> Value | None:
    """Returns a method's `@action(...)` decorator, if it has one."""
    return next((each for each in decorators(function) if method_call(each)[1] in _ACTION_DECORATORS), None)


def methods_in(evaluator: PythonEvaluator, listed: Value | None) -> tuple[str, ...]:
    names = tuple(evaluator.text(each).upper() for each in evaluator.items(listed))
    return () if UNKNOWN in names else names


def class_steps(evaluator: PythonEvaluator, kind: Value, handlers: list[str]) -> tuple[Step, ...]:
    """Returns steps for the class, for the methods in `handlers`, and for anything else that the framework may use."""
    definition, own = evaluator.resolve(kind), members(evaluator, kind)
    title = definition.code_of("name") or kind.code
    steps = [Step("decorator", each.code, each) for each in decorators(definition) if not _registers(each)]
    steps.append(Step("view", title, definition.field("name") or kind))
    for name, each in own.items():
        action = name.removeprefix("perform_")
        is_for_another = (action in (*VERBS, *ACTIONS) or extra_action(each)) and not any(
            handler.endswith(action) for handler in handlers
        )
        if name in handlers and each.kind == "function_definition":
            steps += _function_steps(each, f"{title}.{name}")
        elif each.kind == "function_definition" and not is_for_another:
            steps += _function_steps(each, f"{title}.{name}", "uses")
        elif each.kind == "assignment":
            named = evaluator.mentions(each.path, each.node.start_point, each.node.end_point)
            steps += [Step("uses", code, found) for code, found in named]
    return tuple(steps)


def _class_handlers(
    evaluator: PythonEvaluator, kind: Value, given: Mapping[str, str], wrappers: tuple[Step, ...]
) -> Iterator[Handler]:
    own, actions = members(evaluator, kind), actions_of(evaluator, kind)
    for verb in VERBS:
        handlers = [given[verb]] if verb in given else []
        if not given:
            handlers = [verb] if verb in own else []
            handlers += [name for name in sorted(actions) if ACTIONS[name] == verb]
        if handlers:
            yield (verb.upper(),), wrappers + class_steps(evaluator, kind, handlers)
    is_plain = not _PLAIN_BASES.isdisjoint(evaluator.ancestor_names(kind)) and not own.keys().isdisjoint(VERBS)
    if not (given or actions or is_plain):  # The framework's base class handles the rest.
        yield (), wrappers + class_steps(evaluator, kind, ["dispatch_request"])


def _function_steps(function: Value, name: str, role: Role = "handler") -> list[Step]:
    wrappers = (each for each in decorators(function) if not _registers(each))
    return [*(Step("decorator", each.code, each) for each in wrappers), Step(role, name, function)]


def _registers(decorator: Value) -> bool:
    receiver, name = method_call(decorator)
    return receiver is not None and name in _REGISTERING


def _allowed_methods(evaluator: PythonEvaluator, function: Value) -> tuple[str, ...]:
    for each in decorators(function):
        if (name := method_call(each)[1]) in ("api_view", "require_http_methods"):
            listed = argument(each, "http_method_names", "request_method_list", at=0)
            return methods_in(evaluator, listed) if listed else ("GET",)
        if name in _METHOD_DECORATORS:
            return _METHOD_DECORATORS[name]
    return ()
