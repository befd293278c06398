"""Two kinds of cell, each with its own negative binomial."""

import math
from dataclasses import replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.data.cells import Cells
from burstfit.kinetics.grid import STEADY, Grid
from burstfit.models.base import Model, RateValues
from burstfit.models.modes import highest
from burstfit.models.nb import NegativeBinomialModel
from burstfit.models.nulls import BestFit, Null, never_switching
from burstfit.models.priors import Flat, LogNormal, OrderedPair, in_order
from burstfit.models.quantities import BURST_FREQUENCY, BURST_RATE, BURST_SIZE, MEAN, InHours, Parameter, Transform
from burstfit.simd.compiler import kernel
from burstfit.simd.elementary import log_add_exp
from burstfit.simd.lanes import WIDTH, fma, load, padded, splat, store

_VALUES_AT_ONCE = 1 << 15
"""Of each kind's log probabilities, so that they stay in the processor's cache."""
_LOG_POISSON_SHAPE = 20.0
"""A negative binomial with this log shape is as good as Poisson."""
_RARER_CELLS = (
    *((0.0, share) for share in (0.02, 0.05, 0.12, 0.25, 0.45)),
    *((1 - share, 1.0) for share in (0.02, 0.1, 0.25, 0.45)),
    *((low, low + 0.3) for low in (0.15, 0.35, 0.55)),
)
"""The search for modes tries, as the rarer kind, the cells between each of these quantiles of count over size."""


def _of_kind(parameter: Parameter, kind: int) -> Parameter:
    """`burst_size` becomes `burst_size_1` for the first kind of cell."""
    name = f"{parameter.name}_{kind}"
    in_hours = InHours(f"{name}_per_h") if parameter.in_hours else None
    label = f"{parameter.label} {kind}"
    return replace(parameter, name=name, label=label, meaning="", in_hours=in_hours, other_names=())


_FIRST, _SECOND = ((_of_kind(BURST_FREQUENCY, kind), _of_kind(BURST_SIZE, kind)) for kind in (1, 2))
_FRACTION = Parameter(
    name="fraction_1", label="share 1", unit="of cells", transform=Transform.LOG_ODDS, prior=None, is_kinetic=False
)


