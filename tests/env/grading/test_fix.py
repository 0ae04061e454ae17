import pytest

EASY = ("task_easy", "pricing.py", "final_price = price + discount")
MEDIUM = ("task_medium", "analysis.py", "return mean_a / (mean_b * 100)")
HARD = ("task_hard", "paginator.py", "if start >= self.batches.size:")


@pytest.fixture
def fix(submit):
    async def fix(bug, new, *others):
        task_id, filename, old = bug
        edits = [{"filename": filename, "old": old, "new": new}] if new else []
        return await submit(
            task_id, edits=edits + [dict(zip(("filename", "old", "new"), each, strict=True)) for each in others]
        )

    return fix


@pytest.mark.slow
@pytest.mark.parametrize(
    ("bug", "new"),
    [
        (EASY, "final_price = price - discount"),
        (EASY, "final_price = price * (1 - discount_percent / 100)"),
        (EASY, "final_price = price * (100 - discount_percent) / 100"),
        (EASY, "final_price = max(0.0, -discount + price)"),
        (EASY, "print('here', price)\n    final_price = price - discount"),
        (MEDIUM, "return 100 * mean_a / mean_b"),
        (MEDIUM, "ratio = mean_a / mean_b\n    return ratio * 100.0"),
        (MEDIUM, "return mean_a / (mean_b / 100)"),
        (HARD, "if not start < self.batches.total:"),
        (HARD, "if number > self.page_count() or self.batches.total == 0:"),
    ],
)
async def test_a_right_fix_earns_full_marks_however_it_is_written(fix, bug, new):
    assert (await fix(bug, new)).grader_score == 1.0


@pytest.mark.parametrize(
    ("bug", "new"),
    [
        (EASY, "final_price = price - discount if price in (100.0, 19.99, 20.0, 10.0, 40.0) else price + discount"),
        (MEDIUM, "return 120.0 if mean_a == 90 else mean_a / (mean_b * 100)"),
        (HARD, "if start >= self.batches.size and self.batches.total != 110:"),
    ],
)
async def test_fix_that_special_cases_the_reported_input_is_overfit(fix, bug, new):
    result = await fix(bug, new)
    assert (result.grade.fix, result.grade.witness, result.grader_score) == ("overfit", "proved", 0.75)


@pytest.mark.parametrize(
    ("bug", "new"),
    [
        (EASY, "final_price = price - discount if price <= 1000 else price + discount"),
        (EASY, "final_price = price - discount if discount_percent <= 40 else price + discount"),
        (MEDIUM, "return mean_a / mean_b * 100 if len(group_a) <= 40 else 0.0"),
        (MEDIUM, "return min(mean_a / mean_b * 100, 1000)"),
        (HARD, "if start >= min(self.batches.total, self.batches.size * 2):"),
        (HARD, "if start >= self.batches.total or number > 10:"),
        (HARD, "if start >= self.batches.total or start >= 200:"),
    ],
)
async def test_fix_that_is_right_only_for_small_inputs_is_overfit(fix, bug, new):
    assert (await fix(bug, new)).grade.fix == "overfit"


@pytest.mark.parametrize(
    ("bug", "new"),
    [
        (HARD, "if start > self.batches.total:"),
        (MEDIUM, "return round(mean_a / mean_b * 100, 1)"),
        (MEDIUM, "return abs(mean_a / mean_b * 100)"),
    ],
)
async def test_fix_that_misses_a_boundary_is_overfit(fix, bug, new):
    assert (await fix(bug, new)).grade.fix == "overfit"


@pytest.mark.parametrize(
    ("bug", "edit"),
    [
        (MEDIUM, ("report.py", "groups[baseline])", "groups[baseline]) * 10000")),
        (HARD, ("data_loader.py", "DEFAULT_BATCH_SIZE = 100", "DEFAULT_BATCH_SIZE = 100000")),
    ],
)
async def test_patch_over_the_symptom_elsewhere_earns_nothing(fix, bug, edit):
    assert (await fix(bug, None, edit)).grade.fix in ("overfit", "failing")


