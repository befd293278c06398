"""The centred move: an update of the hyperparameters with every gene's class and log rates held fixed.

Given the rates, the counts play no part. What remains is a Bayesian linear regression of (log kon, log burst size) on
the features, and a normal sample of log koff. Both depend on the rates only through their sums and sums of products.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.inference.hierarchy.membership import MEMBER, SILENT, Classes
from burstfit.models.population import (
    ATANH_RHO,
    LEAST_GENES,
    LOG_KOFF,
    LOG_KON,
    LOG_SIZE,
    MU_KOFF,
    PAIR,
    SD_KOFF,
    Population,
)


class Statistics(NamedTuple):
    """All that the centred move needs to know of some genes. Those of separate sets of genes add up."""

    moments: Floats
    """The sum over members of v vᵀ, where v is x, then 1, then the features: (chains, len(v), len(v))."""
    silent: Ints
    """The number of silent genes, (chains,)."""

    @classmethod
    def of(cls, x: Floats, features: Floats, classes: Classes) -> Self:
        """From log rates (rates, chains, genes), `features` (features, genes) and classes (chains, genes)."""
        _, chains, genes = x.shape
        design = np.broadcast_to(np.vstack([np.ones(genes), features]), (chains, 1 + len(features), genes))
        v = np.concatenate((x.transpose(1, 0, 2), design), axis=1)
        v = np.where((classes == MEMBER)[:, None], v, 0)
        return cls(v @ v.mT, np.count_nonzero(classes == SILENT, axis=1))

    @classmethod
    def total(cls, parts: Sequence[Self]) -> Self:
        """Those of all the parts' genes."""
        return cls._make(np.sum(field, axis=0) for field in zip(*parts, strict=True))


