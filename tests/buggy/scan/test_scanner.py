import asyncio
import subprocess
import sys
import sysconfig
import venv
import zlib
from pathlib import Path

import pytest

from bugs_buddy.buggy.debugger import ProofDebugger, parts_of
from bugs_buddy.buggy.scan import environment, scan
from bugs_buddy.core.errors import BadInputError
from bugs_buddy.languages.typescript import syntax

MEAN = "def mean(xs: list[int]) -> float:\n    return sum(xs) / len(xs)\n"
SAFE = MEAN.replace("len(xs)", "max(len(xs), 1)")
SAME = "def same(flag: bool) -> bool:\n    return flag\n"


def found(report):
    return [(each.file, each.function, each.line, each.status) for each in report.findings]


def git(folder, *arguments):
    identity = ["-c", "user.name=a", "-c", "user.email=a@example.com", "-c", "commit.gpgsign=false"]
    subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)


async def test_a_finding_is_followed_from_new_to_fixed(project, tmp_path):
    async with project({"a.py": MEAN, "b.py": SAME}) as debugger:
        opened = parts_of(debugger).project
        (first,) = (await scan(opened)).findings
        assert (first.status, first.oracle, first.inputs) == ("new", "crash", {"xs": "[]"})
        assert first.command == "buggy investigate mean --file a.py"

        (tmp_path / "a.py").write_text("\n\n" + MEAN)
        report = await scan(opened)
        assert (found(report), report.scanned, report.counts.unchanged) == ([("a.py", "mean", 3, "open")], [], 2)
        assert not (await scan(opened, "b.py")).findings

        (tmp_path / "a.py").write_text(MEAN + "def (")
        report = await scan(opened)
        assert found(report) == [("a.py", "mean", 3, "open")]
        assert [(each.file, each.line, each.column) for each in report.errors] == [("a.py", 3, 5)]

        (tmp_path / "a.py").unlink()
        (tmp_path / "c d.py").write_text(MEAN)
        (moved,) = (await scan(opened)).findings
        assert (moved.id, moved.first_seen, moved.status) == (first.id, first.first_seen, "open")
        assert moved.command.endswith("--file 'c d.py'")

        (tmp_path / "c d.py").write_text(SAFE)
        report = await scan(opened)
        assert (report.findings, [each.id for each in report.fixed]) == ([], [first.id])
        assert [(each.open, each.new, each.fixed) for each in report.trends.over_time] == [(1, 1, 0), (0, 0, 1)]
        assert report["trends"]["by_file"] == [{"file": "c d.py", "open": 0, "fixed": 1}]
        assert not (await scan(opened)).fixed


async def test_a_known_bug_that_the_search_misses_is_not_called_fixed(project, tmp_path):
    secret = zlib.crc32(b"'open sesame'")
    code = f"import zlib\ndef check(word: str) -> int:\n    return 1 // (zlib.crc32(ascii(word).encode()) - {secret})\n"
    async with project({"a.py": code, "b.py": "from a import check\ncheck('open sesame')\n"}) as debugger:
        opened = parts_of(debugger).project
        assert found(await scan(opened)) == [("a.py", "check", 2, "new")]
        (tmp_path / "b.py").unlink()  # It supplied the input.
        report = await scan(opened)
        assert (found(report), report.scanned) == ([("a.py", "check", 2, "open")], ["a.py::check"])
        (tmp_path / "a.py").write_text("")
        assert [each.function for each in (await scan(opened)).fixed] == ["check"]


async def test_a_result_lapses_with_the_settings_the_depth_and_buggy_itself(project, monkeypatch):
    async with project({"a.py": SAME}) as debugger:
        opened = parts_of(debugger).project
        assert (await scan(opened)).scanned
        monkeypatch.setattr(environment, "_own_code_hash", lambda: "a later build")
        assert (await scan(opened)).scanned
        assert (await scan(opened, deep=True)).scanned and not (await scan(opened)).scanned
    async with project({".debugger.yaml": "oracles: {overflow_detection: false}"}) as debugger:
        assert (await scan(parts_of(debugger).project)).scanned


