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
from burstfit.kinetics.telegraph.promoter import TelegraphPromoter
from burstfit.kinetics.telegraph.rates import Rates
from burstfit.messages import option, progress
from burstfit.settings import python_function

CLOSE = 0.05
"""A distance under which two histograms are hard to tell apart."""
_TAIL = 1e-10
_MOST_PROBABILITIES = 100_000_000


def run_nb_map(settings: NbMapSettings) -> pd.DataFrame:
    """Compare the two distributions at each point of the grid."""
    axis = np.geomspace(settings.rate_min, settings.rate_max, settings.grid).tolist()
    promoters = [TelegraphPromoter(kon, koff, settings.mean * (kon + koff) / kon) for kon, koff in product(axis, axis)]
    tops = [promoter.count_bound(_TAIL) for promoter in promoters]
    if max(tops) > MAX_FITTED_COUNT or sum(tops) > _MOST_PROBABILITIES:
        raise UsageError(
            f"This map needs counts up to {max(tops):,} and {sum(tops):,} probabilities; the limits are "
            f"{MAX_FITTED_COUNT:,} and {_MOST_PROBABILITIES:,}. "
            f"Lower {option('mean')} or {option('grid')}, or raise {option('rate_min')}."
        )
    rows = []
    with progress("rates", len(promoters)) as advance:
        for promoter, top in zip(promoters, tops, strict=True):
            shape, _ = promoter.matched_nb()
            rows.append((*promoter.rates, _distance(promoter, top), shape, shape / promoter.rates.kon))
            advance(1)
    return pd.DataFrame(rows, columns=[*Rates._fields, "tv_distance", "nb_shape", "shape_over_kon"])


nb_map = python_function("nb_map", NbMapSettings, run_nb_map)


def _distance(promoter: TelegraphPromoter, top: int) -> float:
    """The total-variation distance, as the telegraph's excess, which needs none of the other's longer tail."""
    telegraph = np.exp(recursion.log_pmf(promoter.rates.logs, table_grid(top))[:, 0])
    negative_binomial = nb_probabilities(*promoter.matched_nb(), top)
    return float(np.maximum(telegraph - negative_binomial, 0.0).sum())
