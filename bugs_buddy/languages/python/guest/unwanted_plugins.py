"""Names the pytest plugins that are never loaded. Tests pass without them, and they would disturb a grade."""

from __future__ import annotations

import re

_REPORT = (
    "cov cover coverage html json json-report jsonreport metadata md md-report csv sugar pretty rich clarity icdiff "
    "emoji spec testdox instafail progress reportlog durations duration-insights github-actions-annotate-failures "
    "azurepipelines allure allure-pytest teamcity teamcity-messages tap nunit custom-exit-code profiling memray "
    "monitor benchmark codspeed leaks pyinstrument sentry logfire langsmith ddtrace typeguard"
)
_LINT = "black checkdocs flake8 flakes isort mypy mypy-plugins pep8 pycodestyle pydocstyle pylint pyright ruff"
_REORDER = "randomly random-order random order ordering reverse testmon picked incremental"
_REPEAT = "rerunfailures retry flaky flakefinder repeat watch watcher"
_TIME_OUT = "timeout timeouts faulthandler fail-slow"
_DISTRIBUTE = "xdist forked parallel run-parallel freethreaded split shard test-groups"
_CONFIGURE = "enabler runner cache pudb pycharm perf"
_UNWANTED = frozenset(" ".join((_REPORT, _LINT, _REORDER, _REPEAT, _TIME_OUT, _DISTRIBUTE, _CONFIGURE)).split())


def is_unwanted(plugin: str) -> bool:
    """Takes the name of a plugin's package, of its entry point or of its module."""
    return re.sub(r"^pytest-", "", plugin.partition(".")[0].lower().replace("_", "-")) in _UNWANTED
