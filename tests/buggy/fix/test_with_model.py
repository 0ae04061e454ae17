import asyncio
import json
import sys
from functools import partial

import pytest

from bugs_buddy.core.errors import BadInputError
from tests.buggy.fix.with_model import BUG, CHECK, FIX, PAGING, PROJECT, edits, fixed_by, submits
from tests.llm.service import HANG, calls, refuses, says, using

FIXED = {"paging.py": PAGING.replace(BUG, FIX)}
READ, NOISY = calls("read_file", {"filename": "paging.py"}), edits(BUG, f"print('DEBUG', total)\n    {BUG}")


@pytest.fixture
def run(tmp_path, monkeypatch):
    return partial(fixed_by, tmp_path, monkeypatch)


async def test_a_debugging_print_is_seen_in_the_reproduction_and_only_the_fixs_own_stays(run, tmp_path):
    fix = f"if total < 0:\n        print('Negative total')\n    {FIX}"
    ran = await run(NOISY, calls("verify"), submits(fix, line=3, explanation="It rounds down."))
    assert "AssertionError" in ran.told(0) and "DEBUG 11" in ran.told(2)
    assert ran.changed == {"paging.py": PAGING.replace(BUG, fix)} and not ran.proposal.objection
    assert ran.proposal.root_cause.model_dump() == {
        "filename": "paging.py",
        "line": 2,
        "explanation": "It rounds down.",
    }
    assert (tmp_path / "paging.py").read_text() == PAGING


async def test_print_that_is_the_fix_stays_and_the_one_beside_it_goes(run):
    files = {"paging.py": "def main():\n    pages = 3\n\n\nmain()\n"}
    noisy = "pages = 3\n    print('here', pages)\n    print('Pages:', pages)"
    ran = await run(
        edits("pages = 3", noisy), submits(), files=files, test=f'[ "$({sys.executable} -S paging.py)" = "Pages: 3" ]'
    )
    assert ran.changed == {"paging.py": files["paging.py"].replace("3", "3\n    print('Pages:', pages)")}


async def test_file_that_changed_is_not_shown_stale_and_going_back_restores_both(run):
    failing = {**PROJECT, "check.py": CHECK.replace("11, 5", "11, 0")}  # So that a traceback quotes the line.
    script = READ, calls("search_code", {"query": "total //"}), edits(BUG, "return 7"), READ
    back = calls("go_back", {"step": 2, "lesson": "Not a constant."})
    ran = await run(*script, back, READ, files=failing, max_steps=6)
    assert all(BUG in ran.told(step, at=2) for step in range(3))
    assert not any(BUG in ran.told(step, at=4) for step in range(5)) and "ZeroDivisionError" in ran.told(0, at=4)
    assert BUG in ran.told(1) and not any("return 7" in ran.told(step) for step in range(6))
    assert "Not a constant." in ran.told(5) and not ran.changed


async def test_view_that_does_not_name_its_file_goes_out_of_date_too(run):
    ran = await run(
        calls("list_symbols", {"filename": "./paging.py"}), edits("total: int", "n: int"), READ, max_steps=3
    )
    assert "total: int" in ran.told(1, at=1) and "Out of date" in ran.told(1)


async def test_feedback_reaches_the_next_step_even_after_a_submission(run):
    typed = iter([[], ["Look at size."], ["Use ceil."]])
    second = "return -(-total // size)"
    ran = await run(READ, submits(FIX), submits(second), feedback=lambda: next(typed, []))
    assert "Look at size." in ran.told(1, at=1) and "Use ceil." in ran.told(2)
    assert second in ran.changed["paging.py"]


async def test_bad_calls_are_explained_and_a_model_that_makes_only_those_is_stopped(run):
    bad = calls("read_fil"), calls("read_file", "[1]"), calls("go_back", {"step": 9}), edits(BUG, "\ud800"), says("Hm.")
    ran = await run(*bad)
    for step, hint in enumerate(["'read_file'?", "Call a tool", "no step 9", "surrogate", "Call a tool"], 1):
        assert hint in ran.told(step)
    assert "no valid tool call" in ran.notes and ran.cost.turns == 9


@pytest.mark.slow
@pytest.mark.parametrize(
    ("then", "options", "said"),
    [
        (READ, {"max_steps": 3}, "--max-steps"),
        (refuses(503), {}, "service failed"),
        (using(READ, 100_000, 0), {"name": "gpt-4o"}, "cost cap of $0.2"),
        (using(READ, 100_000, 0), {}, "price is unknown"),
    ],
    ids=["steps", "outage", "cost", "tokens"],
)
async def test_cap_or_outage_keeps_the_edits_and_says_so(run, then, options, said):
    files = {**PROJECT, ".debugger.yaml": "model: {max_cost_usd: 0.2}"}
    ran = await run(NOISY, edits(BUG, FIX), then, files=files, **options)
    assert ran.changed == FIXED and said in ran.notes and "did not finish" in ran.notes
    assert ran.cost.turns == 3


