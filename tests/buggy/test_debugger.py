import asyncio
import ctypes
import shutil
import sqlite3
import subprocess
import sys
import sysconfig
import venv
from contextlib import closing
from pathlib import Path

import pytest
import tree_sitter_python

from bugs_buddy import BadInputError, ProofDebugger, SandboxPlug
from bugs_buddy.buggy.project.settings import TEMPLATE, ProjectSettings, read_settings
from bugs_buddy.proof.plugs import load_plug

EXAMPLES = Path(__file__).parents[2] / "examples" / "plugs"
ADULT = "def adult(age: int) -> bool:\n    # größer\n    return age > 18\n"
RULE = {"postconditions": ["result == (age >= 18)"]}


async def test_the_graph_follows_imports_aliases_and_methods_and_is_refreshed_by_content(project, tmp_path):
    files = {
        "app/__init__.py": "from .bank import Bank as Ledger",
        "app/bank.py": "class Bank:\n    def pay(self): pass",
        "main.py": "from app import Ledger\ndef run():\n    Ledger().pay()\n    print()",
    }
    async with project(files) as debugger:
        found = await debugger.query_callees("run")
        assert {each.id for each in found.callees} == {"app/bank.py::Bank", "app/bank.py::Bank.pay"}
        assert (await debugger.query_node("app/bank.py::Bank.pay")).line == 2
        (tmp_path / "app/bank.py").write_text("\nclass Bank: pass")
        assert [each["callee"] for each in (await debugger.query_file_graph("main.py"))["edges"]] == [
            "app/bank.py::Bank"
        ]
    with closing(sqlite3.connect(tmp_path / ".debugger/graph.db")) as db:
        assert [db.execute(f"PRAGMA {name}").fetchone() for name in ("journal_mode", "user_version")] == [
            ("wal",),
            (1,),
        ]
        resolved = dict(db.execute("SELECT symbol, node FROM resolutions WHERE file = 'main.py'"))
        assert resolved == {"Ledger": "app/bank.py::Bank", "Ledger().pay": None, "print": None}


@pytest.mark.parametrize(("damage", "message"), [("PRAGMA user_version = 2", "Upgrade"), (None, "move it away")])
async def test_a_database_that_cannot_be_read_is_refused_and_left_as_it_is(project, tmp_path, damage, message):
    async with project({}, db_path="own.db"):
        file = tmp_path / "own.db"
    if damage:
        with closing(sqlite3.connect(file)) as db:
            db.execute(damage)
    else:
        file.write_bytes(b"not a database" * 99)
    before = file.read_bytes()
    with pytest.raises(BadInputError, match=message):
        await ProofDebugger(tmp_path, db_path="own.db").initialize()
    assert file.read_bytes() == before


@pytest.mark.parametrize(
    "saved",
    [
        ADULT.replace("\n", "\r\n").encode(),
        ADULT.replace("\n", "\r\n", 1).encode(),
        ADULT.replace("    ", "\t").rstrip().encode("utf-8-sig"),
        f"# coding: latin-1\n{ADULT}".replace("    return", "\n    return").encode("latin-1"),
    ],
)
async def test_a_patch_applies_with_git_and_keeps_the_files_form(project, tmp_path, saved):
    file = tmp_path / "my âge.py"
    file.write_bytes(saved)
    async with project({}) as debugger:
        report = await debugger.investigate("adult", file.name, RULE)
        assert report == await debugger.get_status(report.id)
    assert report.proof.inputs == {"age": "18"} and file.read_bytes() == saved
    subprocess.run(["git", "apply"], input=report.approved_patches[0].diff.encode(), cwd=tmp_path, check=True)
    assert file.read_bytes() == saved.replace(b"> 18", b">= 18")


@pytest.mark.slow
async def test_the_solver_finds_an_arithmetic_needle(project):
    code = """
        from typing import Literal
        def code(x: int, y: int, key: Literal[7]) -> int:
            if 7919 * x + 13 == 978_026_368 - y and y == 3 * x + 1:
                return 1 // 0
            return 0
    """
    async with project({"lock.py": code}) as debugger:
        report = await debugger.investigate("code", "lock.py")
    assert (report.proof.engine, report.proof.inputs) == ("crosshair", {"x": "123457", "y": "370372", "key": "7"})


@pytest.mark.slow
async def test_hypothesis_covers_a_type_that_the_mined_search_cannot_make(project):
    code = "from ipaddress import IPv4Address\ndef after(address: IPv4Address):\n    return 8 // (int(address) % 4)\n"
    async with project({"net.py": code}) as debugger:
        report = await debugger.investigate("after", "net.py")
    assert report.proof.engine == "hypothesis" and report.proof.inputs["address"].startswith("IPv4Address('")


