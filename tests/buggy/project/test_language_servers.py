import asyncio
import json
import shutil
import sys
from pathlib import Path

import psutil
import pytest

from bugs_buddy.buggy.analysis import analyze_folder
from bugs_buddy.buggy.debugger import parts_of
from bugs_buddy.buggy.project import call_resolver
from bugs_buddy.languages.lsp import connection, servers, session

# Only types say what `each` is. The emoji is two units of UTF-16, and four bytes.
PYTHON = {
    "pyproject.toml": "",
    "my é/means.py": (
        "\ufeffclass Card:\r\n  def pay(self): ...\r\nclass Cash:\r\n  def pay(self): ...\r\n"
        "def cards() -> list[Card]: ..."
    ),
    "my é/main.py": "from means import cards\ndef run():\n    for each in cards(): '😀😀😀😀'; each.pay()",
}
SCRIPTS = {
    "package.json": "{}",
    "my é/means.ts": (
        "\ufeff/*😀*/ export class Card { pay() {} }\r\nexport class Cash { pay() {} }\r\n"
        "export const cards = (): Card[] => []"
    ),
    "my é/main.ts": (
        "import { cards } from './means'\nexport function run() { for (const e of cards()) { '😀😀😀'; e.pay() } }"
    ),
}
BY_SERVER = [("cards", True), ("Card.pay", True)]
BY_TREE_SITTER = [("cards", True), ("Card.pay", False), ("Cash.pay", False)]
# It records what it was started with, starts a child, and answers as it is told to.
FAULTY = """
import json, os, subprocess, sys
child = subprocess.Popen(["sleep", "60"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
while header := sys.stdin.buffer.readline():
    sys.stdin.buffer.readline()
    message = json.loads(sys.stdin.buffer.read(int(header.split()[1])))
    reply = {"result": {"capabilities": {"definitionProvider": True}}}
    if message["method"] == "initialize":
        json.dump([[os.getpid(), child.pid], message["params"]["initializationOptions"]], open("started", "w"))
    elif "id" in message:
        exec(sys.argv[1])
    if "id" in message and reply:
        body = json.dumps({"id": message["id"], **reply})
        print(f"Content-Length: {len(body)}\\r\\n\\r\\n{body}", end="", flush=True)
"""


def called(found):
    return [(edge.callee.partition("::")[2], edge.certain) for edge in found.edges]


def configured(command, files=PYTHON, **more):
    return {**files, ".debugger.yaml": json.dumps({"lsp": {"command": command, **more}})}


def faulty(fault):
    return configured([sys.executable, "-c", FAULTY, fault], initialization_options={"depth": 3})


