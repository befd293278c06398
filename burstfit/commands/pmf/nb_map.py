"""`nb_map`: where among the switching rates a negative binomial can stand for the telegraph model."""

from itertools import product

import numpy as np
import pandas as pd

from burstfit.arguments import plain_arguments
from burstfit.commands.pmf.run import nb_probabilities
from burstfit.commands.rates import require_rate
from burstfit.data.cells import MAX_FITTED_COUNT
from burstfit.errors import UsageError, require_between
from burstfit.kinetics.grid import table_grid
from burstfit.kinetics.telegraph import recursion
from burstfit.kinetics.telegraph.rates import Rates, count_bound, matched_nb
from burstfit.messages import progress

CLOSE = 0.05
"""A distance under which two histograms are hard to tell apart."""
_TAIL = 1e-10
_MOST_POINTS, _MOST_PROBABILITIES = 201, 100_000_000


@plain_arguments
def nb_map(*, mean: float = 5.0, grid: int = 41, rate_min: float = 0.05, rate_max: float = 50.0) -> pd.DataFrame:
    """A row for each of `grid` × `grid` pairs of kon and koff, evenly spaced in log, with the ksyn that gives `mean`.

    `tv_distance` is the total-variation distance to the negative binomial of the same mean and variance, `nb_shape`
    that one's shape, and `shape_over_kon` the factor by which it overstates the burst frequency.
    """
    for option, value in (("--mean", mean), ("--rate-min", rate_min), ("--rate-max", rate_max)):
        require_rate(option, value)
    require_between("--grid", grid, 2, _MOST_POINTS)
    if rate_min >= rate_max:
        raise UsageError(f"--rate-min is {rate_min:g}; give less than --rate-max, which is {rate_max:g}.")
    axis = np.geomspace(rate_min, rate_max, grid).tolist()
    points = [Rates(kon, koff, mean * (kon + koff) / kon) for kon, koff in product(axis, axis)]
    tops = [count_bound(rates, _TAIL) for rates in points]
    if max(tops) > MAX_FITTED_COUNT or sum(tops) > _MOST_PROBABILITIES:
        raise UsageError(
            f"This map needs counts up to {max(tops):,} and {sum(tops):,} probabilities; the limits are "
            f"{MAX_FITTED_COUNT:,} and {_MOST_PROBABILITIES:,}. Lower --mean or --grid, or raise --rate-min."
        )
    rows = []
    with progress("rates", len(points)) as advance:
        for rates, top in zip(points, tops, strict=True):
            shape = matched_nb(rates)[0]
            rows.append((*rates, _distance(rates, top), shape, shape / rates.kon))
            advance(1)
    return pd.DataFrame(rows, columns=[*Rates._fields, "tv_distance", "nb_shape", "shape_over_kon"])


def _distance(rates: Rates, top: int) -> float:
    """The telegraph's excess over the NB, which needs none of the NB's longer tail."""
    telegraph = np.exp(recursion.log_pmf(rates.logs, table_grid(top))[:, 0])
    return float(np.maximum(telegraph - nb_probabilities(rates, top), 0.0).sum())
