"""What each way in does on a host that cannot confine files."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import inference
from tests.llm.service import calls, model_service
from tests.older_host import WITHOUT_FULL
from tests.server.process import SERVE, serving
from tests.server.wire import http_to
from tests.support import COMMAND, diff_of, draft, workspace

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="seccomp needs Linux")]
PROJECT = workspace(
    {
        "halves.py": 'def half(n: int) -> int:\n    """\n    >>> half(4)\n    2\n    """\n    return n // 2\n',
        "test_halves.py": "from halves import half\n\ndef test_half():\n    assert half(6) == 3\n",
    }
)
CURE = "BUGS_BUDDY_SANDBOX=partial"
GYM = "import gymnasium, bugs_buddy.integrations.gym; gymnasium.make('BugsBuddy-v0').reset()"
TRL = "from bugs_buddy.integrations.trl import environment_factory; environment_factory()().reset(task_id='task_easy')"
ASSISTANT = """
import asyncio, pathlib
from bugs_buddy.integrations.mcp.projects import Projects
from bugs_buddy.integrations.mcp.tools import Tools
asyncio.run(Tools(Projects(pathlib.Path("project"))).buggy_execute("print(1)"))
"""


@pytest.fixture
def run(monkeypatch, tmp_path):
    monkeypatch.delenv("BUGS_BUDDY_SANDBOX", raising=False)
    draft(tmp_path, PROJECT, diff_of(PROJECT, "halves.py", "// 2", "// 3"), "import halves; assert halves.half(6) == 3")

    def run(*command, folder="."):
        environment = {**os.environ, "TMPDIR": str(tmp_path)}
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": 200}
        return subprocess.run([*WITHOUT_FULL, *command], cwd=tmp_path / folder, env=environment, **options)

    return run


@pytest.mark.parametrize(
    "command",
    [
        "serve --port 0",
        "eval --policy prover --limit 1",
        "play task_easy",
        "tasks verify",
        "tasks build project --out pack",
        "tasks add project --bug bug.diff --report report.md --witness witness.py --out pack",
    ],
)
def test_commands_refuse_and_end_with_the_cure_which_is_what_a_space_shows(run, command):
    ended = run(COMMAND, *command.split())
    last_line = ended.stderr.splitlines()[-1]
    assert ended.returncode != 0 and CURE in last_line and "Hugging Face Space" in last_line


@pytest.mark.parametrize(
    "arguments",
    [("-m", "uvicorn", "bugs_buddy.server.app:app", "--port", "0"), ("-c", GYM), ("-c", TRL), ("-c", ASSISTANT)],
    ids=["uvicorn", "gymnasium", "trl", "buggy mcp"],
)
def test_programs_refuse_with_the_cure(run, arguments):
    ended = run(sys.executable, *arguments)
    assert ended.returncode != 0 and CURE in ended.stderr


def test_a_weak_server_on_loopback_runs_no_other_sites_code():
    with serving([*WITHOUT_FULL, *SERVE], BUGS_BUDDY_SANDBOX="partial") as server, http_to(server.url) as http:
        assert http.get("/health").json()["sandbox"] == "partial" and http.post("/reset").status_code == 200
        refused = http.post("/reset", headers={"Origin": "https://page.example"})
    assert refused.status_code == 403 and "weak sandbox" in refused.json()["message"]


def test_the_prover_plays_with_no_setting_and_a_model_does_not(run, monkeypatch):
    ended = run(sys.executable, inference.__file__)
    assert ended.returncode == 0 and "[END] success=true" in ended.stdout
    with model_service(monkeypatch, calls("run_tests")) as service:
        ended = run(sys.executable, inference.__file__)
    assert ended.returncode == 1 and CURE in ended.stderr and service.requests == []


def test_buggy_runs_a_developers_own_code_unless_more_is_required(run, monkeypatch):
    command = [str(Path(COMMAND).with_name("buggy")), "investigate", "half", "--file", "halves.py"]
    assert run(*command, folder="project").returncode == 0
    monkeypatch.setenv("BUGS_BUDDY_SANDBOX", "full")
    assert CURE in run(*command, folder="project").stderr
