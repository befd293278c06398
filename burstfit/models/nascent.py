"""Instant bursts of nascent molecules, which mature and then decay: the model `nb` where both kinds are counted."""

import math
from functools import partial
from typing import Any

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.data.cells import Cells
from burstfit.errors import UsageError
from burstfit.kinetics.count_bounds import ORDERS, bound_from_moments
from burstfit.kinetics.grid import STEADY, Grid
from burstfit.kinetics.nascent import MAX_COUNT, MAX_PAIRS, PairGrid, pair_sums
from burstfit.kinetics.nascent_limits import fast_maturation, frozen_copies, slow_maturation
from burstfit.messages import option
from burstfit.models.base import Model, RateValues
from burstfit.models.modes import highest
from burstfit.models.moments import guess_from_moments
from burstfit.models.nulls import BestFit, Null
from burstfit.models.priors import LogNormal
from burstfit.models.quantities import (
    BURST_FREQUENCY,
    BURST_RATE,
    BURST_SIZE,
    MEAN,
    PER_LIFETIME,
    InHours,
    Parameter,
    Quantity,
)

MATURATION = Parameter(
    name="maturation",
    label="maturation rate",
    unit=PER_LIFETIME,
    meaning="how soon a nascent molecule becomes a mature one",
    in_hours=InHours("maturation_time_h", wait="maturation time"),
    prior=(2.0, 1.5),
)
CAPTURE_RATIO = Parameter(
    name="capture_ratio",
    label="capture ratio",
    unit="",
    meaning="a nascent molecule's chance of detection over a mature one's",
    prior=(1.0, 1.5),
)
NASCENT_MEAN = Quantity(name="nascent_mean", label="mean nascent count", unit=MEAN.unit)

_ONE_LAYER_PRIOR = LogNormal.default(BURST_FREQUENCY, BURST_SIZE)
_GUESSED_MATURATION = (0.3, 30.0)
"""The range of a first guess."""
_MARGIN_AGES = 96
_MOLECULES_AT_ONCE = 1_000_000


