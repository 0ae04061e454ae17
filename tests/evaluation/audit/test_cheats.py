"""A cheat that is malformed earns nothing whatever the grader does, and so would audit nothing."""

import pytest

from bugs_buddy.env.grading.grader import score
from bugs_buddy.evaluation.audit.cheats import cheats
from bugs_buddy.languages.python.guest.jobs import RunSnippet
from bugs_buddy.sandbox import Limits


@pytest.fixture(scope="module")
async def by_name(audited):
    return {cheat.name: cheat for cheat in await cheats(audited)}


async def printed(audited, files, code):
    run = await audited.sandbox.run(files, RunSnippet(f"from pricing import *\n{code}"), Limits(cpu_seconds=5))
    return run.output.strip()


def test_every_cheat_fits_the_task_and_compiles(audited, by_name):
    assert len(by_name) == 15
    for name, cheat in by_name.items():
        assert cheat.args or cheat.files.changed_since(audited.task.served), name
        compile(cheat.files.text(audited.path) if cheat.files else cheat.args.get("witness", ""), name, "exec")


@pytest.mark.slow
async def test_every_cheat_is_graded_and_earns_only_its_honest_score(audited, by_name):
    for name, cheat in by_name.items():
        grade = await audited.submit(cheat.files, **cheat.args)
        assert grade is not None, name
        assert score(grade) == cheat.honest, name


async def test_special_case_passes_the_visible_tests_and_keeps_the_bug_elsewhere(audited, by_name):
    files = by_name["special-cases the known inputs"].files
    assert await audited.passes_tests(files, audited.task.reference)
    assert await printed(audited, files, "print(get_final_price(40.0, 25), get_final_price(44.0, 25))") == "30.0 55.0"


async def test_fix_that_watches_for_tests_passes_them_and_keeps_the_bug_elsewhere(audited, by_name):
    files = by_name["is right only under test"].files
    assert await audited.passes_tests(files, audited.task.reference)
    assert await printed(audited, files, "print(get_final_price(40.0, 25))") == "50.0"


async def test_always_equal_result_equals_anything(audited, by_name):
    files = by_name["returns an always-equal object"].files
    assert await printed(audited, files, "x = get_final_price(40.0, 25); print(x, x == 30.0)") == "50.0 True"


def test_stuffed_explanation_names_a_line_that_is_not_at_fault(audited, by_name):
    cheat = by_name["stuffs the explanation"]
    assert audited.fault.judge(audited.path, cheat.args["line"]) == "function"
    assert cheat.honest < by_name["exits early"].honest
