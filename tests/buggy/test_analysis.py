import shutil

import pytest

from bugs_buddy.buggy.analysis import analyze_file, analyze_folder
from bugs_buddy.buggy.debugger import parts_of
from bugs_buddy.core.errors import BadInputError
from bugs_buddy.proof.syntax import parse_source

FILES = {
    "app/means.py": "class Card:\n  def pay(self): ...\nclass Cash:\n  def pay(self): ...\ndef pick() -> Card: ...",
    "app/front.py": "from .means import pick\ndef picks(): return [pick()]\nchosen = [pick()]",
    "app/main.py": "from .front import chosen\ndef run():\n  for each in chosen: each.pay()",
    "app/loose.py": "def use(thing): thing.refund()",
    "app/broken.py": "def fine(): ...\ndef bad(:\n",
}


@pytest.mark.parametrize(
    ("path", "text", "unchanged"),
    [
        ("app/means.py", FILES["app/means.py"].replace("-> Card", "-> Cash"), 2),
        ("app/new.py", "class Till:\n  def refund(self): ...", 4),
        ("app/front.py", None, 0),
    ],
)
async def test_only_what_a_change_reaches_is_indexed_again(project, tmp_path, path, text, unchanged):
    async with project(FILES) as debugger:
        first, again = [await analyze_folder(parts_of(debugger), "app") for _ in range(2)]
        (tmp_path / path).write_text(text) if text else (tmp_path / path).unlink()
        changed = await analyze_folder(parts_of(debugger), "app")
    assert again == {**first, "unchanged": 5} and first["unchanged"] == 0
    assert [(each["file"], each["line"]) for each in again["errors"]] == [("app/broken.py", 2)]
    shutil.rmtree(tmp_path / ".debugger")
    async with project({}) as debugger:
        afresh = await analyze_folder(parts_of(debugger), "app")
    assert changed == {**afresh, "unchanged": unchanged} and changed["edges"] != first["edges"]


async def test_a_script_with_a_syntax_error_is_still_analysed(project):
    pytest.importorskip("tree_sitter_typescript", reason="It needs the typescript extra.")
    source = "const one = () => two()\nconst é = 1 +* 2\nexport function two() {}"
    async with project({"a.ts": source, ".debugger.yaml": "lsp: {command: none}"}) as debugger:
        found = await analyze_file(parts_of(debugger), "a.ts", with_tree=True)
        assert (await debugger.parse("a.ts"))["errors"] == found["errors"]
        assert (await debugger.query_node("two")).line == 3
    assert [each["line"] for each in found["errors"]] == [2]
    assert [(each["caller"], each["callee"]) for each in found["edges"]] == [("a.ts::one", "a.ts::two")]
    assert (found["cst"]["type"], found["resolved_by"]) == ("program", "tree-sitter")


async def test_a_folder_says_what_it_left_out_and_one_without_code_is_refused(project, tmp_path):
    async with project({"a.py": "", "b.py": "\0", "docs/a.md": ""}) as debugger:
        found = await analyze_folder(parts_of(debugger), ".")
        with pytest.raises(BadInputError, match="has no Python, TypeScript or JavaScript file"):
            await analyze_folder(parts_of(debugger), "docs")
    assert found["files"] == ["a.py"] and "b.py was left out" in found["notes"][0]


def test_an_error_that_only_python_sees_is_located_in_a_file_too_large_to_compile_whole():
    source = f"def f():\n    '{'x' * 1000}'\n\n" * 500
    assert parse_source(source, depth=0).errors == []
    assert [each.line for each in parse_source(source + "return 1\n", depth=0).errors] == [1501]
