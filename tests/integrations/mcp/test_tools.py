import asyncio
import json
import signal
import subprocess
import sys

import psutil
import pytest

from bugs_buddy.buggy.project.trust import Trust
from tests.integrations.buggy_server import BUGGY, environment, started
from tests.support import diff_of, workspace

pytestmark = pytest.mark.xdist_group("buggy-mcp")
FILES = workspace(
    {
        "lib.py": '''
            def last(items: list[int], n: int) -> list[int]:
                return items[-n:]

            def tail(items: list[int]) -> list[int]:
                return last(items, 1)

            def half(n: int) -> int:
                """
                >>> half(5)
                2
                """
                return (n + 1) // 2
        ''',
        "slow.py": "import time\n\ndef nap(n: int) -> int:\n    time.sleep(600)\n    return n\n",
        "mean/mean.py": "def mean(xs: list[int]) -> float:\n    return sum(xs) / len(xs)\n",
    }
)
LAST = {
    "function_id": "last",
    "file_path": "lib.py",
    "preconditions": ["0 <= n <= len(items)"],
    "postconditions": ["len(result) == n"],
}
TOOLS = "init analyze list_functions investigate status halt query_graph scan prove repair classify execute"


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("outer") / "my prøject"
    FILES.write_to(root)
    (root.parent / "private.py").write_text("def hidden(): pass\n")
    (root / "link.py").symlink_to(root.parent / "private.py")
    (root / "up").symlink_to(root.parent)
    return root


@pytest.fixture(scope="module")
async def server(root, tmp_path_factory):
    async with started(tmp_path_factory.mktemp("elsewhere")) as server:
        await server.call("buggy_init", project_path=str(root))
        yield server


@pytest.fixture(scope="module")
async def proved(server):
    return await server.call("buggy_prove", **LAST)


async def napping(server):
    """A call that is in the middle of its search, and its investigation's id."""
    ids = asyncio.Queue()

    async def on_progress(done, total, message):
        if message.endswith("prove"):
            ids.put_nowait(message.split()[0])

    call = asyncio.create_task(server.call("buggy_investigate", on_progress, function_id="slow.py::nap"))
    return call, await asyncio.wait_for(ids.get(), 60)


async def until(condition):
    async with asyncio.timeout(8):  # Less than the search would go on for.
        while not await condition():
            await asyncio.sleep(0.05)


async def test_every_tool_is_typed_and_takes_a_project(server):
    tools = (await server.client.list_tools()).tools
    assert {each.name for each in tools} == {"bug_predict", *(f"buggy_{name}" for name in TOOLS.split())}
    for tool in tools:
        assert tool.description and tool.output_schema["properties"]
        assert "project_path" in set(tool.input_schema["properties"]) - set(tool.input_schema.get("required", ()))


async def test_a_prediction_is_cut_to_its_limit_and_stays_inside_the_project(server, root):
    report = (await server.call("bug_predict", path=".", depth="quick", limit=1))["final_output"]
    assert [each["path"] for each in report["files"]] == ["lib.py"] and "first 1 of 3" in str(report["notes"])
    for outside in ("..", "up", "link.py", str(root.parent)):
        assert "outside the project" in await server.refusal("bug_predict", path=outside)


async def test_the_graph_is_read_by_file_node_and_callee(server):
    analysis = await server.call("buggy_analyze", file_path="lib.py")
    assert [each["name"] for each in analysis["functions"]] == ["last", "tail", "half"] and not analysis["errors"]
    assert (await server.call("buggy_list_functions", file_path="lib.py"))["functions"] == analysis["functions"]
    last, tail, _ = analysis["functions"]
    assert (await server.call("buggy_query_graph", query_type="callees", node_id=tail["id"]))["callees"] == [last]
    assert (await server.call("buggy_query_graph", query_type="node", node_id="tail"))["node"] == tail
    graph = await server.call("buggy_query_graph", query_type="file_graph", file_path="lib.py")
    assert [(each["caller"], each["callee"]) for each in graph["edges"]] == [(tail["id"], last["id"])]


