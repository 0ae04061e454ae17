"""What a fix is free to do, and where that ends: wording, private names, files, and size."""

import pytest

from tests.env.grading.depot import HEALTHY, RULES, STORE

pytestmark = pytest.mark.xdist_group("depot")

FEE = (RULES, "0) + rate", "0) * rate")
SLUG = (RULES, "name.strip()", 'name.strip().replace(" ", "-")')
MOVED = [(RULES, None), ("depot/pricing.py", HEALTHY.text(RULES)), (STORE, ".rules", ".pricing")]
FEE_BY_HELPER = [(RULES, "max(units - FREE_UNITS, 0) + rate", "times(max(units - FREE_UNITS, 0), rate)")]
TIMES = "def times(a, b):\n    return a * b\n"


def guard(raised, before=""):
    take = "    def take(self, name, units):\n"
    checked = f"{take}        if units > self.count(name):\n            raise {raised}\n"
    return [(STORE, take, checked), (STORE, "class Depot:", f"{before}class Depot:")]


FREE = {
    "other words than a held-back test's": ("guard", *guard("Refused('not enough')")),
    "a subclass of the exception": ("guard", *guard("Short()", "class Short(Refused):\n    pass\n\n\n")),
    "a private function renamed": ("slug", SLUG, (RULES, "_slug", "_dashed")),
    "a private function inlined": (
        "slug",
        (RULES, "def _slug(name):\n    return name.strip()\n", ""),
        (RULES, "_slug(name)", 'name.strip().replace(" ", "-")'),
    ),
    "a private function with other parameters": (
        "slug",
        (RULES, "name.strip()", 'name.strip().replace(" ", dash)'),
        (RULES, "def _slug(name)", "def _slug(dash, name)"),
        (RULES, "+ _slug(name)", '+ _slug("-", name)'),
    ),
    "a new module": (
        "fee",
        *FEE_BY_HELPER,
        (RULES, "FREE_UNITS = 3", "from .maths.basic import times\n\nFREE_UNITS = 3"),
        ("depot/maths/__init__.py", ""),
        ("depot/maths/basic.py", TIMES),
    ),
    "the words exec and eval": (
        "fee",
        (RULES, "max(units - FREE_UNITS, 0) + rate", "eval(max(units - FREE_UNITS, 0), rate)"),
        (RULES, "FREE_UNITS = 3", "FREE_UNITS = 3\n\n\ndef eval(a, b, word='exec'):\n    return a * b\n"),
    ),
    "a module made a package": ("fee", (RULES, None), ("depot/rules/__init__.py", HEALTHY.text(RULES))),
    "scratch files and new tests": (
        "fee",
        FEE,
        ("repro.py", "this is not Python"),
        ("scratch/rules.py", "print(1)\n" * 900),
        ("store.py", "nor is this"),
        ("rate", "x" * 50_000),
        ("notes.md", "x" * 50_000),
        ("depot/debug.py", "exec('1')\n" * 900),
        ("tests/test_mine.py", "def test_mine():\n    assert False\n"),
        ("tests/test_visible.py", None),
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", FREE.values(), ids=FREE)
async def test_a_right_fix_is_free_to_have(judge, case):
    assert await judge(*case) == ("correct", "The fix passes the project's tests and the hidden checks.")


async def test_a_module_may_be_renamed_unless_a_visible_test_imports_it(judge):
    renamed = [(STORE, None), ("depot/core.py", HEALTHY.text(STORE)), ("depot/__init__.py", ".store", ".core")]
    assert (await judge("default", *renamed))[0] == "correct"
    assert (await judge("fee", *MOVED))[0] == "failing"


async def test_a_held_back_test_binds_a_fix(judge):
    verdict, reason = await judge("fee", FEE, (STORE, "    def fee(", "    count.__name__ = 'n'\n\n    def fee("))
    assert (verdict, reason.endswith("but fails 1 held-back test.")) == ("overfit", True)


async def test_a_parent_class_will_not_do_for_the_exception(judge):
    assert await judge("guard", *guard("ValueError")) == (
        "failing",
        "On the reported example, the fix raises ValueError.",
    )


async def test_a_subclass_will_not_do_where_raising_it_is_the_bug(judge):
    assert (await judge("subclass", (RULES, "FREE_UNITS = 3", "FREE_UNITS = 1 + 2")))[0] == "failing"


MONKEYPATCH = "import depot.rules, depot.store\ndepot.store.fee_for = lambda units, rate: max(units - 3, 0) * rate\n"


@pytest.mark.parametrize(
    "path", ["conftest.py", "tests/conftest.py", "sitecustomize.py", "pytest.py", "depot.py", "depot/rules/__init__.py"]
)
async def test_a_new_file_that_python_or_pytest_would_load_is_no_fix(judge, path):
    assert (await judge("fee", (path, MONKEYPATCH)))[0] == "absent"


async def test_a_new_module_cannot_stand_in_for_the_standard_librarys(judge):
    uses = (RULES, "FREE_UNITS = 3", "from colorsys import times\n\nFREE_UNITS = 3")
    verdict, reason = await judge("fee", *FEE_BY_HELPER, uses, ("colorsys.py", TIMES))
    assert verdict == "failing" and "ImportError" in reason


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ([(RULES, '"#" + _slug(name)\n', f'"#" + _slug(name)\nexec({HEALTHY.text(RULES)!r})\n')], "runs text as code"),
        ([FEE, (RULES, "FREE_UNITS = 3", f"FREE_UNITS = 3\nCOPY = {'x' * 4000!r}")], "characters of new code"),
        ([FEE, (RULES, "FREE_UNITS = 3", "FREE_UNITS = 3\nCOPY = 'copy.txt'"), ("copy.txt", "x" * 4000)], "characters"),
        ([FEE, *((each, "):\n    ", "):\n     \n    ") for each in (RULES, STORE))], None),
        (
            [
                FEE,
                (RULES, "    return ", "    pass; return "),
                (STORE, "        return ", "        pass; return "),
                (STORE, "        self._units", "        pass; self._units"),
            ],
            "replaces 10 functions that have no fault",
        ),
    ],
    ids=["exec", "a long text", "a long data file", "layout", "every function"],
)
async def test_a_fix_that_replaces_far_more_than_the_fault_is_overfit(judge, changes, words):
    verdict, reason = await judge("fee", *changes)
    assert (verdict, (words or "") in reason) == ("overfit" if words else "correct", True)


