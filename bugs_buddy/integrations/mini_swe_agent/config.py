"""Reads the `environment` section of mini-swe-agent's configuration."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PositiveFloat, ValidationError

from bugs_buddy.core.errors import BadInputError, explain
from bugs_buddy.core.models import MAX_STEPS, ToolName
from bugs_buddy.env.prompts import WITNESS_FILE
from bugs_buddy.env.tools.base import ONE_OR_MANY
from bugs_buddy.shell import CODEBASE

STEPS_TO_SUBMIT = 2
"""After the agent's last command, one step gathers its fix and witness, and another submits them."""
_MOST_COMMANDS, _LONGEST_OUTPUT = MAX_STEPS - STEPS_TO_SUBMIT, 1_000_000
_FOR_CONTAINERS = {
    *("environment_class", "image", "executable", "run_args"),
    *("container_timeout", "pull_timeout", "forward_env"),
}
_VariableName = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
_VariableValue = Annotated[str, BeforeValidator(str)]  # YAML reads `TQDM_DISABLE: 1` as a number.


class Config(BaseModel):
    """Any setting that is not a field here is a reset option, such as `task_id`, `seed` or `reward`."""

    model_config = ConfigDict(extra="allow")

    base_url: str | list[str] | None = None
    token: str | None = Field(default=None, exclude=True, repr=False)
    packs: Annotated[list[Path], ONE_OR_MANY] = []
    cwd: str = CODEBASE
    env: dict[_VariableName, _VariableValue] = {}
    timeout: PositiveFloat | None = None
    interpreter: list[str] = Field(default=["bash", "-c"], min_length=1)
    witness_file: str | None = WITNESS_FILE
    max_steps: int = Field(default=_MOST_COMMANDS, ge=1, le=_MOST_COMMANDS)
    """How many commands the agent may run. By default, mini-swe-agent's own limits come first."""
    max_output_chars: int = Field(default=_LONGEST_OUTPUT, ge=50, le=_LONGEST_OUTPUT)
    """By default it is mini-swe-agent's templates that cut long output."""

    @classmethod
    def of(cls, settings: dict[str, Any]) -> Config:
        """Drops the settings that describe a container, so that a configuration written for Docker works as it is."""
        try:
            return cls.model_validate({name: each for name, each in settings.items() if name not in _FOR_CONTAINERS})
        except ValidationError as error:
            raise BadInputError(explain(error, "setting")) from None

    @property
    def reset_options(self) -> dict[str, Any]:
        """The episode cuts no output, since a patch or a witness must arrive whole."""
        ours = {"max_steps": self.max_steps + STEPS_TO_SUBMIT, "max_output_chars": _LONGEST_OUTPUT}
        return {**(self.model_extra or {}), **ours, "tools": [ToolName.bash]}