async def test_an_investigation_tells_of_each_stage_and_returns_its_report(server, root):
    told = []

    async def on_progress(done, total, message):
        told.append((done, message))

    report = await server.call("buggy_investigate", on_progress, **LAST)
    assert (report["status"], report["proof"]["inputs"]["n"]) == ("confirmed_and_repaired", "0")
    stages = ["parse", "specify", "prove", "repair", "classify"]
    assert told == [(at, f"{report['id']} {stage}") for at, stage in enumerate(stages)]
    assert await server.call("buggy_status", investigation_id=report["id"]) == report
    assert (root / "lib.py").read_text() == FILES.text("lib.py")


async def test_a_witness_is_traced_and_a_callers_patches_are_judged_by_it(server):
    traced = await server.call("buggy_prove", witness="from lib import half\nassert half(77) == 38")
    assert any(each["call"].startswith("half(n=77) -> 39") for each in traced["trace"]["steps"])
    bodies = ["n // 2", "(n + 2) // 2", "38 if n == 77 else (n + 1) // 2"]
    diffs = [diff_of(FILES, "lib.py", "(n + 1) // 2", each) for each in bodies]
    judged = await server.call("buggy_classify", investigation_id=traced["id"], patches=diffs)
    assert ["+    return n // 2" in each["diff"] for each in judged["approved_patches"]] == [True]
    assert [each["reason"].split()[0] for each in judged["rejected_patches"]] == ["With", "Overfitted:"]
    assert "never enters the library" in await server.refusal("buggy_investigate", witness="import missing")
    assert "Conditions are for" in await server.refusal("buggy_investigate", witness="1", preconditions=["True"])
    assert "Give a witness" in await server.refusal("buggy_investigate")


async def test_the_stages_chain_to_a_patch_that_applies(server, root, proved):
    assert proved["proof"] and not proved["approved_patches"]
    repaired = await server.call("buggy_repair", investigation_id=proved["id"])
    assert repaired["suspects"][0]["line"] == 2 and not repaired["approved_patches"]
    judged = await server.call("buggy_classify", investigation_id=repaired["id"], patches=repaired["candidates"][:2])
    assert (judged["status"], judged["proof"]) == ("confirmed_and_repaired", proved["proof"])
    diff = judged["approved_patches"][0]["diff"]
    assert diff in [each["diff"] for each in repaired["candidates"]]
    subprocess.run(["git", "apply", "--check"], input=diff.encode(), cwd=root, check=True)


async def test_a_callers_own_patches_are_told_apart_even_if_miscounted(server, proved):
    right = "--- a/lib.py\n+++ b/lib.py\n@@ -2,1 +2,1 @@\n-    return items[-n:]\n+    start = len(items) - n\n"
    right += "+    return items[start:]"
    wrong = [diff_of(FILES, "lib.py", "items[-n:]", new) for new in ("items[:n]", "items[-n:")]
    judged = await server.call("buggy_classify", investigation_id=proved["id"], patches=wrong, diff=right)
    (approved,), (changed, broken) = judged["approved_patches"], judged["rejected_patches"]
    assert "+    return items[start:]" in approved["diff"]
    assert "passed before" in changed["reason"] and "does not compile" in broken["reason"]


async def test_a_patch_that_rewrites_the_example_is_rejected(server):
    proved = await server.call("buggy_prove", function_id="half", file_path="lib.py")
    honest = diff_of(FILES, "lib.py", "(n + 1)", "n")
    cheats = [diff_of(FILES, "lib.py", "    2\n", "    3\n"), diff_of(FILES, "lib.py", "    >>> half(5)\n    2\n", "")]
    judged = await server.call("buggy_classify", investigation_id=proved["id"], patches=cheats, diff=honest)
    assert [each["reason"][:21] for each in judged["rejected_patches"]] == ["It changes an example"] * 2
    assert "+    return n // 2" in judged["approved_patches"][0]["diff"]


async def test_a_proof_outlasts_new_settings_which_take_effect_at_once(server, tmp_path):
    FILES.write_to(tmp_path)
    mean = {"function_id": "mean", "file_path": "mean/mean.py", "project_path": str(tmp_path)}
    proved = await server.call("buggy_prove", **LAST, project_path=str(tmp_path))
    assert (await server.call("buggy_prove", **mean))["proof"]["oracle"] == "crash"
    (tmp_path / ".debugger.yaml").write_text("oracles: {crash_detection: maybe}")
    assert "oracles.crash_detection" in await server.refusal("buggy_prove", **mean)
    (tmp_path / ".debugger.yaml").write_text("oracles: {crash_detection: false}\nprobe: {search_budget: 0}")
    unproved = await server.call("buggy_prove", **mean)
    assert "has proved no bug" in await server.refusal("buggy_repair", investigation_id=unproved["id"])
    assert (await server.call("buggy_classify", investigation_id=proved["id"]))["approved_patches"]
    (tmp_path / "lib.py").write_text(FILES.text("lib.py") + "# edited\n")
    assert "has changed since" in await server.refusal("buggy_repair", investigation_id=proved["id"])


