"""Runs git so that it asks nothing, and runs no hook."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path

from bugs_buddy.core.errors import BadInputError

PROTOCOLS = ("https", "http", "ssh", "file")
_MOST_SECONDS = 600
_SETTINGS = (f"core.hooksPath={os.devnull}", "core.autocrlf=false", "core.fsmonitor=false", "gc.auto=0")
# Set when we are run from a git hook, and would turn every command on the user's own repository.
_PLACES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR")


class GitError(Exception):
    """Its argument is the first thing that git said."""


def run_git(folder: Path, *arguments: str, given: bytes = b"") -> bytes:
    environment = {"GIT_SSH_COMMAND": "ssh -o BatchMode=yes"} if "GIT_SSH" not in os.environ else {}
    environment |= {name: value for name, value in os.environ.items() if name not in _PLACES}
    environment |= {"GIT_TERMINAL_PROMPT": "0", "GIT_ASKPASS": "", "GCM_INTERACTIVE": "never"}
    environment |= {"GIT_ALLOW_PROTOCOL": ":".join(PROTOCOLS), "GIT_LFS_SKIP_SMUDGE": "1"}
    command = ["git", *(word for setting in _SETTINGS for word in ("-c", setting)), *arguments]
    try:
        done = subprocess.run(
            command, cwd=folder, env=environment, input=given, capture_output=True, timeout=_MOST_SECONDS
        )
    except FileNotFoundError:
        raise BadInputError("git is not installed. Install it, or give a folder.") from None
    except subprocess.TimeoutExpired:
        raise GitError(f"git took over {_MOST_SECONDS} s") from None
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip()
        raise GitError(said.partition("\n")[0].removeprefix("fatal: ").rstrip("."))
    return done.stdout