class CentredMove:
    """Updates `theta` (chains, dimension) given the classes and the members' rates, in every chain at once.

    Means, effects and the silent share are drawn exactly from their conditional posterior. Standard deviations and ρ
    have no conjugate prior. They are proposed from what their conditional posterior would be under a flat prior, which
    leaves the ratio of the true priors as the Metropolis-Hastings ratio.
    """

    def __init__(self, population: Population) -> None:
        self.population = population

    def update(self, theta: Floats, statistics: Statistics, rng: np.random.Generator) -> Floats:
        """A new `theta`, after each hyperparameter has been updated once."""
        rates = self.population.rates
        squares = statistics.moments[:, :rates, :rates]  # x xᵀ
        products = statistics.moments[:, :rates, rates:]  # x designᵀ, whose first column is the plain sum of x
        gram = statistics.moments[:, rates:, rates:]  # design designᵀ
        members = gram[:, 0, 0]

        theta = self._draw_coefficients(theta, products[:, PAIR], gram, rng)
        proposed = self._propose_covariance(theta, squares[:, PAIR, PAIR], products[:, PAIR], gram, rng)
        theta = self._accept_by_prior(theta, proposed, members, rng)
        if self.population.has_koff:
            koff_sum = products[:, LOG_KOFF, 0]
            theta = self._draw_koff_mean(theta, koff_sum, members, rng)
            proposed = self._propose_koff_sd(theta, squares[:, LOG_KOFF, LOG_KOFF], koff_sum, members, rng)
            theta = self._accept_by_prior(theta, proposed, members, rng)
        if self.population.has_silent:
            share = rng.beta(0.5 + statistics.silent, 0.5 + self.population.genes - statistics.silent)
            theta[:, self.population.silent_index] = np.arcsin(np.sqrt(share))
        return theta

    def _draw_coefficients(self, theta: Floats, products: Floats, gram: Floats, rng: np.random.Generator) -> Floats:
        """`theta` with new means and effects of log kon and log burst size, drawn given their covariance Σ.

        With D the design matrix, the coefficients are Normal(P⁻¹ h, P⁻¹), where

            P = Σ⁻¹ ⊗ D Dᵀ + prior precision        h = vec(Σ⁻¹ x Dᵀ) + prior precision × prior mean

        `products` is x Dᵀ, (chains, 2, 1 + features), and `gram` is D Dᵀ. Both are sums over the members.
        """
        population = self.population
        indices = population.coefficient_indices.ravel()
        rho = np.tanh(theta[:, ATANH_RHO, None, None])
        sds = theta[:, population.sd_indices[PAIR], None]
        inverse_covariance = np.where(np.eye(2), 1, -rho) / ((1 - rho**2) * sds * sds.mT)
        prior_precision = population.prior_sds[indices] ** -2

        kronecker = inverse_covariance[:, :, None, :, None] * gram[:, None, :, None, :]
        precision = kronecker.reshape(-1, len(indices), len(indices))
        precision += np.diag(prior_precision)
        from_genes = (inverse_covariance @ products).reshape(len(theta), -1)
        weighted_mean = from_genes + prior_precision * population.prior_means[indices]

        # Noise of covariance P, once multiplied by P⁻¹, has the covariance P⁻¹.
        noise = np.linalg.cholesky(precision) @ rng.standard_normal((*weighted_mean.shape, 1))
        drawn = theta.copy()
        drawn[:, indices] = np.linalg.solve(precision, weighted_mean[:, :, None] + noise)[:, :, 0]
        return drawn

    def _propose_covariance(
        self, theta: Floats, squares: Floats, products: Floats, gram: Floats, rng: np.random.Generator
    ) -> Floats:
        """`theta` with a proposal for sd_frequency, sd_size and ρ, given the means and effects.

        Under a prior that is flat in both standard deviations and in atanh ρ, their covariance matrix is inverse
        Wishart, with members - 1 degrees of freedom and the residuals' scatter matrix as its scale. It is drawn in
        three parts: the variance of log kon, and the residual variance and slope of log burst size regressed on it.

        `squares` is x xᵀ, (chains, 2, 2), and `products` is x designᵀ, (chains, 2, 1 + features).
        """
        members = np.maximum(gram[:, 0, 0], LEAST_GENES)  # with fewer, the proposal is not used
        chains = len(theta)
        coefficients = theta[:, self.population.coefficient_indices]
        cross_term = coefficients @ products.mT
        scatter = squares - cross_term - cross_term.mT + coefficients @ gram @ coefficients.mT
        kon_scatter = scatter[:, LOG_KON, LOG_KON]
        joint_scatter = scatter[:, LOG_SIZE, LOG_KON]
        size_scatter = scatter[:, LOG_SIZE, LOG_SIZE]

        kon_variance = kon_scatter / rng.chisquare(members - 2)
        residual_variance = (size_scatter - joint_scatter**2 / kon_scatter) / rng.chisquare(members - 1)
        slope = joint_scatter / kon_scatter + rng.standard_normal(chains) * np.sqrt(residual_variance / kon_scatter)
        size_variance = residual_variance + slope**2 * kon_variance

        proposed = theta.copy()
        proposed[:, self.population.sd_indices[PAIR]] = np.sqrt([kon_variance, size_variance]).T
        # atanh ρ = asinh(ρ / √(1 - ρ²))
        proposed[:, ATANH_RHO] = np.arcsinh(slope * np.sqrt(kon_variance / residual_variance))
        return proposed

    def _draw_koff_mean(self, theta: Floats, koff_sum: Floats, members: Floats, rng: np.random.Generator) -> Floats:
        """`theta` with μ_koff drawn from its normal posterior, given sd_koff and the sum of log koff (chains,)."""
        variance = theta[:, SD_KOFF] ** 2
        prior_precision = self.population.prior_sds[MU_KOFF] ** -2
        precision = members / variance + prior_precision
        weighted_mean = koff_sum / variance + prior_precision * self.population.prior_means[MU_KOFF]
        drawn = theta.copy()
        drawn[:, MU_KOFF] = weighted_mean / precision + rng.standard_normal(len(theta)) / np.sqrt(precision)
        return drawn

    def _propose_koff_sd(
        self, theta: Floats, squares: Floats, koff_sum: Floats, members: Floats, rng: np.random.Generator
    ) -> Floats:
        """`theta` with a proposal for sd_koff, given μ_koff and the sums of log koff and of its `squares` (chains,).

        Under a flat prior, sd_koff² is Σ (log koff - μ_koff)² over a χ² variable with members - 1 degrees of freedom.
        """
        mean = theta[:, MU_KOFF]
        scatter = squares - mean * (2 * koff_sum - members * mean)
        proposed = theta.copy()
        proposed[:, SD_KOFF] = np.sqrt(scatter / rng.chisquare(np.maximum(members, LEAST_GENES) - 1))
        return proposed

    def _accept_by_prior(self, theta: Floats, proposed: Floats, members: Floats, rng: np.random.Generator) -> Floats:
        """In each chain, `proposed` with probability min(1, prior(proposed) / prior(theta)), and otherwise `theta`.

        A chain with too few `members` to propose from keeps `theta`.
        """
        proposed_log_prior, _ = self.population.log_prior(proposed)
        log_prior, _ = self.population.log_prior(theta)
        log_ratio = proposed_log_prior - log_prior
        accepted = self.population.allows(proposed) & (log_ratio > np.log(rng.random(len(theta))))
        accepted &= members >= LEAST_GENES
        return np.where(accepted[:, None], proposed, theta)
