"""A model joined to one gene's cells, which is what the samplers take."""

import math
from functools import cached_property, partial
from typing import NamedTuple, Protocol

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.data.cells import Cells, Measurement
from burstfit.kinetics.grid import Grid
from burstfit.likelihood.measured import MeasuredGrid
from burstfit.likelihood.outliers import (
    log_wide_pmf,
    mixture_total,
    outlier_posterior,
    with_outliers,
)
from burstfit.likelihood.requests import Requests
from burstfit.likelihood.size_nodes import finer, likely_resolution
from burstfit.likelihood.tails import with_needed_tails
from burstfit.models.base import Model
from burstfit.models.modes import find_modes
from burstfit.models.nulls import Solver
from burstfit.simd.compiler import kernel
from burstfit.simd.lanes import padded
from burstfit.simd.shared import shared

TOLERANCE = 0.007
"""The largest estimated error in the total log-likelihood that `refine` accepts."""
_WELL_WITHIN_TOLERANCE = 0.7 * TOLERANCE
"""What a new resolution must reach, since each refinement makes the caller evaluate all its draws again."""
_FAR_OFF = 6 * TOLERANCE
"""An error that the next resolution would not mend."""
_FINEST = 44
"""The highest resolution of the size nodes."""
_SEARCH_RESOLUTION = 8
"""For the search for modes, which has no posterior yet to check a coarser one on."""
_OUTLIER_DRAWS = 64
_FIRST_REACH = (5, 300)
"""`Likelihood.reach` starts at this many times the largest count, and this many more."""
_REACH_STEP = 3
_MODE_WIDENING = 1.5
"""The factor on a mode's covariance, since Laplace's approximation is often too narrow."""


class OutliersFound(NamedTuple):
    """What a posterior says of a gene's outlying cells."""

    expected: float
    """Their expected number."""
    cells: Ints
    """The positions of the cells that are more probably outliers than not."""
    measurement: Measurement
    """The cells' own, with the posterior mean of the outliers' share in place of its upper bound."""


