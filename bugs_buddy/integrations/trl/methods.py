"""Turns a tool into a method, with the type hints and Google-style docstring from which TRL makes its schema."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from bugs_buddy.env.tools.base import Tool

_HINTS: dict[str, type] = {"string": str, "integer": int, "boolean": bool}
Begin = Callable[[Any, dict[str, Any]], Future[str]]


def method_for(name: str, tool: type[Tool], begin: Begin, is_async: bool) -> Callable[..., Any]:
    """Builds a method that takes any arguments, so that a model's mistake costs a step and is explained."""
    described = tool.describe(name)
    schema, parameters = described["parameters"], [inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)]

    def action(given: tuple[Any, ...], named: dict[str, Any]) -> dict[str, Any]:
        return {"tool": name, "args": {**dict(zip(tool.model_fields, given, strict=False)), **named}}

    def blocking(self: Any, /, *given: Any, **named: Any) -> str:
        return begin(self, action(given, named)).result()

    async def concurrent(self: Any, /, *given: Any, **named: Any) -> str:
        return await asyncio.wrap_future(begin(self, action(given, named)))

    method: Any = concurrent if is_async else blocking
    lines = []
    for argument, field in tool.model_fields.items():
        shape = schema["properties"][argument]
        default = inspect.Parameter.empty if field.is_required() else field.default
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        parameters.append(inspect.Parameter(argument, kind, default=default, annotation=_hint(shape)))
        lines.append(f"    {argument}: {_meaning(argument, shape, schema)}")
    method.__name__ = method.__qualname__ = name
    method.__signature__ = inspect.Signature(parameters)
    method.__annotations__ = {each.name: each.annotation for each in parameters[1:]}
    method.__doc__ = "\n".join([described["description"], "", "Args:", *lines])
    return method  # type: ignore[no-any-return]


def _hint(shape: dict[str, Any]) -> Any:
    if "anyOf" in shape:
        return _hint(shape["anyOf"][0]) | None
    if shape.get("type") == "array":
        return list[_hint(shape["items"])]  # type: ignore[misc]
    return _HINTS.get(shape.get("type", ""), dict)


def _meaning(argument: str, shape: dict[str, Any], schema: dict[str, Any]) -> str:
    """Describes an argument. TRL requires that, and it is the only place to list the keys of an object."""
    meaning: str = shape.get("description") or f"The {argument.replace('_', ' ')}."
    if item := schema.get("$defs", {}).get(shape.get("items", {}).get("$ref", "").rpartition("/")[2]):
        keys = [f"`{key}` ({each['description'].rstrip('.')})" for key, each in item["properties"].items()]
        meaning += f" Each item has {', '.join(keys)}."
    return meaning
