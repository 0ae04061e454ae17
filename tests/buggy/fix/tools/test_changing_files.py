from dataclasses import replace

import pytest

from bugs_buddy.buggy.project.privacy import visible_to_model
from bugs_buddy.core.errors import BadInputError
from bugs_buddy.core.project_folder import read_working_copy
from bugs_buddy.core.workspace import File, Workspace
from tests.buggy.fix.tools.using import call, context_for
from tests.support import workspace

PRICES = {"src/prices.py": "RATE = 2\n\n\n\n\n\n\n\ndef total(items):\n    return sum(items) * RATE\n"}


async def test_an_edit_shows_its_result_and_keeps_the_way_the_file_was_saved():
    before = Workspace({"é a.py": File("# coding: latin-1\r\nx = 'é'\r\nx = 1\r\nx = 1".encode("latin-1"))})
    result = await call(before, "edit_file", filename="é a.py", old="x = 1", new="x = 2", line=4)
    assert result.workspace.files["é a.py"].data == "# coding: latin-1\r\nx = 'é'\r\nx = 1\r\nx = 2".encode("latin-1")
    assert result.text.endswith("   4 | x = 2")


@pytest.mark.parametrize("line", [None, 1, 9, 99])
async def test_a_mismatch_shows_the_real_lines_whatever_line_was_given(line):
    with pytest.raises(BadInputError, match="does not occur") as error:
        await call(PRICES, "edit_file", filename="prices.py", old="def total(xs):\n  return sum(xs)", new="", line=line)
    assert "   9 | def total(items):\n  10 |     return sum(items) * RATE" in str(error.value)
    assert ("   1 | RATE = 2" in str(error.value)) == (line == 1)


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.py", "y = 0\nx = [1]\n"),
        ("a.ts", "let y: number;\nconst x = [1];\n"),
        ("a.jsx", "let y = <b />;\nconst x = [1];\n"),
        ("package.json", '{"y": 0,\n"x": [1]}'),
        ("tsconfig.json", '{ // It may have comments.\n"x": [1]}'),
    ],
)
async def test_an_edit_that_adds_a_syntax_error_is_undone_and_explained(path, text):
    with pytest.raises(BadInputError, match=r"(?s)undone.*syntax error on line 2.*   2 \| .*\[1\)"):
        await call({path: text}, "edit_file", filename=path, old="[1]", new="[1)")
    assert "[2]" in (await call({path: text}, "edit_file", filename=path, old="1", new="2")).workspace.text(path)


async def test_a_broken_file_can_be_mended_a_step_at_a_time():
    first = await call({"a.py": "x = (]\ny = (]\n"}, "edit_file", filename="a.py", old="(]", new="()", line=1)
    assert "still has one on line 2" in first.text
    assert "error" not in (await call(first.workspace, "edit_file", filename="a.py", old="(]", new="()")).text


async def test_a_file_that_this_python_cannot_compile_is_still_guarded():
    files = {"a.py": "print 'old'\nx = [1]\n"}
    with pytest.raises(BadInputError, match="syntax error on line 2"):
        await call(files, "edit_file", filename="a.py", old="[1]", new="[1)")


async def test_a_file_is_created_renamed_and_deleted():
    made = (await call(PRICES, "create_file", filename="./new\\a b.py", content="x = 1\n")).workspace
    moved = (await call(made, "rename_file", filename="new/a b.py", new_filename="b.py")).workspace
    assert (list(moved.files), moved.text("b.py")) == (["b.py", "src/prices.py"], "x = 1\n")
    assert (await call(moved, "delete_file", filename="b.py")).workspace.digest == workspace(PRICES).digest


async def test_a_new_file_must_parse_and_a_deletion_needs_the_whole_path():
    with pytest.raises(BadInputError, match=r"Nothing was created.*line 1"):
        await call(PRICES, "create_file", filename="a.py", content="def (")
    with pytest.raises(BadInputError, match=r"'src/prices\.py', give its whole path"):
        await call(PRICES, "delete_file", filename="prices.py")


@pytest.fixture(scope="module")
def on_disk(tmp_path_factory):
    root = tmp_path_factory.mktemp("project")
    hidden = {".gitignore": "*.log\nlocal.py\n", "local.py": "", ".github/ci.yml": "", "dist/app.js": "", "old.bak": ""}
    workspace(PRICES | hidden).write_to(root)
    (root / "out").symlink_to(tmp_path_factory.mktemp("elsewhere"))
    return context_for(root, visible_to_model(root, read_working_copy(root)))


@pytest.mark.parametrize(
    ("name", "why"),
    [
        *((name, "outside") for name in ("../a.py", "/tmp/a.py", "src/../../a.py", "..\\a.py")),
        *((name, "only for the user") for name in (".git/hooks/x", "a/.GIT/x", ".debugger.yaml", "a/.env.local")),
        *((name, "already exists") for name in ("src/prices.py", "src/Prices.py")),
        *((name, "in its way") for name in ("src", "src/prices.py/a")),
        *((name, "taken on disk") for name in ("local.py", ".github/ci.yml", "dist/app.js", "old.bak/a", "out/a.py")),
        *((name, "plainer") for name in ("C:/a.py", "a\0.py", "a" * 300)),
        ("new.log", "Git ignores"),
        ("docs/", "is a folder"),
    ],
)
async def test_a_path_that_is_not_free_is_refused(on_disk, name, why):
    with pytest.raises(BadInputError, match=why):
        await call(on_disk, "create_file", filename=name)
    with pytest.raises(BadInputError, match=why):
        await call(on_disk, "rename_file", filename="src/prices.py", new_filename=name)


async def test_a_file_that_was_deleted_can_be_made_again(on_disk):
    emptied = (await call(on_disk, "delete_file", filename="src/prices.py")).workspace
    context = replace(on_disk, workspace=emptied)
    assert (await call(context, "create_file", filename="src/prices.py")).workspace.text("src/prices.py") == ""
