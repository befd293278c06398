"""Two kinds of cell, each with its own negative binomial."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from burstfit.arrays import Floats, Ints
from burstfit.data.cells import Cells
from burstfit.kinetics.grid import Grid
from burstfit.likelihood.size_nodes import size_grid
from burstfit.models.base import Model
from burstfit.models.modes import find_modes
from burstfit.models.nb import NegativeBinomial
from burstfit.models.priors import Flat, LogNormal, OrderedPair, in_order
from burstfit.simd.compiler import kernel
from burstfit.simd.elementary import log_add_exp
from burstfit.simd.lanes import WIDTH, fma, load, padded, splat, store

_VALUES_AT_ONCE = 1 << 15
_SEARCH_RESOLUTION = 8
# The rarer kind is first tried as the cells between these quantiles of count over size.
_RARER_CELLS = (
    *((0.0, share) for share in (0.02, 0.05, 0.12, 0.25, 0.45)),
    *((1 - share, 1.0) for share in (0.02, 0.1, 0.25, 0.45)),
    *((low, low + 0.3) for low in (0.15, 0.35, 0.55)),
)


class NbMixture(Model[OrderedPair]):
    """A cell's copies share its kind. In `x` the lower mean comes first, and the last row is the log odds of that kind.

    `z` orders the kinds by share instead. Where one kind would do, the two cases of a spare kind above and below it
    are then one mode. Its rows are the share-weighted average of the log means; the commoner kind's second coordinate
    as a negative binomial; the rarer's log mean less the commoner's; its second coordinate; and log(-log(1 - 2f))
    of its share f, which leaves no long tail where the shares are even.
    """

    name = "nb-mixture"
    parameters = ("burst_frequency_1", "burst_size_1", "burst_frequency_2", "burst_size_2", "fraction_1")
    estimates = (*parameters[:2], "mean_1", *parameters[2:4], "mean_2", "fraction_1", "mean")
    multimodal = True

    @classmethod
    def default_prior(cls) -> LogNormal:
        return NegativeBinomial.default_prior()

    @classmethod
    def with_prior(cls, prior: LogNormal | Flat, copies: int = 1, backend: str = "numba") -> Self:
        return cls(OrderedPair(prior), copies, backend)

    @cached_property
    def component(self) -> NegativeBinomial:
        return NegativeBinomial(self.prior.component, self.copies, self.backend)

    @property
    def relative_cost(self) -> float:
        return 15.0

    def x_from(self, estimates: Mapping[str, ArrayLike]) -> Floats:
        x = super().x_from(estimates)
        x[4] -= np.log(np.maximum(-np.expm1(x[4]), 1e-8))  # in single precision a share may have rounded to 1
        return x

    def log_pmf(self, x: Floats, grid: Grid) -> Floats:
        entries, draws, x = len(grid.counts), x.shape[1], padded(x)
        each = grid._replace(weights=np.ones(entries), rows=np.arange(entries), n_rows=entries)
        out, step = np.zeros((grid.n_rows, x.shape[1])), max(_VALUES_AT_ONCE // entries // WIDTH, 1) * WIDTH
        for start in range(0, draws, step):
            first, second = (self.component.log_pmf(x[row : row + 2, start : start + step], each) for row in (0, 2))
            _add_mixed(first, second, x[4], grid.weights, grid.rows, out, start)
        return out[:, :draws]

    def log_estimates(self, x: Floats) -> Floats:
        first, second = self.component.log_estimates(x[:2]), self.component.log_estimates(x[2:4])
        log_share = -np.logaddexp(0, -x[4])
        return np.vstack([first, second, log_share, log_share + np.logaddexp(first[2], second[2] - x[4])])

    def constrain(self, z: Floats) -> tuple[Floats, Floats]:
        hazard = np.exp(z[4].clip(-600, 600))
        share = -np.expm1(-hazard) / 2
        log_share, log_rest, log_mean = np.log(share), np.log1p(-share), z[0] - z[2] * share
        rarer, rarer_jacobian = self.component.constrain(np.array([log_mean + z[2], z[3]]))
        commoner, commoner_jacobian = self.component.constrain(np.array([log_mean, z[1]]))
        log_jacobian = z[4] - hazard - math.log(2) - log_share - log_rest + rarer_jacobian + commoner_jacobian
        return in_order(np.vstack([rarer, commoner, log_share - log_rest])), log_jacobian

    def guess(self, cells: Cells) -> tuple[Floats, Floats]:
        grid = size_grid(cells, _SEARCH_RESOLUTION)

        def log_density(z: Floats) -> Floats:
            x, log_jacobian = self.constrain(z)
            return self.log_pmf(x, grid)[0] + self.prior.log_density(x) + log_jacobian

        centres, covariances = find_modes(log_density, self.starts(cells))
        return centres, covariances * 1.5

    def starts(self, cells: Cells) -> Floats:
        """Points (n, 5) in `z`, for several ways to divide the cells in two."""
        number = len(cells.counts)
        order, whole = np.argsort((cells.counts + 0.1) / cells.sizes), self.component.guess(cells)[0]

        def kind(members: Ints) -> Floats:
            return self.component.guess(cells.subset(members))[0] if len(members) else whole

        points = [[*whole, 0.0, whole[1] + 1, -1.0]]
        for low, high in _RARER_CELLS:
            span = slice(math.floor(low * number), math.ceil(high * number))
            rarer, commoner = kind(order[span]), kind(np.delete(order, span)) if low * (1 - high) == 0 else whole
            gap, share = rarer[0] - commoner[0], high - low
            points.append([commoner[0] + share * gap, commoner[1], gap, rarer[1], math.log(-math.log1p(-2 * share))])
        return np.array(points)


@kernel
def _add_mixed(
    first: Floats, second: Floats, log_odds: Floats, weights: Floats, rows: Ints, out: Floats, start: int
) -> None:
    """`first` and `second` are each kind's log probabilities (entries, draws), for the draws from `start` on."""
    for column in range(0, first.shape[1], WIDTH):
        lead = load(log_odds, 0, start + column)
        log_total = log_add_exp(lead, splat(0.0))
        for entry in range(len(rows)):
            mixed = log_add_exp(load(first, entry, column) + lead, load(second, entry, column)) - log_total
            store(out, rows[entry], start + column, fma(mixed, weights[entry], load(out, rows[entry], start + column)))
