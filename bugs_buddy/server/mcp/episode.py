"""Presents an episode to an assistant as text, with no task id, difficulty or reward, and no way to begin again."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from typing import Any

from bugs_buddy.core.errors import BadInputError, EpisodeError, quoted
from bugs_buddy.core.models import InvestigateMode, StepResult
from bugs_buddy.env.episode import Episode
from bugs_buddy.env.host import reset_options
from bugs_buddy.env.prompts import READ_REPORT, instructions_for, opening_text, step_text
from bugs_buddy.env.toolbox import tool_schemas
from bugs_buddy.server.refusals import UnknownEpisodeError
from bugs_buddy.server.service import Service

_OVER = "This episode is over, and its grade is final."


class McpEpisode:
    """A handle on whichever open episode is stored under a name."""

    def __init__(self, service: Service, name: str) -> None:
        self._service, self._open_episodes, self.name = service, service.open_episodes, name

    @property
    def episode(self) -> Episode:
        if not self._open_episodes.get(self.name):
            raise UnknownEpisodeError(
                "This episode was never begun, was closed, or has expired after "
                f"{self._service.settings.idle_seconds:g} s of idleness. Whoever set it up must begin another."
            )
        return self._open_episodes.find(self.name)

    async def join(self, options: Mapping[str, Any]) -> None:
        """Begins the episode if `options` are given for the first time. A client that reconnects finds it as it was."""
        if not options:
            return
        earlier = self._open_episodes.outcome(self.name)
        if not self._open_episodes.get(self.name) and not (earlier and earlier.steps):
            with self._open_episodes.reserve():
                begun = await self._begin(options)
                self._open_episodes.keep_unless_replaced(begun, self.name)  # Two first requests may have come at once.
        episode, wanted = self.episode, reset_options(options)
        if differing := [name for name in options if not episode.began_with(wanted, name)]:
            raise BadInputError(
                f"That episode_id is in use with another {quoted(differing[0])}. Give each episode its own."
            )

    async def reset(self, options: Mapping[str, Any]) -> Episode:
        """Replaces the episode, for the harness that runs it. No MCP method can reset an episode that exists."""
        before = self._open_episodes.get(self.name)
        with nullcontext() if before and not before.latest.done else self._open_episodes.reserve():
            return self._open_episodes.keep(await self._begin(options), self.name)

    async def _begin(self, options: Mapping[str, Any]) -> Episode:
        return await self._service.begin({"episode_id": self.name, **options})

    def close(self) -> None:
        self._open_episodes.outcome(self.name)
        self._open_episodes.drop(self.name)

    def briefing(self) -> str:
        """Returns what the episode opened with and, after any step, the last answer."""
        episode = self.episode
        parts = [instructions_for(episode.opening.observation), opening_text(episode.opening.observation)]
        if episode.latest is not episode.opening:
            parts.append(step_text(episode.latest.observation))
        return "\n\n".join(parts)

    def tools(self) -> list[dict[str, Any]]:
        """The report is in the server's instructions too, but a client may cut those or leave them out."""
        return [_in_mcp_format(READ_REPORT), *mcp_tools(self.episode.tools, self.episode.options.investigate)]

    async def call(self, tool: object, arguments: object) -> tuple[dict[str, Any], float | None]:
        """Calls a tool. The reward is returned apart from MCP's result, since it can hint at the answer."""
        if tool == READ_REPORT["name"]:
            return _result(self.briefing(), success=True), None
        stepped = await self.step({"tool": tool, "args": arguments})
        return _result(step_text(stepped.observation), stepped.observation.tool_success), stepped.reward

    async def step(self, action: Mapping[str, Any]) -> StepResult:
        episode = self.episode
        try:
            return await self._service.step(episode, action)
        except EpisodeError:
            raise EpisodeError(_OVER) from None  # Without the advice to reset.
        except Exception:
            self._open_episodes.record_failure(episode)
            raise
        finally:
            self._open_episodes.keep_unless_replaced(episode, self.name)
            self._open_episodes.outcome(self.name)


def mcp_tools(names: Iterable[str], investigate: InvestigateMode = "full") -> list[dict[str, Any]]:
    return [_in_mcp_format(tool) for tool in tool_schemas(names, investigate=investigate)]


def _in_mcp_format(tool: Mapping[str, Any]) -> dict[str, Any]:
    return {"name": tool["name"], "description": tool["description"], "inputSchema": tool["parameters"]}


def with_data(result: dict[str, Any]) -> dict[str, Any]:
    """OpenEnv's `call_tool` returns a result's `data`."""
    return {**result, "data": result["content"][0]["text"]}


def _result(text: str, success: bool) -> dict[str, Any]:
    return {"content": [{"type": "text", "text": text}], "isError": not success}
