"""The commonest `Likelihood`, in a form that lives inside a kernel.

It is that of a snapshot, in which all cells have the same gene copies and no site calls, under a model that has a
`CompiledModel`. It calls the same kernels in the same order as `Likelihood`, and so gives the same bits.
"""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.data.cells import NO_SITE_CALL, Apportioning
from burstfit.kinetics.grid import STEADY, Grid
from burstfit.kinetics.telegraph.frozen import FrozenCopies
from burstfit.likelihood.apportioning import apportioned
from burstfit.likelihood.gene import Likelihood, sufficient_resolution
from burstfit.likelihood.outliers import (
    Outliers,
    log_wide_counts,
    mixed_with_outliers,
    mixture_total,
    outlier_posterior,
)
from burstfit.likelihood.overcounting import Overcounting, overcounted_sums, overcounting
from burstfit.likelihood.panels import Panels, describe_panels
from burstfit.likelihood.size_nodes import FINEST_SINGLE_PANEL, grid_on_panels
from burstfit.models.base import CompiledModel
from burstfit.simd.shared import shared, shared_class

_MOST_CELLS = 10_000
"""With more, a gene's time goes to passes over its cells and not to the interpreter."""
# Compiled code has no None. These stand for it.
_NO_APPORTIONING = Apportioning(1.0, np.zeros((0, 0)), np.zeros(0), 1.0)
_NO_OUTLIERS = Outliers(np.zeros(0, np.int64), np.zeros(0), np.zeros(0), np.zeros(0), np.zeros(0, np.int64))


class Snapshot(NamedTuple):
    """What a kernel is told of one gene's cells. The fields are those of its `Likelihood`."""

    counts: Ints
    exposures: Floats
    log_exposures: Floats
    rows: Ints
    resolution: int
    technical_fano: float
    apportioning: Apportioning
    """Empty where there is none, as is `outliers`."""
    outliers: Outliers
    guess: tuple[Floats, Floats]


def snapshot_of(likelihood: Likelihood) -> Snapshot | None:
    """The cells of a likelihood that has not been refined yet, or None if a `CompiledLikelihood` does not suit them."""
    cells = likelihood.cells
    is_snapshot = cells.times is None and cells.sites is None and cells.copies is None
    if not is_snapshot or len(cells) > _MOST_CELLS or likelihood.resolution >= FINEST_SINGLE_PANEL:
        return None
    exposures = cells.exposures.copy()  # A read-only array is another type, for which all would be compiled again.
    return Snapshot(
        cells.counts,
        exposures,
        np.log(exposures),
        likelihood.requests.rows,
        likelihood.resolution,
        cells.measurement.technical_fano,
        cells.measurement.apportioning or _NO_APPORTIONING,
        likelihood.outliers or _NO_OUTLIERS,
        likelihood.guess(),
    )


class _Molecules(Protocol):
    """A distribution of the molecules in a cell."""

    def log_pmf(self, x: Floats, grid: Grid) -> Floats: ...


@shared_class
@dataclass
class _Measured:
    """A `MeasuredGrid`, whose `overcounting` is empty where there is none."""

    grid: Grid
    overcounting: Overcounting


