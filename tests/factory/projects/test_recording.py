"""The same tests give the same scripts, so that two builds give the same tasks."""

from bugs_buddy.factory.projects.recording import record
from tests.support import workspace

PROJECT = workspace(
    {
        "kit.py": "def show(value):\n    return str(value)\n",
        "test_kit.py": """
            import random

            import pytest

            from kit import show

            random.seed()
            CASES = {(name, None) for name in "abcdefgh"}

            @pytest.mark.parametrize(("name", "nothing"), CASES)
            def test_each(name, nothing):
                assert show(name)

            def test_all():
                for case in CASES:
                    assert show(case)

            def test_random():
                assert show(random.getrandbits(60))
        """,
    }
)


async def test_scripts_depend_on_no_order_of_a_set_and_on_no_fresh_seed(sandboxes):
    scripts = await record(sandboxes.main, PROJECT)
    assert len(scripts) == 10
    assert scripts == await record(sandboxes.rehashed, PROJECT)
