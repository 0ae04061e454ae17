import json

import pytest

from bugs_buddy import BugPredictionWorkflow
from tests.buggy.predict.projects import CALM, RISKY, predicted, written
from tests.llm.service import calls, model_service, refuses, says, using

SECRET = "hunter2-hunter2"


@pytest.fixture
def folder(tmp_path):
    hidden = dict.fromkeys([".env", "local.py", "old.py"], f"PASSWORD = '{SECRET}'")
    settings = "bug_predict: {exclude_files: [old.py]}\nmodel: {cheap_name: small}\n"
    return written(
        tmp_path, {"a.py": RISKY, "b.py": CALM, ".gitignore": "local.py", ".debugger.yaml": settings, **hidden}
    )


def answers(**lists):
    return says(f"Here it is:\n```json\n{json.dumps(lists)}\n```")


async def test_each_specialist_adds_what_exists_and_the_rest_is_dropped(folder, monkeypatch):
    plain = await predicted(folder)
    bug = {"file": "./b.py", "line": 2, "pattern": "Wrong factor", "severity": "high", "description": "It is 2."}
    advice = {"file": "b.py", "line": 2, "kind": "test", "description": "Test that 2 gives 6."}
    script = [
        calls("read", {"filename": "b.py"}),
        answers(bugs=[bug, bug, bug | {"line": 3}, bug | {"line": 0}, bug | {"file": "../c.py"}, "junk"]),
        answers(files=[{"path": "b.py", "risk": 100, "reason": "It looks odd."}, {"path": "c.py", "risk": 9}]),
        answers(suggestions=[advice, advice | {"line": 1}]),
    ]
    with model_service(monkeypatch, *script) as service:
        result = await BugPredictionWorkflow("Mind the factors.", cheap=True).execute(folder, "quick")
    report = result.final_output
    assert [(e.file, e.line, e.pattern, e.severity) for e in report.bugs if e.source == "model"] == [
        ("b.py", 2, "wrong_factor", "HIGH")
    ]
    assert len(report.bugs) == len(plain.bugs) + 1 and any("Dropped 4 findings" in each for each in report.notes)
    assert report.files[0].path == "b.py" and 15 < report.files[0].risk < 30
    assert [each.description for each in report.suggestions if each.by_model] == ["Test that 2 gives 6."]
    assert (result.provider, result.cost_report.turns, report.is_partial) == ("openai", 4, False)
    assert "eval_exec" in service.requests[0]["messages"][1]["content"]
    assert "return 2 * n" in service.requests[1]["messages"][-1]["content"]
    for request in service.requests:
        assert request["model"] == "small" and "Mind the factors." in request["messages"][0]["content"]
        assert [each["function"]["name"] for each in request["tools"]] == ["read", "glob", "grep"]


async def test_a_sloppy_model_is_understood_and_does_not_count_a_finding_twice(folder, monkeypatch):
    plain = await predicted(folder)
    new = {"path": "b.py", "line": "2-3", "pattern": None, "severity": "Critical", "description": "It is 2."}
    known = {"file": "a.py", "line": 10, "pattern": "Unsafe eval", "description": "It runs text."}
    advice = {"file": "b.py", "line": "L2", "kind": "Unit testing", "description": "Test it."}
    script = [
        calls("Read", {"file_path": "b.py"}),
        calls("grep", {"pattern": "eval|double"}),
        says('<think>{"bugs": []}</think>' + json.dumps({"bugs": [new, known, new]})[:-20]),
        says("```json\n[]\n```"),
        says(json.dumps([advice, advice])),
    ]
    with model_service(monkeypatch, *script) as service:
        report = await predicted(folder)
    read, found = (each["messages"][-1]["content"] for each in service.requests[1:3])
    assert "return 2 * n" in read and "a.py:10:" in found and "b.py:1:" in found
    (added,) = (each for each in report.bugs if each not in plain.bugs)
    assert (added.file, added.line, added.pattern, added.severity) == ("b.py", 2, "logic_error", "HIGH")
    assert [each.kind for each in report.suggestions if each.by_model] == ["test"] and not report.is_partial


async def test_a_model_that_never_finishes_stops_at_the_depths_turns_and_sees_nothing_private(folder, monkeypatch):
    plain = await predicted(folder)
    prying = [
        calls("grep", {"query": "PASSWORD"}),
        *(calls("read", {"filename": e}) for e in (".env", "local.py", "old.py")),
    ]
    with model_service(monkeypatch, *prying, calls("glob")) as service:
        report = await predicted(folder)
    assert len(service.requests) == 10 and SECRET not in json.dumps(service.requests)
    assert report.is_partial and "ran out of turns" in report.notes[-1] and report.bugs == plain.bugs


async def test_the_cost_cap_gives_the_partial_report(folder, monkeypatch):
    with model_service(monkeypatch, using(calls("glob"), 120_000, 10)) as service:
        result = await BugPredictionWorkflow(model="gpt-4o").execute(folder, "quick")
    assert len(service.requests) == 2 and result.cost_report.stopped_by == "cost"
    assert result.final_output.is_partial and "cost cap of $0.5" in result.final_output.notes[-1]


@pytest.mark.parametrize("reply", [refuses(401), (200, "<html>"), says("As a poem, then."), says('{"bugs": 7}')])
async def test_an_error_or_nonsense_leaves_the_deterministic_report(folder, monkeypatch, reply):
    plain = await predicted(folder)
    with model_service(monkeypatch, reply):
        report = await predicted(folder)
    assert report.is_partial and "model" in report.notes[-1]
    assert report.model_dump(exclude={"notes", "is_partial"}) == plain.model_dump(exclude={"notes", "is_partial"})