async def test_a_result_lapses_with_whatever_its_runs_used(project, tmp_path):
    venv.create(tmp_path / ".venv", symlinks=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": ".venv"})).as_posix()
    uses = {
        "opened": "return 1 // int(open('data/' + 'parts' + '.txt').read())",
        "sought": "return 1 // (not os.path.exists('data/' + 'off'))",
        "listed": "return 1 // (len(os.listdir('inbox')) - 2)",
        "installed": "import theirs; return 1 // theirs.PARTS",
        "dispatched": "import ops; return 1 // operator.methodcaller('parts')(ops)",
        "tested": "return 1",
        "untouched": "return 1",
        "unimportable": "return 1",
    }
    files = {f"{name}.py": f"import operator, os\ndef {name}() -> int: {body}\n" for name, body in uses.items()}
    files |= {"data/parts.txt": "1", "inbox/a": "", f"{packages}/theirs.py": "PARTS = 1"}
    edits = {
        "data/parts.txt": "0",
        "data/off": "",
        "inbox/b": "",
        f"{packages}/theirs.py": "PARTS = 0",
        "ops.py": "def parts(): return 0",
        "test_it.py": "from tested import tested\ndef test_it(): assert tested() == 2",
        "untouched.py": files["untouched.py"] + "UNUSED = 1",
        "unimportable.py": files["unimportable.py"] + "UNUSED = 1 / 0",
        "README.md": "",
    }
    async with project(files | {"ops.py": "def parts(): return 1"}) as debugger:
        opened = parts_of(debugger).project
        assert not (await scan(opened)).findings
        project(edits)
        report = await scan(opened)
    assert {each.function for each in report.findings} == set(uses) - {"untouched", "unimportable"}
    assert (report.counts.unchanged, [each.file for each in report.errors]) == (1, ["unimportable.py"])


async def test_a_diff_covers_what_changed_on_this_branch_and_its_callers(project, tmp_path):
    files = {
        "app/limits.py": "PARTS = 2\n",
        "app/share.py": "from limits import PARTS\ndef share(flag: bool) -> int:\n    return 8 // PARTS\n" + MEAN,
        "app/gone.py": SAME,
        "app/old name.py": SAME,
        "app/user.py": "import gone\ndef use(flag: bool) -> bool:\n    return gone.same(flag)\n",
        "app/theirs.py": SAME,
    }
    project(files)
    async with ProofDebugger(tmp_path / "app") as debugger:
        opened = parts_of(debugger).project
        with pytest.raises(BadInputError, match="needs a git repository"):
            await scan(opened, diff="HEAD")
        git(tmp_path, "init", "-b", "main")
        assert (await scan(opened, "theirs.py", diff="HEAD")).scanned == ["theirs.py::same"]
        git(tmp_path, "add", ".")
        git(tmp_path, "commit", "-m", "Begin")
        git(tmp_path, "branch", "mine")
        (tmp_path / "app/theirs.py").write_text(SAME.replace("return", "return not"))
        git(tmp_path, "commit", "-am", "Theirs")
        git(tmp_path, "switch", "mine")
        assert (await scan(opened, diff="main")).counts.functions == 0
        for revision in ("nope", "--output=x", ""):
            with pytest.raises(BadInputError, match="knows no revision"):
                await scan(opened, diff=revision)

        (tmp_path / "app/limits.py").write_text("PARTS = 0\n")
        git(tmp_path, "commit", "-am", "Mine")
        git(tmp_path, "mv", "app/old name.py", "app/né.py")
        (tmp_path / "app/gone.py").write_text("")
        (tmp_path / "app/fresh.py").write_text(SAME)
        report = await scan(opened, diff="main")
        assert report.scanned == ["fresh.py::same", "né.py::same", "share.py::share", "user.py::use"]
        assert [each.function for each in report.findings] == ["share", "use"]


@pytest.mark.slow
async def test_no_function_or_file_stops_a_scan(project, tmp_path):
    files = {
        "a.py": "import os\ndef spin(flag: bool) -> int:\n    while True:\n        pass\n"
        "def leave(flag: bool) -> int:\n    os._exit(3)\n"
        "def hoard(flag: bool) -> int:\n    return len(bytearray(1 << 33))\n"
        "class Handle:\n    def __init__(self, flag: bool):\n        raise ValueError('never')\n"
        "def use(handle: Handle) -> int:\n    return 1\n",
        "b.py": "import no_such_package\n" + SAME + SAFE,
        "z.py": MEAN,
        ".debugger.yaml": "oracles: {timeout_threshold_seconds: 1}",
    }
    async with project(files) as debugger:
        opened = parts_of(debugger).project
        report = await scan(opened)
        assert {(each.function, each.oracle) for each in report.findings} >= {("spin", "timeout"), ("mean", "crash")}
        (error,) = report.errors
        assert error.file == "b.py" and "no_such_package" in error.message and report.counts.failed == 2
        assert "use" in [each.function for each in report.skipped if each.reason]
        assert (await scan(opened, "b.py")).is_fruitless

        (tmp_path / "no_such_package.py").write_text("")
        assert (await scan(opened, "b.py")).counts.scanned == 2


async def test_a_cancelled_scan_is_taken_up_where_it_stopped(project):
    async with project({"a.py": SAME + "def wait(flag: bool):\n    while True:\n        pass\n"}) as debugger:
        opened, seen = parts_of(debugger).project, []
        task = asyncio.create_task(scan(opened, on_progress=lambda *news: (seen.append(news), task.cancel())))
        with pytest.raises(asyncio.CancelledError):
            await task
        assert seen == [(1, 2, "a.py::same")]
    async with project({"a.py": SAME}) as debugger:
        assert (await scan(parts_of(debugger).project)).counts.unchanged == 1


async def test_a_missing_extra_is_named_once_and_python_is_still_scanned(project, monkeypatch):
    monkeypatch.setitem(sys.modules, "tree_sitter_typescript", None)
    monkeypatch.setattr(syntax, "_grammar", syntax._grammar.__wrapped__)
    async with project({"a.ts": "export const a = 1", "b.js": "let b", "c.py": MEAN}) as debugger:
        report = await scan(parts_of(debugger).project)
    (error,) = report.errors
    assert 'pip install ".[typescript]"' in error.message
    assert found(report) == [("c.py", "mean", 1, "new")]


async def test_typescript_and_javascript_are_scanned(project):
    pytest.importorskip("deno", reason="It needs the typescript extra.")
    files = {
        "package.json": "{}",
        "a.ts": "export const first = (names: string[]): number => names[0].length;\n",
        "b.js": "/** @param {boolean} flag */\nexports.same = (flag) => flag;\n",
        "c.ts": "let a = 1;\nexport function broken( {\n",
    }
    async with project(files) as debugger:
        report = await scan(parts_of(debugger).project)
    assert found(report) == [("a.ts", "first", 1, "new")]
    assert report.scanned == ["a.ts::first", "b.js::same"]
    assert [(each.file, each.line) for each in report.errors] == [("c.ts", 2)]


async def test_a_private_function_is_judged_again_once_it_has_a_caller(project, tmp_path):
    private = MEAN.replace("mean", "_mean")
    async with project({"a.py": private}) as debugger:
        opened = parts_of(debugger).project
        assert (await scan(opened)).findings
        (tmp_path / "a.py").write_text(private + "USUAL = lambda: _mean([1])\n")
        assert not (await scan(opened)).findings


async def test_a_scan_keeps_to_the_language_that_is_set_unless_a_file_is_named(project):
    async with project({"a.py": SAME}, language="typescript") as debugger:
        opened = parts_of(debugger).project
        report = await scan(opened)
        assert not report.scanned and "`language` is typescript" in report.notes[0]
        assert (await scan(opened, "a.py")).scanned == ["a.py::same"]


async def test_a_comment_dismisses_a_function_and_a_doubt_is_reported_apart(project):
    private = MEAN.replace("mean", "_mean") + "USUAL = lambda: _mean([1])\n"
    async with project({"a.py": f"# buggy: ignore\n{MEAN}{private}"}) as debugger:
        report = await scan(parts_of(debugger).project)
    assert (report.findings, report.scanned) == ([], ["a.py::_mean"])
    assert [each.function for each in report.doubts] == ["_mean"]
