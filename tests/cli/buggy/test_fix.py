"""`buggy fix` as a real process, since its signals, terminal and input are what is tested."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest
import typer
from typer.testing import CliRunner

from bugs_buddy.buggy.fix.case import Choice
from bugs_buddy.cli.buggy import fix_terminal
from bugs_buddy.cli.buggy.common import ModelName, TakesModel
from bugs_buddy.core.workspace import Workspace
from tests.llm.service import HANG, calls, model_service

BUGGY = str(Path(sys.executable).with_name("buggy"))
FILES = {"greeting.txt": "helo\n", "name.txt": "wrld\n", "check.sh": "grep -q hello greeting.txt\n"}
TEST = ["--test", "sh check.sh", "--repeat", "1"]


def submits(*edits):
    edits = [{"filename": filename, "old": old, "new": new} for filename, old, new in edits]
    return calls("submit_root_cause", {"filename": "greeting.txt", "line": 1, "explanation": "A typo.", "edits": edits})


FIX = submits(("greeting.txt", "helo", "hello"), ("name.txt", "wrld", "world"))


@pytest.fixture
def root(tmp_path, monkeypatch):
    Workspace.of_texts(FILES).write_to(tmp_path / "project")
    (tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path / "project"


@pytest.fixture
def start(root):
    started = []

    def start(*args, **streams):
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, **streams}
        started.append(subprocess.Popen([BUGGY, "fix", "It greets badly", *args], text=True, **streams))
        return started[-1]

    yield start
    for each in started:
        with each:
            each.kill()


def texts(root):
    return {str(path.relative_to(root)): path.is_file() and path.read_text() for path in root.rglob("*")}


def result_of(process):
    output = process.communicate(timeout=120)[0]
    return process.returncode, json.loads(output.splitlines()[-1])


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def send(process, **message):
    print(json.dumps(message), file=process.stdin, flush=True)


def next_of(process, kind):
    return next(each for each in map(json.loads, process.stdout) if each["type"] == kind)


@pytest.mark.parametrize(
    ("args", "expected"),
    [
        ("a", "a None"),
        ("a --model", "a ''"),
        ("--model a", "a ''"),
        ("a --model --yes", "a ''"),
        ("--model big a", "a 'big'"),
    ],
)
def test_model_may_stand_bare(args, expected):
    app = typer.Typer()

    @app.command(cls=TakesModel)
    def command(path: str, model: ModelName = None, yes: bool = False):
        print(path, repr(model))

    assert CliRunner().invoke(app, args.split()).output == expected + "\n"


@pytest.mark.parametrize(("typed", "chosen"), [(["3", "2"], "bbb"), (["N"], ""), ([None], "")])
async def test_a_terminal_asks_until_a_choice_is_named(monkeypatch, capsys, typed, chosen):
    monkeypatch.setattr(fix_terminal, "is_interactive", lambda: True)
    monkeypatch.setattr("termios.tcflush", lambda *_: None)
    terminal = fix_terminal.Terminal(verbose=False)
    choices = [Choice(id=name * 3, summary=name, diff="", results={"f(0)": f"gives {name}"}) for name in "ab"]
    asking = asyncio.create_task(terminal.choose(choices))
    for line in typed:
        await asyncio.sleep(0)
        terminal._on_line(line)
    assert await asking == chosen
    assert "f(0)\n\n  1. gives a\n  2. gives b" in capsys.readouterr().out


@pytest.mark.slow
def test_with_no_model_rivals_come_with_an_input_that_parts_them_and_one_is_chosen_by_its_id(root, start):
    (root / "calc.py").write_text(source := "def pick(a, b, c):\n    print(a, b, c)\n    return a\n")
    (root / "repro.py").write_text("from calc import pick\nassert pick(1, 2, 2) == 2\n")
    before, options = texts(root), ["--test", f"{sys.executable} -S repro.py", "--repeat=1", "--json"]
    code, result = result_of(start(*options, "--yes"))
    assert (code, result["diff"]) == (1, "")
    first, second, *_ = result["choices"]
    script = next(each for each in first["results"] if first["results"][each] != second["results"][each])
    for choice, name in ((first, "b"), (second, "c")):
        exec(source.replace("return a", f"return {name}"), names := {})
        assert choice["results"][script].startswith(f"gives {eval(script.splitlines()[-1], names)} and prints")

    code, result = result_of(start(*options, "--model", "--choose", second["id"]))
    assert (code, result["status"], result["applied"], result["root_cause"]["line"]) == (0, "fixed", False, 3)
    assert result["diff"] == second["diff"]
    assert "No model is configured" in result["notes"][0]
    assert texts(root) == before
    subprocess.run(["git", "apply"], input=result["diff"], text=True, check=True)
    assert "return c" in texts(root)["calc.py"]


@pytest.mark.slow
def test_a_test_that_begins_to_pass_by_itself_verifies_nothing(root, start, monkeypatch):
    with model_service(monkeypatch, FIX):
        monkeypatch.setenv("SHOP_TOKEN", "made-up")
        test = "echo $SHOP_TOKEN >> ~/runs; [ $(wc -l < ~/runs) -gt 2 ]"
        code, result = result_of(start("--test", test, "--repeat=2", "--yes", "--json"))
    assert (code, result["verified"], texts(root)) == (1, False, FILES)
    assert "flaky: it now passes without the change" in " ".join(result["notes"])
    assert "do not get these credentials: SHOP_TOKEN." in result["notes"][0]


@pytest.mark.slow
def test_no_model_is_asked_about_a_reproduction_that_passes(start, monkeypatch):
    with model_service(monkeypatch, FIX) as service:
        code, result = result_of(start("--test", "true", "--json", "--unconfined"))
    assert (code, result["reproduction"]["ending"], service.requests) == (1, "passed", [])
    assert "already passes" in result["notes"][0]


def test_a_command_that_is_not_found_is_bad_input(start):
    process = start("--test", "pytets", "--stdio")
    assert "pytets" in next_of(process, "error")["message"]
    assert (process.stdout.read(), process.wait()) == ("", 2)


@pytest.mark.slow
def test_yes_does_not_apply_a_change_that_needs_a_weaker_test(root, start, monkeypatch):
    with model_service(monkeypatch, submits(("check.sh", "hello", "helo"), ("name.txt", "wrld", "world"))):
        code, result = result_of(start(*TEST, "--yes", "--json", "--max-steps", "1"))
    assert (code, result["verified"], texts(root)) == (1, False, FILES)
    assert "only by changing the tests" in " ".join(result["notes"])


@pytest.mark.slow
def test_an_editor_accepts_a_part_after_a_malformed_line(root, start, monkeypatch):
    with model_service(monkeypatch, FIX):
        process = start(*TEST, "--stdio")
        assert next_of(process, "started") == {"type": "started", "protocol": 1, "root": str(root), "model": "scripted"}
        first, _ = next_of(process, "proposal")["files"]
        assert first == {
            "path": "greeting.txt",
            "before": "helo\n",
            "after": "hello\n",
        }
        send(process, type="decide", accept="name.txt")
        assert "ignored" in next_of(process, "progress")["text"]
        assert texts(root) == FILES
        send(process, type="decide", accept=["name.txt"])
        code, result = result_of(process)
    assert (code, result["type"], result["applied_files"]) == (0, "result", ["name.txt"])
    assert "no longer the change that was verified" in result["notes"][-1]
    assert texts(root) == {**FILES, "name.txt": "world\n"}


@pytest.mark.slow
def test_the_end_of_an_editors_input_stops_it_and_keeps_the_edits_so_far_unapplied(root, start, monkeypatch):
    edit = calls("edit_file", {"filename": "name.txt", "old": "wrld", "new": "world"})
    with model_service(monkeypatch, edit, HANG) as service:
        process = start(*TEST, "--stdio", "--yes")
        until(lambda: len(service.requests) == 2)
        code, result = result_of(process)
    assert (code, result["cost_report"]["turns"], texts(root)) == (1, 2, FILES)
    assert "+world" in result["diff"]


@pytest.mark.slow
def test_in_a_terminal_feedback_reaches_the_model_and_each_file_is_asked_about(root, start, monkeypatch):
    (keyboard, terminal), typed, screen = os.openpty(), threading.Event(), bytearray()
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)

    def answer(prompt, line):
        while prompt not in screen:
            screen.extend(os.read(keyboard, 4096))
        os.write(keyboard, line)

    with model_service(monkeypatch, lambda _: typed.wait(120) and calls("list_files"), FIX) as service:
        process = start(*TEST, stdin=terminal, stdout=terminal, stderr=terminal)
        os.close(terminal)
        answer(b"Type feedback", "mind the café\n".encode())
        answer(b"Noted", b"")
        typed.set()
        answer(b"Change greeting.txt?", b"y\n")
        answer(b"Change name.txt?", b"n\n")
        answer(b"Applied: greeting.txt", b"")
    assert process.wait() == 0
    os.close(keyboard)
    assert "mind the café" in str(service.requests[-1]["messages"])
    assert b"\x1b[32m+hello" in screen
    assert texts(root) == {**FILES, "greeting.txt": "hello\n"}


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_no_process_no_copy_and_no_change(root, start, number):
    note = root.parent / "pids"
    build = f"(setsid sleep 600 & echo $! >> {note}); echo $$ >> {note}; echo listening; sleep 600"
    process = start("--build", build, "--test", f"rm name.txt; echo $$ >> {note}; sleep 600", "--unconfined")
    until(lambda: note.exists() and len(note.read_text().split()) == 3)
    process.send_signal(number)
    assert process.wait() == (130 if number == signal.SIGTERM else -number)
    until(lambda: not os.listdir(os.environ["TMPDIR"]))
    assert not any(psutil.pid_exists(int(each)) for each in note.read_text().split())
    assert texts(root) == FILES