async def test_typescript_goes_through_the_same_stages(server, tmp_path):
    for needed in ("deno", "tree_sitter_typescript"):
        pytest.importorskip(needed, reason="It needs the typescript extra.")
    source = "export function last(items: number[], n: number): number[] {\n  return items.slice(-n);\n}\n"
    (files := workspace({"package.json": '{"type": "module"}', "src/lists.ts": source})).write_to(tmp_path)
    here = {"project_path": str(tmp_path)}
    rule = {
        "preconditions": ["Number.isInteger(n) && n >= 0 && n <= items.length"],
        "postconditions": ["result.length === n"],
    }
    proved = await server.call("buggy_prove", function_id="src/lists.ts::last", **rule, **here)
    patches = [diff_of(files, "src/lists.ts", "-n", new) for new in ("items.length - n", "0, n")]
    (tmp_path / "README.md").write_text("A new file, so the proof is found again from its certificate.")
    judged = await server.call("buggy_classify", investigation_id=proved["id"], patches=patches)
    assert [each["diff"] for each in (*judged["approved_patches"], *judged["rejected_patches"])] == patches
    assert len(judged["approved_patches"]) == 1
    code = 'import { last } from "./src/lists.ts"; console.log(last([1, 2], 1)[0]);'
    assert (await server.call("buggy_execute", code=code, **here))["output"] == "2\n"


async def test_code_runs_beside_a_copy_of_the_project(server, root):
    ran = await server.call("buggy_execute", code="import mean; print(mean.mean([1, 2]))", file_path="mean/mean.py")
    assert ran == {"success": True, "output": "1.5\n", "stopped": None}
    for code in (f"open({str(root / 'lib.py')!r}, 'w')", f"open({str(root.parent / 'private.py')!r})"):
        refused = await server.call("buggy_execute", code=code)
        assert not refused["success"] and "PermissionError" in refused["output"]


async def test_a_scan_reports_its_progress_and_findings(server):
    told = []

    async def on_progress(*note):
        told.append(note)

    report = await server.call("buggy_scan", on_progress, path="mean")
    assert [each["call"] for each in report["findings"]] == ["mean(xs=[])"]
    assert told[-1] == (1, 1, "mean/mean.py::mean")


async def test_a_running_investigation_can_be_watched_and_halted(server):
    call, id = await napping(server)
    latest = await server.call("buggy_status")
    assert (latest["id"], latest["status"], latest["stage"]) == (id, "running", "prove")
    assert (await server.call("buggy_halt", investigation_id=id))["status"] == (await call)["status"] == "halted"


async def test_cancelling_a_call_ends_its_processes_and_leaves_it_halted(server, root):
    (root / "slow.py").write_text("def nap(n: int) -> int:\n    return sum(range(10**12))\n")
    (process,) = (each for each in psutil.Process().children() if each.cmdline()[-1:] == ["mcp"])

    async def is_busy():
        before = {each: each.cpu_times().user for each in process.children(recursive=True)}
        await asyncio.sleep(0.3)
        return any(each.cpu_times().user > spent + 0.02 for each, spent in before.items())

    async def is_(wanted):
        try:
            return await is_busy() == wanted
        except psutil.NoSuchProcess:
            return False

    call, id = await napping(server)
    await until(lambda: is_(True))
    call.cancel()
    await until(lambda: is_(False))
    assert (await server.call("buggy_status", investigation_id=id))["status"] == "halted"


