"""What differs between Python 3.11 and 3.15. CI runs this file on both, and each with the other as a project's Python.

A case that needs newer syntax exists only on the versions that have it, so none is skipped.
"""

import os
import subprocess
import sys
import textwrap

import pytest

from bugs_buddy import ProofDebugger
from bugs_buddy.buggy.debugger import parts_of
from bugs_buddy.buggy.predict.patterns import find_patterns
from bugs_buddy.buggy.scan import scan
from bugs_buddy.env.tools.context import Context
from bugs_buddy.env.tools.investigate import Investigate
from bugs_buddy.languages.python.guest.jobs import RunSnippet
from bugs_buddy.languages.python.mutations import Hints, Module, mutations_at
from bugs_buddy.languages.python.statements import syntax_error
from bugs_buddy.languages.python.symbols import symbols_of
from bugs_buddy.packs.variants.refactoring import Depth, Refactoring
from tests.support import workspace

OTHER_PYTHON = os.getenv("TEST_OTHER_PYTHON")
MINOR = sys.version_info.minor
_ASK_MINOR = "import sys; print(sys.version_info.minor)"
OTHER_MINOR = int(subprocess.check_output([OTHER_PYTHON, "-c", _ASK_MINOR])) if OTHER_PYTHON else 0
# Each function but the last crashes on one input, which only a constant in its code or an earlier call leads to.
ANY_VERSION = '''
    from dataclasses import dataclass
    from typing import TYPE_CHECKING

    if TYPE_CHECKING:
        from accounts import Ledger

    @dataclass
    class Line:
        count: int
        ledger: Ledger | None = None

    class Till:
        def __init__(self, ledger: Ledger | None = None):
            self._sales = []

        def sell(self, cents: int, ledger: Ledger | None = None) -> None:
            """Adds a sale."""
            self._sales.append(cents)

        def share(self) -> float:
            return 1 / (len(self._sales) - 2)

    def small(n: int, ledger: Ledger | None = None) -> float:
        return 1 / (n - 173)

    def sliced(n: int) -> float:
        return 1 / (len(range(1000)[:347]) - n)

    def per_item(line: Line) -> float:
        return 1 / (line.count - 219)

    def sound(n: int, ledger: Ledger | None = None) -> Ledger | int:
        return n
'''
CRASHES = {
    "Till.share": None,
    "small": {"n": "173"},
    "sliced": {"n": "347"},
    "per_item": {"line": "Line(count=219)"},
}
NEWEST = """
    lazy import not_installed
    lazy from rates import LIMIT, Money

    type Rows[T = int] = list[list[T]]

    def over(n: int) -> float:
        return 1 / (n - LIMIT)

    def worth(money: Money) -> float:
        return 1 / (money.cents - 77)

    def spread(table: frozendict[str, int]) -> float:
        return 1 / len(table)

    def merged[T = int](parts: list[dict[str, int]]) -> dict[str, int]:
        return {**part for part in parts}

    def flat(rows: list[list[int]]) -> list[int]:
        try:
            return [*row for row in rows]
        except ValueError, TypeError:
            return []

    def label(count: int) -> list[str]:
        total = count * 2
        return [each.expression for each in t"{total} of {count + 1}".interpolations]
"""
NEWEST_CRASHES = {"over": {"n": "4321"}, "worth": {"money": "Money(cents=77)"}, "spread": {"table": "frozendict({})"}}
NEEDS_NEWEST = '[project]\nrequires-python = ">=3.15"'
RATES = "LIMIT = 4321\n\nclass Money:\n    def __init__(self, cents: int):\n        self.cents = cents\n"


@pytest.fixture(autouse=True)
def _no_active_environment(monkeypatch):
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        monkeypatch.delenv(name, raising=False)


def with_lazy_annotations(text, minor):
    return ("" if minor >= 14 else "from __future__ import annotations\n") + textwrap.dedent(text)


async def crashes_in(folder, files):
    workspace(files).write_to(folder)
    async with ProofDebugger(folder) as debugger:
        report = await scan(parts_of(debugger).project)
    assert (report.errors, report.counts.skipped) == ([], 0)
    return {each.function: None if "." in each.function else each.inputs for each in report.findings}


async def test_a_scan_mines_constants_calls_methods_and_bears_annotations_that_cannot_be_evaluated(tmp_path):
    assert await crashes_in(tmp_path, {"shop.py": with_lazy_annotations(ANY_VERSION, MINOR)}) == CRASHES


@pytest.mark.slow
@pytest.mark.skipif(not OTHER_PYTHON, reason="Set TEST_OTHER_PYTHON to a Python of another version.")
async def test_a_project_may_have_another_python_with_engines_of_its_own(tmp_path):
    assert OTHER_MINOR != MINOR
    files = {
        "shop.py": with_lazy_annotations(ANY_VERSION, OTHER_MINOR),
        ".debugger.yaml": f"sandbox: {{python: '{OTHER_PYTHON}'}}",
    }
    assert await crashes_in(tmp_path, files) == CRASHES

    (tmp_path / "solved.py").write_text(
        "def g(a: int, b: int) -> None:\n    assert a * 3 + b != 7001 or a - b != 1331\n"
    )
    async with ProofDebugger(tmp_path) as debugger:
        report = await debugger.investigate("g", "solved.py", {"preconditions": ["True"]})
    assert (report.proof.inputs, report.proof.engine) == ({"a": "2083", "b": "752"}, "crosshair")