@shared_class
@dataclass
class CompiledLikelihood:
    """A sampler's `Target`. `compiled_likelihood` makes one. All draws must fill their lanes."""

    model: CompiledModel
    cells: Snapshot
    outliers: Outliers
    """Those of `cells`. Compiled code counts a reference to each of a record's arrays whenever it reads that record."""
    resolution: int
    needs_more_panels: bool
    """Whether one panel of size nodes has proved too coarse. The gene must then be fitted by its `Likelihood`."""
    resolution_is_a_guess: bool
    panels: Panels
    present: _Measured
    """The request for the log-likelihood at `resolution`."""
    latest: _Measured
    """That at `latest_resolution`, which was last asked for by `refine` and is likely to be asked for again."""
    latest_resolution: int

    def guess(self) -> tuple[Floats, Floats]:
        return self.cells.guess

    def constrain(self, z: Floats) -> tuple[Floats, Floats]:
        return self.model.constrain(z)

    def log_likelihood(self, x: Floats) -> Floats:
        if self.needs_more_panels:
            return np.full(x.shape[1], -np.inf)  # at which the sampler gives up
        return _total(self.model, x, self.present, self.outliers)

    def frozen_log_likelihood(self, x: Floats) -> Floats:
        """As `BestFit.frozen_log_likelihood`."""
        return _total(FrozenCopies(self.model.copies), x, self.present, self.outliers)

    def log_likelihood_at(self, x: Floats, resolution: int) -> Floats:
        if resolution > FINEST_SINGLE_PANEL:
            self.needs_more_panels = True
        if self.needs_more_panels:
            return np.zeros(x.shape[1])  # which ends the search for a resolution
        return _total(self.model, x, self._request(resolution), self.outliers)

    def refine(self, x: Floats) -> bool:
        if len(self.present.grid.sizes) == 1 or self.needs_more_panels:
            return False
        resolution = sufficient_resolution(self, x, self.resolution, self.resolution_is_a_guess)
        self.resolution_is_a_guess = False
        if resolution == self.resolution or self.needs_more_panels:
            return self.needs_more_panels
        self.present = self._request(resolution)
        self.resolution = resolution
        return True

    def outliers_found(self, x: Floats) -> tuple[float, float]:
        """The outliers' share and their expected number, from a few dozen equally weighted posterior draws."""
        if not len(self.outliers.shares):
            return 0.0, 0.0
        share, expected, _ = outlier_posterior(self.outliers, _sums(self.model, x, self.present)[1:])
        return share, expected

    def measured_log_pmf(self, x: Floats, grid: Grid, outlier_share: float) -> Floats:
        """As the function of that name in `likelihood.measured`."""
        log_pmf = _sums(self.model, x, _measured(grid, self.cells))
        return mixed_with_outliers(log_pmf, log_wide_counts(grid.counts), outlier_share) if outlier_share else log_pmf

    def _request(self, resolution: int) -> _Measured:
        if resolution == self.resolution:
            return self.present
        if resolution != self.latest_resolution:
            self.latest = _new_request(self.cells, self.panels, resolution)
            self.latest_resolution = resolution
        return self.latest


@shared
def compiled_likelihood(model: CompiledModel, cells: Snapshot) -> CompiledLikelihood:
    """The likelihood of these cells under this model."""
    no_sites = np.full(len(cells.counts), NO_SITE_CALL)
    one_panel = np.zeros(len(cells.counts), np.int64)
    panels = describe_panels(cells.counts, no_sites, cells.rows, one_panel, cells.log_exposures, np.full(1, STEADY))
    resolution = cells.resolution
    request = _new_request(cells, panels, resolution)
    return CompiledLikelihood(
        model, cells, cells.outliers, resolution, False, resolution > 0, panels, request, request, resolution
    )


@shared
def _new_request(cells: Snapshot, panels: Panels, resolution: int) -> _Measured:
    n_rows = 1 + len(cells.outliers.suspects)
    return _measured(grid_on_panels(panels, resolution, len(cells.counts), n_rows, cells.apportioning.power), cells)


@shared
def _measured(grid: Grid, cells: Snapshot) -> _Measured:
    """As `MeasuredGrid.of`."""
    if len(cells.apportioning.blanks):
        extended, shared_out = apportioned(grid, cells.apportioning)
        return _Measured(extended, shared_out)
    if cells.technical_fano:
        return _Measured(grid, overcounting(grid, cells.technical_fano))
    no_rows = grid.rows[:0]
    return _Measured(grid, Overcounting(grid, no_rows, no_rows, no_rows, grid.weights[:0], grid.weights[:0]))


@shared
def _sums(molecules: _Molecules, x: Floats, request: _Measured) -> Floats:
    """As `MeasuredGrid.sums`. With no overcounting, the grid of molecules is that of counts."""
    answer = molecules.log_pmf(x, request.overcounting.molecules)
    return overcounted_sums(answer, request.grid, request.overcounting) if len(request.overcounting.fewest) else answer


@shared
def _total(molecules: _Molecules, x: Floats, request: _Measured, outliers: Outliers) -> Floats:
    """The log-likelihood of all the cells, (draws,)."""
    sums = _sums(molecules, x, request)
    if not len(outliers.shares):
        return sums[0]
    return mixture_total(sums, outliers.log_wide, outliers.shares, outliers.log_constants)
