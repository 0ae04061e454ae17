import pytest

from bugs_buddy.core.config import Settings
from bugs_buddy.env.grading.grader import answer_to
from bugs_buddy.env.host import Host
from bugs_buddy.env.local import LocalEnv
from bugs_buddy.factory.bug_sources.diff import apply_bug
from bugs_buddy.factory.importing.run import Import, ImportRequest
from bugs_buddy.integrations.trl import environment_factory
from bugs_buddy.packs.reading import Library
from bugs_buddy.server.threaded import running
from tests.factory.rows import BUG, BUGGY, PRICES, commit, real_fix, written
from tests.factory.shop import SHOP
from tests.server.wire import ask, http_to, socket_to, step
from tests.support import diff_of, files_in, use


@pytest.fixture(scope="module")
def fix_row(tmp_path_factory):
    return real_fix(tmp_path_factory.mktemp("import") / "shop")


@pytest.fixture
def located(cli, fix_row, tmp_path):
    assert cli("tasks", "import", written(tmp_path / "rows", fix_row), "--out", tmp_path / "pack").code == 0
    return tmp_path / "pack"


@pytest.fixture
def episode(located, sandbox):
    return LocalEnv(Host(Library([located]), sandbox))


@pytest.mark.parametrize(
    ("path", "line", "score"),
    [(PRICES, 5, 1), (PRICES, 2, 0.5), ("shop/cart.py", 5, 0)],
    ids=["line", "function", "none"],
)
async def test_a_real_fix_is_graded_on_location_alone(episode, path, line, score):
    await episode.reset(task_id="me__shop-1")
    seen = await use(episode, "submit_root_cause", filename=path, line=line, witness="raise SystemExit(1)")
    assert seen.grader_score == score and seen.grade.location_only


async def test_it_offers_only_reading_and_holds_nothing_later(episode, located):
    opening = (
        await episode.reset(task_id="me__shop-1", tools=["run_python", "run_tests", "read_file"], variant=1)
    ).observation
    assert "Tools: read_file, list_files, submit_root_cause." in opening.tool_output and opening.location_only
    assert "count > 10" in (await use(episode, "read_file", filename=PRICES)).tool_output
    assert not (await use(episode, "run_tests")).tool_success
    assert not [path for path, data in files_in(located).items() if b"count >= 10" in data or b"See line" in data]


async def test_a_large_codebase_is_listed_in_part_and_searched_in_pages(episode):
    opening = (await episode.reset(task_id="me__shop-1")).observation
    assert (len(opening.available_files), opening.unlisted_files) == (100, 155) and "partial" in opening.tool_output
    assert "shop/parts/p99.py" not in opening.available_files
    assert (await use(episode, "list_files", pattern="p99.*")).tool_output == "shop/parts/p99.py"
    first, second = [(await use(episode, "search_code", query="shared =", offset=at)).tool_output for at in (0, 200)]
    assert "offset=200" in first and len({*first.split("\n")[:-1], *second.split("\n")}) == 250


@pytest.mark.parametrize("is_remote", [False, True])
def test_trl_has_list_files_when_a_task_needs_it(located, is_remote):
    with running(Settings(tasks=str(located))) as url:
        env = (environment_factory(url) if is_remote else environment_factory(packs=[located]))()
        assert "list_files finds" in env.reset(task_id="me__shop-1")
        assert "shop/parts/p99.py" in env.list_files(pattern="p99.*")


def test_every_transport_offers_only_reading_and_scores_one(located):
    answer = {"tool": "submit_root_cause", "args": {"filename": PRICES, "line": 5}}
    with running(Settings(), [located]) as url, socket_to(url) as socket, http_to(url) as http:
        ask(socket, "reset", {})
        assert ask(socket, "step", answer)["data"]["reward"] == 1
        assert step(http, http.post("/reset").json()["episode_id"], answer).json()["reward"] == 1

        def rpc(method, **params):
            body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
            return http.post("/mcp?episode_id=one&task_id=me__shop-1", json=body).json()["result"]

        offered = {tool["name"] for tool in rpc("tools/list")["tools"]} - {"read_bug_report", "submit_root_cause"}
        assert offered == {"read_file", "search_code", "inspect_function", "list_files"}
        assert "Score 1.00" in rpc("tools/call", name=answer["tool"], arguments=answer["args"])["content"][0]["text"]


