"""The centred move: an update of the hyperparameters with every gene's log rates held fixed.

Given the rates, the counts play no part. What remains is a Bayesian linear regression of (log kon, log burst size) on
the features, and a normal sample of log koff. Both depend on the rates only through their sums and sums of products.
"""

import numpy as np

from burstfit.arrays import Floats
from burstfit.models.population import ATANH_RHO, LOG_KOFF, LOG_KON, LOG_SIZE, MU_KOFF, PAIR, SD_KOFF, Population


def sufficient_statistics(x: Floats, features: Floats) -> Floats:
    """All that the centred move needs to know of some genes. Those of separate sets of genes add up.

    Args:
        x: Log rates, (rates, chains, genes).
        features: (features, genes).

    Returns:
        The sums over genes of x xᵀ, x and x featuresᵀ, side by side: (chains, rates, rates + 1 + features).
    """
    x = x.transpose(1, 0, 2)
    return np.concatenate((x @ x.mT, x.sum(axis=2, keepdims=True), x @ features.T), axis=2)


class CentredMove:
    """Updates `theta` (chains, dimension) given the rates, in every chain at once.

    Means and effects have normal priors, so they are drawn exactly from their conditional posterior. Standard
    deviations and ρ have no conjugate prior. They are proposed from what their conditional posterior would be under a
    flat prior, which leaves the ratio of the true priors as the Metropolis-Hastings ratio.
    """

    def __init__(self, population: Population) -> None:
        self.population = population
        design = population.design_matrix
        self._gram = design @ design.T

    def update(self, theta: Floats, statistics: Floats, rng: np.random.Generator) -> Floats:
        """A new `theta`, after each hyperparameter has been updated once, given the genes' `sufficient_statistics`."""
        rates = self.population.rates
        squares = statistics[:, :, :rates]  # x xᵀ
        products = statistics[:, :, rates:]  # x designᵀ, whose first column is the plain sum of x

        theta = self._draw_coefficients(theta, products[:, PAIR], rng)
        proposed = self._propose_covariance(theta, squares[:, PAIR, PAIR], products[:, PAIR], rng)
        theta = self._accept_by_prior(theta, proposed, rng)
        if self.population.has_koff:
            koff_sum = products[:, LOG_KOFF, 0]
            theta = self._draw_koff_mean(theta, koff_sum, rng)
            proposed = self._propose_koff_sd(theta, squares[:, LOG_KOFF, LOG_KOFF], koff_sum, rng)
            theta = self._accept_by_prior(theta, proposed, rng)
        return theta

    def _draw_coefficients(self, theta: Floats, products: Floats, rng: np.random.Generator) -> Floats:
        """`theta` with new means and effects of log kon and log burst size, drawn given their covariance Σ.

        With D the design matrix, the coefficients are Normal(P⁻¹ h, P⁻¹), where

            P = Σ⁻¹ ⊗ D Dᵀ + prior precision        h = vec(Σ⁻¹ x Dᵀ) + prior precision × prior mean

        `products` is x Dᵀ, (chains, 2, 1 + features).
        """
        population = self.population
        indices = population.coefficient_indices.ravel()
        rho = np.tanh(theta[:, ATANH_RHO, None, None])
        sds = theta[:, population.sd_indices[PAIR], None]
        inverse_covariance = np.where(np.eye(2), 1, -rho) / ((1 - rho**2) * sds * sds.mT)
        prior_precision = population.prior_sds[indices] ** -2

        kronecker = inverse_covariance[:, :, None, :, None] * self._gram[:, None]
        precision = kronecker.reshape(-1, len(indices), len(indices))
        precision += np.diag(prior_precision)
        from_genes = (inverse_covariance @ products).reshape(len(theta), -1)
        weighted_mean = from_genes + prior_precision * population.prior_means[indices]

        # Noise of covariance P, once multiplied by P⁻¹, has the covariance P⁻¹.
        noise = np.linalg.cholesky(precision) @ rng.standard_normal((*weighted_mean.shape, 1))
        drawn = theta.copy()
        drawn[:, indices] = np.linalg.solve(precision, weighted_mean[:, :, None] + noise)[:, :, 0]
        return drawn

    def _propose_covariance(self, theta: Floats, squares: Floats, products: Floats, rng: np.random.Generator) -> Floats:
        """`theta` with a proposal for sd_frequency, sd_size and ρ, given the means and effects.

        Under a prior that is flat in both standard deviations and in atanh ρ, their covariance matrix is inverse
        Wishart, with genes - 1 degrees of freedom and the residuals' scatter matrix as its scale. It is drawn in three
        parts: the variance of log kon, and the residual variance and slope of log burst size regressed on log kon.

        `squares` is x xᵀ, (chains, 2, 2), and `products` is x designᵀ, (chains, 2, 1 + features).
        """
        genes = self.population.genes
        chains = len(theta)
        coefficients = theta[:, self.population.coefficient_indices]
        cross_term = coefficients @ products.mT
        scatter = squares - cross_term - cross_term.mT + coefficients @ self._gram @ coefficients.mT
        kon_scatter = scatter[:, LOG_KON, LOG_KON]
        joint_scatter = scatter[:, LOG_SIZE, LOG_KON]
        size_scatter = scatter[:, LOG_SIZE, LOG_SIZE]

        kon_variance = kon_scatter / rng.chisquare(genes - 2, chains)
        residual_variance = (size_scatter - joint_scatter**2 / kon_scatter) / rng.chisquare(genes - 1, chains)
        slope = joint_scatter / kon_scatter + rng.standard_normal(chains) * np.sqrt(residual_variance / kon_scatter)
        size_variance = residual_variance + slope**2 * kon_variance

        proposed = theta.copy()
        proposed[:, self.population.sd_indices[PAIR]] = np.sqrt([kon_variance, size_variance]).T
        # atanh ρ = asinh(ρ / √(1 - ρ²))
        proposed[:, ATANH_RHO] = np.arcsinh(slope * np.sqrt(kon_variance / residual_variance))
        return proposed

    def _draw_koff_mean(self, theta: Floats, koff_sum: Floats, rng: np.random.Generator) -> Floats:
        """`theta` with μ_koff drawn from its normal posterior, given sd_koff and the sum of log koff (chains,)."""
        variance = theta[:, SD_KOFF] ** 2
        prior_precision = self.population.prior_sds[MU_KOFF] ** -2
        precision = self.population.genes / variance + prior_precision
        weighted_mean = koff_sum / variance + prior_precision * self.population.prior_means[MU_KOFF]
        drawn = theta.copy()
        drawn[:, MU_KOFF] = weighted_mean / precision + rng.standard_normal(len(theta)) / np.sqrt(precision)
        return drawn

    def _propose_koff_sd(self, theta: Floats, squares: Floats, koff_sum: Floats, rng: np.random.Generator) -> Floats:
        """`theta` with a proposal for sd_koff, given μ_koff and the sums of log koff and of its `squares` (chains,).

        Under a flat prior, sd_koff² is Σ (log koff - μ_koff)² over a χ² variable with genes - 1 degrees of freedom.
        """
        genes = self.population.genes
        mean = theta[:, MU_KOFF]
        scatter = squares - mean * (2 * koff_sum - genes * mean)
        proposed = theta.copy()
        proposed[:, SD_KOFF] = np.sqrt(scatter / rng.chisquare(genes - 1, len(theta)))
        return proposed

    def _accept_by_prior(self, theta: Floats, proposed: Floats, rng: np.random.Generator) -> Floats:
        """In each chain, `proposed` with probability min(1, prior(proposed) / prior(theta)), and otherwise `theta`."""
        proposed_log_prior, _ = self.population.log_prior(proposed)
        log_prior, _ = self.population.log_prior(theta)
        log_ratio = proposed_log_prior - log_prior
        accepted = self.population.allows(proposed) & (log_ratio > np.log(rng.random(len(theta))))
        return np.where(accepted[:, None], proposed, theta)
