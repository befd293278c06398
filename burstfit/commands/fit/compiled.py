"""A gene's whole fit as one compiled call: propose, weigh, summarise, check.

When Python takes the steps, half of a gene's time is the interpreter's. Here a kernel takes the same steps,
through the same shared code, and gives the same bits. Only a large table repays the time that it takes to compile.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.commands.driver import Steps
from burstfit.commands.fit.doubt import with_doubt
from burstfit.commands.fit.gene import Fitted, GeneFit
from burstfit.commands.fit.settings import FitSettings
from burstfit.commands.statuses import OK
from burstfit.commands.summaries import interval_probabilities, interval_row
from burstfit.data.cells import NO_SITE_CALL, Unit
from burstfit.inference import named_rng
from burstfit.inference.diagnostics.identified import Peak, find_peak, identified_at, observed_means, widest_variances
from burstfit.inference.diagnostics.predictive import (
    CHECK_DRAWS,
    FEWEST_CHECKED,
    ROUGH_DRAWS,
    check_strata,
    expected_counts,
    last_count_checked,
    observed_counts,
)
from burstfit.inference.diagnostics.representatives import representative_sizes
from burstfit.inference.importance import run_rounds
from burstfit.inference.weights import quantiles, resampled
from burstfit.kinetics.grid import STEADY, Grid
from burstfit.likelihood.compiled import CompiledLikelihood, Snapshot, compiled_likelihood, snapshot_of
from burstfit.likelihood.gene import Likelihood
from burstfit.models.base import CompiledModel, Model
from burstfit.models.nulls import best_frozen
from burstfit.simd.compiler import kernel
from burstfit.simd.lanes import WIDTH
from burstfit.simd.shared import shared_class


def can_compile(settings: FitSettings, model: Model, sampler: str) -> bool:
    """Whether `CompiledGeneFit` does all that these ask. It fits a gene only once, so under the default prior."""
    is_one_fit = model == model.under_default_prior and not settings.sensitivity
    return sampler == "importance" and model.compiled is not None and is_one_fit


class _Request(NamedTuple):
    """What is asked of every gene's fit."""

    draws: int
    draws_to_save: int
    probabilities: Floats
    """Of a median and of its interval's ends."""
    doubt_direction: Floats
    widest_variances: Floats


class _Found(NamedTuple):
    """What the kernel finds of one gene."""

    resolution: int
    ess: float
    pareto_k: float
    log_evidence: float
    log_evidence_se: float
    fit_p: float
    fit_gap: float
    outliers: float
    log_intervals: Floats
    """(reported quantities, 3)."""
    log_saved: Floats
    """(reported quantities, at least the draws to save)."""
    peak: Peak
    frozen: float
    """`BestFit.frozen`. It is sought only where some parameter `is_narrow`."""


@dataclass(frozen=True, kw_only=True)
class CompiledGeneFit(GeneFit):
    """`GeneFit` for a run that `can_compile`. The few genes that the kernel cannot finish are left to Python."""

    @cached_property
    def _request(self) -> _Request:
        draws = self.settings.draws
        probabilities = interval_probabilities(self.settings.ci)
        return _Request(draws, self.draws_to_save, probabilities, self._doubt_direction, widest_variances(self.model))

    @cached_property
    def _uniforms_needed(self) -> int:
        """Enough to resample, and for the sampler to make about a dozen times as many draws as are wanted."""
        return CHECK_DRAWS + self.draws_to_save + max(self.settings.draws, CHECK_DRAWS)

    def fit(self, unit: Unit, likelihood: Likelihood) -> Steps[Fitted]:
        cells = snapshot_of(likelihood)
        model = self.model.compiled
        if model is None or cells is None or len(cells.counts) < FEWEST_CHECKED:
            return (yield from super().fit(unit, likelihood))
        means = observed_means(likelihood)
        uniforms = named_rng(self.settings.seed, unit.gene).random(self._uniforms_needed)
        yield
        found = _fit_gene(model, cells, means, unit.noise.doubt, self._request, uniforms)
        yield
        if found is None:
            return (yield from super().fit(unit, likelihood))

        likelihood.resolution = found.resolution
        row = interval_row(self.model.reported_names, found.log_intervals)
        row["status"] = OK
        for name in ("ess", "pareto_k", "log_evidence", "log_evidence_se", "fit_p", "fit_gap"):
            row[name] = getattr(found, name)
        row["outliers"] = None if likelihood.outliers is None else found.outliers
        row["identified"] = ",".join(identified_at(found.peak, likelihood, means, found.log_evidence, found.frozen))
        return Fitted(row, found.log_saved[: len(self.model.estimates), : self.draws_to_save])