class Likelihood:
    """The likelihood of one gene's counts under a model, with the model's prior: a sampler's `Target`.

    A count's probability is built in one order. The model gives the distribution of molecules at the cell's exposure;
    then come any overcounting, and any outliers, as `Cells.measurement` says.

    The distribution is solved at a few size nodes and interpolated to each cell's own exposure. The nodes start few,
    and a sampler calls `refine` once it knows where the posterior lies. Tails start short in the same way, since
    samplers and searches propose many rates whose counts would reach far past any that were seen.

    Example:
        likelihood = Likelihood(make_model("telegraph"), Cells(counts=counts, sizes=sizes))
        likelihood.log_likelihood(np.log([[0.5], [10.0], [20.0]]))  # at this kon, burst size and koff
    """

    def __init__(self, model: Model, cells: Cells, requests: Requests | None = None) -> None:
        """`requests` may be those of another model's likelihood. They save time if they are for the same cells."""
        self.model = model
        self.cells = cells
        self._shorter_reaches: list[int] = []
        """The earlier values of `reach`, which still serve most draws."""
        self.resolution = likely_resolution(cells)
        """How fine the size nodes are, from 0."""
        self._resolution_is_a_guess = self.resolution > 0
        self.reach = _FIRST_REACH[0] * cells.totals.largest + _FIRST_REACH[1]
        """The count to which the model's tail is followed, if its solver takes time in proportion to that."""
        if requests is None or requests.cells is not cells or requests.copies != model.copies:
            requests = Requests(cells, model.copies)
        self.requests = requests
        self.outliers = requests.outliers
        """None where the measurement allows for none."""

    @property
    def measured(self) -> MeasuredGrid:
        """The request for the log-likelihood at the present resolution: row 0, and a row for each suspected outlier.

        There is a single one only where all cells have the same number of copies.
        """
        (measured,) = self.requests.for_total(self.resolution).grids.values()
        return measured

    @property
    def grid(self) -> Grid:
        """The grid of `measured`."""
        return self.measured.grid

    @cached_property
    def usual_cells(self) -> Cells:
        """The cells without any that look like outliers before the model is fitted."""
        if self.outliers is None or not len(self.outliers.likely):
            return self.cells
        return self.cells.without(self.outliers.likely)

    def guess(self) -> tuple[Floats, Floats]:
        """Rough means and covariances of the posterior in `z`: the model's guesses, or the modes that they lead to."""
        centres, covariances = self.model.guess(self.cells)
        if self.usual_cells is not self.cells and not self.model.guess_allows_outliers:
            # There may be a mode in which those cells are bursts, and another in which they are outliers.
            other_centres, other_covariances = self.model.guess(self.usual_cells)
            dimensions = centres.shape[-1]
            centres = np.vstack([centres, other_centres])
            covariances = np.array([covariances, other_covariances]).reshape(-1, dimensions, dimensions)
        if not self.model.multimodal:
            return centres, covariances

        def log_posterior(z: Floats) -> Floats:
            x, log_jacobian = self.model.constrain(z)
            log_likelihood = self._total(self.model.solver, x, _SEARCH_RESOLUTION)
            return log_likelihood + self.model.prior.log_density(x) + log_jacobian

        centres, covariances = find_modes(log_posterior, centres)
        return centres, covariances * _MODE_WIDENING

    def constrain(self, z: Floats) -> tuple[Floats, Floats]:
        """The model's `x` at draws of `z`, and the log prior density of each draw in `z`, Jacobian included."""
        x, log_jacobian = self.model.constrain(z)
        return x, self.model.prior.log_density(x) + log_jacobian

    def log_likelihood(self, x: Floats) -> Floats:
        """The log-likelihood of all the cells, (draws,), at `x` (parameters, draws)."""
        return self._total(self.model.solver, x, self.resolution)

    def log_likelihood_at(self, x: Floats, resolution: int) -> Floats:
        """As `log_likelihood`, with the size nodes of another resolution."""
        return self._total(self.model.solver, x, resolution)

    def log_likelihood_under(self, solver: Solver, x: Floats) -> Floats:
        """As `log_likelihood`, where molecules have another distribution, whose parameters are `x`."""
        return self._total(solver, x, self.resolution)

    def outliers_found(self, x: Floats) -> OutliersFound:
        """From equally weighted posterior draws `x`, of which a few dozen, evenly spaced, are used."""
        if self.outliers is None:
            return OutliersFound(0.0, np.zeros(0, np.int64), self.cells.measurement)
        x = np.ascontiguousarray(x[:, :: math.ceil(x.shape[1] / _OUTLIER_DRAWS)])
        log_pmf = self.requests.for_total(self.resolution).sums(self.model.solver, x, self.reach)[1:]
        share, expected, probabilities = outlier_posterior(self.outliers, np.ascontiguousarray(log_pmf))
        measurement = self.cells.measurement._replace(outlier_share=share)
        return OutliersFound(expected, self.outliers.suspects[probabilities > 0.5], measurement)

    def pointwise(self, x: Floats, cells: Cells | None = None) -> Floats:
        """Each cell's log-likelihood, (cells, draws), at equally weighted posterior draws `x`.

        It uses finer size nodes, since errors cancel only in a total, and the outliers' share that these draws show.
        `cells` may be some of the gene's; by default they are all.
        """
        cells = self.cells if cells is None else cells
        requests = self.requests if cells is self.cells else Requests(cells, self.model.copies)
        solve = partial(requests.for_each_cell(finer(self.resolution)).sums, self.model.solver)
        log_pmf = with_needed_tails(solve, x, [*self._shorter_reaches, self.reach], TOLERANCE)
        share = self.outliers_found(x).measurement.outlier_share
        if not share:
            return log_pmf
        copies = cells.copies_or(self.model.copies)
        return with_outliers(log_pmf, log_wide_pmf(cells.counts, cells.sites, copies), share)

    def node_errors(self, x: Floats) -> Floats:
        """By how much finer size nodes would move the log-likelihood, at each draw of `x`."""
        return self._total(self.model.solver, x, finer(self.resolution)) - self.log_likelihood(x)

    def refine(self, x: Floats) -> bool:
        """Lengthen tails and add size nodes until more no longer moves the log-likelihood at the draws `x`.

        Returns whether anything changed, in which case the caller's earlier log-likelihoods are out of date.
        """
        lengthened = self._lengthen_tails(x)
        return self._add_size_nodes(x) or lengthened

    def _lengthen_tails(self, x: Floats) -> bool:
        """Raise `reach` until a longer one no longer moves the draws `x` that still matter.

        A short tail can flatter rates whose counts would lie far past those seen. Longer tails take their weight away,
        and the error of each draw counts by the weight that it has left. Otherwise tails would grow a thousandfold only
        to say exactly how unlikely such rates are.
        """
        first_reach = self.reach
        first_totals = None
        while self.model.cut_short(self.reach) is not None:
            # The coarsest size nodes show a tail's effect as well as any.
            totals = np.fmax([self._total(self.model.solver, x, 0, step) for step in (1, _REACH_STEP)], -1e300)
            if first_totals is None:
                first_totals = totals[0]
            gains = totals.max(axis=0) - first_totals
            weights_left = np.exp(np.minimum(gains - np.median(gains), 0))
            if (weights_left * np.ptp(totals, axis=0)).max() <= TOLERANCE:
                break
            self._shorter_reaches.append(self.reach)
            self.reach *= _REACH_STEP
        return self.reach > first_reach

    def _add_size_nodes(self, x: Floats) -> bool:
        if all(len(own.grid.sizes) == 1 for own in self.requests.for_total(self.resolution).grids.values()):
            return False
        first_resolution = self.resolution
        self.resolution = sufficient_resolution(self, x, first_resolution, self._resolution_is_a_guess)
        self._resolution_is_a_guess = False
        return self.resolution > first_resolution

    def _total(self, solver: Solver, x: Floats, resolution: int, reach_factor: int = 1) -> Floats:
        if not self._shorter_reaches:  # which is the usual case, and needs no choice of tails
            return self._total_to(solver, resolution, x, self.reach * reach_factor)
        reaches = [*self._shorter_reaches, *sorted({self.reach, self.reach * reach_factor})]
        solve = partial(self._total_to, solver, resolution)
        return with_needed_tails(lambda x, reach: solve(x, reach)[None], x, reaches, TOLERANCE)[0]

    def _total_to(self, solver: Solver, resolution: int, x: Floats, reach: int) -> Floats:
        measured = self.requests.for_total(resolution)
        if self.outliers is None:
            return measured.sums(solver, x, reach)[0]
        sums = np.ascontiguousarray(measured.sums(solver, padded(x), reach))
        outliers = self.outliers
        return mixture_total(sums, outliers.log_wide, outliers.shares, outliers.log_constants)[: x.shape[1]]


