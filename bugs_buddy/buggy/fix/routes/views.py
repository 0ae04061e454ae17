"""What runs for each HTTP method in a Python view, be it a function or a class."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from bugs_buddy.buggy.fix.routes.python_values import PythonTracer, argument, decorators, method_call, positional
from bugs_buddy.buggy.fix.routes.table import VERBS, Role, Step
from bugs_buddy.buggy.fix.routes.values import UNKNOWN, Value

ACTIONS = {
    "list": "get",
    "retrieve": "get",
    "create": "post",
    "update": "put",
    "partial_update": "patch",
    "destroy": "delete",
}
"""Django REST framework's, each with its method."""
_REGISTERING = frozenset({*VERBS, "route", "api_route", "websocket"})
_ONLY = {"require_GET": ("GET",), "require_safe": ("GET",), "require_POST": ("POST",)}
_PLAIN_BASES = frozenset({"View", "APIView", "GenericAPIView", "MethodView", "Resource", "HTTPEndpoint"})
Handling = tuple[tuple[str, ...], tuple[Step, ...]]
"""Methods, or none for any, and what runs for them."""


def handlings(tracer: PythonTracer, view: Value, wrappers: tuple[Step, ...] = ()) -> Iterator[Handling]:
    found = tracer.definition(view)
    receiver, name = method_call(found) if found.kind == "call" else (None, "")
    if receiver and name == "as_view":
        given = next((each for each in map(tracer.meaning, positional(found)) if each.kind == "dictionary"), None)
        pairs = given.parts if given else []
        actions = {tracer.text(each.field("key")): tracer.text(each.field("value")) for each in pairs}
        yield from _of_class(tracer, receiver, actions, wrappers)
    elif found.kind == "class_definition":
        yield from _of_class(tracer, found, {}, wrappers)
    elif found.kind == "function_definition":
        yield _allowed(tracer, found), (*wrappers, *_function(found, found.code_of("name")))
    elif (inner := argument(found, at=0)) and (callee := found.field("function")) and len(wrappers) < 10:
        is_view = tracer.definition(inner).kind in ("call", "function_definition")
        wrapper = Step("decorator" if is_view else "handler", callee.code, callee)
        yield from handlings(tracer, inner, (*wrappers, wrapper)) if is_view else [((), (*wrappers, wrapper))]
    else:
        yield (), (*wrappers, Step("handler", view.code, view))


def actions_of(tracer: PythonTracer, kind: Value) -> set[str]:
    """Those of ACTIONS that a class defines, or inherits from the framework."""
    found = {name for name in ACTIONS if tracer.member(tracer.meaning(kind), name)}
    for base in tracer.ancestor_names(kind):
        if base.endswith("ModelViewSet"):
            found |= {"list", "retrieve"} if base.startswith("ReadOnly") else set(ACTIONS)
        elif re.fullmatch(r"(List|Create|Retrieve|Update|Destroy)+(APIView|ModelMixin)", base):
            found |= {name for name in ACTIONS if name.removeprefix("partial_") in base.lower()}
    return found


def members(tracer: PythonTracer, kind: Value) -> dict[str, Value]:
    """Its methods and assignments, with those that it inherits in the project."""
    found: dict[str, Value] = {}
    for body in filter(None, (each.field("body") for each in tracer.lineage(tracer.meaning(kind)))):
        for each in body.parts:
            each = each.parts[-1] if each.kind in ("decorated_definition", "expression_statement") else each
            if each.kind in ("function_definition", "assignment"):
                found.setdefault(each.code_of("name") or each.code_of("left"), each)
    return found


def extra_action(function: Value) -> Value | None:
    """Its `@action(...)`."""
    return next(
        (e for e in decorators(function) if method_call(e)[1] in ("action", "detail_route", "list_route")), None
    )


def methods_in(tracer: PythonTracer, listed: Value | None) -> tuple[str, ...]:
    names = tuple(tracer.text(each).upper() for each in tracer.items(listed))
    return () if UNKNOWN in names else names


def of_class(tracer: PythonTracer, kind: Value, handlers: list[str]) -> tuple[Step, ...]:
    """The class, these methods of it, and whatever else in it the framework may use."""
    definition, own = tracer.meaning(kind), members(tracer, kind)
    title = definition.code_of("name") or kind.code
    steps = [Step("decorator", each.code, each) for each in decorators(definition) if not _registers(each)]
    steps.append(Step("view", title, definition.field("name") or kind))
    for name, each in own.items():
        action = name.removeprefix("perform_")
        is_for_another = (action in (*VERBS, *ACTIONS) or extra_action(each)) and not any(
            handler.endswith(action) for handler in handlers
        )
        if name in handlers and each.kind == "function_definition":
            steps += _function(each, f"{title}.{name}")
        elif each.kind == "function_definition" and not is_for_another:
            steps += _function(each, f"{title}.{name}", "uses")
        elif each.kind == "assignment":
            named = tracer.mentions(each.path, each.node.start_point, each.node.end_point)
            steps += [Step("uses", code, found) for code, found in named]
    return tuple(steps)


def _of_class(
    tracer: PythonTracer, kind: Value, given: Mapping[str, str], wrappers: tuple[Step, ...]
) -> Iterator[Handling]:
    own, actions = members(tracer, kind), actions_of(tracer, kind)
    for verb in VERBS:
        handlers = [given[verb]] if verb in given else []
        if not given:
            handlers = [verb] * (verb in own) + [name for name in sorted(actions) if ACTIONS[name] == verb]
        if handlers:
            yield (verb.upper(),), wrappers + of_class(tracer, kind, handlers)
    is_plain = not _PLAIN_BASES.isdisjoint(tracer.ancestor_names(kind)) and not own.keys().isdisjoint(VERBS)
    if not (given or actions or is_plain):  # The framework's base class handles the rest.
        yield (), wrappers + of_class(tracer, kind, ["dispatch_request"])


def _function(function: Value, name: str, role: Role = "handler") -> list[Step]:
    wrappers = (each for each in decorators(function) if not _registers(each))
    return [*(Step("decorator", each.code, each) for each in wrappers), Step(role, name, function)]


def _registers(decorator: Value) -> bool:
    receiver, name = method_call(decorator)
    return receiver is not None and name in _REGISTERING


def _allowed(tracer: PythonTracer, function: Value) -> tuple[str, ...]:
    for each in decorators(function):
        if (name := method_call(each)[1]) in ("api_view", "require_http_methods"):
            listed = argument(each, "http_method_names", "request_method_list", at=0)
            return methods_in(tracer, listed) if listed else ("GET",)
        if name in _ONLY:
            return _ONLY[name]
    return ()
