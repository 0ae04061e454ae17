"""Runs servers and builds across a Ray cluster. This package can be imported only with the `ray` extra."""

import importlib.util
import os
import sys

from bugs_buddy.core.errors import BadInputError, needs_older_python

if not importlib.util.find_spec("ray"):
    if sys.version_info >= (3, 15):
        raise needs_older_python("Ray", "--ray")
    raise BadInputError("--ray needs Ray. Install bugs-buddy[ray], or in a checkout use `uv run --extra ray`.")
# Under `uv run`, Ray would upload the working folder to every node, and install it there for each worker.
os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")
