"""`pmf` from its settings to its result."""

import math

import numpy as np
import pandas as pd

from burstfit.arrays import Floats
from burstfit.commands.courses import started
from burstfit.commands.pmf.nascent import pair_pmf
from burstfit.commands.pmf.settings import PmfSettings
from burstfit.commands.rates import check_rates, checked_start, complete_rates, given_rates, in_lifetimes
from burstfit.errors import UsageError, require_between
from burstfit.kinetics.closed_forms import nb_log_pmf
from burstfit.kinetics.grid import STEADY, table_grid
from burstfit.messages import note, option
from burstfit.models import make_model, model_class
from burstfit.models.base import Model, RateValues
from burstfit.models.nascent import NascentModel, model_for_rates
from burstfit.models.stimulus import BASAL, Stimulus
from burstfit.settings import python_function

TAIL = 1e-12
"""By default the table goes on until the larger counts together are less probable than this."""
LARGEST_FSP_COUNT = 3000
LARGEST_TIMED_FSP_COUNT = 1000


def run_pmf(settings: PmfSettings) -> pd.DataFrame:
    """Solve the model's distribution at the given rates, and tabulate it."""
    model, rates = model_and_rates(settings)
    given_times = np.array([] if settings.time is None else [settings.time])
    lifetimes = in_lifetimes("time", given_times, settings.time_unit, settings.half_life)
    time = float(lifetimes[0]) if len(lifetimes) else STEADY
    if isinstance(model, NascentModel):
        return pair_pmf(model, rates, settings, TAIL)
    top = _last_count(model, rates, time, settings.max_count)

    if not model.has_promoter:
        table = _tabulate(model.log_pmf(model.x_from(rates), table_grid(top))[:, 0])
    else:
        solve = _projected if settings.method == "fsp" else _solved
        by_sites = solve(model, rates, time, top)
        table = _tabulate(np.logaddexp.reduce(by_sites))
        table["p_off"] = np.exp(by_sites[0])
        table["p_on"] = np.exp(by_sites[1:]).sum(axis=0)
    if settings.vs_nb:
        no_molecules = np.eye(1, top + 1)[0]
        table["nb_probability"] = (
            no_molecules
            if time == 0 and model.start != BASAL
            else nb_probabilities(*model.matched_nb(rates, time), top, model.copies)
        )
    if settings.max_count is None:
        # The bound left out up to a tenth of TAIL, and the rows that are dropped here hold the rest.
        this_count_or_more = table["probability"][::-1].cumsum()[::-1]
        table = table[this_count_or_more >= 0.9 * TAIL]
    return table


pmf = python_function("pmf", PmfSettings, run_pmf)


def model_and_rates(settings: PmfSettings) -> tuple[Model, RateValues]:
    """The model that solves the distribution as the settings ask, and all its rates."""
    given = given_rates(settings)
    kind = model_for_rates(model_class(settings.model), given)
    model = make_model(kind, copies=settings.copies, backend="jax" if settings.is_tridiagonal else "numba")
    for keyword in ("time", "start", "method", "backend"):
        if getattr(settings, keyword) is not None:
            model.require_promoter(option(keyword))
    start = checked_start("time", settings.time is not None, settings.start)
    if settings.time is not None:
        model = started(model, start, Stimulus.of(settings.stimulus, settings.acts_on))
    check_rates(model, given)
    return model, complete_rates(model, given)


def nb_probabilities(shape: float, burst_size: float, top: int, copies: int = 1) -> Floats:
    """The probabilities of the counts 0 to `top`, where each copy's count is negative binomial."""
    return np.exp(nb_log_pmf(np.log([[shape], [burst_size]]), table_grid(top), copies)[:, 0])


def _last_count(model: Model, rates: RateValues, time: float, max_count: int | None) -> int:
    """The largest count to solve for."""
    if max_count is not None:
        require_between(option("max_count"), max_count, 0, model.max_count)
        return max_count
    top = model.count_bound(rates, 0.1 * TAIL, time)
    if top > model.max_count:
        raise UsageError(
            f"At these rates counts reach about {top:,}; the limit is {model.max_count:,}. "
            f"Give lower rates, or {option('max_count')} for the first part of the distribution."
        )
    return top


def _solved(model: Model, rates: RateValues, time: float, top: int) -> Floats:
    """log P(active sites, count), (copies + 1, top + 1), by the solver that `fit` uses."""
    grids = (table_grid(top, times=np.array([time]), sites=sites) for sites in range(model.copies + 1))
    return np.array([model.log_pmf(model.x_from(rates), grid)[:, 0] for grid in grids])


def _projected(model: Model, rates: RateValues, time: float, top: int) -> Floats:
    """As `_solved`, by finite state projection."""
    from burstfit.kinetics import fsp

    promoter = model.promoter(rates)
    needed = fsp.cut(promoter, time, model.first_state)
    limit = LARGEST_FSP_COUNT if time == STEADY else LARGEST_TIMED_FSP_COUNT
    if needed > limit:
        raise UsageError(
            f"{option('method', 'fsp')} needs states up to {needed:,} molecules at these rates; the limit is "
            f"{limit:,}. Use {option('method', 'recurrence')}."
        )
    found = fsp.by_sites(promoter, model.copies, time, model.first_state)[:, : top + 1]
    found = np.pad(found, ((0, 0), (0, top + 1 - found.shape[1])))
    resolved = found.sum(axis=0) >= fsp.RESOLUTION
    if not resolved.all():
        note(f"fsp cannot resolve a probability under {fsp.RESOLUTION:g}; any such is given as 0, with no logarithm.")
    with np.errstate(divide="ignore"):
        return np.log(found * resolved)


def _tabulate(log_probabilities: Floats) -> pd.DataFrame:
    """The columns that every model has."""
    return pd.DataFrame(
        {
            "count": np.arange(len(log_probabilities)),
            "probability": np.exp(log_probabilities),
            "log_probability": np.where(log_probabilities > -math.inf, log_probabilities, math.nan),
        }
    )
