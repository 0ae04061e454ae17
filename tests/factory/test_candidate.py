from bugs_buddy.env.grading.fault_diff import FaultDiff
from bugs_buddy.factory.candidate import PlantedBug
from bugs_buddy.factory.projects.parts import module_of, part_of, parts_of
from bugs_buddy.factory.projects.targets import MutationTarget, Suite
from bugs_buddy.languages.python.mutations.planting import bugs_at
from tests.factory.shop import SHOP


def test_a_planted_bug_knows_the_lines_that_a_diff_would_find():
    moved = 0
    for part in filter(lambda each: each.function, parts_of(SHOP)):
        ((path, first, last),) = part.own
        for mutation in bugs_at(module_of(SHOP, path), range(first, last + 1)):
            bug = PlantedBug(mutation.kind, (mutation,), MutationTarget(part, [], {}, Suite([], [], {}, [])))
            if known := bug.served_part(SHOP):
                found = part_of(FaultDiff(SHOP, bug.applied_to(SHOP)))
                assert (known.own, known.spans) == (found.own, found.spans), mutation
                moved += known.own != part.own
    assert moved