async def test_code_runs_under_the_projects_own_interpreter_and_nothing_is_installed_there(project, tmp_path):
    venv.create(tmp_path / ".venv", symlinks=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": tmp_path / ".venv"}))
    (packages / "theirs.py").write_text("LEAST = 18")
    files = {
        "ok.py": f"from theirs import LEAST\n{ADULT.replace('> 18', '>= LEAST')}",
        "ours.py": f"import pydantic\n{ADULT}",
    }
    async with project(files) as debugger:
        report = await debugger.investigate("adult", "ok.py", RULE)
        assert (report.status, report.search.engines) == ("unconfirmed", ["mined", "hypothesis", "crosshair"])
        with pytest.raises(BadInputError, match=r"No module named 'pydantic'.*sandbox\.python"):
            await debugger.investigate("adult", "ours.py", RULE)
    assert [each.name for each in packages.iterdir()] == ["theirs.py"]


@pytest.mark.slow
async def test_a_developers_code_cannot_write_to_the_project(project, tmp_path):
    code = f"def wipe(n: int):\n    open({str(tmp_path / 'notes.txt')!r}, 'w').close()\n"
    async with project({"lib.py": code, "notes.txt": "mine"}) as debugger:
        report = await debugger.investigate("wipe", "lib.py", {"preconditions": ["True"]})
    assert (report.proof, (tmp_path / "notes.txt").read_text()) == (None, "mine")


@pytest.mark.parametrize(
    ("body", "on", "off", "oracle"),
    [
        ("return 1 // n", "", "oracles: {crash_detection: false}", "crash"),
        ("return n * 1e308", "", "oracles: {overflow_detection: false}", "overflow"),
        ("return n + __import__('random').random()", "", "oracles: {determinism_check_count: 1}", "determinism"),
        ("__import__('time').sleep(3)", "oracles: {timeout_threshold_seconds: 2}", "", "timeout"),
        ("n == 1 and bytes(300 << 20)", "sandbox: {memory_limit_mb: 64}", "", "crash"),
    ],
)
@pytest.mark.slow
async def test_a_setting_takes_effect(project, body, on, off, oracle):
    for settings, expected in ((on, oracle), (off, None)):
        async with project(
            {"lib.py": f"def f(n: int):\n    {body}\n", ".debugger.yaml": settings}, probe={"search_budget": 0}
        ) as debugger:
            proof = (await debugger.investigate("f", "lib.py")).proof
        assert (proof and proof.oracle) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sandbox: {memory_limit_mb: 8}", "`sandbox.memory_limit_mb` is 8.*from 64 to 8192"),
        ("oracles: {determinism_check_count: yes}", "determinism_check_count.*from 1 to 100"),
        ("sandbox: {timeout: 3}", "no setting `sandbox.timeout`"),
        ("orcales: {}", "Did you mean 'oracles'"),
        ("sandbox: 3", "must be keys and values"),
        ("probe: {}\nprobe: {}", ":2 .*given twice"),
        ("sandbox:\n\tpython: x", "Indent with spaces"),
        ("version:\xa01.0\nprobe: {}", "no-break spaces"),
        ("version: latest", "`version`"),
        ("language: cobol", "`language`"),
        ("parser: {command: tree-sitter-cobol}", "not installed"),
        ("parser: {grammar_path: python.wasm}", "shared library"),
    ],
)
async def test_a_bad_setting_is_refused_by_its_key(project, text, message):
    with pytest.raises(BadInputError, match=message):
        await project({".debugger.yaml": text}).initialize()


def test_the_template_gives_the_defaults_however_it_is_saved(tmp_path):
    for data in (TEMPLATE.encode(), TEMPLATE.replace("\n", "\r\n").encode("utf-8-sig"), TEMPLATE.encode("utf-16")):
        (tmp_path / "settings").write_bytes(data)
        assert read_settings(tmp_path / "settings", {"parser": {"command": None}}) == ProjectSettings()