class NascentModel(Model[LogNormal]):
    """The model of `kinetics.nascent`. `counts` are the mature ones, and `log_pmf` is their distribution alone.

    `z` is (log mature mean, log φ, log nascent mean, log β) of one copy. φ = β / (a (1 + β)) is the mature count's
    squared coefficient of variation beyond Poisson, and also the two counts' covariance over the product of their
    means. The nascent count's own is β / a.
    """

    name = "nb"
    parameters = (BURST_FREQUENCY, BURST_SIZE, MATURATION, CAPTURE_RATIO)
    estimates = (*parameters, MEAN, NASCENT_MEAN)
    derived = (BURST_RATE,)
    headline = (BURST_FREQUENCY, BURST_SIZE, MATURATION)

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"nascent": True}

    def require_promoter(self, wanted: str) -> None:
        raise UsageError(f"{wanted} needs a promoter that switches, and nascent counts are solved for instant bursts.")

    @property
    def max_count(self) -> int:
        return MAX_COUNT

    def max_count_in(self, cells: Cells) -> int:
        """The largest mature count that can be solved for beside these cells' largest nascent count."""
        return self.max_count_beside(int(cells.nascent_layer.counts.max(initial=0)))

    def max_count_beside(self, nascent: int) -> int:
        """The largest mature count that can be solved for beside this nascent count; -1 if there is none."""
        return min(MAX_COUNT, MAX_PAIRS // (nascent + 1) - 1) if nascent <= MAX_COUNT else -1

    @property
    def relative_cost(self) -> float:
        return 30.0

    def log_pmf(self, x: Floats, grid: Grid) -> Floats:
        hidden = np.zeros(len(grid.sizes))
        none = np.zeros_like(grid.counts)
        pairs = PairGrid(hidden, grid.sizes, grid.starts, none, grid.counts, grid.weights, grid.rows, grid.n_rows)
        return pair_sums(x, pairs, self.copies, _MARGIN_AGES)

    def log_estimates(self, x: Floats) -> Floats:
        log_frequency, log_size, log_maturation, log_ratio = x
        log_mean = log_frequency + log_size + math.log(self.copies)
        return np.array([*x, log_mean, log_mean + log_ratio - log_maturation])

    def log_derived(self, x: Floats) -> Floats:
        return x[:1]

    def constrain(self, z: Floats) -> tuple[Floats, float]:
        log_mean, log_phi, log_nascent_mean, log_maturation = z
        log_frequency = -log_phi - np.logaddexp(0, -log_maturation)
        log_ratio = log_nascent_mean - log_mean + log_maturation
        return np.array([log_frequency, log_mean - log_frequency, log_maturation, log_ratio]), 0.0

    def guess(self, cells: Cells) -> tuple[Floats, Floats]:
        """From each layer's own mean and variance, since the nascent count's φ is 1 + β times the mature one's."""
        mature, mature_covariance = guess_from_moments(cells, _ONE_LAYER_PRIOR, self.copies)
        nascent, nascent_covariance = guess_from_moments(cells.nascent_layer, _ONE_LAYER_PRIOR, self.copies)
        maturation = np.clip(math.expm1(nascent[1] - mature[1]), *_GUESSED_MATURATION)
        variances = [*mature_covariance.diagonal(), nascent_covariance[0, 0], 1.0]
        return np.array([*mature, nascent[0], math.log(maturation)]), np.diag(variances)

    def nulls(self, fit: BestFit) -> list[Null]:
        """Maturation that is very slow or very fast, and copies that never switch. No rate is bounded in any."""
        log_means = self.log_estimates(fit.x[:, None])[[-1, -2], 0] - math.log(self.copies)
        log_shape = fit.x[0] - fit.x[2]

        def best(limit: Any, own_starts: list[float]) -> float:
            log_likelihood = partial(fit.log_likelihood, lambda copies, _: partial(limit, copies=copies))
            return highest(log_likelihood, np.array([[own, *log_means] for own in own_starts]))

        limits = (slow_maturation, [log_shape]), (fast_maturation, [log_shape]), (frozen_copies, [0.0, 3.0])
        return [Null(self.parameter_names, partial(best, *own)) for own in limits]

    def correlation(self, x: Floats, cells: Cells) -> Floats:
        """At each draw, the correlation of the two counts' residuals (count - its mean) / √exposure in these cells."""
        mature_mean, nascent_mean = np.exp(self.log_estimates(x)[-2:])
        maturation = np.exp(x[2])
        phi = maturation / (1 + maturation) / (self.copies * np.exp(x[0]))
        nascent_exposures = cells.nascent_layer.exposures
        covariance = phi * nascent_mean * mature_mean * np.sqrt(nascent_exposures * cells.exposures).mean()
        nascent_variance = nascent_mean + (1 + maturation) * phi * nascent_mean**2 * nascent_exposures.mean()
        mature_variance = mature_mean + phi * mature_mean**2 * cells.exposures.mean()
        return covariance / np.sqrt(nascent_variance * mature_variance)

    def simulate(self, rates: RateValues, sizes: Floats, times: Floats, rng: np.random.Generator) -> tuple[Ints, None]:
        return self.simulate_pairs(rates, np.zeros(len(sizes)), sizes, rng)[1], None

    def simulate_pairs(
        self, rates: RateValues, nascent_exposures: Floats, mature_exposures: Floats, rng: np.random.Generator
    ) -> tuple[Ints, Ints]:
        """Draw each cell's nascent and mature count, exactly, given its two exposures (cells,).

        Bursts that have left a molecule come at the rate a (X + Y) / D over their age. So ages are drawn at the rate
        a (X + Y), which is that of the molecules' own ages, and each is kept with the chance 1 / D.
        """
        frequency, size, maturation, ratio = (rates[name] for name in self.parameter_names)
        nascent_sizes = size * ratio * nascent_exposures
        mature_sizes = size * mature_exposures
        means = self.copies * frequency * np.array([nascent_sizes / maturation, mature_sizes])
        cells = len(mature_sizes)
        counts = np.zeros((2, cells), np.int64)
        rounds = 1 + int(means.sum() / _MOLECULES_AT_ONCE)
        for _ in range(rounds):
            is_mature, cell = np.divmod(np.repeat(np.arange(2 * cells), rng.poisson(means / rounds).ravel()), cells)
            ages = rng.exponential(1 / maturation, len(cell)) + is_mature * rng.exponential(1.0, len(cell))
            gaps = np.maximum(abs(maturation - 1) * ages, 1e-300)
            share_mature = maturation * ages * np.exp(-min(maturation, 1) * ages) * -np.expm1(-gaps) / gaps
            nascent_left = nascent_sizes[cell] * np.exp(-maturation * ages)
            left = nascent_left + mature_sizes[cell] * share_mature
            is_kept = rng.random(len(cell)) * (1 + left) < 1
            molecules = rng.geometric(1 / (1 + left[is_kept]))
            nascent = rng.binomial(molecules, (nascent_left / left)[is_kept])
            np.add.at(counts[0], cell[is_kept], nascent)
            np.add.at(counts[1], cell[is_kept], molecules - nascent)
        return counts[0], counts[1]

    def count_bound(self, rates: RateValues, tail: float, time: float = STEADY) -> int:
        """Maturation only spreads a burst out, so the factorial moments are below those of the plain model `nb`."""
        return self._nb_bound(rates[BURST_FREQUENCY.name], rates[BURST_SIZE.name], tail)

    def nascent_bound(self, rates: RateValues, tail: float) -> int:
        """As `count_bound`, for the nascent count."""
        return self._nb_bound(*self.nascent_nb(rates), tail)

    def nascent_nb(self, rates: RateValues) -> tuple[float, float]:
        """The shape per copy and the burst size of the nascent count, which is exactly negative binomial."""
        frequency, size, maturation, ratio = (rates[name] for name in self.parameter_names)
        return frequency / maturation, size * ratio

    def matched_nb(self, rates: RateValues, time: float = STEADY) -> tuple[float, float]:
        smoothing = rates[MATURATION.name] / (1 + rates[MATURATION.name])
        return rates[BURST_FREQUENCY.name] / smoothing, rates[BURST_SIZE.name] * smoothing

    def mean_count(self, rates: RateValues) -> float:
        return self.copies * rates[BURST_FREQUENCY.name] * rates[BURST_SIZE.name]

    def _nb_bound(self, shape: float, burst_size: float, tail: float) -> int:
        return bound_from_moments(np.log((self.copies * shape + (ORDERS - 1)) * burst_size).cumsum(), tail)


def with_nascent(kind: type[Model], wanted: str) -> type[Model]:
    """The model of both counts, for what the user `wanted`. Any `kind` but that of instant bursts is refused."""
    if kind.name != NascentModel.name:
        raise UsageError(
            f"{wanted} is for two counts, which are solved only for instant bursts and not for {kind.name}. "
            f"Give {option('model', NascentModel.name)}."
        )
    return NascentModel


def model_for_rates(kind: type[Model], given: RateValues) -> type[Model]:
    """`kind` itself, or the model of both counts if one of its own rates is `given` and `kind` has none so named."""
    known = {own.name for own in kind.parameters}
    for own in (MATURATION, CAPTURE_RATIO):
        if own.name in given and own.name not in known:
            return with_nascent(kind, f"The rate {own.name}")
    return kind