class _HasSizeNodes(Protocol):
    def log_likelihood_at(self, x: Floats, resolution: int) -> Floats: ...


@shared
def sufficient_resolution(likelihood: _HasSizeNodes, x: Floats, resolution: int, is_a_guess: bool) -> int:
    """The first resolution, from this one up, whose log-likelihood at the draws `x` finer size nodes hardly move.

    One that `is_a_guess` has never been checked, and must pass by the same margin as a new one.
    """
    allowed_error = _WELL_WITHIN_TOLERANCE if is_a_guess else TOLERANCE
    totals = likelihood.log_likelihood_at(x, resolution)
    while resolution < _FINEST:
        finer_resolution = finer(resolution)
        finer_totals = likelihood.log_likelihood_at(x, finer_resolution)
        error = _largest_difference(totals, finer_totals)
        if error <= allowed_error:
            break
        resolution = finer_resolution if error > _FAR_OFF else resolution + 1
        totals = finer_totals if resolution == finer_resolution else likelihood.log_likelihood_at(x, resolution)
        allowed_error = _WELL_WITHIN_TOLERANCE
    return resolution


@kernel
def _largest_difference(first: Floats, second: Floats) -> float:
    """Between two sets of log-likelihoods at the same draws. A draw that is impossible in both has none."""
    largest = 0.0
    for draw in range(len(first)):
        difference = abs(first[draw] - second[draw])
        if difference > largest:  # which passes over NaN
            largest = difference
    return largest
