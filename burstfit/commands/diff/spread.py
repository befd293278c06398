"""How much genes differ between replicates, learned from a sample of them by empirical Bayes.

A gene's own few replicates say little about its σ, so the other genes give it a prior, much as in limma (Smyth 2004).
A few imagined genes keep that prior wide where the real ones are few, as in a panel.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.commands.diff.replicate_effects import KAPPAS, SIGMAS, Scatter, SigmaPrior, Spread, tabulate
from burstfit.commands.diff.replicate_values import MOMENTS, ReplicateValues, summarise_replicates
from burstfit.commands.diff.replicates import Replicates
from burstfit.commands.diff.settings import DiffSettings
from burstfit.commands.driver import GeneAnalysis, GeneArray, Outcome
from burstfit.commands.statuses import reason_not_to_fit
from burstfit.data.cells import Unit
from burstfit.models.base import Model
from burstfit.runs.batch import Batch

_VALUES = "spread/values"
_FEWEST_MOLECULES = 10
"""With fewer in a condition, a gene's replicates differ by sampling alone."""
_USUAL_SIGMAS = (0.15, 0.25)
"""The imagined genes' median σ of each moment. They are near those between blood donors."""
_USUAL_SCALE = 0.7
_USUAL_CORRELATION = -0.5
_PSEUDO_GENES = 5.0
_SLOPE_SD = 0.2
"""Of the normal prior on the slope of log σ in the log mean."""
_LEAST_SCALE = 0.2
"""A narrower prior on log σ would fall between the points of the grid."""
_LARGEST_CORRELATION = 0.9


@dataclass(frozen=True, kw_only=True)
class ReplicateSummaries(GeneAnalysis[None]):
    """Gives a gene's moments in every replicate of every condition. It makes no row."""

    settings: DiffSettings
    model: Model
    replicate_count: int

    by_group = False

    def arrays(self) -> dict[str, GeneArray]:
        """The name and shape of one array: the values, and then their variances."""
        return {_VALUES: GeneArray(("gene", "kind", "moment", "replicate"), (2, len(MOMENTS), self.replicate_count))}

    def analyse(self, units: Sequence[Unit], given: None) -> Outcome:
        """Summarise the gene in each condition. One in which it is too faint, or cannot be fitted, has NaN."""
        summaries = np.full(self.arrays()[_VALUES].shape, np.nan)
        for unit in units:
            can_be_fitted = reason_not_to_fit(unit.cells, self.settings.min_cells, self.model.max_count) is None
            if can_be_fitted and unit.cells.counts.sum() >= _FEWEST_MOLECULES:
                _, own = summarise_replicates(unit.cells, self.model.copies)
                summaries[:, :, own.replicates] = own.values, own.variances
        return Outcome([], {_VALUES: summaries})


def scatters_from(batches: Iterable[Batch], replicates: Replicates) -> list[Scatter]:
    """A `Scatter` for each gene that `ReplicateSummaries` summarised. Genes take the comparisons in turn."""
    comparisons = replicates.conditions.max()
    scatters = []
    for place, (values, variances) in enumerate(np.concatenate([own.variables[_VALUES].values for own in batches])):
        sides = []
        for condition in (0, 1 + place % comparisons):
            kept = np.flatnonzero((replicates.conditions == condition) & ~np.isnan(values[0]))
            if len(kept):
                sides.append(ReplicateValues(kept, values[:, kept], variances[:, kept]))
        if len(sides) == 2:
            scatters.append(Scatter.of(sides[0], sides[1], replicates.name_codes))
    return scatters


