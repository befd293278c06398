"""Long tails for only those draws that need them.

One draw with rare, huge bursts can make a likelihood's reach a thousand times as long. The other draws are spared that.
"""

from collections.abc import Callable, Sequence

import numpy as np

from burstfit.arrays import Floats

_HOPELESS = 20.0
_CHANGES_TO_COME = 10.0
"""A draw is given up that would stay `_HOPELESS` below the best, even with this many times its last change."""


def with_needed_tails(
    solve: Callable[[Floats, int], Floats], x: Floats, reaches: Sequence[int], tolerance: float
) -> Floats:
    """Log-likelihoods (rows, draws), each draw's at the first of the `reaches` past which it no longer changes.

    Args:
        solve: From draws (parameters, draws) and a reach to log-likelihoods (rows, draws), whose rows add up.
        x: The draws.
        reaches: Ascending. It takes two to see a change, so of two only the longer is used.
        tolerance: A change in a draw's total that counts as none.

    Example:
        >>> with_needed_tails(lambda x, reach: -x / reach, np.array([[0.0, 8.0]]), [1, 2, 4], 0.01)
        array([[-0., -2.]])
    """
    if len(reaches) <= 2:
        return solve(x, reaches[-1])
    found = solve(x, reaches[0]).copy()
    totals = np.fmax(found.sum(axis=0), -1e300)
    changes = np.full(len(totals), np.inf)
    places = np.zeros(len(totals), np.int64)
    while True:
        could_matter = totals + _CHANGES_TO_COME * changes > totals.max() - _HOPELESS
        is_open = could_matter & (changes > tolerance) & (places + 1 < len(reaches))
        if not is_open.any():
            return found
        place = places[is_open].min()
        draws = np.flatnonzero(is_open & (places == place))
        found[:, draws] = solve(x.take(draws, axis=1), reaches[place + 1])
        longer = np.fmax(found[:, draws].sum(axis=0), -1e300)
        changes[draws] = abs(longer - totals[draws])
        totals[draws] = longer
        places[draws] += 1