async def test_a_compiled_grammar_loads(project, tmp_path):
    compiler = shutil.which("cc") or pytest.skip("It needs a C compiler.")
    capsule = tree_sitter_python.language()

    address = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    source = f"void *tree_sitter_python(void) {{ return (void *){address(capsule, b'tree_sitter.Language')}; }}"
    subprocess.run(
        [compiler, "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "grammar.so"], input=source.encode(), check=True
    )
    async with project({"lib.py": ADULT, ".debugger.yaml": "parser: {grammar_path: grammar.so}"}) as debugger:
        assert (await debugger.parse("lib.py")).cst.children[0].type == "function_definition"


async def test_the_four_example_plugs_work_together(project, tmp_path):
    shutil.copytree(EXAMPLES, tmp_path / "plugs")
    settings = """
        plugs:
          parsing: plugs/no_breakpoints.py
          oracles: [plugs/whole_cents.py, plugs/missing.py]
          repair: plugs/round_to_cents.py
          sandbox_executor: plugs/local_settings.py
    """
    code = "from local_settings import TAX_RATE\ndef tax(dollars: int) -> float:\n    return dollars * TAX_RATE\n"
    async with project({"shop.py": code, "draft.py": "breakpoint()", ".debugger.yaml": settings}) as debugger:
        assert (await debugger.parse("draft.py")).errors[0].message == "a breakpoint"
        report = await debugger.investigate("tax", "shop.py")
        assert (await debugger.verify(report.proof.certificate)).valid
    assert (report.proof.oracle, report.search.candidate_patches) == ("whole_cents", 1)
    assert "+    return round(dollars * TAX_RATE, 2)" in report.approved_patches[0].diff
    assert "plugs/missing.py did not load" in report.notes[0]
    assert isinstance(load_plug(EXAMPLES / "local_settings.py", "execute"), SandboxPlug)


async def test_an_investigation_makes_at_most_four_runs_at_once(project):
    counting = """
        import asyncio, sys
        now = 0
        async def execute(job, default):
            global now
            now += 1
            sys.modules[__name__].peak = max(now, globals().get("peak", 0))
            try:
                await asyncio.sleep(0.05)
                return await default(job)
            finally:
                now -= 1
    """
    async with project(
        {"lib.py": ADULT, "counting.py": counting, ".debugger.yaml": "plugs: {sandbox_executor: counting.py}"}
    ) as debugger:
        assert (await debugger.investigate("adult", "lib.py", RULE)).approved_patches
    assert 2 <= sys.modules["_buggy_plug_counting"].peak <= 4


async def test_a_halt_keeps_the_proof(project):
    stalling = """
        import asyncio
        async def execute(job, default):
            await asyncio.sleep(60 * (job.name == "screen"))
            return await default(job)
    """
    files = {"lib.py": ADULT, "stall.py": stalling, ".debugger.yaml": "plugs: {sandbox_executor: stall.py}"}
    repairing = asyncio.get_running_loop().create_future()
    async with project(files) as debugger:
        running = asyncio.create_task(
            debugger.investigate(
                "adult", "lib.py", RULE, on_progress=lambda r: r.stage == "repair" and repairing.set_result(r.id)
            )
        )
        halted = await debugger.halt(await repairing)
        assert (halted.status, halted.proof.inputs, await running) == ("halted", {"age": "18"}, halted)


async def test_a_file_that_changed_meanwhile_is_not_overwritten(project, tmp_path):
    def edit(report):
        if report.stage == "repair":
            (tmp_path / "lib.py").write_text("mine")

    async with project({"lib.py": ADULT}) as debugger:
        report = await debugger.investigate("adult", "lib.py", RULE, apply=True, on_progress=edit)
    assert report.approved_patches and not report.applied and (tmp_path / "lib.py").read_text() == "mine"


async def test_a_link_that_leads_out_of_the_project_is_refused(tmp_path):
    (root := tmp_path / "project").mkdir()
    (tmp_path / "private.py").write_text("def f(): ...\n")
    (root / "link.py").symlink_to(tmp_path / "private.py")
    async with ProofDebugger(root) as debugger:
        with pytest.raises(BadInputError, match="outside the project"):
            await debugger.parse("link.py")


async def test_allow_host_only_is_refused_for_python(project):
    async with project({"a.py": "def f(): ...\n"}, sandbox={"egress_policy": "allow_host_only"}) as debugger:
        with pytest.raises(BadInputError, match="cannot be enforced for python"):
            await debugger.investigate("f", "a.py")


def test_a_long_file_is_compiled_in_pieces_and_only_a_true_error_is_reported(monkeypatch):
    from bugs_buddy.proof import syntax

    monkeypatch.setattr(syntax, "_PIECE", 5)
    text = 'def a(): ...\n\ndef b():\n    """One\n\ndef in_a_string\n\nclass too\n"""\n\ndef c(): ...\n'
    assert not syntax.parse_source(text).errors
    broken = text + "\ndef d(a, a): ...\n\ndef e(): ...\n\ndef f(): ...\n"
    assert [each.line for each in syntax.parse_source(broken).errors] == [13]