async def have_ended(pids):
    def is_running(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    for _ in range(100):
        if not any(map(is_running, pids)):
            return True
        await asyncio.sleep(0.05)
    return False


async def test_ty_resolves_a_call_that_tree_sitter_can_only_guess(project):
    async with project(PYTHON) as debugger:
        found = await debugger.query_callees("run")
    assert (called(found), found.resolved_by, found.notes) == (BY_SERVER, "ty server", [])
    async with project(configured("none")) as debugger:
        found = await debugger.query_callees("run")
    assert (called(found), found.resolved_by) == (BY_TREE_SITTER, "tree-sitter")
    assert "lsp.command turns the language server off" in found.notes[0]


async def test_ty_follows_types_through_the_packages_of_the_projects_interpreter(project, tmp_path):
    version = f"python{sys.version_info.major}.{sys.version_info.minor}"
    files = {
        **PYTHON,
        "env/pyvenv.cfg": f"home = {Path(sys.executable).resolve().parent}",
        f"env/lib/{version}/site-packages/picking.py": (
            "from typing import TypeVar\nT = TypeVar('T')\ndef first(items: list[T]) -> T: ..."
        ),
        "my é/main.py": "from means import cards\nfrom picking import first\ndef run():\n  e = first(cards()); e.pay()",
    }
    (tmp_path / "env/bin").mkdir(parents=True)
    (tmp_path / "env/bin/python").symlink_to(Path(sys.executable).resolve())
    async with project(files, sandbox={"python": "env"}) as debugger:
        assert called(await debugger.query_callees("run")) == BY_SERVER


async def test_ty_sees_that_a_parameter_a_variable_or_an_import_hides_a_function(project):
    source = """
        def show(): ...
        def given(show): show()
        def looped(views):
            for show in views: show()
        def plain(): show()
        def pager():
            from terminal import pager
            pager()
        class Page:
            @classmethod
            def blank(cls): return cls()
    """
    async with project({"a.py": source, "terminal.py": "def pager(): ..."}) as debugger:
        found = await debugger.query_file_graph("a.py")
    assert [(each.caller, each.callee) for each in found.edges] == [
        ("a.py::plain", "a.py::show"),
        ("a.py::pager", "terminal.py::pager"),
        ("a.py::Page.blank", "a.py::Page"),
    ]


@pytest.mark.parametrize("command", [None, "deno lsp"])
async def test_a_typescript_server_resolves_a_call_that_tree_sitter_can_only_guess(project, command):
    pytest.importorskip("deno", reason="It needs the typescript extra.")
    if command is None and not shutil.which("tsc"):
        pytest.skip("It needs tsc on the PATH.")
    async with project(configured(command, SCRIPTS)) as debugger:
        found = await debugger.query_callees("run")
    assert (called(found), found.notes) == (BY_SERVER, [])


async def test_tsc_resolves_modules_that_it_reads_itself_and_globals_that_nothing_imports(project):
    pytest.importorskip("tree_sitter_typescript", reason="It needs the typescript extra.")
    if not shutil.which("tsc"):
        pytest.skip("It needs tsc on the PATH.")
    files = {
        **SCRIPTS,
        "a.js": "export {}",
        "page.js": "export const show = () => draw()",
        "z.js": "function draw() {}",
    }
    async with project(configured("tsc --lsp --stdio", files)) as debugger:
        found = await analyze_folder(parts_of(debugger), ".")
    assert [each["callee"].partition("::")[2] for each in found["edges"]] == ["cards", "Card.pay", "draw"]


async def test_a_missing_server_gives_its_install_command_and_leaves_the_other_language_alone(project):
    pytest.importorskip("tree_sitter_typescript", reason="It needs the typescript extra.")
    async with project(configured("./bin/vtsls --stdio", {**PYTHON, **SCRIPTS})) as debugger:
        script, python = [await debugger.query_file_graph(f"my é/main.{each}") for each in ("ts", "py")]
    assert (called(script), called(python)) == (BY_TREE_SITTER, BY_SERVER)
    assert "is not installed. To install it: npm install" in script["notes"][0]


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ("sys.exit('out of luck')", "exited (out of luck)"),
        ("reply = None", "gave no answer"),
        ("print('Hello', flush=True)", "does not speak the Language Server Protocol"),
        ("reply = {'result': [{'uri': 3}]}", "something that is not a location"),
        ("reply = {'error': {'code': 1, 'message': 'busy'}}", "refused textDocument/definition (busy)"),
    ],
)
async def test_when_a_server_fails_tree_sitter_answers_and_the_server_is_ended(
    project, tmp_path, monkeypatch, fault, said
):
    if fault == "reply = None":
        monkeypatch.setattr(session, "SECONDS_TO_ANSWER", 0.2)
    async with project(faulty(fault)) as debugger:
        found = await debugger.query_callees("run")
        pids, options = json.loads((tmp_path / "started").read_text())
        assert await have_ended(pids)
    assert (called(found), found.resolved_by, options) == (BY_TREE_SITTER, "tree-sitter", {"depth": 3})
    assert said in found.notes[0] and "pip install ty" in found.notes[0]


async def test_a_refusal_costs_only_its_own_file_which_is_asked_about_again(project):
    refusal = "reply = {'error': {'message': 'busy'}} if 'main' in str(message) else {'result': None}"
    async with project({**faulty(refusal), "my é/other.py": "def use(each): each.pay()"}) as debugger:
        first, again = [await analyze_folder(parts_of(debugger), ".") for _ in range(2)]
    assert len(first["notes"]) == 1 and first["notes"] == again["notes"]
    assert (len(again["files"]), again["unchanged"]) == (3, 2)


async def test_answers_keep_to_their_calls_across_batches(project, monkeypatch):
    monkeypatch.setattr(call_resolver, "_OPENED_AT_ONCE", 2)
    monkeypatch.setattr(connection, "_MOST_IN_FLIGHT", 3)
    source = "class A:\n  def go(self): ...\nclass B:\n  def go(self): ...\ndef f(a: list[A], b: list[B]):\n"
    files = {f"m{n}.py": source + "  a[0].go()\n  b[0].go()" for n in range(5)}
    async with project(files) as debugger:
        found = await analyze_folder(parts_of(debugger), ".")
    expected = [(f"{path}::{name}.go", line) for path in files for name, line in (("A", 6), ("B", 7))]
    assert [(each["callee"], each["line"]) for each in found["edges"]] == expected


async def test_a_default_server_that_dies_is_not_said_to_be_missing(project, monkeypatch):
    monkeypatch.setattr(servers, "bundled", lambda _: shutil.which("false"))
    async with project(PYTHON) as debugger:
        (note,) = (await debugger.query_callees("run")).notes
    assert note.endswith("exited. If that goes on, name another in lsp.command, or install it again: pip install ty")


async def test_shutting_down_ends_a_server_that_is_still_at_work(project, tmp_path):
    async with project(faulty("open('asked', 'w'); reply = None")) as debugger:
        asking = asyncio.ensure_future(debugger.query_callees("run"))
        while not (tmp_path / "asked").exists() and not asking.done():
            await asyncio.sleep(0.02)
        asking.cancel()
    assert await have_ended(json.loads((tmp_path / "started").read_text())[0])