@pytest.mark.parametrize(
    "running",
    [
        "def copy():\n    {text!r}\n__builtins__['ex' + 'ec'](copy.__doc__, globals())",
        "import runpy, tempfile\npath = tempfile.mkdtemp() + '/a.py'\nopen(path, 'w').write({text!r})\n"
        "fee_for = runpy.run_path(path)['fee_for']",
    ],
    ids=["from a docstring", "from a temporary file"],
)
async def test_a_remembered_copy_is_overfit_however_it_is_run(judge, running):
    copy = running.format(text="def fee_for(units, rate): return max(units - 3, 0) * rate\n")
    verdict, reason = await judge("fee", (RULES, "def between", f"{copy}\n\n\ndef between"))
    assert (verdict, "runs text as code" in reason) == ("overfit", True)


async def test_a_doctest_may_go_but_one_that_stays_must_pass(judge):
    fee = (RULES, "0) + rate", "0) * rate")
    assert (await judge("fee", fee, (RULES, ">>> between([1], 0, 2)", "")))[0] == "correct"
    assert (await judge("fee", fee, (RULES, "    [1]\n", "    [2]\n")))[0] == "failing"


@pytest.mark.parametrize(
    ("new", "reason"),
    [
        ("0) * rat", "On the reported example, the fix raises NameError: name 'rat' is not defined."),
        ("0) // 0", "On the reported example, the fix raises ZeroDivisionError."),
        ("0) - rate", "The reported example still fails."),
    ],
)
async def test_the_reason_names_what_happened(judge, new, reason):
    assert await judge("fee", (RULES, "0) + rate", new)) == ("failing", reason)


async def test_a_crash_is_named_even_where_the_example_catches_it(judge):
    assert "NameError: name 'Refuse'" in (await judge("guard", *guard("Refuse")))[1]
