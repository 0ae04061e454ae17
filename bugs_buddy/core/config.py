"""Settings, read from `BUGS_BUDDY_*` environment variables."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from bugs_buddy.core.errors import BadInputError

SandboxLevel = Literal["full", "partial", "none"]
_PREFIX = "BUGS_BUDDY_"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=_PREFIX, env_ignore_empty=True)

    tasks: str = ""
    token: str | None = None
    open: bool = False
    max_episodes: PositiveInt = 4096
    max_queued: PositiveInt = 4096
    cache_mb: NonNegativeFloat = Field(default=64, allow_inf_nan=False)
    store_mb: NonNegativeFloat = Field(default=512, allow_inf_nan=False)
    memory_mb: float | None = Field(default=None, ge=16, allow_inf_nan=False)
    drain_seconds: NonNegativeFloat = 25
    idle_seconds: PositiveFloat = 1800
    log_level: Literal["info", "warning", "error"] = "info"
    sandbox: SandboxLevel = "full"

    @classmethod
    def from_environment(cls) -> Settings:
        try:
            return cls()
        except ValidationError as error:
            fault = error.errors()[0]
            variable = _PREFIX + str(fault["loc"][0]).upper()
            raise BadInputError(f"{variable} is {fault['input']!r}. {fault['msg']}.") from None

    def memory_bound(self, has_own_packs: bool) -> float:
        """Returns the megabytes for all caches together. Real projects are far larger than the bundled ones."""
        return self.memory_mb or max(1024 if has_own_packs else 128, 2 * self.cache_mb)

    @property
    def sandbox_for_own_code(self) -> SandboxLevel:
        """A developer's own code has no answers to find and no reason to steal, so by default it needs less."""
        return self.sandbox if "sandbox" in self.model_fields_set else "partial"

    @property
    def pack_folders(self) -> list[Path]:
        return [Path(folder).expanduser() for folder in self.tasks.split(os.pathsep) if folder]