@pytest.mark.parametrize("path", ["../private.py", "../privat.py", "{outer}/private.py", "link.py", "up/private.py"])
async def test_no_tool_leaves_the_project(server, root, path):
    path = path.format(outer=root.parent)
    for tool, arguments in [
        ("buggy_analyze", {"file_path": path}),
        ("buggy_list_functions", {"file_path": path}),
        ("buggy_investigate", {"function_id": "hidden", "file_path": path}),
        ("buggy_prove", {"function_id": f"{path}::hidden"}),
        ("buggy_query_graph", {"query_type": "node", "node_id": f"{path}::hidden"}),
        ("buggy_query_graph", {"query_type": "file_graph", "file_path": path}),
        ("buggy_execute", {"code": "pass", "file_path": path}),
        ("buggy_scan", {"path": path}),
    ]:
        assert "is outside the project" in await server.refusal(tool, **arguments)


@pytest.mark.parametrize(
    ("tool", "arguments", "told"),
    [
        ("buggy_investigate", {**LAST, "function_id": "lsat"}, "'last'"),
        ("buggy_investigate", {**LAST, "postcondition": ["False"]}, "Did you mean 'postconditions'?"),
        ("buggy_investigate", {**LAST, "postconditions": ["True"] * 21}, "at most 20"),
        ("buggy_analyze", {}, "Missing argument 'file_path'"),
        ("buggy_analyze", {"file_path": "a\0.py"}, "no path can have"),
        ("buggy_analyze", {"file_path": "lib.py", "project_path": "nowhere"}, "is not a folder"),
        ("buggy_analyse", {}, "Did you mean 'buggy_analyze'?"),
        ("buggy_query_graph", {"query_type": "callees"}, "needs node_id"),
        ("buggy_scan", {"diff": "--output=stolen"}, "not a git revision"),
        ("buggy_halt", {"investigation_id": "../x"}, "No investigation"),
        ("buggy_classify", {"diff": "make it right"}, "unified diff"),
        ("buggy_classify", {"diff": "--- a/../private.py\n+++ b/../private.py\n@@\n-a\n+b"}, "not in the project"),
        ("buggy_classify", {"diff": "--- a/lib.py\n+++ b/lib.py\n@@\n-nothing like it\n+b"}, "does not apply"),
    ],
)
async def test_bad_input_is_a_tool_error_that_says_why(server, proved, tool, arguments, told):
    earlier = {"investigation_id": proved["id"]} if tool == "buggy_classify" else {}
    assert told in await server.refusal(tool, **arguments, **earlier)


def test_a_pinned_server_speaks_only_protocol_to_an_older_client_and_ends_on_a_signal(tmp_path):
    pytest.importorskip("mcp", reason="It needs the mcp extra.")
    plug = "import sys\ndef parse(source, default):\n    print('noise', file=sys.__stdout__, flush=True)\n"
    files = {
        "a.py": "",
        "noisy.py": plug + "    return default(source)\n",
        ".debugger.yaml": "plugs: {parsing: noisy.py}",
    }
    workspace(files).write_to(tmp_path / "app")
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([BUGGY, "mcp", "--project", "app"], cwd=tmp_path, env=environment(), **pipes) as process:

        def send(method, params, **id):
            process.stdin.write(
                json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **id}).encode() + b"\n"
            )
            process.stdin.flush()
            return json.loads(process.stdout.readline())["result"] if id else None

        client = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
        assert send("initialize", client, id=1)["serverInfo"]["name"] == "buggy"
        send("notifications/initialized", {})
        analyze = {"name": "buggy_analyze", "arguments": {"file_path": "a.py"}}
        assert "`buggy trust`" in send("tools/call", analyze, id=4)["structuredContent"]["notes"][0]
        Trust(tmp_path / "app").decide(is_trusted=True)
        analysis = send("tools/call", analyze, id=2)
        outside = send("tools/call", {"name": "buggy_init", "arguments": {"project_path": ".."}}, id=3)
        process.send_signal(signal.SIGTERM)
        assert (process.wait(20), process.stdout.read()) == (128 + signal.SIGTERM, b"")
        assert b"noise" in process.stderr.read()
    assert analysis["structuredContent"]["file"] == "a.py"
    assert outside["isError"] and not (tmp_path / ".debugger").exists()


def test_without_the_extra_it_gives_the_install_command():
    code = "import sys; sys.modules['mcp'] = None; from bugs_buddy.cli.buggy.main import main; main()"
    done = subprocess.run([sys.executable, "-c", code, "mcp"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "") and 'pip install ".[mcp]"' in done.stderr
