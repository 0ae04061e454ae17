"""Says where a trainer's episodes run: on servers, or in this process, where they all share one sandbox."""

from __future__ import annotations

import os
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bugs_buddy.client.connections import Servers
from bugs_buddy.client.env import BugsBuddyEnv
from bugs_buddy.core.background_loop import Background
from bugs_buddy.core.config import Settings
from bugs_buddy.core.errors import BadInputError, ServerError
from bugs_buddy.core.models import ResetOptions, StepResult, ToolName
from bugs_buddy.env.host import Host, reset_options
from bugs_buddy.env.local import LocalEnv

EPISODE_OVER = "The episode is over, and no tool works now. Stop here."
Packs = Sequence[str | Path] | str | Path

# Trainers make an environment for each rollout, from many threads. A forked worker can't use its parent's.
_lock = threading.Lock()
_loops: dict[int, Background] = {}
_hosts: dict[tuple[object, ...], Host] = {}


def shared_loop() -> Background:
    """Returns the event loop on which this process plays its episodes."""
    with _lock:
        if os.getpid() not in _loops:
            _loops[os.getpid()] = Background()
        return _loops[os.getpid()]


def solver_options(given: Mapping[str, Any]) -> ResetOptions:
    """Checks the reset options of an adapter that rewards each episode on its own, and so cannot train a writer."""
    if (options := reset_options(given)).role == "write":
        raise BadInputError("A writer's reward needs solvers' scores, so play it as examples/self_play.py does.")
    return options


@dataclass(frozen=True)
class Backend:
    """Servers if there is a `base_url`, and otherwise this process. It holds only settings, so it can be pickled."""

    base_url: str | Sequence[str] | None = None
    token: str | None = None
    packs: Packs = ()
    reconnect_seconds: float = 30

    def __post_init__(self) -> None:
        if self.base_url and self.packs:
            raise BadInputError(
                "`packs` is for episodes in this process. Leave it out, and give the packs to the server."
            )

    def new_env(self) -> BugsBuddyEnv | LocalEnv:
        """Returns an environment for one rollout at a time. Await its methods on `shared_loop`."""
        if self.base_url:
            return BugsBuddyEnv(self.base_url, token=self.token, reconnect_seconds=self.reconnect_seconds)
        return LocalEnv(self._host())

    def has_large_codebase(self) -> bool:
        if not self.base_url:
            return self._host().library.has_large_codebase
        try:
            offered = Servers(self.base_url, self.token).ask("schema")["openai_tools"]
        except ServerError:  # The first reset says what is wrong.
            return False
        return any(each["function"]["name"] == ToolName.list_files for each in offered)

    def _host(self) -> Host:
        settings, folders = Settings.from_environment(), pack_folders(self.packs)
        key = os.getpid(), settings.model_dump_json(), *folders
        with _lock:
            if key not in _hosts:
                _hosts[key] = Host.of(settings, folders)
            return _hosts[key]


def pack_folders(packs: Packs) -> list[Path]:
    return [Path(each).absolute() for each in ([packs] if isinstance(packs, str | Path) else packs)]


async def take_step(env: BugsBuddyEnv | LocalEnv, action: Mapping[str, Any]) -> StepResult:
    """An action that cannot even be sent costs a step, as any invalid one does. Only a server's failure is raised."""
    try:
        return await env.step(action)
    except Exception as error:
        if not is_bad_input(error):
            raise
        wasted = await env.step({})
        told = wasted.observation.model_copy(update={"tool_output": str(error)})
        return wasted.model_copy(update={"observation": told})


def is_bad_input(error: Exception) -> bool:
    """Whether the caller caused it, as with a request that is too large or too deeply nested to be sent or read."""
    if isinstance(error, ServerError):
        return error.code in ("VALIDATION_ERROR", "INVALID_JSON")
    return isinstance(error, BadInputError | RecursionError | ValueError)
