from dataclasses import replace
from random import Random

from hypothesis import given, settings
from hypothesis import strategies as st

from bugs_buddy.checks.guest.scripts import Check
from bugs_buddy.checks.guest.watching import Trial
from bugs_buddy.factory.guest.corpus import Candidate
from bugs_buddy.factory.guest.messages import Allowance, CheckEffort
from bugs_buddy.factory.guest.selection import rarity, selected

SEEDED = settings(derandomize=True, max_examples=40, deadline=None, database=None)
SEEDS = st.integers(0, 10**6)
BUGS = (0, 1)
NONE, FEW = Allowance(0, 0), Allowance(3, 20)
NOTHING = CheckEffort(0, 0, 0, 0, 0, 0, exposing=NONE, tested=NONE, nearby=NONE, elsewhere=NONE)
A_LITTLE = replace(NOTHING, exposing=FEW, tested=FEW, nearby=FEW, elsewhere=FEW)


def candidate(length=1, route=0, classes=(), signals=(), is_direct=False, **facts):
    trial = Trial(cost=100, input_classes={("n", each) for each in classes}, signals=set(signals))
    return Candidate(Check(0, length, {}), ["pass"] * length, trial, is_direct, True, None, route, set(), **facts)


def groups(**more):
    lengths, routes = st.integers(1, 15), st.none() | st.integers(0, 3)
    return st.lists(st.builds(candidate, length=lengths, route=routes, is_direct=st.booleans(), **more), max_size=25)


ANY = groups(kills=st.booleans(), shows=st.sets(st.sampled_from(BUGS)), classes=st.sets(st.integers(0, 9), max_size=3))


@SEEDED
@given(ANY, SEEDS)
def test_every_kill_and_every_class_of_input_is_kept_even_with_no_allowance(candidates, seed):
    chosen = selected(candidates, NOTHING, BUGS, Random(seed))

    def classes(group, bug):
        return {each for one in group if bug is None or bug in one.shows for each in one.healthy.input_classes}

    assert {each for each in candidates if each.kills} <= set(chosen)
    assert all(classes(chosen, bug) == classes(candidates, bug) for bug in (None, *BUGS))


@SEEDED
@given(groups(shows=st.sets(st.sampled_from(BUGS))), SEEDS)
def test_every_bug_that_some_candidate_shows_gets_a_check(candidates, seed):
    chosen = selected(candidates, replace(NOTHING, exposing=FEW), BUGS, Random(seed))
    assert {bug for each in chosen for bug in each.shows} == {bug for each in candidates for bug in each.shows}


@SEEDED
@given(groups(), st.sampled_from(["tested", "nearby", "elsewhere"]), SEEDS)
def test_an_allowance_limits_the_checks_and_their_steps(candidates, kind, seed):
    chosen = selected(candidates, replace(NOTHING, **{kind: FEW}), BUGS, Random(seed))
    assert len(chosen) <= FEW.checks and sum(each.check.length for each in chosen) <= FEW.steps
    assert all((each.route is None) == (kind == "elsewhere") for each in chosen)


@SEEDED
@given(ANY, SEEDS)
def test_the_seed_alone_decides_the_choice_and_no_check_comes_twice(candidates, seed):
    before = list(candidates)
    chosen = selected(candidates, A_LITTLE, BUGS, Random(seed))
    assert chosen == selected(candidates, A_LITTLE, BUGS, Random(seed))
    assert len(set(chosen)) == len(chosen) and candidates == before


@SEEDED
@given(st.integers(3, 200), SEEDS)
def test_a_common_route_cannot_crowd_out_a_rare_one(common, seed):
    candidates = [*(candidate(route=0) for _ in range(common)), candidate(route=1), candidate(route=2)]
    chosen = selected(candidates, replace(NOTHING, nearby=FEW), BUGS, Random(seed))
    assert {each.route for each in chosen} == {0, 1, 2}


def test_a_rare_signal_weighs_more_than_a_common_one():
    common, _, rare = rarity([candidate(signals=[each]) for each in ("7 n 1", "7 n 1", "7 n 9")])
    assert rare > common
