"""What the scatter of one gene's replicates says about the error in its difference between two conditions.

For each moment (see `replicate_values`), the value of a replicate is

    y = its condition's value + an effect of its own + an effect of its name + a sampling error,

all normal. Its own effect has the variance σ². That of its name, such as a donor's, has κ σ² and is shared by the two
replicates of a pair. One model thus covers paired, partly paired and unpaired designs. σ and κ are summed over on a
grid, under a prior that is learned across genes (`Spread`).
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.commands.diff.replicate_values import ReplicateValues

SIGMAS = np.geomspace(0.01, 4.0, 17)
"""The grid of σ, in natural logs of a moment."""
KAPPAS = np.array([0.0, 1.0, 5.0, 30.0, 300.0])
"""The grid of κ. Where no name is shared, only the first is used."""
_LOG_MEAN_RANGE = (-3.0, 5.0)
"""Beyond these log mean counts, the trend of σ with the mean is flat."""
_DEGREES_OF_FREEDOM = 6
"""Of the Student-t prior on log σ. A few genes, such as those of the HLA, differ far more between donors than most."""


class Scatter(NamedTuple):
    """A gene's replicates in conditions A and B together."""

    values: Floats
    """(moments, replicates)."""
    variances: Floats
    """Their sampling variances, (moments, replicates)."""
    design: Floats
    """(replicates, 2): 1 in the column of the replicate's condition."""
    shares_name: Floats
    """(replicates, replicates): 1 on the diagonal and for the two replicates of a pair."""

    @classmethod
    def of(cls, a: ReplicateValues, b: ReplicateValues, name_codes: Ints) -> Self:
        """From each condition's values. `name_codes` has a number for each replicate, which a pair shares."""
        names = name_codes[np.concatenate([a.replicates, b.replicates])]
        return cls(
            values=np.hstack([a.values, b.values]),
            variances=np.hstack([a.variances, b.variances]),
            design=np.repeat(np.eye(2), [len(a.replicates), len(b.replicates)], axis=0),
            shares_name=(names[:, None] == names).astype(float),
        )

    @property
    def log_mean(self) -> float:
        """The log of the gene's mean count over its replicates, kept within `_LOG_MEAN_RANGE`."""
        return float(np.clip(np.log(np.exp(self.values[0]).mean()), *_LOG_MEAN_RANGE))

    def covariances(self, kappas: Floats) -> Floats:
        """The covariance of the replicates' effects in units of σ², for each κ: (kappas, replicates, replicates)."""
        return np.eye(len(self.design)) + kappas[:, None, None] * self.shares_name


class EffectGrid(NamedTuple):
    """What follows from a `Scatter` at each point of the grid. Every array is (moments, kappas, sigmas)."""

    log_likelihood: Floats
    """The restricted log-likelihood (Patterson and Thompson 1971), up to a constant."""
    error_means: Floats
    """The mean of the error: what replicates' effects add to the difference B - A between the pooled cells."""
    error_variances: Floats


