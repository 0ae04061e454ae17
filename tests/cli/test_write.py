import subprocess
import sys
from pathlib import Path

import pytest

from bugs_buddy.packs.reading import Library, bundled_pack
from bugs_buddy.packs.writing import existing_pack
from tests.llm.service import calls, model_service, refuses, using
from tests.writing import BUG, FIX

PROJECT = bundled_pack() / "codebases/gradebook-eaca9bcb"
WRITES, SOLVES = calls("submit_bug", BUG), calls("submit_root_cause", {"edits": [FIX]})
MISSES = calls("submit_root_cause", {"filename": "stats.py", "line": 1})


@pytest.mark.slow
def test_a_run_that_is_stopped_by_its_cap_goes_on_without_paying_twice(cli, monkeypatch, tmp_path):
    command = ["tasks", "write", PROJECT, "--out", tmp_path, "--limit", 1, "--solver", "other", "--json"]
    with model_service(monkeypatch, using(WRITES, 200_000, 0), using(SOLVES, 200_000, 0), MISSES) as service:
        capped = cli(*command, "--max-cost", 1)
        assert (capped.code, capped.json["tasks"]) == (1, 0) and "cost cap" in capped.json["stopped"]
        assert "Rewrite `" in service.requests[0]["messages"][0]["content"]
        assert [each.steps for each in existing_pack(tmp_path).index.builds.values()] == [1]
        ended = cli(*command)
        assert [each["model"] for each in service.requests] == ["scripted", *["other"] * 4]
    assert (ended.code, ended.json["tasks"]) == (0, 1) and "1 of 1: added" in ended.err and "tokens in" in ended.err
    task = Library([tmp_path]).load(*ended.json["ids"])
    assert (task.summary.origin, task.record.kind, task.record.writer) == ("written", "rewrite", "scripted")
    assert task.record.pass_rate.model_dump() == {"solver": "other", "rollouts": 4, "rate": 0.25}
    assert cli("tasks", "verify", "--tasks", tmp_path).code == 0 and not (tmp_path / "drafts").exists()


@pytest.mark.slow
def test_a_bug_outside_the_range_or_written_twice_is_dropped_and_a_bad_key_ends_the_run(cli, monkeypatch, tmp_path):
    with model_service(monkeypatch, WRITES, SOLVES, WRITES, refuses(401)):
        options = ["--limit", 1, "--solver", "other", "--rollouts", 1, "--max-pass-rate", 0.9, "--json"]
        ended = cli("tasks", "write", PROJECT, "--out", tmp_path, *options)
    assert (ended.code, ended.json["rejected"]) == (1, {"too_easy": 1, "duplicate": 1})
    assert "API_KEY" in ended.json["stopped"]


@pytest.mark.parametrize(
    ("options", "told"),
    [
        (["--recipe", "guess"], "The recipes are"),
        (["--min-pass-rate", 0.2], "Give --solver"),
        (["--solver", "x", "--min-pass-rate", 0.8, "--max-pass-rate", 0.2], "Swap them"),
        (["--max-cost", 0], "above 0"),
    ],
)
def test_bad_options_are_refused_before_any_work(cli, monkeypatch, tmp_path, options, told):
    with model_service(monkeypatch, WRITES):
        ended = cli("tasks", "write", PROJECT, "--out", tmp_path, *options)
    assert ended.code == 2 and told in ended.err and not any(tmp_path.iterdir())


@pytest.mark.slow
def test_the_self_play_example_pays_a_writer_whose_bug_half_the_solvers_fix(monkeypatch, server_url):
    example = Path(__file__).parents[2] / "examples/self_play.py"
    options = ["--url", server_url, "--task", "task_medium", "--bugs", "1", "--solvers", "2"]
    with model_service(monkeypatch, WRITES, SOLVES, MISSES):
        assert "the writer earns 1.00" in subprocess.check_output([sys.executable, example, *options], text=True)
