import ast
from random import Random

from hypothesis import given, settings
from hypothesis import strategies as st

from bugs_buddy.checks.guest.gaps import numbers_in, solutions
from bugs_buddy.checks.guest.literals import is_moderate, literals_in, replaced
from bugs_buddy.checks.guest.scripts import names_in, with_changes
from bugs_buddy.checks.guest.values import Pool, source
from bugs_buddy.checks.guest.variation import at_boundaries, at_each_magnitude, interleaved, scaled_up, varied

SEEDED = settings(derandomize=True, max_examples=60, deadline=None, database=None)
ATOMS = st.booleans() | st.integers(-999, 999) | st.floats(-99, 99) | st.text("aé 1'\n", max_size=5)
ARGUMENTS = ATOMS | st.lists(ATOMS, max_size=3) | st.dictionaries(st.sampled_from("xy"), ATOMS)
SETUP = ["from cache import Cache", "_1 = lambda key: key * 7"]
SEEDS = st.integers(0, 10**6)
POOL = Pool([3, 0.5], ["x"])


@st.composite
def scripts(draw):
    calls = draw(st.lists(st.tuples(ATOMS, ARGUMENTS), min_size=1, max_size=3))
    puts = [f"_{3 + at} = _2.put({source(key)}, {source(value)})" for at, (key, value) in enumerate(calls)]
    return [*SETUP, f"_2 = Cache({draw(st.integers(1, 9))}, _1)", *puts]


def argument_types(step):
    """Runs the call on the step's last line."""
    return [type(eval(ast.unparse(each))) for each in ast.parse(step).body[-1].value.args if ast.unparse(each) != "_1"]


def assert_only_values_change(script, changes):
    assert all(at >= len(SETUP) for at in changes)
    for at, step in changes.items():
        assert step != script[at] and is_moderate(step)
        assert names_in(script[at]) <= names_in(step)
        assert argument_types(step) == argument_types(script[at])


@SEEDED
@given(scripts(), SEEDS)
def test_random_variation_changes_only_values_and_keeps_their_types(script, seed):
    assert_only_values_change(script, varied(script, Random(seed), POOL))


@settings(SEEDED, max_examples=20)
@given(scripts(), st.sampled_from([at_boundaries, at_each_magnitude]))
def test_systematic_variation_changes_one_value_at_a_time(script, way):
    every = list(way(script))
    assert every and all(len(changes) == 1 for changes in every)
    for changes in every:
        assert_only_values_change(script, changes)


@settings(SEEDED, max_examples=20)
@given(scripts(), SEEDS)
def test_the_seed_alone_decides_a_variation(script, seed):
    def tries():
        rng = Random(seed)
        return [tuple(with_changes(script, varied(script, rng, POOL))) for _ in range(20)]

    assert tries() == tries() and len(set(tries())) > 5


@SEEDED
@given(st.lists(ATOMS, min_size=1, max_size=4), st.data())
def test_replacing_a_literal_leaves_the_others_as_they_are(values, data):
    step = f"({', '.join(map(source, values))},)"
    old = data.draw(st.sampled_from(literals_in(step)))
    assert eval(replaced(step, old, "None", None)) == tuple(None if source(each) == old else each for each in values)
    assert eval(replaced(step, old, "None", Random(0))).count(None) == 1


def test_a_raised_capacity_is_used_up_by_as_many_new_keys():
    script = ["_1 = Cache(2)", "_2 = _1.put('a', 1)"]

    class Cache(dict):
        def __init__(self, size):
            self.size = size

        put = dict.__setitem__

    sizes = set()
    for changes in scaled_up(script):
        exec("\n".join(with_changes(script, changes)), names := {"Cache": Cache})
        assert names["_1"].size - len(names["_1"]) == 1
        sizes.add(names["_1"].size)
    assert max(sizes) > 200


@SEEDED
@given(st.integers(0, 999), st.integers(0, 99_999), st.integers(-9, 9).filter(bool))
def test_solving_closes_a_gap_that_is_linear_in_the_number(start, wanted, slope):
    script = [f"_0 = {start}"]

    def gaps(changes):
        exec(with_changes(script, changes)[0], names := {})
        return {"moving": slope * (names["_0"] - wanted), "fixed": 5}

    (number,) = numbers_in(script)
    ((site, _, distances),) = solutions(["fixed", "moving"], gaps({}), gaps(number.moved(1)))
    assert [gaps(number.moved(each))[site] for each in distances] == [0, slope, -slope]


def test_a_number_in_a_date_keeps_its_width():
    script = ["_0 = parse('2024-10-09')"]
    assert [each.moved(-1)[0][12:-2] for each in numbers_in(script)] == ["2023-10-09", "2024-09-09", "2024-10-08"]


def test_streams_take_turns():
    assert list(interleaved([[0, 1, 2], [], [10]])) == [0, 10, 1, 2]
