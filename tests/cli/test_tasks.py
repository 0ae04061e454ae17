import pytest

from bugs_buddy.env.grading.grader import answer_to
from bugs_buddy.packs.format import task_file
from tests.support import NAMED_TASKS, diff_of, draft, named_pack, workspace

pytestmark = pytest.mark.slow


def test_list_has_one_line_or_one_object_for_each_task(cli, library):
    listed = cli("tasks", "list", "--json").json
    assert [each["id"] for each in listed] == [entry.id for entry in library.entries]
    rows = [line.split() for line in cli("tasks", "list").out.splitlines()]
    assert rows[0] == list(listed[0]) == ["id", "difficulty", "split", "codebase", "origin"]
    assert [row[:4] for row in rows[1:]] == [list(each.values())[:4] for each in listed]
    assert {each["difficulty"] for each in cli("tasks", "list", "--difficulty", "hard", "--json").json} == {"hard"}


def test_show_gives_the_answer_only_when_asked(cli, library):
    task = library.load("task_easy")
    assert cli("tasks", "show", "task_easy", "--json").json == {"bug_report": task.bug_report.model_dump()}
    assert cli("tasks", "show", "task_easy", "--answer", "--json").json["answer"] == answer_to(task)
    plain = cli("tasks", "show", "task_easy").out
    assert plain.startswith(task.bug_report.title) and "price - discount" not in plain
    assert "price - discount" in cli("tasks", "show", "task_easy", "--answer").out


def test_export_writes_the_buggy_files_and_never_over_changed_ones(cli, tmp_path):
    assert cli("tasks", "export", "task_easy", tmp_path, "--json").json == {
        "files": ["pricing.py", "tests/test_pricing.py"]
    }
    assert "price + discount" in (tmp_path / "pricing.py").read_text()
    assert "Wrote 2 files" in cli("tasks", "export", "task_easy", tmp_path).out
    (tmp_path / "pricing.py").write_text("mine")
    assert cli("tasks", "export", "task_easy", tmp_path).code == 2
    assert (tmp_path / "pricing.py").read_text() == "mine"


def test_unknown_task_exits_with_2_and_a_suggestion(cli):
    ended = cli("tasks", "show", "task_eazy", "--json")
    assert ended.code == 2 and "Did you mean 'task_easy'?" in ended.json["error"] and ended.json["error"] in ended.err


@pytest.mark.parametrize("command", ["tasks list", "tasks verify", "tasks show x", "play x", "eval --policy prover"])
def test_folder_that_is_no_pack_exits_with_1_and_is_named(cli, tmp_path, command):
    ended = cli(*command.split(), "--tasks", tmp_path)
    assert (ended.code, ended.out) == (1, "") and f"{tmp_path} is not a task pack" in ended.err


def test_verify_exits_with_1_and_names_a_damaged_task(cli, tmp_path):
    pack = named_pack(tmp_path / "pack")
    for task_id in NAMED_TASKS:
        task_file(pack, task_id).write_text("{}")
    ended = cli("tasks", "verify", "--tasks", pack)
    assert (ended.code, ended.out) == (1, "0 verified, 3 failed.\n")
    assert "task_easy: " in ended.err


def test_added_task_is_in_a_pack_that_replaces_the_bundled_one_and_verifies(cli, tmp_path):
    project = workspace(
        {
            "rooms.py": "def area(width: int, height: int) -> int:\n    return width * height\n",
            "test_rooms.py": "from rooms import area\n\ndef test_area():\n    assert area(2, 3) == 6\n",
        }
    )
    draft(tmp_path, project, diff_of(project, "rooms.py", " * ", " + "), "import rooms\nassert rooms.area(2, 3) == 6")
    pack, given = tmp_path / "pack", {"bug": "bug.diff", "report": "report.md", "witness": "witness.py"}
    files = [f"--{option}={tmp_path / name}" for option, name in given.items()]
    added = cli("tasks", "add", tmp_path / "project", *files, "--out", pack, "--id", "rooms", "--json")
    assert (added.code, added.json["id"]) == (0, "rooms")
    assert [each["id"] for each in cli("tasks", "list", "--tasks", pack, "--json").json] == ["rooms"]
    verified = cli("tasks", "verify", "--tasks", pack, "--json")
    assert (verified.code, verified.json["verified"], verified.json["failed"]) == (0, 1, 0)
