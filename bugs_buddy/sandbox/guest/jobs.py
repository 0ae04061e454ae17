"""The jobs that a child can do, and how each is loaded."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable, Sequence
from typing import Any

_JOBS = {
    "choose_checks": "checking.search:choose_checks",
    "compare_patches": "fixing.comparing:compare_patches",
    "compile": "codebase:compile_files",
    "cover_checks": "fixing.trying:cover_checks",
    "cover_tests": "proving.testing:cover_tests",
    "explore_reference": "differential.search:explore_reference",
    "find_differences": "differential.search:find_differences",
    "lines_run_by": "checking.reach:lines_run_by",
    "mend_tests": "proving.testing:mend_tests",
    "generate_calls": "direct_calls:generate_calls",
    "hypothesis": "proving.wide:search_widely",
    "observe_tests": "proving.observed:observe_tests",
    "passes": "proving.again:passes",
    "probe": "probe:try_escapes",
    "properties": "proving.properties:suggest",
    "record": "recorder:record",
    "replay": "replay:replay",
    "traceback": "checking.examples:traceback_of",
    "screen": "proving.screening:screen",
    "scripts_reaching": "checking.reach:scripts_reaching",
    "search": "proving.search:search",
    "search_again": "proving.again:try_again",
    "snippet": "snippet:run_snippet",
    "crosshair": "proving.solver:solve",
    "tests": "suite:run_suite",
    "tests_reaching": "checking.reach:tests_reaching",
    "try_patches": "fixing.trying:try_patches",
    "watch": "checking.watching:watch_scripts",
    "witness": "witness:run_witness",
}
ENGINES = ("hypothesis", "crosshair")
"""These run only on a developer's own code."""
FOR_EPISODES = [job for job in _JOBS if job not in ENGINES and not _JOBS[job].startswith("fixing.")]
WITHOUT_PYTEST = ["passes", "probe", "replay", "screen", "search", "search_again"]


def load(job: str, tool_folders: Sequence[str] = ()) -> Callable[..., Any]:
    """`tool_folders` are on the path only while the job is imported, so that the project never imports from them."""
    module, _, name = _JOBS[job].partition(":")
    sys.path += tool_folders
    try:
        function: Callable[..., Any] = getattr(importlib.import_module(f".{module}", __package__), name)
    finally:
        del sys.path[len(sys.path) - len(tool_folders) :]
    return function
