import pytest

from bugs_buddy.factory.projects import recording
from bugs_buddy.factory.projects.parts import module_of, parts_of
from bugs_buddy.factory.steps.coverage import ExampleCoverage
from bugs_buddy.languages.python.mutations.planting import bugs_at
from tests.factory.shop import SHOP

EXAMPLE = "from shop import Cart\ncart = Cart()\ncart.add(3, 2)\ncart.total()"


@pytest.mark.parametrize(("visible", "stands_out"), [("test_sum", True), ("test_none", False)])
async def test_a_bug_stands_out_if_no_innocent_line_is_tested_less(sandbox, visible, stands_out):
    [part] = [each for each in parts_of(SHOP) if each.function.name == "Cart.add"]
    ((path, first, last),) = part.own
    mutation = next(iter(bugs_at(module_of(SHOP, path), range(first, last + 1))))
    _, tests, coverage, _ = await recording.tests_reaching(sandbox, SHOP, [part])
    example = await ExampleCoverage.of(sandbox, SHOP, coverage, part, mutation, EXAMPLE)
    assert (example.faulty_share(1 << tests.index(f"tests/test_cart.py::{visible}")) >= 0.1) is stands_out


@pytest.mark.parametrize(("untested", "share"), [(0, 1), (4, 0.2), (49, 0.02)])
def test_a_bug_that_ties_with_many_innocent_lines_does_not_stand_out(untested, share):
    assert ExampleCoverage(faulty=[0, 1], innocent=[1] * 100 + [0] * untested).faulty_share(1) == share
