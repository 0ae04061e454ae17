"""What every tool is: typed arguments, a cost in steps, and `run`."""

from __future__ import annotations

import inspect
import json
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from bugs_buddy.core.errors import BadInputError, explain
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.proof.certificate import SigningKey
from bugs_buddy.sandbox import Sandbox

MAX_NAME_CHARS = 1000
MAX_SNIPPET_CHARS = 20_000


@dataclass(frozen=True)
class Context:
    workspace: Workspace
    sandbox: Sandbox
    key: SigningKey
    proof_only: bool = field(default=False, kw_only=True)
    """`investigate` gives the failing input, and no suspects or patches."""


@dataclass(frozen=True)
class ToolResult:
    text: str
    data: Any = None
    """The same result for a program. Each tool says what it is."""
    success: bool = True
    workspace: Workspace | None = None
    """The files after an edit."""
    see_more: Callable[[int], str] = lambda _: "Ask for less."
    """How to see the rest, given how many lines were shown."""
    keep_end: bool = False


class Tool(BaseModel, ABC):
    """A subclass's docstring and fields are what a model is told about it."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)
    cost: ClassVar[int] = 1
    runs_code: ClassVar[bool] = False

    @abstractmethod
    async def run(self, context: Context) -> ToolResult:
        """Raises BadInputError for a fault that the caller can mend."""

    @classmethod
    def from_args(cls, args: dict[str, Any]) -> Self:
        try:
            return cls.model_validate({name: value for name, value in args.items() if value is not None})
        except ValidationError as error:
            raise BadInputError(f"{explain(error, 'argument')} The arguments are: {cls.usage()}.") from None

    @classmethod
    def usage(cls) -> str:
        return ", ".join(name + "?" * (not each.is_required()) for name, each in cls.model_fields.items())

    @classmethod
    def describe(cls, name: str) -> dict[str, Any]:
        schema = cls.model_json_schema()
        del schema["title"], schema["description"]
        return {"name": name, "description": " ".join((inspect.getdoc(cls) or "").split()), "parameters": schema}


def _as_list(value: Any) -> Any:
    """Models often send one item in place of a list, or a list written as JSON."""
    if isinstance(value, str) and value.lstrip().startswith(('["', "[{", "[]", "{")):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    return value if isinstance(value, list | tuple) else [value] if value != "" else []


ONE_OR_MANY = BeforeValidator(_as_list)


def fitted(result: ToolResult, limit: int) -> str:
    """The result's text in at most `limit` characters, with a note where it was cut."""
    text = result.text.encode(errors="backslashreplace").decode()
    if len(text) <= limit:
        return text
    end = "\n" + text.rpartition("\n")[2][-limit // 2 :] if result.keep_end else ""
    if result.keep_end and (line_break := text.find("\n", len(text) - limit // 4)) >= 0:
        end = text[line_break:]
    room = limit - len(end) - len(f"\n[Output cut. {result.see_more(text.count(chr(10)))}]")
    if room < 0:
        return text[: limit - len(end) - len("\n[cut]")] + "\n[cut]" + end
    start = text[: room + 1].rpartition("\n")[0] or text[:room]
    return f"{start}\n[Output cut. {result.see_more(start.count(chr(10)) + 1)}]{end}"
