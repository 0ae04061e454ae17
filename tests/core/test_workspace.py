import pytest

from bugs_buddy.core.errors import BadInputError
from bugs_buddy.core.workspace import File, Workspace
from bugs_buddy.sandbox.trees import library_modules

START = Workspace.of_texts({"b.py": "b = 1\n", "lib/c.py": "c = 1\n", "lib/d.py": "d = 1\n"})


def test_files_are_added_deleted_and_changed_at_once():
    edited = START.with_files({"lib/c.py": None, "a.py": File(b""), "b.py": File(b"b = 2\n")})
    assert list(edited.files) == ["a.py", "b.py", "lib/d.py"]
    assert edited.changed_since(START) == START.changed_since(edited) == ["a.py", "b.py", "lib/c.py"]
    assert edited.files["lib/d.py"] is START.files["lib/d.py"]


def test_deleting_what_is_not_there_changes_nothing():
    assert START.with_files({"e.py": None}).revision == START.revision


def test_what_is_known_of_the_paths_follows_them():
    assert (START.inside("lib"), START.find_file("c.py")) == (["lib/c.py", "lib/d.py"], "lib/c.py")
    assert "b" in library_modules(START)
    moved = START.with_text("lib/d.py", "d = 2\n").with_files({"lib/c.py": None, "b.py": None, "lib/e.py": File(b"")})
    assert (moved.inside("lib"), moved.text("lib/d.py")) == (["lib/d.py", "lib/e.py"], "d = 2\n")
    assert "b" not in library_modules(moved)
    with pytest.raises(BadInputError, match="No file"):
        moved.find_file("c.py")


def test_other_paths_give_another_digest_and_revision():
    deleted, emptied = START.with_files({"b.py": None}), START.with_files({"b.py": File(b"")})
    copies = [START, deleted, emptied, deleted.with_files({"a.py": START.files["b.py"]})]
    assert len({each.digest for each in copies}) == len({each.revision for each in copies}) == 4
    restored = deleted.with_files({"b.py": File(b"b = 1\n")})
    assert (restored.digest, restored.changed_since(START)) == (START.digest, [])
