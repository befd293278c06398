"""`pmf`: the distribution of the count at given rates."""

import math

import numpy as np
import pandas as pd

from burstfit.arrays import Floats
from burstfit.commands.pmf.settings import METHODS, PmfSettings
from burstfit.commands.rates import GivenRates, checked_start, in_lifetimes
from burstfit.errors import UsageError, require_between, require_choice
from burstfit.kinetics.closed_forms import nb_log_pmf
from burstfit.kinetics.grid import STEADY, table_grid
from burstfit.kinetics.telegraph.rates import Rates, count_bound, matched_nb
from burstfit.messages import note
from burstfit.models import make_model
from burstfit.models.base import Model
from burstfit.settings import python_function

TAIL = 1e-12
"""By default the table goes on until the larger counts together are less probable than this."""
LARGEST_FSP_COUNT, LARGEST_TIMED_FSP_COUNT = 3000, 1000


def run_pmf(settings: PmfSettings) -> pd.DataFrame:
    """`pmf` from its settings to its result."""
    rates = GivenRates.of(settings).complete()
    start = checked_start("time", settings.time is not None, settings.start)
    given = in_lifetimes(
        "--time",
        np.array([] if settings.time is None else [settings.time], float),
        settings.time_unit,
        settings.half_life,
    )
    time = STEADY if settings.time is None else float(given[0])
    method = _method(settings.method, settings.backend, time)
    model = make_model("telegraph", None, settings.copies, "jax" if method == METHODS[1] else "numba")
    if time != STEADY:
        model = model.starting(start)
    top = _top(rates, model, time, start, settings.max_count)
    by_sites = _projected(rates, model, time, start, top) if method == "fsp" else _solved(rates, model, time, top)
    table = _tabulate(by_sites)
    if settings.vs_nb:
        table["nb_probability"] = nb_probabilities(rates, top, model.copies, time, start)
    if settings.max_count is None:
        table = table[table["probability"][::-1].cumsum()[::-1] >= 0.9 * TAIL]
    return table


pmf = python_function("pmf", PmfSettings, run_pmf)


def nb_probabilities(rates: Rates, top: int, copies: int = 1, time: float = STEADY, start: str = "off") -> Floats:
    """The negative binomial with the same mean and variance, at the counts 0 to `top`."""
    if time == 0:
        return np.eye(1, top + 1)[0]
    return np.exp(nb_log_pmf(np.log(matched_nb(rates, time, start))[:, None], table_grid(top), copies)[:, 0])


def _method(method: str | None, backend: str | None, time: float) -> str:
    require_choice("--backend", backend or "numba", ("numba", "jax"))
    implied = "tridiagonal" if backend == "jax" else "recurrence"
    require_choice("--method", method or implied, METHODS)
    if method and backend and method != implied:
        raise UsageError(f"--backend {backend} solves by --method {implied}, not {method}. Give only one of the two.")
    if (method or implied) == "tridiagonal" and time != STEADY:
        raise UsageError(
            "The tridiagonal solve (--backend jax) gives only the steady state. With --time, leave it out."
        )
    return method or implied


def _top(rates: Rates, model: Model, time: float, start: str, max_count: int | None) -> int:
    if max_count is not None:
        require_between("--max-count", max_count, 0, model.max_count)
        return max_count
    top = count_bound(rates, 0.1 * TAIL, model.copies, time, start)
    if top > model.max_count:
        raise UsageError(
            f"At these rates counts reach about {top:,}; the limit is {model.max_count:,}. "
            "Give lower rates, or --max-count for the first part of the distribution."
        )
    return top


def _solved(rates: Rates, model: Model, time: float, top: int) -> Floats:
    """log P(copies that are ON, count), (copies + 1, top + 1)."""
    grids = (table_grid(top, times=np.array([time]), sites=sites) for sites in range(model.copies + 1))
    return np.array([model.log_pmf(rates.logs, grid)[:, 0] for grid in grids])


def _projected(rates: Rates, model: Model, time: float, start: str, top: int) -> Floats:
    """As `_solved`, by finite state projection."""
    from burstfit.kinetics import fsp

    needed, limit = fsp.cut(rates, time, start), LARGEST_FSP_COUNT if time == STEADY else LARGEST_TIMED_FSP_COUNT
    if needed > limit:
        raise UsageError(
            f"--method fsp needs states up to {needed:,} molecules at these rates; the limit is {limit:,}. "
            "Use --method recurrence."
        )
    found = fsp.by_sites(fsp.joint(rates, time, start), model.copies)[:, : top + 1]
    found = np.pad(found, ((0, 0), (0, top + 1 - found.shape[1])))
    resolved = found.sum(axis=0) >= fsp.RESOLUTION
    if not resolved.all():
        note(f"fsp cannot resolve a probability under {fsp.RESOLUTION:g}; any such is given as 0, with no logarithm.")
    with np.errstate(divide="ignore"):
        return np.log(found * resolved)


def _tabulate(by_sites: Floats) -> pd.DataFrame:
    total = np.logaddexp.reduce(by_sites)
    return pd.DataFrame(
        {
            "count": np.arange(len(total)),
            "probability": np.exp(total),
            "log_probability": np.where(total > -math.inf, total, math.nan),
            "p_off": np.exp(by_sites[0]),
            "p_on": np.exp(by_sites[1:]).sum(axis=0),
        }
    )