class NbMixtureModel(Model[OrderedPair]):
    """A cell is of kind 1 with the probability `fraction_1`, and all its copies share its kind.

    In `x`, kind 1 is the one with the lower mean. `z` orders the kinds by their shares instead: where one kind would
    do, a spare kind above it and a spare kind below it are then one mode. With f the rarer kind's share, `z` has

    0. the average of the two log means, weighted by share;
    1. the commoner kind's second coordinate as a negative binomial;
    2. the rarer kind's log mean less the commoner's;
    3. the rarer kind's second coordinate;
    4. log(-log(1 - 2f)), which leaves no long tail where the shares are even.
    """

    name = "nb-mixture"
    parameters = (*_FIRST, *_SECOND, _FRACTION)
    estimates = (*_FIRST, _of_kind(MEAN, 1), *_SECOND, _of_kind(MEAN, 2), _FRACTION, MEAN)
    derived = (BURST_RATE,)
    has_flat_prior = True
    multimodal = True
    headline = (MEAN, _of_kind(MEAN, 1), _of_kind(MEAN, 2), _FRACTION)
    interpretation = "A fraction {fraction_1} of the cells have the mean {mean_1}, and the rest {mean_2}."

    @classmethod
    def default_prior(cls, copies: int = 1) -> LogNormal:
        """That of one kind. Both kinds have the same."""
        return NegativeBinomialModel.default_prior(copies)

    @classmethod
    def with_prior(cls, prior: LogNormal | Flat, copies: int = 1, backend: str = "numba") -> Self:
        return cls(OrderedPair(prior), copies, backend)

    @cached_property
    def component(self) -> NegativeBinomialModel:
        """The model of one kind of cell."""
        return NegativeBinomialModel(self.prior.component, self.copies, self.backend)

    @property
    def nested(self) -> Model:
        """A rate of one of two kinds means nothing unless there are two."""
        return self.component

    @property
    def relative_cost(self) -> float:
        return 15.0

    def log_pmf(self, x: Floats, grid: Grid) -> Floats:
        draws = x.shape[1]
        x = padded(x)
        # The kinds mix inside the logarithm, so each entry's probability is needed by itself.
        entries = len(grid.counts)
        by_entry = grid._replace(weights=np.ones(entries), rows=np.arange(entries), n_rows=entries)
        step = max(_VALUES_AT_ONCE // entries // WIDTH, 1) * WIDTH
        out = np.zeros((grid.n_rows, x.shape[1]))
        for start in range(0, draws, step):
            first = self.component.log_pmf(x[0:2, start : start + step], by_entry)
            second = self.component.log_pmf(x[2:4, start : start + step], by_entry)
            _add_mixed(first, second, x[4], grid.weights, grid.rows, out, start)
        return out[:, :draws]

    def log_estimates(self, x: Floats) -> Floats:
        first = self.component.log_estimates(x[0:2])
        second = self.component.log_estimates(x[2:4])
        log_odds = x[4]
        log_share = -np.logaddexp(0, -log_odds)
        log_mean = log_share + np.logaddexp(first[2], second[2] - log_odds)
        return np.vstack([first, second, log_share, log_mean])

    def log_derived(self, x: Floats) -> Floats:
        """The burst rate of the average cell: the two kinds' frequencies, weighted by their shares."""
        log_first_kon, _, log_second_kon, _, log_odds = x
        return np.array([np.logaddexp(log_first_kon + log_odds, log_second_kon) - np.logaddexp(log_odds, 0)])

    def constrain(self, z: Floats) -> tuple[Floats, Floats]:
        average_log_mean, commoner_spread, gap, rarer_spread, log_hazard = z
        hazard = np.exp(log_hazard.clip(-600, 600))
        share = -np.expm1(-hazard) / 2
        log_share = np.log(share)
        log_rest = np.log1p(-share)
        commoner_log_mean = average_log_mean - gap * share
        rarer, rarer_jacobian = self.component.constrain(np.array([commoner_log_mean + gap, rarer_spread]))
        commoner, commoner_jacobian = self.component.constrain(np.array([commoner_log_mean, commoner_spread]))
        share_jacobian = log_hazard - hazard - math.log(2) - log_share - log_rest
        x = in_order(np.vstack([rarer, commoner, log_share - log_rest]))
        return x, share_jacobian + rarer_jacobian + commoner_jacobian

    def guess(self, cells: Cells) -> tuple[Floats, Floats]:
        """A guess for each of several ways to divide the cells in two."""
        order = np.argsort((cells.counts + 0.1) / cells.exposures)
        whole = self.component.guess(cells)[0]

        def guess_kind(members: Ints) -> Floats:
            return self.component.guess(cells.subset(members))[0] if len(members) else whole

        centres = [[*whole, 0.0, whole[1] + 1, -1.0]]  # two kinds with one mean, of which the rarer varies more
        for low, high in _RARER_CELLS:
            span = slice(math.floor(low * len(cells)), math.ceil(high * len(cells)))
            rarer = guess_kind(order[span])
            is_a_tail = low == 0 or high == 1
            commoner = guess_kind(np.delete(order, span)) if is_a_tail else whole
            gap = rarer[0] - commoner[0]
            share = high - low
            centres.append([commoner[0] + share * gap, commoner[1], gap, rarer[1], math.log(-math.log1p(-2 * share))])
        return np.array(centres), np.tile(np.eye(5), (len(centres), 1, 1))

    def nulls(self, fit: BestFit) -> list[Null]:
        """Copies that are each ON or OFF for good; and for each kind, a mixture in which that kind is Poisson."""
        names = self.parameter_names
        return [
            never_switching(names, fit, self.copies),
            Null(names[0:2], partial(self._best_with_poisson_kind, fit, 0)),
            Null(names[2:4], partial(self._best_with_poisson_kind, fit, 2)),
        ]

    def _best_with_poisson_kind(self, fit: BestFit, shape_row: int) -> float:
        """The highest log-likelihood near the fit's, where the kind whose log shape is in `shape_row` is Poisson."""

        def log_likelihood(free: Floats) -> Floats:
            """`free` is `x` with the kind's log mean in place of its two rows."""
            x = np.insert(free, shape_row, _LOG_POISSON_SHAPE, axis=0)
            x[shape_row + 1] -= _LOG_POISSON_SHAPE
            return fit.log_likelihood(self.solver, x)

        start = np.delete(fit.x, shape_row)
        start[shape_row] += fit.x[shape_row]
        return highest(log_likelihood, start[None])

    def simulate(self, rates: RateValues, sizes: Floats, times: Floats, rng: np.random.Generator) -> tuple[Ints, None]:
        first, second = (self.component.simulate(kind, sizes, times, rng)[0] for kind in _kinds(rates))
        return np.where(rng.random(len(sizes)) < rates[_FRACTION.name], first, second), None

    def count_bound(self, rates: RateValues, tail: float, time: float = STEADY) -> int:
        return max(self.component.count_bound(kind, tail) for kind in _kinds(rates))

    def matched_nb(self, rates: RateValues, time: float = STEADY) -> tuple[float, float]:
        """The variance beyond Poisson is that within each kind, mean × burst size, and that between their means."""
        shares = np.array([rates[_FRACTION.name], 1 - rates[_FRACTION.name]])
        means = np.array([self.component.mean_count(kind) for kind in _kinds(rates)])
        burst_sizes = np.array([kind[BURST_SIZE.name] for kind in _kinds(rates)])
        mean = shares @ means
        burst_size = shares @ (means * burst_sizes + (means - mean) ** 2) / mean
        return float(mean / burst_size / self.copies), float(burst_size)

    def mean_count(self, rates: RateValues) -> float:
        shape, burst_size = self.matched_nb(rates)
        return self.copies * shape * burst_size

    def as_fitted(self, rates: RateValues) -> RateValues:
        """Kind 1 is the one with the lower mean."""
        first, second = map(self.component.mean_count, _kinds(rates))
        if first <= second:
            return rates
        swapped = zip((*_FIRST, *_SECOND), (*_SECOND, *_FIRST), strict=True)
        return {own.name: rates[other.name] for own, other in swapped} | {_FRACTION.name: 1 - rates[_FRACTION.name]}


def _kinds(rates: RateValues) -> list[RateValues]:
    """Each kind's rates, as those of a negative binomial."""
    return [
        {BURST_FREQUENCY.name: rates[kon.name], BURST_SIZE.name: rates[size.name]} for kon, size in (_FIRST, _SECOND)
    ]


@kernel
def _add_mixed(
    first: Floats, second: Floats, log_odds: Floats, weights: Floats, rows: Ints, out: Floats, start: int
) -> None:
    """Add each entry's weighted log(f P₁ + (1 - f) P₂) to its row of `out`, where `log_odds` is that of f.

    `first` and `second` are log P₁ and log P₂, (entries, some draws), for the draws from `start` on.
    """
    for column in range(0, first.shape[1], WIDTH):
        lead = load(log_odds, 0, start + column)
        log_total = log_add_exp(lead, splat(0.0))
        for entry in range(len(rows)):
            mixed = log_add_exp(load(first, entry, column) + lead, load(second, entry, column)) - log_total
            so_far = load(out, rows[entry], start + column)
            store(out, rows[entry], start + column, fma(mixed, weights[entry], so_far))
