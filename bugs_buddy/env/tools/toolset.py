"""Offers a set of tools to a model: describes them in a request, and turns the model's reply into a call."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from bugs_buddy.core.errors import BadInputError, UnknownPathError, did_you_mean, quoted
from bugs_buddy.env.tools.base import Tool


@dataclass(frozen=True)
class Reworded:
    """A tool that one caller presents in its own words. What the tool does stays the same."""

    tool: type[Tool]
    description: str = ""
    arguments: Mapping[str, dict[str, Any]] = field(default_factory=dict)
    """A new `description` or `default` for some of the arguments."""
    aliases: Mapping[str, str] = field(default_factory=dict)
    """Other names that models use for the arguments, each with the real name."""

    def describe(self, name: str) -> dict[str, Any]:
        described = self.tool.describe(name)
        for argument, changes in self.arguments.items():
            described["parameters"]["properties"][argument] |= changes
        return {**described, "description": self.description or described["description"]}

    def from_args(self, args: dict[str, Any]) -> Tool:
        defaults = {name: each["default"] for name, each in self.arguments.items() if "default" in each}
        given = {self.aliases.get(name, name): value for name, value in args.items() if value is not None}
        return self.tool.from_args(defaults | given)


Toolset = Mapping[str, type[Tool] | Reworded]
"""Tools by the names that a model calls them."""


def openai_schemas(tools: Toolset) -> list[dict[str, Any]]:
    """Returns the `tools` of a request to OpenAI's chat API."""
    return [{"type": "function", "function": tool.describe(name)} for name, tool in tools.items()]


def names_sentence(tools: Toolset) -> str:
    return f"The tools are: {', '.join(tools)}."


def parse_call(tools: Toolset, name: str, args: dict[str, Any]) -> Tool:
    """Returns the call that a model asked for, or raises BadInputError to tell it what is wrong."""
    if name not in tools:
        problem = f"{quoted(name)} is no tool. {did_you_mean(name, tools)}"
        raise BadInputError(f"{problem.strip()} {names_sentence(tools)}")
    try:
        json.dumps(args, ensure_ascii=False, default=str).encode()
    except (ValueError, TypeError, RecursionError):
        raise BadInputError("The arguments are not valid JSON text. Look for half of a surrogate pair.") from None
    return tools[name].from_args(args)


def error_text(error: Exception, listing_tool: str) -> str:
    """Returns an error's message for a model that has no `available_files`, and finds paths with this tool."""
    return error.pointing_to(listing_tool) if isinstance(error, UnknownPathError) else str(error)
