"""The population model: what the rates of many genes have in common.

A gene's (log kon, log burst size) is bivariate normal, with means that are linear in its features, and its log koff is
normal. Samplers hold the population as a vector `theta`, in the order of the constants below: five numbers for `nb`,
seven for `telegraph`, then the effects of each feature on log frequency, then those on log size.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from burstfit.arrays import Floats, Ints
from burstfit.models.base import Model
from burstfit.simd.compiler import kernel, part
from burstfit.simd.lanes import WIDTH, Lanes, fma, load, splat, store

MU_FREQUENCY, MU_SIZE, SD_FREQUENCY, SD_SIZE, ATANH_RHO, MU_KOFF, SD_KOFF = range(7)
HYPERPARAMETERS = (
    "mu_log_frequency",
    "mu_log_size",
    "sd_log_frequency",
    "sd_log_size",
    "rho",
    "mu_log_koff",
    "sd_log_koff",
)
EFFECTS = ("beta_log_frequency", "beta_log_size")
LKJ_SHAPE = 2.0
LEAST_GENES = 3

_PRIOR_MEANS = (0.0, math.log(4), 0.0, 0.0, 0.0, math.log(10), 0.0)
_PRIOR_SDS = (1.0, 1.0, 1.0, 1.0, 0.65, 1.5, 1.0)
_LEAST_SD = 1e-4


@dataclass(frozen=True)
class Population:
    model: Model
    features: Floats
    """(features, genes), centred, and scaled so that each effect has the prior N(0, 1)."""

    @property
    def genes(self) -> int:
        return self.features.shape[1]

    @property
    def rates(self) -> int:
        """The number of parameters that a gene has."""
        return len(self.model.parameters)

    @property
    def names(self) -> tuple[str, ...]:
        """Of the entries of `theta` before the effects."""
        return HYPERPARAMETERS[: 2 * self.rates + 1]

    @cached_property
    def sds(self) -> Ints:
        """Where `theta` has each rate's standard deviation."""
        return np.array([SD_FREQUENCY, SD_SIZE, SD_KOFF][: self.rates])

    @cached_property
    def coefficients(self) -> Ints:
        """Where `theta` has the mean and then the effects, for frequency and for size: (2, 1 + features)."""
        effects = len(self.names) + np.arange(2 * len(self.features)).reshape(2, -1)
        return np.column_stack([[MU_FREQUENCY, MU_SIZE], effects])

    @cached_property
    def prior_means(self) -> Floats:
        return np.append(_PRIOR_MEANS[: len(self.names)], np.zeros(2 * len(self.features)))

    @cached_property
    def prior_sds(self) -> Floats:
        """Of the normal priors, which the standard deviations have one half of. That of atanh ρ is only a guide."""
        return np.append(_PRIOR_SDS[: len(self.names)], np.ones(2 * len(self.features)))

    def allows(self, theta: Floats) -> NDArray[np.bool_]:
        """Whether each row of `theta` is a population whose covariance can be inverted."""
        return (theta[:, self.sds] > _LEAST_SD).all(axis=1) & (abs(theta[:, ATANH_RHO]) < 8)

    def log_prior(self, theta: Floats) -> tuple[Floats, Floats]:
        """For each row of `theta`, up to a constant; and its gradient."""
        standard = (theta - self.prior_means) / self.prior_sds
        terms, gradient = -(standard**2) / 2, -standard / self.prior_sds
        rho = np.tanh(theta[:, ATANH_RHO])
        terms[:, ATANH_RHO], gradient[:, ATANH_RHO] = LKJ_SHAPE * np.log1p(-(rho**2)), -2 * LKJ_SHAPE * rho
        return terms.sum(axis=1), gradient

    def draw_prior(self, draws: int, rng: np.random.Generator) -> Floats:
        """(draws, theta)."""
        theta = rng.normal(self.prior_means, self.prior_sds, (draws, len(self.prior_sds)))
        theta[:, self.sds] = abs(theta[:, self.sds])
        theta[:, ATANH_RHO] = np.arctanh(2 * rng.beta(LKJ_SHAPE, LKJ_SHAPE, draws) - 1)
        return theta


@part
def set_whitening(theta: Floats, whitening: Floats) -> float:
    """Fill in the lower triangular W for which W (x - mean) is standard normal. Returns log det W."""
    rho = math.tanh(theta[ATANH_RHO])
    stretch = 1 / math.sqrt(1 - rho * rho)
    whitening[0, 0], whitening[1, 1] = 1 / theta[SD_FREQUENCY], stretch / theta[SD_SIZE]
    whitening[1, 0] = -rho * stretch / theta[SD_FREQUENCY]
    determinant = whitening[0, 0] * whitening[1, 1]
    if len(whitening) > 2:
        whitening[2, 2] = 1 / theta[SD_KOFF]
        determinant *= whitening[2, 2]
    return math.log(determinant)


@part
def rate_mean(theta: Floats, features: Floats, rate: int, column: int) -> Lanes:
    """The population's mean of one log rate, for the genes from `column` on."""
    if rate == 2:
        return splat(theta[MU_KOFF])
    mean, first = splat(theta[rate]), len(theta) - (2 - rate) * len(features)
    for feature in range(len(features)):
        mean = fma(load(features, feature, column), theta[first + feature], mean)
    return mean


@kernel
def log_density(thetas: Floats, features: Floats, x: Floats) -> Floats:
    """Of log rates `x` (rates, populations, genes) in each population, up to a constant. Genes come in full `Lanes`."""
    rates = len(x)
    out, whitening, offsets = np.empty(x.shape[1:]), np.zeros((rates, rates)), np.empty((rates, WIDTH))
    for row in range(len(thetas)):
        height = set_whitening(thetas[row], whitening)
        for column in range(0, x.shape[2], WIDTH):
            total = splat(height)
            for rate in range(rates):
                store(offsets, rate, 0, load(x[rate], row, column) - rate_mean(thetas[row], features, rate, column))
                standard = splat(0.0)
                for other in range(rate + 1):
                    standard = fma(load(offsets, other, 0), whitening[rate, other], standard)
                total = fma(standard * -0.5, standard, total)
            store(out, row, column, total)
    return out
