"""`pmf` for nascent and mature counts together."""

import numpy as np
import pandas as pd

from burstfit.commands.pmf.settings import PmfSettings
from burstfit.errors import UsageError, require_between
from burstfit.kinetics.nascent import MAX_COUNT, MAX_PAIRS, pair_sums, pair_table
from burstfit.messages import option
from burstfit.models.base import RateValues
from burstfit.models.nascent import NascentModel

_LARGEST_OF_BOTH = int(MAX_PAIRS**0.5) - 1


def pair_pmf(model: NascentModel, rates: RateValues, settings: PmfSettings, tail: float) -> pd.DataFrame:
    """A row for each pair of counts: up to `max_count`, or else until less than `tail` is left."""
    if settings.vs_nb:
        raise UsageError(f"{option('vs_nb', True)} is for one count. With a rate of maturation, leave it out.")
    if settings.max_count is None:
        last_nascent = model.nascent_bound(rates, tail / 2)
        last_mature = model.count_bound(rates, tail / 2)
        if last_mature > model.max_count_beside(last_nascent):
            raise UsageError(
                f"At these rates counts reach about {last_nascent:,} nascent and {last_mature:,} mature; the limits "
                f"are {MAX_COUNT:,} of either and {MAX_PAIRS:,} pairs. Give lower rates, or {option('max_count')} for "
                "the first part of the distribution."
            )
    else:
        require_between(option("max_count"), settings.max_count, 0, _LARGEST_OF_BOTH)
        last_nascent = last_mature = settings.max_count
    grid = pair_table((last_nascent + 1, last_mature + 1), np.ones(1), np.ones(1), np.ones(1))
    log_pmf = pair_sums(model.x_from(rates), grid, model.copies)[:, 0]
    columns = {"nascent": grid.nascent, "count": grid.mature, "probability": np.exp(log_pmf)}
    return pd.DataFrame(columns | {"log_probability": np.where(log_pmf > -np.inf, log_pmf, np.nan)})
