import pytest

from bugs_buddy.buggy.predict.fix_messages import is_fix
from bugs_buddy.core.git import run_git
from tests.buggy.predict.projects import CALM, Repository, predicted, ranking, written


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Fix the total", True),
        ("fix(cart): add the tax", True),
        ("[3.12] BUG: round half up", True),
        ("parser: prevent a crash on empty input", True),
        ("Use the right factor\n\nFixes #12.", True),
        ("Add a missing await, fixes #3", True),
        ("Add a check to fix the total", True),
        ("Fix test discovery on Windows", True),
        ("Add CSV export (fixes #12)", False),
        ("SHOP-7: Implement refunds\n\nThis also fixes the layout.", False),
        ("Fixes #12: add CSV export", False),
        ("✨ feat(cart)!: coupons\n\nFixes #12", False),
        ("Add a bug report form", False),
        ("Add crash recovery", False),
        ("Parse fixed-width files", False),
        ("Coupons (#9)\n\n* start\n* fix the review's points", False),
        ("Fix failing tests (#10)", False),
        ("Fix a typo", False),
        ('Revert "Fix the total"', False),
    ],
)
def test_a_message_says_whether_its_commit_fixes_a_bug(message, expected):
    assert is_fix(message) is expected


async def test_recent_fixes_outrank_old_ones_other_changes_and_none(tmp_path):
    repository = Repository(tmp_path, dict.fromkeys(["a_calm.py", "b_old.py", "c_busy.py", "d_recent.py"], CALM))
    repository.change("b_old.py", "Fix the factor", years_ago=5, times=3)
    repository.change("c_busy.py", "Fix a typo", times=3)
    repository.change("d_recent.py", "Use the right factor\n\nFixes #12.", times=3)
    report = await predicted(tmp_path)
    assert ranking(report) == ["d_recent.py", "c_busy.py", "b_old.py", "a_calm.py"]
    assert "fixed 3 times, 3 in the last two years" in report.files[0].reasons
    assert not any("fixed" in each for each in report.files[1].reasons)


async def test_fixes_follow_a_file_into_another_folder_and_not_its_old_name(tmp_path):
    repository = Repository(tmp_path, {"old näme.py": CALM, "src/a.py": "# Another.\n" + CALM})
    repository.change("old näme.py", "Fix it", times=2)
    repository.git("mv", "old näme.py", "src/z.py")
    repository.commit("Fix the layout")
    (tmp_path / "old näme.py").write_text("x = 1\n")
    repository.commit("Add another")
    first, _ = (await predicted(tmp_path / "src")).files
    assert first.path == "z.py" and "fixed 2 times, 2 in the last two years" in first.reasons
    (newcomer,) = (await predicted(tmp_path / "old näme.py")).files
    assert not any("fixed" in each for each in newcomer.reasons)


async def test_fixes_are_traced_to_methods_in_both_languages(tmp_path):
    python = "class A:\n    def calm(self, n):\n        return n\n\n    def hot(self, n):\n        return 2 * n\n"
    script = "export class B {\n  hot(n: number) {\n    if (n) {\n      return 2 * n\n    }\n  }\n}\n"
    repository = Repository(tmp_path, {"a.py": python, "b.ts": script})
    for path in ("a.py", "b.ts"):
        repository.change(path, "Fix the factor", times=3)
    report = await predicted(tmp_path, "standard")
    assert {(each.function, each.pattern) for each in report.bugs} == {
        ("A.hot", "often_fixed"),
        ("B.hot", "often_fixed"),
    }
    assert report.functions[-1].name == "A.calm"


async def test_a_property_in_a_busy_file_gets_neither_its_neighbours_fixes_nor_the_files_risk(tmp_path):
    member = "    @property\n    def size(self):\n        size = {}\n        return size\n"
    busy = f"class A:\n{member.format('self.a')}\n\nclass B:\n{member.format('self.b')}\n\nLIMIT = 2 * 50\n"
    branches = "".join(f"    if n == {n}:\n        return {n}\n" for n in range(3))
    repository = Repository(tmp_path, {"busy.py": busy, "calm.py": f"def grade(n):\n{branches}"})
    repository.change("busy.py", "Fix the limit", times=3)
    (tmp_path / "busy.py").write_text((tmp_path / "busy.py").read_text().replace("self.a", "self.a + 1"))
    repository.commit("Fix the size")
    report = await predicted(tmp_path, "standard")
    assert ranking(report) == ["busy.py", "calm.py"] and not report.bugs
    assert [(each.name, each.reasons[0]) for each in report.functions] == [
        ("grade", "complexity 4 in 7 lines"),
        ("A.size", "fixed 1 time, 1 in the last two years"),
        ("B.size", "complexity 1 in 4 lines"),
    ]


async def test_a_shallow_clone_says_so_and_takes_its_first_commit_for_no_fix(tmp_path):
    repository = Repository(tmp_path / "whole", {"a.py": CALM, "b.py": CALM})
    repository.change("a.py", "Fix it")
    run_git(tmp_path, "clone", "--depth=1", repository.folder.as_uri(), "shallow")
    report = await predicted(tmp_path / "shallow")
    assert ranking(report) == ["a.py", "b.py"] and report.files[0].risk == report.files[1].risk > 0
    assert "git fetch --unshallow" in report.notes[0]


async def test_with_no_history_the_code_alone_is_ranked(tmp_path):
    folder = written(tmp_path, {"a.py": CALM, "b.py": CALM * 9, "empty.py": ""})
    without = await predicted(folder)
    run_git(folder, "init")
    assert await predicted(folder) == without
    assert ranking(without) == ["b.py", "a.py", "empty.py"] and "There is no git history" in without.notes[0]
