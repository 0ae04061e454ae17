"""A costly test gives several quick scripts, and a module's import is never held against one."""

from bugs_buddy.core.workspace import Workspace
from bugs_buddy.factory.guest.splitting import pieces_of
from bugs_buddy.factory.projects.parts import parts_of
from bugs_buddy.factory.projects.recording import record_in_pieces, scripts_reaching

LIBRARY = Workspace.of_texts(
    {
        "sums/__init__.py": "def total(n):\n    from sums import table\n    return sum(i for i in range(n))\n",
        "sums/table.py": "ROWS = []\nfor row in range(50_000):\n    ROWS.append(row)\n",
        "tests/test_sums.py": (
            "from sums import total\n"
            "def test_small():\n    total(1)\n    total(2)\n"
            "def test_large():\n    total(2000)\n    total(2001)\n"
        ),
    }
)


def test_steps_that_share_a_variable_stay_together():
    script = ["from m import A", "import n", "_2 = A(1)", "_3 = A(2)", "_2.size = 5", "_5 = n.f(_3)", "_6 = _2.size"]
    assert pieces_of(script) == [
        ["from m import A", "_2 = A(1)", "_2.size = 5", "_6 = _2.size"],
        ["from m import A", "import n", "_3 = A(2)", "_5 = n.f(_3)"],
    ]


def test_a_script_with_a_mock_or_a_setting_is_not_split():
    for first in ("_1 = patched.__enter__()", "os.environ.update(A='1')"):
        script = ["from m import f", first, "_2 = f(1)"]
        assert pieces_of(script) == [script]


async def test_only_costly_scripts_are_split_and_a_lazy_import_costs_nothing(sandbox):
    scripts = await record_in_pieces(sandbox, LIBRARY)
    calls = [[step.partition(" = ")[2] for step in script[1:]] for script in scripts]
    assert calls == [["total(1)", "total(2)"], ["total(2000)"], ["total(2001)"]]
    (traces,) = await scripts_reaching(sandbox, LIBRARY, scripts, parts_of(LIBRARY))
    assert sorted(traces.scripts) == [0, 1, 2]
