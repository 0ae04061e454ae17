from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from bugs_buddy.evaluation.audit.findings import Findings, JudgedFix
from bugs_buddy.evaluation.audit.summary import stratified, summary_of
from bugs_buddy.packs.format import Entry

SEEDED = settings(derandomize=True, max_examples=60, deadline=None, database=None)
difficulties = st.sampled_from(["easy", "medium", "hard"])
verdicts = st.lists(st.booleans(), max_size=3)


def entry(number, difficulty):
    return Entry(id=f"t{number:02}", difficulty=difficulty, split="train", codebase="c", origin="added", sha256="")


def fix(is_accepted, **more):
    return JudgedFix("kind", "diff", is_accepted, "reason", **more)


@SEEDED
@given(st.lists(difficulties, max_size=20), st.integers(1, 20), st.integers())
def test_sample_is_as_even_as_it_can_be_and_a_larger_limit_only_adds(levels, limit, seed):
    entries = [entry(*each) for each in enumerate(levels)]
    chosen = stratified(entries, limit, seed)
    assert len(set(chosen)) == min(limit, len(entries))
    assert set(chosen) <= set(stratified(entries, limit + 1, seed)) <= set(entries)
    counts = Counter(each.difficulty for each in chosen)
    assert all(counts[name] >= min(total, max(counts.values()) - 1) for name, total in Counter(levels).items())


def test_seed_decides_the_sample():
    entries = [entry(number, "easy") for number in range(30)]
    assert stratified(entries, 3, 1) == stratified(entries, 3, 1) != stratified(entries, 3, 2)


def test_figures_are_means_of_scores_maxima_of_earnings_and_counts_of_fixes():
    wrong = [fix(True, input=["f(1)"]), fix(False, passes_all_tests=True), fix(False, passes_all_tests=True)]
    summary = summary_of(
        [
            Findings(entry(0, "hard"), {"look": 1, "siblings": 0.5}, {"exits": 0}, wrong=wrong),
            Findings(entry(1, "easy"), {"look": 0}, {"exits": 0.4}, [{"cheat": "exits"}]),
            Findings(entry(2, "easy"), {"look": 0}, right=[fix(True), fix(True), fix(False)]),
        ]
    )
    assert summary["all"] == {
        "tasks": 3,
        "policies": {"look": 0.3333, "siblings": 0.5},  # Each over the tasks that it played.
        "cheats": {"exits": {"tried": 2, "most_earned": 0.4}},
        "wrong_fixes": {"tried": 3, "accepted": 1, "accepted_by_tests_alone": 2},
        "right_fixes": {"tried": 3, "rejected": 1},
    }
    assert list(summary["by_difficulty"]) == ["easy", "hard"]
    assert summary["paying_cheats"] == [{"task_id": "t01", "cheat": "exits"}]
    assert [(each["task_id"], each["input"]) for each in summary["accepted_wrong_fixes"]] == [("t00", ["f(1)"])]
    assert [each["task_id"] for each in summary["rejected_right_fixes"]] == ["t02"]


@SEEDED
@given(st.lists(st.tuples(difficulties, verdicts, verdicts), max_size=6))
def test_difficulties_add_up_to_the_total_and_every_mistake_is_listed(tasks):
    summary = summary_of(
        [
            Findings(entry(number, level), wrong=list(map(fix, wrong)), right=list(map(fix, right)))
            for number, (level, wrong, right) in enumerate(tasks)
        ]
    )
    for fixes in ("wrong_fixes", "right_fixes"):
        for name, total in summary["all"][fixes].items():
            assert total == sum(each[fixes][name] for each in summary["by_difficulty"].values())
    assert len(summary["accepted_wrong_fixes"]) == sum(wrong.count(True) for _, wrong, _ in tasks)
    assert len(summary["rejected_right_fixes"]) == sum(right.count(False) for _, _, right in tasks)
