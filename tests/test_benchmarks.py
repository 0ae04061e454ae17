"""Every benchmark runs to its last figure at a tiny size, so that none rots. Nothing here judges a time."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.soaking.usage import is_flat
from bugs_buddy.core.git import run_git
from bugs_buddy.packs.reading import Pack, bundled_pack
from tests.factory.shop import SHOP
from tests.support import workspace

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"
# Each has a command, which runs in the folder that `inputs` fills, and a pattern for its last line.
RUNS = [
    ("alarms.py halves", r"1 functions: "),
    ("applications.py applications --catalogue catalogue.json --limit 1", r"1 tasks, 1 times under load: 0 flaky, 0 "),
    ("building.py built halves --limit 1 --jobs 1", r"A server starts in "),
    ("confining.py", r"\w+(, session)? +[\d.]+ ms"),
    ("curriculum.py --groups 5 --seeds 1", r"strict "),
    ("fixing.py functions cases.json", r"CPU: median "),
    ("fixing.py tasks --count 1", r"CPU: median |With no fix"),
    ("grading.py fixes.json --bundled-only", r"  wrong fixes accepted: 0 of 1 "),
    ("hunts.py pack --hunts 1", r".* 0 of 2 partial fixes graded wrongly"),
    ("indexing.py", r"Python: one file of "),
    ("large.py pack", r"2 episodes: "),
    ("overfitting.py cases.json", r"Classify +right kept +[1-9]"),
    ("plain_hypothesis.py halves real_bugs.json odd 20", r'{"kind": "postcondition", .* "found": true}'),
    ("predicting.py clones history.json", r"AUC over "),
    ("predicting.py clones history.json --fit", r"CODE_ALONE "),
    ("predicting_patterns.py . labels.json", r"0 findings in 2 lines"),
    ("predicting_speed.py", r"TypeScript +standard "),
    ("proofs.py cases.json", r"On fixed versions: "),
    ("scanning.py python", r"  one function edited .* 3 bugs"),
    ("searching.py", r"  model: top 1: "),
    ("shell.py --only commands memory", r"2 open episodes: "),
    ("soak.py", r"No rollout was lost"),
    ("speed.py --at-once 1 --only bundled frames start --python {python}", r"Server ready: "),
    ("tokens.py", r"whole completion "),
    ("tracing.py pack --limit 1", r"Cold pytest, "),
    ("varying.py pack", r"all +1/1 pass and score 1"),
    ("writing.py --limit 1", r"Median of 1: "),
]
HALVES = workspace(
    {
        "pyproject.toml": '[project]\nname = "halves"\nversion = "1"\n',
        "halves.py": "def half(count: int) -> int:\n    return (count + 1) // 2\n",
        "test_halves.py": "from halves import half\n\ndef test():\n    assert half(3) == half(4) == 2\n",
    }
)
ODD_HALF = {
    "id": "odd",
    "file": "halves.py",
    "function": "half",
    "parameters": [{"name": "count", "type": "int"}],
    "preconditions": [],
    "postconditions": ["2 * result <= count"],
    "witness": {"count": 1},
}
PYTHON_FOR_DEBUG_GYM = os.getenv("TEST_PYTHON_FOR_DEBUG_GYM")
FETCH_SOMETHING = ("applications.py", "searching.py", "tokens.py")


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("benchmarks")
    HALVES.write_to(folder / "halves")
    fixes = json.loads((BENCHMARKS / "cases/fixes_development.json").read_bytes())
    for name, content in {
        "catalogue.json": [str(folder / "halves")],
        "cases.json": json.loads((BENCHMARKS / "cases/patches.json").read_bytes())[:1],
        "fixes.json": [next(each for each in fixes if each["label"] == "wrong" and not each.get("known_miss"))],
        "real_bugs.json": [ODD_HALF],
        "labels.json": {"pypi": {"halves": "halves==1"}, "npm": {}, "patterns": ["eval_exec"], "labels": {}},
        "history.json": {"repos": write_history(folder / "clones/shop")},
    }.items():
        (folder / name).write_text(json.dumps(content))
    write_small_pack(folder / "pack")
    return folder


def write_history(clone):
    """Makes a repository in which one file is fixed after the cut, and returns a case to measure and one to fit."""
    SHOP.write_to(clone)
    run_git(clone, "init")
    commits = []
    for message in ("Add the shop", "Tidy the prices", "Fix the prices"):
        version = f"def version():\n    return {len(commits)}\n"
        (clone / "shop/prices.py").write_text(SHOP.text("shop/prices.py") + version)
        run_git(clone, "add", ".")
        run_git(clone, "-c", "user.name=A", "-c", "user.email=a@example.com", "commit", "--message", message)
        commits.append(run_git(clone, "rev-parse", "HEAD").decode().strip())
    return [{"repo": "shop", "folder": "shop", "cut": commits[1], "head": commits[2], "fit": fit} for fit in (0, 1)]


def write_small_pack(folder):
    """Lists a few of the bundled tasks, from one codebase and spread over its functions."""
    index = Pack(bundled_pack()).index
    folder.mkdir()
    for part in ("tasks", "checks", "codebases"):
        (folder / part).symlink_to(bundled_pack() / part)
    tasks = [each for each in index.tasks if each.codebase.startswith("roombook")][::10]
    (folder / "pack.json").write_text(index.model_copy(update={"tasks": tasks}).model_dump_json())


def test_every_benchmark_has_a_tiny_run_or_is_imported_by_one():
    sources = {file.name: file.read_text(encoding="utf-8") for file in BENCHMARKS.glob("*.py")}
    programs = {name for name, source in sources.items() if "__main__" in source}
    imported = {f"{name}.py" for source in sources.values() for name in re.findall(r"from (\w+) import", source)}
    assert programs | (sources.keys() - imported) == {command.split()[0] for command, _ in RUNS}


@pytest.mark.slow
@pytest.mark.parametrize(("command", "last_line"), RUNS, ids=[command for command, _ in RUNS])
def test_a_benchmark_runs_at_a_tiny_size(inputs, command, last_line):
    script, *arguments = (word.format(python=PYTHON_FOR_DEBUG_GYM) for word in command.split())
    if "{python}" in command and not PYTHON_FOR_DEBUG_GYM:
        pytest.skip("Set TEST_PYTHON_FOR_DEBUG_GYM to Python 3.12 or later, for which debug-gym is then installed.")
    if script in FETCH_SOMETHING and not os.getenv("TEST_PACKAGING"):
        pytest.skip("Set TEST_PACKAGING=1 to fetch packages and models.")
    if script == "large.py" and not shutil.which("rg"):
        pytest.skip("Install ripgrep.")
    variables = {**os.environ, "BENCHMARK_SIZE": "tiny"}
    done = subprocess.run(
        [sys.executable, BENCHMARKS / script, *arguments], cwd=inputs, env=variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.match(last_line, done.stdout.splitlines()[-1]), done.stdout + done.stderr


def test_the_soak_tells_a_slow_leak_from_noise():
    assert not is_flat("descriptors", [25 + at for at in range(21)])
    assert not is_flat("server MB", [200 + at + 8 * (-1) ** at for at in range(21)])
    assert is_flat("server MB", [*(200 + 8 * (-1) ** at for at in range(20)), 260])