def learn_spread(scatters: Sequence[Scatter], name_codes: Ints) -> Spread:
    """The prior on each moment's σ and κ that best explains these genes, and the correlation of the two effects.

    Args:
        scatters: One for each gene. With none, the result is that of the imagined genes.
        name_codes: As in `Replicates`. Unless some share a name, κ cannot be told from σ, and is 0.
    """
    has_pairs = np.bincount(name_codes).max() > 1
    kappas = KAPPAS if has_pairs else KAPPAS[:1]
    shape = (len(scatters), len(MOMENTS), len(kappas), len(SIGMAS))
    log_likelihoods = np.reshape([tabulate(scatter, kappas).log_likelihood for scatter in scatters], shape)
    log_means = np.array([scatter.log_mean for scatter in scatters])
    priors = [_fit_prior(log_likelihoods[:, moment], log_means, usual) for moment, usual in enumerate(_USUAL_SIGMAS)]
    spread = Spread(tuple(priors), _USUAL_CORRELATION, name_codes)

    score = _PSEUDO_GENES * _USUAL_CORRELATION
    information = _PSEUDO_GENES
    for scatter, log_likelihood in zip(scatters, log_likelihoods, strict=True):
        own_score, own_information = _correlation_score(scatter, spread.posterior(log_likelihood, scatter.log_mean))
        score += own_score
        information += own_information
    return replace(spread, correlation=min(max(score / information, -_LARGEST_CORRELATION), _LARGEST_CORRELATION))


def _fit_prior(log_likelihoods: Floats, log_means: Floats, usual_sigma: float) -> SigmaPrior:
    """The prior of one moment that maximises the genes' marginal likelihood, with the imagined genes among them.

    Args:
        log_likelihoods: (genes, kappas, sigmas).
        log_means: (genes,).
        usual_sigma: The median σ of the imagined genes. They have the real ones' average log mean, and every κ alike.
    """
    from scipy.optimize import minimize  # Workers import this module, and do not need it.

    kappa_count = log_likelihoods.shape[1]
    likelihoods = np.exp(log_likelihoods - log_likelihoods.max(axis=(1, 2), keepdims=True))
    middle = np.array([log_means.mean() if len(log_means) else 0.0])
    even_shares = np.full(kappa_count, 1 / kappa_count)
    (imagined,) = SigmaPrior(math.log(usual_sigma), 0.0, _USUAL_SCALE, even_shares).weights(middle)

    def prior_at(point: Floats) -> SigmaPrior:
        centre, slope, log_scale = point[:3]
        odds = np.exp(np.append(0.0, point[3:]))
        return SigmaPrior(centre - slope * middle[0], slope, math.exp(log_scale), odds / odds.sum())

    def cost(point: Floats) -> float:
        prior = prior_at(point)
        marginals = np.einsum("gs,gs->g", prior.kappa_shares @ likelihoods, prior.weights(log_means))
        of_imagined = imagined @ np.log(prior.weights(middle)[0]) + even_shares @ np.log(prior.kappa_shares)
        return 0.5 * (prior.slope / _SLOPE_SD) ** 2 - np.log(marginals).sum() - _PSEUDO_GENES * of_imagined

    start = np.append([math.log(usual_sigma), 0.0, math.log(_USUAL_SCALE)], np.zeros(kappa_count - 1))
    bounds = [(math.log(SIGMAS[0]), math.log(SIGMAS[-1])), (-1.0, 1.0), (math.log(_LEAST_SCALE), 1.0)]
    bounds += [(-10.0, 10.0)] * (kappa_count - 1)
    return prior_at(minimize(cost, start, method="L-BFGS-B", bounds=bounds).x)


def _correlation_score(scatter: Scatter, posterior: Floats) -> tuple[float, float]:
    """One gene's score for the correlation ρ between a replicate's two effects, at ρ = 0, and its information.

    With P the matrix that takes a moment's values y to their precision-weighted residuals, and σ its spread,

        score = σ_m σ_p (P_m y_m)ᵀ (P_p y_p),        information = σ_m² σ_p² trace(P_m P_p).

    The score's expectation is ρ times the information. σ and κ are their means under the gene's `posterior`, (moments,
    kappas, sigmas), so that a gene whose replicates differ greatly counts for no more than another.
    """
    squares = posterior.sum(axis=1) @ SIGMAS**2
    kappas = posterior.sum(axis=2) @ KAPPAS[: posterior.shape[1]]
    sampling = scatter.variances[:, :, None] * np.eye(len(scatter.design))
    precision = np.linalg.inv(squares[:, None, None] * scatter.covariances(kappas) + sampling)
    weighted = precision @ scatter.design
    projections = precision - weighted @ np.linalg.solve(scatter.design.T @ weighted, weighted.mT)
    residuals = (projections @ scatter.values[:, :, None])[..., 0]
    score = math.sqrt(squares.prod()) * residuals[0] @ residuals[1]
    return float(score), float(squares.prod() * (projections[0] * projections[1]).sum())
