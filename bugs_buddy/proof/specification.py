"""Defines a specification, in which a user says what a function should do."""

from __future__ import annotations

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

MAX_CONDITIONS, MAX_CONDITION_CHARS = 20, 2000
_Text = Annotated[str, StringConstraints(max_length=MAX_CONDITION_CHARS)]
Conditions = Annotated[list[_Text], Field(max_length=MAX_CONDITIONS)]


class Parameter(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: _Text
    type: _Text


class Specification(BaseModel):
    model_config = ConfigDict(extra="forbid")

    preconditions: Conditions = []
    postconditions: Conditions = []
    parameters: list[Parameter] = Field(default=[], max_length=100)
    return_type: _Text | None = None
    raises: Conditions = []
