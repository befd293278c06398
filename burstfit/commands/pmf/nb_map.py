"""`nb_map`: where among the switching rates a negative binomial can stand for the telegraph model."""

from itertools import product

import numpy as np
import pandas as pd

from burstfit.commands.pmf.run import nb_probabilities
from burstfit.commands.pmf.settings import NbMapSettings
from burstfit.data.cells import MAX_FITTED_COUNT
from burstfit.errors import UsageError
from burstfit.kinetics.grid import table_grid
from burstfit.kinetics.telegraph import recursion
from burstfit.kinetics.telegraph.rates import Rates, count_bound, matched_nb
from burstfit.messages import progress
from burstfit.settings import python_function

CLOSE = 0.05
"""A distance under which two histograms are hard to tell apart."""
_TAIL = 1e-10
_MOST_PROBABILITIES = 100_000_000


def run_nb_map(settings: NbMapSettings) -> pd.DataFrame:
    """`nb_map` from its settings to its result."""
    axis = np.geomspace(settings.rate_min, settings.rate_max, settings.grid).tolist()
    points = [Rates(kon, koff, settings.mean * (kon + koff) / kon) for kon, koff in product(axis, axis)]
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


nb_map = python_function("nb_map", NbMapSettings, run_nb_map)


def _distance(rates: Rates, top: int) -> float:
    """The telegraph's excess over the NB, which needs none of the NB's longer tail."""
    telegraph = np.exp(recursion.log_pmf(rates.logs, table_grid(top))[:, 0])
    return float(np.maximum(telegraph - nb_probabilities(rates, top), 0.0).sum())
