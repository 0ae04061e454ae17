"""The package as a user gets it: installed outside the checkout, with the newest dependencies that it allows."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
NOT_SOURCE = shutil.ignore_patterns(".git", ".venv", ".tools", ".*_cache", ".hypothesis", "__pycache__", "dist")

pytestmark = pytest.mark.skipif(
    not os.getenv("TEST_PACKAGING"), reason="Set TEST_PACKAGING=1 to build and install. It needs uv, git and PyPI."
)

EPISODE = """
import json, sys
from bugs_buddy import BugsBuddyEnv
from bugs_buddy.server import local_server

with local_server(sandbox="full") as url, BugsBuddyEnv(url).sync() as env:
    env.reset(task_id="task_easy", tools=["run_python"])
    steps = [env.step({"tool": "run_python", "args": {"code": code}}) for code in sys.argv[1:]]
print(json.dumps([step.observation.tool_output for step in steps]))
"""


def run(*command, cwd):
    # Under a git hook, GIT_DIR would point these commands at the developer's repository.
    inherited = ("PYTHONPATH", "VIRTUAL_ENV", "GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE")
    environment = {name: value for name, value in os.environ.items() if name not in inherited}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(source):
    run("uv", "build", cwd=source)  # It builds the wheel from the sdist, so both must be whole.
    [file] = (source / "dist").glob("*.whl")
    return str(file)


def git_url(source):
    author = ("-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false")
    for arguments in (("init",), ("add", "."), (*author, "commit", "--message", "Snapshot")):
        run("git", *arguments, cwd=source)
    return f"git+{source.as_uri()}"


@pytest.fixture(scope="module", params=[wheel, git_url])
def home(request, tmp_path_factory):
    """A folder with nothing but a virtual environment that has the package."""
    home = tmp_path_factory.mktemp("installed")
    source = shutil.copytree(ROOT, home / "source", ignore=NOT_SOURCE)
    run("uv", "venv", "venv", cwd=home)
    run("uv", "pip", "install", "--python", "venv", request.param(source), cwd=home)
    shutil.rmtree(source)
    return home


def test_the_prover_plays_the_bundled_tasks(home):
    run_eval = (home / "venv/bin/bugs-buddy", "eval", "--policy", "prover", "--json", "--out", "episodes.jsonl")
    summary = json.loads(run(*run_eval, "--difficulty", "easy", "--limit", "4", cwd=home))
    episodes = [json.loads(line) for line in (home / "episodes.jsonl").read_text().splitlines()]
    scores = {episode["task_id"]: episode["score"] for episode in episodes}

    assert (summary["episodes"], summary["errors"]) == (len(scores), 0) == (4, 0)
    assert max(scores.values()) >= 0.6
    listed = json.loads(run(home / "venv/bin/bugs-buddy", "tasks", "list", "--json", cwd=home))
    assert {"task_easy", "task_medium", "task_hard"} <= {each["id"] for each in listed}


def test_an_agents_code_cannot_read_the_installed_pack(home):
    [pack] = home.glob("venv/lib/*/site-packages/bugs_buddy/_tasks")
    [reference] = pack.glob("codebases/checkout-*/pricing.py")
    secrets = [pack / "pack.json", pack / "tasks/task_easy.json", reference]
    assert all(file.read_bytes() for file in secrets)
    attempts = [f"print(open({str(file)!r}).read())" for file in secrets]
    attempts.append(f"import os; print(os.listdir({str(pack)!r}))")
    snippets = ["print(open('pricing.py').read())", "import bugs_buddy", *attempts]

    own_file, imported, *refused = json.loads(run(home / "venv/bin/python", "-c", EPISODE, *snippets, cwd=home))

    assert "def get_final_price" in own_file
    assert "ModuleNotFoundError" in imported
    assert ["PermissionError" in output for output in refused] == [True] * len(attempts), refused
