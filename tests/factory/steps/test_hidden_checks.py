"""For each kind of bug, a wrong fix that cures the reported example is still caught."""

import pytest

from bugs_buddy.env.grading.grader import Grader
from tests.support import diff_of, draft, workspace

pytestmark = pytest.mark.slow

PROJECT = workspace(
    {
        "kit.py": """
            import enum

            VAT_PERCENT = 20
            issued = 0

            class Tier(enum.Enum):
                BASIC, PRO, TEAM = 1, 2, 3

            def seats(tier):
                return tier.value * 5

            def vat(cents):
                return cents * VAT_PERCENT // 100

            def double(n: int, cap: int | None = None):
                return n * 2 if cap is None else min(n * 2, cap)

            def count_lines(path):
                return len(path.read_text().splitlines())

            def ticket():
                global issued
                issued += 1
                return issued

            class Cache:
                def __init__(self, size):
                    self._size, self._items = size, {}

                def get(self, key):
                    if key in self._items:
                        self._items[key] = self._items.pop(key)
                    return self._items.get(key)

                def put(self, key, value):
                    self._items[key] = value
                    if len(self._items) > self._size:
                        del self._items[next(iter(self._items))]
        """,
        "test_kit.py": """
            import kit

            def test_file(tmp_path):
                (tmp_path / "notes").write_text("a")
                assert kit.count_lines(tmp_path / "notes") == 1
        """,
    }
)
FILE = "import pathlib, tempfile\np = pathlib.Path(tempfile.mkdtemp()) / 'f'\np.write_text('a b')\n"
CACHE = "c = Cache(2)\nc.put('a', 1)\nc.put('b', 2)\nc.get('a')\nc.put('c', 3)\nassert c.get('a') == 1"
REFRESH = "if key in self._items:"
CASES = {
    "enum": (("* 5", "+ 4"), "assert seats(Tier.PRO) == 10", ("+ 4", "+ (8 if tier is Tier.PRO else 4)")),
    "constant": (("= 20", "= 2"), "assert vat(100) == 20", ("// 100", "// 10")),
    "hinted argument": (("2 if", "3 if"), "assert double(3) == 6", ("3 if cap is None", "2 if True")),
    "file": (("splitlines()", "split()"), FILE + "assert count_lines(p) == 1", ("split()", "split()[:1]")),
    "scope": (("    global issued\n", ""), "ticket()\nticket()", ("issued += 1", "issued = 1")),
    "capacity": ((REFRESH, "if False:"), CACHE, ("if False:", "if key in self._items and self._size < 30:")),
}


@pytest.mark.parametrize(("bug", "witness", "wrong"), CASES.values(), ids=CASES)
async def test_a_wrong_fix_that_cures_the_example_is_overfit(add, sandbox, tmp_path, bug, witness, wrong):
    task_draft = draft(tmp_path, PROJECT, diff_of(PROJECT, "kit.py", *bug), f"from kit import *\n{witness}")
    task = await add(task_draft, tmp_path / "pack")
    fixed = task.served.with_text("kit.py", task.served.text("kit.py").replace(*wrong))
    assert (await Grader(sandbox, task).grade(None, None, fixed)).fix == "overfit"
