import json
import os
import subprocess
import sys
import venv

import pytest

from bugs_buddy.buggy.project.trust import Trust
from bugs_buddy.core.errors import BadInputError
from bugs_buddy.core.git import run_git
from tests.cli.running import BUGGY, buggy
from tests.support import workspace

MARKING = "open({!r}, 'a').close()\n"
SERVER = {
    ".debugger.yaml": "lsp: {command: sh -c 'sh tools/serve.sh'}",
    "tools/serve.sh": "python -m tools.server 2> a.log",
}


def write(root, files):
    workspace(files).write_to(root)


@pytest.mark.parametrize(
    ("files", "named"),
    [
        (
            {".debugger.yaml": "plugs: {repair: p/a.py}", "p/a.py": "import b", "p/b.py": "from lib import c"},
            "lib/c.py",
        ),
        ({".debugger.yaml": "plugs: {oracles: [later.py]}"}, "later.py"),
        ({".debugger.yaml": "parser: {grammar_path: g.so}", "g.so": "\0"}, "g.so"),
        (SERVER, "tools/server.py"),
        ({".debugger.yaml": "lsp: {command: [node, s.js]}", "s.js": "require('./part')"}, "part.js"),
        ({".debugger.yaml": "lsp: {initialization_options: {tsserver: {path: t/s.js}}}"}, "t/s.js"),
        ({".debugger.yaml": "sandbox: {python: bin/python}", "bin/python": "#!/bin/sh\n. ./env.sh"}, "env.sh"),
    ],
)
def test_trust_lasts_until_a_named_file_changes_and_is_kept_outside_the_project(tmp_path, files, named):
    write(tmp_path, files)
    before, trust = set(tmp_path.rglob("*")), Trust(tmp_path)
    assert trust.question and not Trust(tmp_path, trust.settings).programs
    trust.decide(is_trusted=True)
    assert set(tmp_path.rglob("*")) == before and not trust.is_current
    write(
        tmp_path,
        {"sh.py": "x = 1", "a.log": "", ".debugger.yaml": files[".debugger.yaml"] + "\nprobe: {search_budget: 1}"},
    )
    assert Trust(tmp_path).is_trusted
    write(tmp_path, {named: "changed = 1"})
    assert "has changed" in Trust(tmp_path).warning


def test_a_refusal_is_remembered_and_undoes_earlier_trust_and_a_copy_has_neither(tmp_path):
    write(root := tmp_path / "a", SERVER)
    write(tmp_path / "copy", SERVER)
    Trust(root).decide(is_trusted=True)
    assert Trust(tmp_path / "copy").question
    Trust(root).decide(is_trusted=False)
    assert not Trust(root).is_trusted and not Trust(root).question


def test_an_environment_needs_trust_only_if_it_came_with_the_repository(tmp_path):
    venv.create(tmp_path / ".venv", symlinks=True)
    write(tmp_path, {".debugger.yaml": "lsp: {command: none}", "node_modules/.bin/tsc": ""})
    run_git(tmp_path, "init")
    assert not Trust(tmp_path).programs
    (tmp_path / ".debugger.yaml").unlink()
    run_git(tmp_path, "add", "--force", ".")
    settings = Trust(tmp_path).settings
    assert (settings.sandbox.python, settings.lsp.command) == (sys.executable, "none")


async def test_a_language_server_runs_only_as_it_was_trusted(project, tmp_path):
    files = {"a.py": "def f(): f()", "server.py": MARKING.format(str(mark := tmp_path / "mark"))}
    files[".debugger.yaml"] = json.dumps({"lsp": {"command": [sys.executable, "server.py"]}})
    async with project(files, trust=False) as debugger:
        assert (await debugger.query_callees("f")).resolved_by == "ty server" and not mark.exists()
    Trust(tmp_path).decide(is_trusted=True)
    async with project({}, trust=False) as debugger:
        await debugger.query_callees("f")
        assert mark.exists()
        write(tmp_path, {"server.py": "changed = 1"})
        with pytest.raises(BadInputError, match="changed since"):
            await debugger.query_callees("f")


@pytest.mark.slow
def test_a_terminal_is_asked_once_and_without_one_a_scan_goes_on_but_does_not_pass(tmp_path, monkeypatch):
    monkeypatch.delenv("CI", raising=False)
    plug = MARKING.format(str(mark := tmp_path / "mark")) + "def detect(execution): return 'a rule'\n"
    files = {"a.py": "def f(x: bool): return x", "rule.py": plug, ".debugger.yaml": "plugs: {oracles: rule.py}"}
    write(root := tmp_path / "clone", files)
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"y\n")
    asked = subprocess.run([BUGGY, "scan", "a.py"], cwd=root, stdin=terminal, stderr=terminal, stdout=subprocess.PIPE)
    assert b"the plug 'rule.py'" in os.read(keyboard, 4096) and b"a rule" in asked.stdout
    os.close(keyboard)
    os.close(terminal)
    assert not Trust(root).question

    mark.unlink()
    write(root, {"rule.py": f"{plug}# Changed.\n", "b.py": "def g(x: bool): return x"})
    code, text = buggy(root, "scan", "b.py")
    assert code == 2 and "1 scanned" in text and "`buggy trust`" in text and not mark.exists()
    assert "open since" in buggy(root, "scan", "a.py")[1]  # Without its oracle, the finding must not seem fixed.
    assert buggy(root, "trust", "--fingerprint", "stale")[0] == 2 and Trust(root).question
    assert "rule.py" in buggy(root, "trust")[1] and Trust(root).is_trusted
