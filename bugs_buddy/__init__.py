"""Bugs Buddy: an environment for teaching models to debug. `docs/python-api.md` lists what is public."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

import wrapt

if TYPE_CHECKING:
    from bugs_buddy.buggy.debugger import ProofDebugger
    from bugs_buddy.buggy.predict.report import WorkflowResult
    from bugs_buddy.buggy.predict.workflow import BugPredictionWorkflow
    from bugs_buddy.client.env import BugsBuddyEnv, SyncBugsBuddyEnv
    from bugs_buddy.core.errors import BadInputError, BugsBuddyError, ServerError
    from bugs_buddy.core.levels import LEVELS
    from bugs_buddy.core.models import (
        BugReport,
        BugsBuddyAction,
        BugsBuddyObservation,
        BugsBuddyState,
        Grade,
        StepResult,
        ToolName,
    )
    from bugs_buddy.curriculum.sampler import Curriculum, Group
    from bugs_buddy.curriculum.self_play import writer_reward
    from bugs_buddy.proof.plugs import (
        Execution,
        OraclePlug,
        ParsingPlug,
        RepairPlug,
        RepairRequest,
        SandboxJob,
        SandboxPlug,
        SandboxResult,
    )
    from bugs_buddy.proof.report import Report
    from bugs_buddy.proof.syntax import ParseError, ParseResult

_HOMES = {
    "client.env": "BugsBuddyEnv SyncBugsBuddyEnv",
    "buggy.debugger": "ProofDebugger",
    "core.errors": "BadInputError BugsBuddyError ServerError",
    "core.levels": "LEVELS",
    "core.models": "BugReport BugsBuddyAction BugsBuddyObservation BugsBuddyState Grade StepResult ToolName",
    "curriculum.sampler": "Curriculum Group",
    "curriculum.self_play": "writer_reward",
    "buggy.predict.report": "WorkflowResult",
    "buggy.predict.workflow": "BugPredictionWorkflow",
    "proof.plugs": "Execution OraclePlug ParsingPlug RepairPlug RepairRequest SandboxJob SandboxPlug SandboxResult",
    "proof.report": "Report",
    "proof.syntax": "ParseError ParseResult",
}
__all__ = [
    "LEVELS",
    "BadInputError",
    "BugPredictionWorkflow",
    "BugReport",
    "BugsBuddyAction",
    "BugsBuddyEnv",
    "BugsBuddyError",
    "BugsBuddyObservation",
    "BugsBuddyState",
    "Curriculum",
    "Execution",
    "Grade",
    "Group",
    "OraclePlug",
    "ParseError",
    "ParseResult",
    "ParsingPlug",
    "ProofDebugger",
    "RepairPlug",
    "RepairRequest",
    "Report",
    "SandboxJob",
    "SandboxPlug",
    "SandboxResult",
    "ServerError",
    "StepResult",
    "SyncBugsBuddyEnv",
    "ToolName",
    "WorkflowResult",
    "writer_reward",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'bugs_buddy' has no attribute {name!r}")
    module = next(module for module, names in _HOMES.items() if name in names.split())
    return getattr(importlib.import_module(f"bugs_buddy.{module}"), name)


def __dir__() -> list[str]:
    return __all__


def _register(gymnasium: Any) -> None:
    gymnasium.register("BugsBuddy-v0", entry_point="bugs_buddy.integrations.gym:BugsBuddyGymEnv")


# Gymnasium is slow to import, and may be imported before this package or after it.
wrapt.register_post_import_hook(_register, "gymnasium")
