"""Each draw's own length of tail."""

import numpy as np

from burstfit.likelihood.tails import with_needed_tails

REACHES = [1, 10, 100, 1000, 10_000]


def test_only_draws_that_still_change_and_could_matter_get_longer_tails():
    longest = {}

    def solve(x, reach):
        longest.update(dict.fromkeys(x[2], reach))
        return np.array([x[0], x[1] / reach])

    # By column: its limit, how much a short tail flatters it, and its number.
    x = np.array([[-5, 0, 0], [-5, 0.5, 1], [-5, 500, 2], [-900, 50, 3], [-np.inf, 0, 4]]).T
    found = with_needed_tails(solve, x, REACHES, 0.007)
    assert list(longest.values()) == [10, 1000, 10_000, 10, 10]
    np.testing.assert_array_equal(found, [x[0], x[1] / list(longest.values())])


def test_a_draw_is_taken_up_again_when_the_best_one_proves_to_have_been_flattered():
    x = np.array([[-5, 0.5], [-900, 100_000]]).T
    found = with_needed_tails(lambda x, reach: x[:1] + x[1] / reach, x, REACHES, 0.007)
    assert abs(found[0, 0] + 5) < 0.001
