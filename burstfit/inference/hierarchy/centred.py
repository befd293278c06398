"""The update of the population given every gene's rates, which needs only their moments."""

import numpy as np

from burstfit.arrays import Floats
from burstfit.models.population import ATANH_RHO, MU_KOFF, SD_KOFF, Population


class Centred:
    """`theta` is (chains, theta) throughout, and `moments` the sum of the blocks' `GeneBlock.moments`."""

    def __init__(self, population: Population) -> None:
        design = np.vstack([np.ones(population.genes), population.features])
        self.population, self._gram = population, design @ design.T

    def update(self, theta: Floats, moments: Floats, rng: np.random.Generator) -> Floats:
        """Means are drawn exactly. Spreads are proposed from their likelihood, and accepted by their prior."""
        rates = self.population.rates
        squares, sums = moments[:, :, :rates], moments[:, :, rates:]
        theta = self._draw_coefficients(theta, sums[:, :2], rng)
        theta = self._accept(theta, self._propose_covariance(theta, squares[:, :2, :2], sums[:, :2], rng), rng)
        if rates == 3:
            genes, sd = self.population.genes, theta[:, SD_KOFF]
            prior_precision = self.population.prior_sds[MU_KOFF] ** -2
            precision = genes / sd**2 + prior_precision
            pull = sums[:, 2, 0] / sd**2 + prior_precision * self.population.prior_means[MU_KOFF]
            theta[:, MU_KOFF] = mean = pull / precision + rng.standard_normal(len(theta)) / np.sqrt(precision)
            proposed, scatter = theta.copy(), squares[:, 2, 2] - mean * (2 * sums[:, 2, 0] - genes * mean)
            proposed[:, SD_KOFF] = np.sqrt(scatter / rng.chisquare(genes - 1, len(theta)))
            theta = self._accept(theta, proposed, rng)
        return theta

    def _draw_coefficients(self, theta: Floats, sums: Floats, rng: np.random.Generator) -> Floats:
        places = self.population.coefficients.ravel()
        rho, sds = np.tanh(theta[:, ATANH_RHO, None, None]), theta[:, self.population.sds[:2], None]
        inverse = np.where(np.eye(2), 1, -rho) / ((1 - rho**2) * sds * sds.mT)
        prior_precision = self.population.prior_sds[places] ** -2
        precision = (inverse[:, :, None, :, None] * self._gram[:, None]).reshape(-1, len(places), len(places))
        precision += np.diag(prior_precision)
        pull = (inverse @ sums).reshape(len(theta), -1) + prior_precision * self.population.prior_means[places]
        noise = np.linalg.cholesky(precision) @ rng.standard_normal((*pull.shape, 1))
        theta = theta.copy()
        theta[:, places] = np.linalg.solve(precision, pull[:, :, None] + noise)[:, :, 0]
        return theta

    def _propose_covariance(self, theta: Floats, squares: Floats, sums: Floats, rng: np.random.Generator) -> Floats:
        """From the inverse Wishart with genes - 1 degrees of freedom, as a regression of size on frequency."""
        coefficients, genes, chains = theta[:, self.population.coefficients], self.population.genes, len(theta)
        cross = coefficients @ sums.mT
        (first, both), (_, second) = (squares - cross - cross.mT + coefficients @ self._gram @ coefficients.mT).T
        variance = first / rng.chisquare(genes - 2, chains)
        residual = (second - both**2 / first) / rng.chisquare(genes - 1, chains)
        slope = both / first + rng.standard_normal(chains) * np.sqrt(residual / first)
        proposed = theta.copy()
        proposed[:, self.population.sds[:2]] = np.sqrt([variance, residual + slope**2 * variance]).T
        proposed[:, ATANH_RHO] = np.arcsinh(slope * np.sqrt(variance / residual))
        return proposed

    def _accept(self, theta: Floats, proposed: Floats, rng: np.random.Generator) -> Floats:
        # These proposals are the posterior under a prior that is flat in each standard deviation and in atanh ρ.
        gain = self.population.log_prior(proposed)[0] - self.population.log_prior(theta)[0]
        accepted = self.population.allows(proposed) & (gain > np.log(rng.random(len(theta))))
        return np.where(accepted[:, None], proposed, theta)
