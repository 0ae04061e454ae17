from bugs_buddy.factory.projects.budget import MOST_CALLS, USUAL_CALLS, within_budget


def suite(count, calls):
    return {f"test_{n}": calls // count + n for n in range(count)}


def test_a_quick_suite_is_kept_whole():
    assert within_budget(suite(100, USUAL_CALLS // 2), 0, 0) == (set(), 1)


def test_a_longer_suite_loses_only_its_slowest_few_and_none_if_others_are_lost_already():
    costs = suite(100, USUAL_CALLS * 4)
    assert within_budget(costs, 0, 0) == ({f"test_{n}" for n in range(95, 100)}, 4)
    assert within_budget(costs, 0, lost=10).over == set()


def test_a_suite_that_could_never_be_kept_nearly_whole_stays_quick():
    over, scale = within_budget(suite(1000, MOST_CALLS * 2), 0, 0)
    assert (len(over), scale) == (940, 1)