@kernel
def _fit_gene(
    model: CompiledModel,
    cells: Snapshot,
    means: Floats,
    doubt: float,
    request: _Request,
    uniforms: Floats,
) -> _Found | None:
    """The steps of `GeneFit.fit`, in its order. It gives None unless it can finish them with the status `ok`."""
    rng: Any = _Uniforms(uniforms, 0)
    likelihood = compiled_likelihood(model, cells)
    sample = run_rounds(likelihood, request.draws, rng)
    if likelihood.needs_more_panels or not sample.converged:
        return None
    widened = with_doubt(sample.x, request.doubt_direction, doubt, rng)
    log_intervals = quantiles(model.log_reported(widened), sample.weights, request.probabilities)

    x = resampled(sample.x, sample.weights, rng.random(CHECK_DRAWS))
    outlier_share, outliers = likelihood.outliers_found(np.ascontiguousarray(x[:, :ROUGH_DRAWS]))
    check = check_strata((_AllCells(likelihood, outlier_share),), x)

    peak = find_peak(sample.x, sample.weights, sample.log_likelihood, request.widest_variances)
    frozen = best_frozen(likelihood, model.copies, means) if peak.is_narrow.any() else math.nan

    saved = resampled(sample.x, sample.weights, rng.random(request.draws_to_save))
    log_saved = model.log_reported(_padded(with_doubt(saved, request.doubt_direction, doubt, rng)))
    if rng.used > len(uniforms):
        return None
    return _Found(
        likelihood.resolution,
        sample.ess,
        sample.pareto_k,
        sample.log_evidence,
        sample.log_evidence_se,
        check.fit_p,
        check.fit_gap,
        outliers,
        log_intervals,
        log_saved,
        peak,
        frozen,
    )


@kernel
def _padded(x: Floats) -> Floats:
    """The draws, and zeros after them up to a multiple of `WIDTH`."""
    filled = np.zeros((len(x), WIDTH * math.ceil(x.shape[1] / WIDTH)))
    for row in range(len(x)):
        for draw in range(x.shape[1]):
            filled[row, draw] = x[row, draw]
    return filled


@shared_class
@dataclass
class _Uniforms:
    """Stands for the generator that drew these numbers. Handing the generator itself to a kernel is slow."""

    numbers: Floats
    used: int
    """Once this passes the end, what `random` gives is not random, and the result must be dropped."""

    def random(self, size: int) -> Floats:
        self.used += size
        return self.numbers[self.used - size : self.used] if self.used <= len(self.numbers) else np.full(size, 0.5)


@shared_class
class _AllCells(NamedTuple):
    """The one `Stratum` of a snapshot."""

    likelihood: CompiledLikelihood
    outlier_share: float

    def size(self) -> int:
        return len(self.likelihood.cells.counts)

    def histograms(self, x: Floats) -> tuple[Ints, Floats]:
        counts = self.likelihood.cells.counts
        max_count = last_count_checked(counts)
        sizes, weights = representative_sizes(self.likelihood.cells.exposures, counts)
        times = np.full(len(sizes), STEADY)
        expected = expected_counts(self, (sizes, times, weights), x, max_count, NO_SITE_CALL)
        return observed_counts(counts, max_count), expected

    def log_pmf(self, x: Floats, grid: Grid) -> Floats:
        return self.likelihood.measured_log_pmf(x, grid, self.outlier_share)