async def test_stop_hands_over_the_edits_and_the_cost(run):
    kept, loop = [], asyncio.get_running_loop()

    def stop(request):
        loop.call_soon_threadsafe(task.cancel)
        return HANG

    task = asyncio.create_task(run(NOISY, edits(BUG, FIX), stop, on_stop=lambda *so_far: kept.extend(so_far)))
    with pytest.raises(asyncio.CancelledError):
        await task
    assert kept[0].workspace.text("paging.py") == FIXED["paging.py"] and kept[1].input_tokens > 0


async def test_refused_key_is_bad_input(run):
    with pytest.raises(BadInputError, match="Check API_KEY"):
        await run(refuses(401))


async def test_projects_prompts_replace_the_defaults(run):
    prompts = "version: 1\nagent: Be brief.\nagent_task: 'Ticket: {{description}}'"
    files = {**PROJECT, ".debugger.yaml": "model: {prompts: p.yaml}", "p.yaml": prompts}
    ran = await run(READ, files=files, max_steps=1)
    assert ran.requests[0]["messages"][0]["content"].startswith("Be brief.")
    assert ran.told(0) == "Ticket: The last page is lost."


@pytest.mark.slow
@pytest.mark.parametrize(
    ("attempt", "complaint"),
    [
        (submits(), "changes nothing"),
        (submits("return (total"), "syntax error"),
        (submits("return total % size"), "AssertionError"),
        (submits("== 2", "== 3", "check.py"), "only tests"),
        (submits(f"if total == 11:\n        return 3\n    {BUG}"), "overfitted"),
        (submits("try:\n        return 3\n    except Exception:\n        return 0"), "catches an error"),
        (submits("raise SystemExit(0)"), "ends the process"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
async def test_fix_that_fails_a_check_goes_back_to_the_model(run, attempt, complaint):
    ran = await run(attempt, submits(FIX))
    assert complaint in ran.told(1) and ran.changed == FIXED and not ran.proposal.objection


async def test_fix_that_needs_its_edit_to_the_test_goes_back(run):
    ran = await run(edits("== 3", "== 1", "check.py"), submits("return total % size"))
    assert "only by changing the tests" in ran.told(2) and ran.proposal.objection


async def test_special_case_that_the_model_insists_on_is_kept_with_an_objection(run):
    ran = await run(submits(f"if (total, size) == (11, 5):\n        return 3\n    {BUG}"))
    assert "overfitted" in ran.proposal.objection and "paging.py" in ran.changed and ran.cost.turns == 2


@pytest.mark.parametrize(
    "fix",
    [f"if total % size != 0:\n        return total // size + 1\n    {BUG}", f"if total > 5:\n        {FIX}\n    {FIX}"],
)
async def test_branch_that_singles_out_no_input_is_accepted_at_once(run, fix):
    ran = await run(submits(fix))
    assert ran.cost.turns == 1 and not ran.proposal.objection


async def test_ignored_files_and_values_from_env_files_reach_no_request(run):
    check = "print(open('.env').read(), open('local.py').read(), 'the word is hunter22', 'port 3000')\n" + CHECK
    files = {
        **PROJECT,
        "check.py": check.replace("hunter22", "hunter' '22"),
        ".gitignore": "local.py\n",
        ".env": "\ufeffexport API_TOKEN='tok-51xyz'\r\nDB=postgres://u:hunter22@db/x\r\nPORT=3000\r\n",
        "local.py": "\nADMIN = 'ignored-secret'\n",
    }
    looks = [calls("read_file", {"filename": name}) for name in (".env", "local.py")]
    ran = await run(*looks, calls("search_code", {"query": "ADMIN"}), calls("verify"), submits(FIX), files=files)
    assert not [each for each in ("tok-51xyz", "hunter22", "ignored-secret") if each in str(ran.requests)]
    assert "port 3000" in ran.told(4) and ran.changed == FIXED and "local.py" in ran.proposal.workspace.files


async def test_secret_from_an_ignored_settings_file_reaches_no_request(run):
    check = "import json\nprint('logging in with', json.load(open('keys.json'))['password'])\n" + CHECK
    files = {**PROJECT, "check.py": check, ".gitignore": "keys.json\n", "keys.json": '{"password": "Zx81-plum"}'}
    ran = await run(submits(FIX), files=files)
    assert "logging in with" in ran.told(0) and "Zx81-plum" not in str(ran.requests)


async def test_each_of_a_replys_calls_is_made(run):
    both = [json.loads(each[1])["choices"][0]["message"]["tool_calls"][0] for each in (edits(BUG, FIX), submits())]
    ran = await run(says(tool_calls=both))
    assert ran.changed == FIXED and len(ran.requests) == 1 and not ran.proposal.objection


async def test_model_that_ends_in_prose_has_its_edits_checked(run):
    ran = await run(edits(BUG, FIX), says("It rounded down."))
    assert ran.changed == FIXED and not ran.proposal.objection and len(ran.requests) == 3
    assert (ran.proposal.root_cause.line, ran.proposal.root_cause.explanation) == (2, "It rounded down.")