@pytest.mark.parametrize(("asked", "split"), [((), "test"), (("--split", "train"), "train")])
def test_real_fixes_are_for_testing_unless_their_project_is_not(cli, fix_row, tmp_path, asked, split):
    for name, options in (("first", asked), ("second", ())):
        file = written(tmp_path / "rows", fix_row | {"instance_id": name})
        cli("tasks", "import", file, "--out", tmp_path / "pack", *options)
    assert [each.split for each in Library([tmp_path / "pack"]).entries] == [split, split]


def test_eval_gives_accuracy_and_verify_finds_a_changed_file(cli, located, tmp_path, monkeypatch):
    action = {"tool": "submit_root_cause", "args": {"filename": PRICES, "line": 2}}
    (tmp_path / "near_policy.py").write_text(f"async def play(play):\n    await play.act({action})\n")
    monkeypatch.syspath_prepend(tmp_path)
    played = cli("eval", "--policy", "near_policy:play", "--tasks", located, "--json").json
    assert played["localisation"] == {"episodes": 1, "file": 1, "function": 1, "line": 0}
    assert cli("tasks", "verify", "--tasks", located, "--json").json["unproved"] == 1
    assert "unproved" in cli("tasks", "audit", "--tasks", located).err
    next(each for each in (located / "blobs").rglob("*") if each.is_file()).write_text("changed")
    assert cli("tasks", "verify", "--tasks", located).code == 1


def test_bad_rows_are_named_by_line_and_the_rest_go_in_once(cli, fix_row, tmp_path):
    def other(name, **fields):
        return fix_row | {"instance_id": name, **fields}

    rows = ['{"repo": ', "", other("a", base_commit="0" * 40), other("b", patch=BUG), other("c", patch=None)]
    rows += [other("d", repo=str(tmp_path / "nowhere")), other("e", repo=f"file://{fix_row['repo']}"), fix_row]
    rows += [other("f", patch=diff_of(SHOP, "tests/test_cart.py", "230", "231")), fix_row | {"patch": BUG}]
    file = written(tmp_path / "rows.jsonl", *rows, encoding="utf-8-sig", ending="\r\n")
    first, again = (cli("tasks", "import", file, "--out", tmp_path / "pack", "--json") for _ in range(2))
    assert {each["line"]: each["reason"] for each in first.json["skipped"]} == {
        1: "malformed",
        3: "missing_commit",
        4: "patch_does_not_apply",
        5: "malformed",
        6: "cannot_fetch",
        9: "nothing_to_find",
        10: "id_taken",
    }
    assert (first.code, first.json["tasks"], again.code, again.json["tasks"]) == (0, 2, 0, 0)
    assert "line 3" in first.err


@pytest.mark.slow
async def test_a_diff_that_breaks_a_project_is_proved_and_gets_a_report(tmp_path, sandbox, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", __file__)  # No signing key can be stored, and none is needed.
    commit(tmp_path / "shop", SHOP)
    bug = diff_of(SHOP, PRICES, ">= 10:", "> 10:  # Changed >= to >")
    base = commit(tmp_path / "shop", apply_bug(SHOP, bug))
    in_swe_smith = {"instance_id": "me__shop.0123abcd.func_pm__1", "base_commit": base}
    harmless = diff_of(SHOP, PRICES, "cents * count", "count * cents")
    rows = {"repo": "shop", "patch": bug, **in_swe_smith}, {"repo": "plain", "patch": harmless}
    rows += ({"repo": "plain", "patch": diff_of(SHOP, PRICES, "    total = cents * count\n", ""), "id": "unbound"},)
    SHOP.write_to(tmp_path / "plain")
    job = Import(ImportRequest(written(tmp_path / "rows", *rows), tmp_path / "pack", await sandbox.level()), print)
    await job.run()
    assert job.added == {"imported": 2} and {at: each.reason for at, each in job.skipped.items()} == {2: "equivalent"}
    library = Library([tmp_path / "pack"])
    task, env = library.load(in_swe_smith["instance_id"]), LocalEnv(Host(library, sandbox))
    assert task.served.text(PRICES) == BUGGY.text(PRICES)
    assert "UnboundLocalError" in library.load("unbound").bug_report.stack_trace
    assert "from shop import" in (await env.reset(task_id=task.summary.id)).observation.bug_report.description
    assert (await use(env, "submit_root_cause", **answer_to(task))).grader_score == 1
