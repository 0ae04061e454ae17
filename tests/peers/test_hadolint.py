"""The Dockerfile, checked by hadolint."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

HADOLINT = os.getenv("TEST_HADOLINT") or shutil.which("hadolint")


@pytest.mark.skipif(not HADOLINT, reason="Put hadolint on PATH, or name it in TEST_HADOLINT.")
def test_hadolint_finds_nothing():
    command = [HADOLINT, "--failure-threshold", "style", Path(__file__).parents[2] / "Dockerfile"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)

    assert done.returncode == 0, done.stdout + done.stderr