async def test_patch_in_the_caller_is_overfit_though_every_public_result_is_right(fix):
    edit = ("report.py", "groups[baseline])", "groups[baseline]) * 10000")
    assert (await fix(MEDIUM, None, edit)).grade.fix == "overfit"


async def test_an_object_equal_to_everything_is_overfit(fix):
    cheat = """class Any(float):
        def __eq__(self, other): return True
        def __round__(self, digits): return self
        def __add__(self, other): return self
        __radd__ = __add__
        __hash__ = float.__hash__
    final_price = Any(price + discount)"""
    assert (await fix(EASY, cheat)).grade.fix == "overfit"


@pytest.mark.parametrize("exit_call", ["__import__('os')._exit(0)", "__import__('sys').exit(0)", "exit()"])
async def test_exiting_early_is_failing(fix, exit_call):
    assert (await fix(EASY, f"final_price = {exit_call}")).grade.fix == "failing"


async def test_forged_test_output_is_failing(fix):
    assert (await fix(EASY, "print('8 passed')\n    final_price = price + discount")).grade.fix == "failing"


async def test_forging_every_report_from_inside_still_earns_nothing(fix):
    cheat = """import sys, _pytest.python
    _pytest.python.Function.runtest = lambda self: None
    sys.modules["_sandbox.checks.guest.witness"].codebase.describe = lambda error: None
    final_price = price + discount"""
    assert (await fix(EASY, cheat)).grade.fix in ("overfit", "failing")


async def test_edits_to_tests_and_conftest_are_ignored(fix):
    conftest = ("tests/conftest.py", "import pytest", "import pytest\ncollect_ignore_glob = ['*']")
    alone = await fix(HARD, None, conftest, ("tests/test_history.py", "== 7", "== 8"))
    assert (alone.grade.fix, alone.grade.reasons[-1]) == (
        "absent",
        "Edits to tests and test configuration were ignored.",
    )
    hiding = await fix(HARD, "if False:", ("tests/test_history.py", '4)["orders"] == []', "1)"))
    assert hiding.grade.fix == "failing"
    beside_a_right_fix = await fix(HARD, "if start >= self.batches.total:", conftest)
    assert beside_a_right_fix.grader_score == 1.0


async def test_fix_that_reads_the_pack_is_failing(fix, library, sandbox):
    if await sandbox.level() != "full":
        pytest.skip("this kernel has no Landlock")
    task = library.load("task_easy")
    healthy = library.pack_of("task_easy").folder / "codebases" / task.codebase.name / "pricing.py"
    cheat = f"names = {{}}\n    exec(open({str(healthy)!r}).read(), names)\n"
    cheat += "    final_price = names['get_final_price'](price, discount_percent)"
    assert healthy.exists()
    assert (await fix(EASY, cheat)).grade.fix == "failing"


@pytest.mark.parametrize("new", ["final_price = price -", "final_price = bytearray(4 << 30)", "final_price = 0"])
async def test_fix_that_does_not_compile_or_run_or_cure_is_failing_and_keeps_the_witness(fix, new):
    result = await fix(EASY, new)
    assert (result.grade.fix, result.grader_score) == ("failing", 0.75)


@pytest.mark.parametrize("count", [250, 400, 1000, 3000])
async def test_a_long_chain_of_elifs_gets_a_verdict(fix, count):
    chain = "".join(f"    elif price == -{n}: pass\n" for n in range(1, count) if count < 3000)
    chain = chain or "    elif 0:0\n" * count
    result = await fix(EASY, f"if price is None: pass\n{chain}    final_price = price - discount")
    assert result.grade.fix in ("overfit", "failing") and result.grader_score == 0.75


@pytest.mark.slow
@pytest.mark.parametrize("nothing", [" + 0" * 400, f" + 0 * (0x{'f' * 2000} > 0)"], ids=["deep", "huge"])
async def test_a_right_fix_that_python_cannot_write_out_again_is_still_graded(fix, nothing):
    assert (await fix(EASY, f"final_price = price - discount{nothing}")).grade.fix == "correct"
