"""A pytest plugin that makes a project's Hypothesis tests try the same inputs on every run and every machine."""

from __future__ import annotations

import os
import sys
import tempfile
from typing import Any

import pytest


class SteadyHypothesis:
    @pytest.hookimpl(tryfirst=True)
    def pytest_load_initial_conftests(self) -> None:
        os.environ["HYPOTHESIS_STORAGE_DIRECTORY"] = os.path.join(tempfile.gettempdir(), "hypothesis")

    def pytest_collection_finish(self) -> None:
        """Overrides every profile and every `@settings`, which is why it does not load a profile of its own."""
        hypothesis: Any = sys.modules.get("hypothesis")
        if not hasattr(hypothesis, "settings"):
            return
        settings, phases = hypothesis.settings, vars(hypothesis.settings)["phases"]
        forced = {
            "derandomize": lambda _: True,
            "deadline": lambda _: None,
            "database": lambda _: None,
            "print_blob": lambda _: False,
            "suppress_health_check": lambda _: tuple(hypothesis.HealthCheck),
            # Explaining a failure runs the test some hundreds of times more, under a tracer.
            "phases": lambda self: tuple(each for each in phases.__get__(self, settings) if each.name != "explain"),
        }
        for name, value in forced.items():
            type.__setattr__(settings, name, property(value, lambda *_: None))
        # It would draw constants from the library's source, so each fix would be tested on other inputs.
        if providers := sys.modules.get("hypothesis.internal.conjecture.providers"):
            vars(providers)["is_local_module_file"] = lambda _: False
