"""The likelihood of a gene's nascent and mature counts together."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from burstfit.arrays import Floats
from burstfit.data.cells import Cells
from burstfit.kinetics.nascent import PairGrid, pair_sums
from burstfit.likelihood.gene import Likelihood, OutliersFound
from burstfit.likelihood.outliers import (
    Outliers,
    find_suspects,
    log_wide_pmf,
    mixture_total,
    outlier_posterior,
    with_outliers,
)
from burstfit.likelihood.pair_nodes import EXACT, pair_grid
from burstfit.models.base import Model
from burstfit.models.modes import find_modes
from burstfit.models.nascent import NascentModel
from burstfit.simd.lanes import WIDTH, padded

TOLERANCE = 0.04
"""The largest error in the total log-likelihood that `refine` accepts of the size nodes, and again of the ages."""
_WELL_WITHIN = 0.6
"""Once it must refine, it goes on to this share of the tolerance, since the caller then evaluates all draws again."""
_AGES = (12, 16, 20, 24, 32, 48, 64, 96, 128, 192)
_AGES_AHEAD = 3
"""An error is estimated from the number of ages that is this many places on."""
_MODE_WIDENING = 1.5


def likelihood_of(model: Model, cells: Cells) -> Likelihood:
    """The likelihood of all that the model explains: one count in each cell, or two."""
    return PairLikelihood(model, cells) if isinstance(model, NascentModel) else Likelihood(model, cells)


class PairLikelihood(Likelihood):
    """A `Likelihood` of both counts, each at its own exposure. An outlier draws both from the wide distribution.

    It starts with few size nodes and few ages, and `refine` adds to either.
    """

    model: NascentModel

    def __init__(self, model: NascentModel, cells: Cells) -> None:
        super().__init__(model, cells)
        self.resolution = 0
        """A place in `pair_nodes.RESOLUTIONS`."""
        self._age_step = 0
        self._pair_rows = np.zeros(len(cells), np.int64)
        self._pair_grids: dict[int, PairGrid] = {}
        if self.outliers is not None:
            self.outliers = _in_either_layer(cells, self.outliers, find_suspects(cells.nascent_layer, model.copies))
            self._pair_rows[self.outliers.suspects] = 1 + np.arange(len(self.outliers.suspects))

    @property
    def ages(self) -> int:
        """How many ages of bursts stand for all."""
        return _AGES[self._age_step]

    def guess(self) -> tuple[Floats, Floats]:
        """The modes that the model's guesses lead to. Finding them costs less than the sampler's first rounds would."""

        def log_posterior(z: Floats) -> Floats:
            x, log_prior = self.constrain(z)
            return self.log_likelihood(x) + log_prior

        centres, covariances = find_modes(log_posterior, np.atleast_2d(super().guess()[0]))
        return centres, covariances * _MODE_WIDENING

    def log_likelihood(self, x: Floats) -> Floats:
        return self._at(x, self.resolution, self.ages)

    def log_likelihood_under(self, solver: Callable[[int, None], Any], x: Floats) -> Floats:
        """As `log_likelihood`, where `solver` gives another joint distribution, which answers a `PairGrid`."""
        sums = solver(self.model.copies, None)(x, self._pair_grid(self.resolution))
        return self._with_outliers(sums)

    def outliers_found(self, x: Floats) -> OutliersFound:
        if self.outliers is None:
            return super().outliers_found(x)
        suspects = self.outliers.suspects
        log_pmf = self._of_each(x[:, : 2 * WIDTH], self.cells.subset(suspects))
        share, expected, probabilities = outlier_posterior(self.outliers, np.ascontiguousarray(log_pmf))
        measurement = self.cells.measurement._replace(outlier_share=share)
        return OutliersFound(expected, suspects[probabilities > 0.5], measurement)

    def pointwise(self, x: Floats, cells: Cells | None = None) -> Floats:
        cells = self.cells if cells is None else cells
        share = self.outliers_found(x).measurement.outlier_share
        return with_outliers(self._of_each(x, cells), _log_wide(cells), share)

    def node_errors(self, x: Floats) -> Floats:
        return self._at(x, EXACT, self.ages) - self.log_likelihood(x)

    def refine(self, x: Floats) -> bool:
        """Add ages, and then size nodes, until the log-likelihood is right at the first vector of the draws `x`."""
        x = x[:, :WIDTH]
        before = self._age_step, self.resolution
        present = self.log_likelihood(x)
        allowed = TOLERANCE
        while self._age_step + 1 < len(_AGES):
            more_ages = _AGES[min(self._age_step + _AGES_AHEAD, len(_AGES) - 1)]
            if _agree(present, self._at(x, self.resolution, more_ages), allowed):
                break
            self._age_step += 1
            present = self.log_likelihood(x)
            allowed = _WELL_WITHIN * TOLERANCE
        if self.resolution < EXACT:
            exact = self._at(x, EXACT, self.ages)
            allowed = TOLERANCE
            while self.resolution < EXACT and not _agree(present, exact, allowed):
                self.resolution += 1
                present = self.log_likelihood(x)
                allowed = _WELL_WITHIN * TOLERANCE
        return (self._age_step, self.resolution) != before

    def _at(self, x: Floats, resolution: int, ages: int) -> Floats:
        return self._with_outliers(pair_sums(x, self._pair_grid(resolution), self.model.copies, ages))

    def _with_outliers(self, sums: Floats) -> Floats:
        """The log-likelihood, from a grid's sums: those of the usual cells, and then of each suspect."""
        outliers = self.outliers
        if outliers is None:
            return sums[0]
        return mixture_total(padded(sums), outliers.log_wide, outliers.shares, outliers.log_constants)[: sums.shape[1]]

    def _of_each(self, x: Floats, cells: Cells) -> Floats:
        """log P of each of these cells at its own exposures, (cells, draws)."""
        if not len(cells):
            return np.empty((0, x.shape[1]))
        return pair_sums(x, pair_grid(cells, np.arange(len(cells)), EXACT), self.model.copies, self.ages)

    def _pair_grid(self, resolution: int) -> PairGrid:
        if resolution not in self._pair_grids:
            self._pair_grids[resolution] = pair_grid(self.cells, self._pair_rows, resolution)
        return self._pair_grids[resolution]


def _agree(first: Floats, second: Floats, allowed: float) -> bool:
    """Whether two sets of log-likelihoods are this close. A draw that is impossible in both is no difference."""
    return bool(np.abs(np.fmax(first, -1e300) - np.fmax(second, -1e300)).max() <= allowed)


def _log_wide(cells: Cells) -> Floats:
    """log f of each cell's two counts, which are independent in an outlier."""
    return log_wide_pmf(cells.counts, None, 1) + log_wide_pmf(cells.nascent_layer.counts, None, 1)


def _in_either_layer(cells: Cells, mature: Outliers, nascent: Outliers) -> Outliers:
    """The suspects of both layers. For other cells ε f is left out, since with two counts it is far below P."""
    suspects = np.union1d(mature.suspects, nascent.suspects)
    log_constants = (len(cells) - len(suspects)) * np.log1p(-mature.shares) - math.log(len(mature.shares))
    likely = np.union1d(mature.likely, nascent.likely)
    return Outliers(suspects, _log_wide(cells.subset(suspects)), mature.shares, log_constants, likely)