@pytest.mark.skipif(max(MINOR, OTHER_MINOR) < 15, reason="Set TEST_OTHER_PYTHON to Python 3.15.")
async def test_syntax_that_only_the_projects_python_has_is_scanned_repaired_and_faulted(tmp_path, monkeypatch):
    grid = """
        type Cell = tuple[int, int]
        def area[T](cell: Cell, *notes: T) -> int:
            print(f"{"\\n".join(map(str, notes))}")
            return cell[0] + cell[1]

        from typing import TYPE_CHECKING
        if TYPE_CHECKING:
            from rates import Money
        type Rows[T] = list[list[T]]
        type Purse = Rows[Money]
        def shares(purse: Purse) -> list[float]:
            return [1 / coin.cents for row in purse for coin in row]
    """
    files = {"grid.py": grid, "shop.py": NEWEST, "rates.py": RATES, "pyproject.toml": NEEDS_NEWEST}
    monkeypatch.setenv("PATH", os.path.dirname(OTHER_PYTHON if MINOR < 15 else sys.executable), prepend=os.pathsep)
    assert await crashes_in(tmp_path, files) == NEWEST_CRASHES | {"shares": {"purse": "[[Money(cents=0)]]"}}

    (tmp_path / "broken.py").write_text("type Cell = int\ndef f(:\n")
    async with ProofDebugger(tmp_path) as debugger:
        report = await debugger.investigate("area", "grid.py", {"postconditions": ["result == cell[0] * cell[1]"]})
        assert "+    return cell[0] * cell[1]" in report.approved_patches[0].diff
        assert (await debugger.parse("shop.py")).errors == []
        assert (await scan(parts_of(debugger).project, "broken.py")).errors[0].line == 2
        text = textwrap.dedent(NEWEST)
        mutations = mutations_at(Module("shop.py", text), range(1, text.count("\n") + 1), Hints(guards=True))
        assert sum(not syntax_error(text[: each.start] + each.text + text[each.end :]) for each in mutations) > 50
    assert bool(syntax_error(text)) == (MINOR < 15)


def test_the_newest_syntax_is_indexed_on_every_version():
    symbols = symbols_of(workspace({"shop.py": NEWEST}).files["shop.py"])
    assert symbols.faults == []
    assert list(symbols.definitions) == ["over", "worth", "spread", "merged", "flat", "label"]
    assert symbols.imports == {"not_installed": "not_installed", "LIMIT": "rates.LIMIT", "Money": "rates.Money"}


def test_the_newest_syntax_and_builtins_are_not_predicted_to_be_bugs(tmp_path):
    files = workspace({"shop.py": NEWEST, "rates.py": RATES})
    found = find_patterns(tmp_path, files, ["shop.py"], python=None, acceptable_contexts=(), check_types=False)
    assert {each.pattern for each in found.findings}.isdisjoint({"syntax_error", "undefined_name"})


async def test_a_failed_import_in_the_sandbox_gives_no_advice_about_site_packages(sandbox):
    result = await sandbox.run(workspace({"a.py": ""}), RunSnippet("import prising"))
    assert result.output.endswith("ModuleNotFoundError: No module named 'prising'\n")


async def test_a_witness_is_traced_through_methods_and_annotations_that_cannot_be_evaluated(sandbox):
    files = workspace({"shop.py": with_lazy_annotations(ANY_VERSION, MINOR)})
    witness = "import shop\ntill = shop.Till()\n[till.sell(cents) for cents in (5, 7)]\ntill.share()"
    text = (await Investigate(witness=witness).run(Context(files, sandbox, proof_only=True))).text
    assert "self._sales.append(cents)" in text and "# raised ZeroDivisionError; self._sales=[5, 7]" in text


if MINOR >= 14:

    async def test_pathlib_copies_a_file_and_zstd_loads_in_the_sandbox(sandbox):
        code = """
            import pathlib, tempfile
            from compression import zstd
            copy = pathlib.Path("a.py").copy_into(tempfile.mkdtemp())
            print(zstd.decompress(zstd.compress(copy.read_bytes())))
        """
        result = await sandbox.run(workspace({"a.py": "x = 1"}), RunSnippet(textwrap.dedent(code)))
        assert result.output == "b'x = 1'\n"


if MINOR >= 15:

    async def test_a_scan_follows_lazy_imports_and_makes_frozen_dicts(tmp_path):
        assert await crashes_in(tmp_path, {"shop.py": NEWEST, "rates.py": RATES}) == NEWEST_CRASHES

    async def test_a_witness_is_traced_through_the_newest_syntax(sandbox):
        files = workspace({"shop.py": NEWEST, "rates.py": RATES})
        witness = "lazy import shop\nassert [*shop.merged([{'a': 1}])] + shop.flat([[2]]) + shop.label(3) == []"
        text = (await Investigate(witness=witness).run(Context(files, sandbox, proof_only=True))).text
        assert all(each in text for each in ("-> {'a': 1}", "-> [2]", "total = count * 2  # -> 6"))

    def test_mutations_of_the_newest_syntax_compile_and_leave_a_t_string_alone():
        text = textwrap.dedent(NEWEST)
        mutations = mutations_at(Module("shop.py", text), range(1, text.count("\n") + 1), Hints(guards=True))
        mutants = [text[: each.start] + each.text + text[each.end :] for each in mutations]
        assert len(mutants) > 50 and [each for each in mutants if syntax_error(each)] == []
        assert all('t"{total} of {count + 1}"' in each for each in mutants if 't"' in each)

    def test_a_variant_keeps_the_names_that_a_t_string_shows():
        files = workspace({"shop.py": NEWEST, "rates.py": RATES})
        texts = {Refactoring([files], seed, Depth.EVERYTHING).of(files).text("shop.py") for seed in range(10)}
        assert len(texts) > 1 and not any(map(syntax_error, texts))
        assert all('t"{total} of {count + 1}"' in each for each in texts)
