import subprocess

import pytest

from bugs_buddy.buggy.fix.applying import apply_changes
from bugs_buddy.buggy.fix.changes import Change, changes_between, patch_of
from bugs_buddy.buggy.fix.weakening import is_test_change
from bugs_buddy.core.layout import Layout
from bugs_buddy.core.project_folder import read_working_copy
from bugs_buddy.core.workspace import File, Workspace

LINES = b"".join(b"line %d\r\n" % number for number in range(9))
LATIN = b"# coding: latin-1\nx = '\xe9'\n"
BEFORE = {
    "crlf.py": LINES,
    "my café.py": b"\xef\xbb\xbfx = 1",
    "latin.py": LATIN,
    "run.sh": b"echo one\necho two\n",
    "gone.py": b"gone\n",
    "empty.py": b"",
    "picture.bin": b"\0\xff",
}
AFTER = {
    "crlf.py": LINES.replace(b"line 1", b"fixed"),
    "my café.py": b"\xef\xbb\xbfx = 2",
    "latin.py": LATIN.replace(b"x", b"y"),
    "bin/run it.sh": b"echo one\necho two\necho three\n",
    "new/__init__.py": b"",
    "new/née.py": "x = 'é'\n".encode(),
    "moved.bin": b"\0\xff",
}


def of(files):
    return Workspace({path: File(data) for path, data in files.items()})


def on_disk(root):
    return {path: file.data for path, file in read_working_copy(root).files.items()}


@pytest.fixture
def changes(tmp_path):
    of(BEFORE).write_to(tmp_path)
    for name in ("run.sh", "crlf.py"):
        (tmp_path / name).chmod(0o755)
    return changes_between(tmp_path, of(BEFORE), of(AFTER))[0]


@pytest.mark.parametrize("by_git", [True, False])
def test_every_kind_of_change_keeps_bytes_and_modes(tmp_path, changes, by_git):
    if by_git:
        subprocess.run(["git", "apply"], input=patch_of(changes).encode(), cwd=tmp_path, check=True)
    else:
        assert not apply_changes(tmp_path, changes).notes
    assert on_disk(tmp_path) == AFTER
    assert {path for path in AFTER if (tmp_path / path).stat().st_mode & 0o100} == {"crlf.py", "bin/run it.sh"}


def test_an_edit_made_meanwhile_is_merged(tmp_path, changes):
    (tmp_path / "crlf.py").write_bytes(LINES.replace(b"line 7", b"mine"))
    (note,) = apply_changes(tmp_path, changes).notes
    assert on_disk(tmp_path)["crlf.py"] == AFTER["crlf.py"].replace(b"line 7", b"mine")
    assert "has not been verified" in note


def test_files_in_conflict_are_left_alone_and_their_patch_is_saved(tmp_path, changes):
    mine = {"crlf.py": LINES.replace(b"line 1", b"mine"), "run.sh": b"mine", "gone.py": b"mine", "new/née.py": b"mine"}
    of(mine).write_to(tmp_path)
    (tmp_path / "latin.py").unlink()
    applied = apply_changes(tmp_path, changes)
    assert {each.path for each in applied.unapplied} == {*mine, "latin.py", "bin/run it.sh"}
    assert mine.items() <= on_disk(tmp_path).items()
    assert not {"latin.py", "bin/run it.sh"} & set(on_disk(tmp_path))
    (saved,) = tmp_path.glob(".debugger/*.patch")
    assert str(saved) in applied.notes[-1]
    assert saved.read_bytes() == patch_of(applied.unapplied).encode()


def test_a_file_that_became_a_link_to_the_outside_is_not_written(tmp_path):
    of({"project/kept": b"", "outside": b"old"}).write_to(tmp_path)
    (tmp_path / "project/a.py").symlink_to(tmp_path / "outside")
    assert not apply_changes(tmp_path / "project", [Change("a.py", File(b"old"), File(b"new"))]).written
    assert (tmp_path / "outside").read_bytes() == b"old"


def test_a_change_through_a_link_is_to_the_real_file(tmp_path):
    (tmp_path / "real.py").write_bytes(b"old")
    (tmp_path / "link.py").symlink_to("real.py")
    start = read_working_copy(tmp_path)
    changes, refused = changes_between(tmp_path, start, start.with_files(of({"link.py": b"new", ".git/x": b""}).files))
    assert (apply_changes(tmp_path, changes).written, refused) == (["real.py"], [".git/x"])
    assert (tmp_path / "link.py").is_symlink()


@pytest.mark.parametrize(
    ("path", "before", "after", "command", "expected"),
    [
        ("conftest.py", None, "x", "pytest", True),
        ("pytest.py", None, "x", "python -m pytest", True),
        ("cart.spec.ts", "1", "2", "npm test", True),
        ("package.json", '"test": "jest"', '"test": "true"', "npm test", True),
        ("package.json", '"main": "a.js"', '"main": "b.js"', "npm test", False),
        ("check.py", "wanted = 1", "wanted = 2", "python ./check.py", True),
        ("app.py", "assert f() == 1", "pass", "python app.py", True),
        ("app.py", "return a + b", "return a - b", "python app.py", False),
        ("checks.py", "return a + b", "return a - b", "pytest", False),
        ("cart.py", "exit(1)", "exit(0)", "pytest -k cart", False),
    ],
)
def test_changes_to_the_reproduction_are_told_from_changes_to_the_program(path, before, after, command, expected):
    change = Change(path, before and File(before.encode()), File(after.encode()))
    assert is_test_change(change, Layout(), command) is expected
