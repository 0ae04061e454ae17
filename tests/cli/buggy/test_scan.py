import json
import shlex
import signal
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.cli.running import BUGGY, assert_is_sarif, buggy
from tests.support import workspace

MEAN = "def mean(xs: list[int]) -> float:\n    return sum(xs) / len(xs)\n"
SAFE = MEAN.replace("len(xs)", "max(len(xs), 1)")


@pytest.fixture(scope="module")
def scanned(tmp_path_factory):
    """A project inside a repository, scanned from outside both."""
    top = tmp_path_factory.mktemp("repository")
    files = {
        "app/my lib/é.py": "import os\n" + MEAN,
        "app/bad.py": "def f(:\n",
        "app/pyproject.toml": "",
        ".git/HEAD": "",
    }
    workspace(files).write_to(top)
    ended = buggy(tmp_path_factory.mktemp("elsewhere"), "scan", top / "app", "--sarif", top / "out/a.sarif")
    return top / "app", ended, json.loads((top / "out/a.sarif").read_text())


def test_a_bug_is_shown_with_its_command_until_it_is_fixed(scanned):
    folder, (code, text), _ = scanned
    assert code == 1
    assert "my lib/é.py:2: crash in mean (new)\n  Input     mean(xs=[])" in text
    assert "buggy investigate mean --file 'my lib/é.py'" in text and "bad.py:1:7: Syntax error" in text
    code, text = buggy(folder / "my lib", "scan", "é.py", "../bad.py")
    assert code == 1 and "open since" in text and "1 unchanged" in text


def test_sarif_places_a_finding_from_the_top_of_the_repository(scanned):
    (run,) = scanned[2]["runs"]
    (result,) = run["results"]
    place = result["locations"][0]["physicalLocation"]
    assert (place["artifactLocation"]["uri"], place["region"]) == ("app/my%20lib/%C3%A9.py", {"startLine": 2})
    assert run["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == result["ruleId"] == "crash"
    assert "mean(xs=[])" in result["message"]["text"]
    assert "Syntax error" in run["invocations"][0]["toolExecutionNotifications"][0]["message"]["text"]


def test_sarif_passes_the_official_schema(scanned):
    assert_is_sarif(scanned[2])


def test_bad_input_exits_with_2_and_overwrites_nothing(scanned):
    folder = scanned[0]
    code, text = buggy(folder, "scan", "--sarif", "bad.py")
    assert code == 2 and "is not a SARIF file" in text and (folder / "bad.py").read_text() == "def f(:\n"
    code, text = buggy(folder, "scan", "bad.py")
    assert code == 2 and "Nothing could be scanned" in text


def test_a_scan_that_tried_little_says_so_and_gives_cures_that_work(tmp_path):
    code = """
        import abc
        class Store(abc.ABC):
            @abc.abstractmethod
            def total(self) -> int: ...
        def same(flag: bool) -> bool: return flag
        def loaded(flag: bool) -> str: return open("/etc/shop.conf").read()
        def mean(store: Store, n: int) -> float: return store.total() / n
    """
    broken = "import absent\n" + SAFE
    workspace({"a.py": code, "b.py": broken, "c.py": broken, "pyproject.toml": ""}).write_to(tmp_path)
    status, text = buggy(tmp_path, "scan")
    assert status == 0 and "No bug found" not in text and "Only 1 of 5 functions could be scanned" in text
    assert "b.py, c.py: cannot be imported. ModuleNotFoundError: No module named 'absent'. Install it" in text
    assert "skipped loaded. It needs a file" in text and "Add a test that calls it" in text

    (tmp_path / "shop.py").write_text("import a\nclass Shop(a.Store):\n    def total(self) -> int: return 6")
    (tmp_path / "test_a.py").write_text("import a, shop\ndef test_mean(): assert a.mean(shop.Shop(), 2) == 3")
    assert "crash in mean" in buggy(tmp_path, "scan", "a.py")[1]


def test_the_pre_commit_hook_passes_a_commit_of_only_tests(tmp_path):
    hook, _ = yaml.safe_load((Path(__file__).parents[3] / ".pre-commit-hooks.yaml").read_text())
    workspace({"test_a.py": MEAN, "a.d.ts": ""}).write_to(tmp_path)
    code, text = buggy(tmp_path, *shlex.split(hook["entry"])[1:], "test_a.py", "a.d.ts")
    assert code == 0 and "test_a.py was left out: it is a test." in text


def test_watching_reports_each_save_until_ctrl_c(tmp_path):
    workspace({"a.py": SAFE, "pyproject.toml": ""}).write_to(tmp_path)
    command, pipe = [BUGGY, "scan", "--watch", "--json"], subprocess.PIPE
    with subprocess.Popen(command, cwd=tmp_path, stdout=pipe, stderr=pipe, text=True) as process:
        try:
            assert json.loads(process.stdout.readline())["findings"] == []
            (tmp_path / ".a.py.tmp").write_text(MEAN)
            (tmp_path / ".a.py.tmp").replace(tmp_path / "a.py")  # As many editors save.
            assert [each["status"] for each in json.loads(process.stdout.readline())["findings"]] == ["new"]
            (tmp_path / ".debugger.yaml").write_text("nonsense: 1")
            assert any(line.startswith("Error") and "nonsense" in line for line in process.stderr)
            (tmp_path / ".debugger.yaml").write_text("oracles: {crash_detection: false}")
            assert [each["function"] for each in json.loads(process.stdout.readline())["fixed"]] == ["mean"]
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == 0
            assert process.stderr.read().endswith("Stopped watching.\n")
        finally:
            process.kill()
