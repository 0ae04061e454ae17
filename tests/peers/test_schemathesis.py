import os
import shutil
import subprocess

import pytest

from bugs_buddy.core.config import Settings
from bugs_buddy.server.threaded import running
from tests.server.process import metrics
from tests.server.wire import http_to

SCHEMATHESIS = os.environ.get("TEST_SCHEMATHESIS") or shutil.which("schemathesis")


@pytest.mark.skipif(not SCHEMATHESIS, reason="Set TEST_SCHEMATHESIS to the schemathesis command, as .ci/run does.")
def test_schemathesis_finds_no_server_error(tmp_path):
    # With a real episode's id, generated actions get as far as the tools.
    (tmp_path / "schemathesis.toml").write_text(
        '[parameters]\n"query.episode_id" = "open"\n"body.episode_id" = "open"\n'
    )
    with running(Settings()) as url, http_to(url) as http:
        http.post("/reset", json={"episode_id": "open", "max_steps": 200}).raise_for_status()
        options = ["--checks=not_a_server_error", "--seed=1", "--max-examples=30", "--generation-database=none"]
        ended = subprocess.run(
            [SCHEMATHESIS, "run", f"{url}/openapi.json", *options],
            cwd=tmp_path,
            env={**os.environ, "NO_PROXY": "*"},
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert ended.returncode == 0, ended.stdout + ended.stderr
        counts = metrics(url)
    assert counts["bugs_buddy_refusals_total VALIDATION_ERROR"] > 50 and counts["bugs_buddy_step_seconds_count unknown"]