def tabulate(scatter: Scatter, kappas: Floats) -> EffectGrid:
    """Work out the likelihood of (κ, σ), and the error that each implies.

    Divide each value by its sampling error, so that their covariance is I + σ² K. The pooled difference is a contrast
    cᵀy. The residuals about the conditions' means, r, are independent of its sampling error, and along the eigenvectors
    of their covariance they have the variances 1 + σ² λ and the covariances σ² b with cᵀy. Then

        log-likelihood = -½ Σ [log(1 + σ² λ) + r² / (1 + σ² λ)],
        E[error | r] = σ² Σ b r / (1 + σ² λ),        Var[error | r] = σ² cᵀ K c - σ⁴ Σ b² / (1 + σ² λ).

    Taking that mean away turns the pooled difference, in which large replicates count most, into the generalised
    least-squares one. The variance is what that has beyond the pooled cells' sampling variance.
    """
    scales = 1 / np.sqrt(scatter.variances)
    design = scales[:, :, None] * scatter.design  # (moments, replicates, 2), with orthogonal columns
    estimators = design / np.square(design).sum(axis=1, keepdims=True)
    contrast = (estimators[:, :, 1] - estimators[:, :, 0])[:, None, :, None]
    to_residuals = (np.eye(len(scatter.design)) - design @ estimators.mT)[:, None]
    covariance = scatter.covariances(kappas) * (scales[:, :, None] * scales[:, None, :])[:, None]

    eigenvalues, eigenvectors = np.linalg.eigh(to_residuals @ covariance @ to_residuals)
    to_components = eigenvectors.mT @ to_residuals  # (moments, kappas, components, replicates)
    residuals = to_components @ (scales * scatter.values)[:, None, :, None]
    covariances = to_components @ covariance @ contrast
    contrast_variance = (contrast.mT @ covariance @ contrast)[..., 0]

    squares = SIGMAS**2
    spreads = 1 + np.maximum(eigenvalues, 0)[..., None] * squares  # (moments, kappas, components, sigmas)
    explained = squares**2 * (covariances**2 / spreads).sum(axis=2)
    return EffectGrid(
        log_likelihood=-0.5 * (np.log(spreads) + residuals**2 / spreads).sum(axis=2),
        error_means=squares * (covariances * residuals / spreads).sum(axis=2),
        error_variances=np.maximum(squares * contrast_variance - explained, 0),
    )


class SigmaPrior(NamedTuple):
    """Of one moment, among genes: log σ is Student-t about a line in the gene's log mean, and κ has its shares."""

    intercept: float
    """The centre of log σ at a mean count of 1."""
    slope: float
    scale: float
    kappa_shares: Floats

    def weights(self, log_means: Floats) -> Floats:
        """The prior probabilities of `SIGMAS`, (genes, sigmas), for genes of these log means."""
        centres = self.intercept + self.slope * log_means[:, None]
        squares = np.square((np.log(SIGMAS) - centres) / self.scale)
        densities = (1 + squares / _DEGREES_OF_FREEDOM) ** (-(_DEGREES_OF_FREEDOM + 1) / 2)
        return densities / densities.sum(axis=1, keepdims=True)


class Errors(NamedTuple):
    """The error in a gene's pooled difference, as a mixture of normals. Each array is (moments, grid points)."""

    probabilities: Floats
    means: Floats
    variances: Floats
    correlation: float
    """Between the errors of the two moments."""


@dataclass(frozen=True)
class Spread:
    """How much genes differ between replicates. `spread.learn_spread` makes one."""

    priors: tuple[SigmaPrior, ...]
    """For each moment."""
    correlation: float
    """Between a replicate's effects on the two moments. It is negative where they look like a change of frequency."""
    name_codes: Ints
    """Per replicate: a number that those of the same name share."""

    @property
    def kappas(self) -> Floats:
        """The part of `KAPPAS` that is in use."""
        return KAPPAS[: len(self.priors[0].kappa_shares)]

    def posterior(self, log_likelihood: Floats, log_mean: float) -> Floats:
        """The probabilities of the grid's points, (moments, kappas, sigmas), from a gene's `EffectGrid`."""
        prior = [own.kappa_shares[:, None] * own.weights(np.array([log_mean])) for own in self.priors]
        joint = np.array(prior) * np.exp(log_likelihood - log_likelihood.max(axis=(1, 2), keepdims=True))
        return joint / joint.sum(axis=(1, 2), keepdims=True)

    def errors(self, a: ReplicateValues, b: ReplicateValues) -> Errors:
        """The error in the pooled difference B - A of a gene whose replicates have these values."""
        scatter = Scatter.of(a, b, self.name_codes)
        grid = tabulate(scatter, self.kappas)
        probabilities = self.posterior(grid.log_likelihood, scatter.log_mean)
        by_point = (len(self.priors), -1)
        return Errors(
            probabilities=probabilities.reshape(by_point),
            means=grid.error_means.reshape(by_point),
            variances=grid.error_variances.reshape(by_point),
            correlation=self.correlation,
        )
