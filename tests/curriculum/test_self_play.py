from fractions import Fraction

import pytest

from bugs_buddy import BadInputError, writer_reward


def test_a_writer_earns_most_where_half_succeed_and_less_for_an_unsolved_bug_than_for_an_easy_one():
    rewards = [writer_reward(True, [0.85] * solved + [0.75] * (8 - solved)) for solved in range(9)]
    assert rewards[4] == 1 and rewards[:5] == sorted(set(rewards[:5])) and rewards[4:] == sorted(rewards[4:])[::-1]
    assert writer_reward(False, [1, 0]) == 0 < rewards[0] < rewards[8] < min(rewards[1:8])
    assert writer_reward(True, [Fraction(1), Fraction(0)]) == 1  # Like a trainer's float32, it is real but no float.


@pytest.mark.parametrize("scores", [[], [None], [2], [float("nan")]])
def test_a_valid_bug_needs_real_scores(scores):
    with pytest.raises(BadInputError, match="solvers' scores"):
        writer_reward(True, scores)
