"""The population model: the distribution that the rates of many genes are drawn from.

Gene g has log rates x = (log kon, log burst size, log koff), with rates in units of the mRNA's decay rate. An `nb` gene
has only the first two. kon is also called the burst frequency. With f the gene's features,

    (log kon, log burst size) ~ Normal((μ_frequency + β_frequency·f, μ_size + β_size·f), Σ)
    log koff                  ~ Normal(μ_koff, sd_koff²)

where Σ has the standard deviations sd_frequency and sd_size and the correlation ρ. These *hyperparameters* have priors

    μ_frequency ~ Normal(0, 1)     μ_size ~ Normal(log 4, 1)     μ_koff ~ Normal(log 10, 1.5²)
    each β ~ Normal(0, 1)          each sd ~ HalfNormal(1)       ρ ~ LKJ(2)  (Lewandowski, Kurowicka and Joe 2009)

Not every gene need be a *member* of that population. A share π of the genes are *silent*: they have no molecule,
whatever the rates. Of the others, the fixed share ε = `FREAK_SHARE` are *freaks*, whose rates come from the model's
default prior, so that they do not bend the population towards them. π has Jeffreys' prior, Beta(1/2, 1/2). The textbook
model has neither class. Where every gene has a molecule, π bears on nothing else and is left out.

Samplers hold one population as a vector `theta`. First come the *shared* hyperparameters, which apply to every gene
alike, in the order of `HYPERPARAMETERS`: five for `nb` and seven for `telegraph`, with atanh ρ in place of ρ. Any
silent share follows as the angle t for which π = sin² t: its prior is then flat, and its posterior close to normal.
Last come the *effects*: β_frequency for each feature, and β_size for each feature.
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

LOG_KON, LOG_SIZE, LOG_KOFF = range(3)
"""The rows of the genes' log rates `x`. Size is the burst size."""
PAIR = slice(LOG_KON, LOG_SIZE + 1)
"""The two rows that are correlated, and that depend on the features."""

MU_FREQUENCY, MU_SIZE, SD_FREQUENCY, SD_SIZE, ATANH_RHO, MU_KOFF, SD_KOFF = range(7)
"""The positions of the shared hyperparameters in `theta`."""
HYPERPARAMETERS = (
    "mu_log_frequency",
    "mu_log_size",
    "sd_log_frequency",
    "sd_log_size",
    "rho",
    "mu_log_koff",
    "sd_log_koff",
)
"""The names under which the shared hyperparameters are reported."""
EFFECTS = ("beta_log_frequency", "beta_log_size")
"""The names under which the effects are reported."""
MEAN_EFFECT = "beta_log_mean"
"""The name of a covariate's effect on the mean count, which follows from those two."""
SILENT_SHARE = "silent_share"
FREAK_SHARE = 0.01

LKJ_SHAPE = 2.0
"""ρ has a prior density proportional to (1 - ρ²)^(LKJ_SHAPE - 1)."""
LEAST_GENES = 3
"""Fewer genes cannot show the covariance of two rates."""

_PRIOR_MEANS = (0.0, math.log(4), 0.0, 0.0, 0.0, math.log(10), 0.0)
_PRIOR_SDS = (1.0, 1.0, 1.0, 1.0, 0.65, 1.5, 1.0)
_ANGLE_SD = 0.45
_LEAST_SD = 1e-4
_LARGEST_ATANH_RHO = 8
"""With `_LEAST_SD`, this keeps the covariance far enough from singular to be inverted."""


@dataclass(frozen=True)
class Population:
    """The population model for a given set of genes: the layout of `theta`, and its prior."""

    model: Model
    """The model of one gene's counts."""
    features: Floats
    """(features, genes): the covariates, centred, and scaled so that each effect has the prior Normal(0, 1)."""
    freak_share: float = 0.0
    """ε."""
    has_silent: bool = False
    """Whether `theta` has a silent share."""

    @property
    def genes(self) -> int:
        """The number of genes."""
        return self.features.shape[1]

    @property
    def rates(self) -> int:
        """The number of log rates that each gene has."""
        return len(self.model.parameters)

    @property
    def has_koff(self) -> bool:
        """Whether genes have a log koff beside their log kon and log burst size."""
        return self.rates > LOG_KOFF

    @property
    def shared(self) -> int:
        """The number of shared hyperparameters: a mean and a standard deviation for each rate, and ρ."""
        return 2 * self.rates + 1

    @property
    def names(self) -> tuple[str, ...]:
        """The names of all that comes before the effects in `theta`."""
        return HYPERPARAMETERS[: self.shared] + (SILENT_SHARE,) * self.has_silent

    @property
    def silent_index(self) -> int:
        """The position in `theta` of the silent share's angle, if there is one."""
        return self.shared

    def silent_shares(self, theta: Floats) -> Floats:
        """π in each row of `theta` (populations, dimension)."""
        return np.sin(theta[:, self.silent_index]) ** 2 if self.has_silent else np.zeros(len(theta))

    @property
    def dimension(self) -> int:
        """The length of `theta`."""
        return len(self.prior_sds)

    @cached_property
    def sd_indices(self) -> Ints:
        """The positions in `theta` of the standard deviations, (rates,)."""
        return np.array([SD_FREQUENCY, SD_SIZE, SD_KOFF][: self.rates])

    @cached_property
    def positive_indices(self) -> Ints:
        """The positions in `theta` of all that cannot be negative: the standard deviations, and any angle."""
        return np.append(self.sd_indices, self.silent_index) if self.has_silent else self.sd_indices

    @cached_property
    def coefficient_indices(self) -> Ints:
        """The positions in `theta` of the regression coefficients, (2, 1 + features).

        One row is for log kon and one for log burst size. Each has the mean μ, and then the effects β.
        """
        effects = len(self.names) + np.arange(2 * len(self.features)).reshape(2, -1)
        return np.column_stack([[MU_FREQUENCY, MU_SIZE], effects])

    @property
    def design_matrix(self) -> Floats:
        """What the regression coefficients multiply: a row of ones above the features, (1 + features, genes)."""
        return np.vstack([np.ones(self.genes), self.features])

    @cached_property
    def prior_means(self) -> Floats:
        """The centre of the prior of each entry of `theta`. For a half-normal prior that is 0."""
        return np.append(_PRIOR_MEANS[: self.shared], np.zeros(self.dimension - self.shared))

    @cached_property
    def prior_sds(self) -> Floats:
        """The scale of the normal or half-normal prior of each entry of `theta`.

        The priors of atanh ρ and the angle are neither. Their entries are rough widths, to scale samplers' steps by.
        """
        return np.array([*_PRIOR_SDS[: self.shared], *[_ANGLE_SD] * self.has_silent, *np.ones(2 * len(self.features))])

    def allows(self, theta: Floats) -> NDArray[np.bool_]:
        """For each row of `theta` (populations, dimension), whether it lies safely within the prior's range."""
        allowed = (theta[:, self.sd_indices] > _LEAST_SD).all(axis=1)
        allowed &= abs(theta[:, ATANH_RHO]) < _LARGEST_ATANH_RHO
        if self.has_silent:
            allowed &= (theta[:, self.silent_index] > 0) & (theta[:, self.silent_index] < math.pi / 2)
        return allowed

    def log_prior(self, theta: Floats) -> tuple[Floats, Floats]:
        """The log prior density of each row of `theta` (populations, dimension), which `allows` must accept.

        Returns:
            The log density up to a constant, (populations,), and its gradient, shaped like `theta`.
        """
        z_scores = (theta - self.prior_means) / self.prior_sds
        terms = -(z_scores**2) / 2
        gradient = -z_scores / self.prior_sds

        # The LKJ density, times dρ / d atanh ρ = 1 - ρ².
        rho = np.tanh(theta[:, ATANH_RHO])
        terms[:, ATANH_RHO] = LKJ_SHAPE * np.log1p(-(rho**2))
        gradient[:, ATANH_RHO] = -2 * LKJ_SHAPE * rho
        if self.has_silent:
            terms[:, self.silent_index] = 0
            gradient[:, self.silent_index] = 0
        return terms.sum(axis=1), gradient

    def draw_prior(self, draws: int, rng: np.random.Generator) -> Floats:
        """Independent draws of `theta` from its prior, (draws, dimension)."""
        theta = rng.normal(self.prior_means, self.prior_sds, (draws, self.dimension))
        theta[:, self.sd_indices] = abs(theta[:, self.sd_indices])
        rho = 2 * rng.beta(LKJ_SHAPE, LKJ_SHAPE, draws) - 1
        theta[:, ATANH_RHO] = np.arctanh(rho)
        if self.has_silent:
            theta[:, self.silent_index] = rng.uniform(0, math.pi / 2, draws)
        return theta


@part
def set_whitening(theta: Floats, whitening: Floats) -> float:
    """Write the lower triangular matrix W for which W (x - mean) is standard normal in the population `theta`.

    Args:
        theta: One population.
        whitening: Receives W, and must be zero elsewhere. (2, 2) for log kon and log burst size, (3, 3) with log koff.

    Returns:
        log det W.
    """
    rho = math.tanh(theta[ATANH_RHO])
    # Knowing log kon narrows the distribution of log burst size by this factor.
    stretch = 1 / math.sqrt(1 - rho * rho)
    whitening[LOG_KON, LOG_KON] = 1 / theta[SD_FREQUENCY]
    whitening[LOG_SIZE, LOG_KON] = -rho * stretch / theta[SD_FREQUENCY]
    whitening[LOG_SIZE, LOG_SIZE] = stretch / theta[SD_SIZE]
    determinant = whitening[LOG_KON, LOG_KON] * whitening[LOG_SIZE, LOG_SIZE]
    if len(whitening) > LOG_KOFF:
        whitening[LOG_KOFF, LOG_KOFF] = 1 / theta[SD_KOFF]
        determinant *= whitening[LOG_KOFF, LOG_KOFF]
    return math.log(determinant)


@part
def rate_mean(theta: Floats, features: Floats, rate: int, column: int) -> Lanes:
    """The mean μ + β·f of one log rate in the population `theta`, for the `WIDTH` genes from `column` on.

    `rate` is `LOG_KON`, `LOG_SIZE` or `LOG_KOFF`, and `features` is (features, genes).
    """
    if rate == LOG_KOFF:
        return splat(theta[MU_KOFF])
    first_size_effect = len(theta) - len(features)
    if rate == LOG_SIZE:
        mean = splat(theta[MU_SIZE])
        first_effect = first_size_effect
    else:
        mean = splat(theta[MU_FREQUENCY])
        first_effect = first_size_effect - len(features)
    for feature in range(len(features)):
        mean = fma(load(features, feature, column), theta[first_effect + feature], mean)
    return mean


@kernel
def log_density(thetas: Floats, features: Floats, x: Floats) -> Floats:
    """log p(x | theta) for each gene: log det(W / √(2π)) - |W (x - mean)|² / 2, with W of `set_whitening`.

    Args:
        thetas: (populations, dimension).
        features: (features, genes). The number of genes must be a multiple of `WIDTH`.
        x: Log rates, (rates, populations, genes): each population is evaluated at its own.

    Returns:
        (populations, genes).
    """
    rates = len(x)
    log_densities = np.empty(x.shape[1:])
    whitening = np.zeros((rates, rates))
    residuals = np.empty((rates, WIDTH))
    for row in range(len(thetas)):
        log_determinant = set_whitening(thetas[row], whitening) - rates / 2 * math.log(2 * math.pi)
        for column in range(0, x.shape[2], WIDTH):
            total = splat(log_determinant)
            for rate in range(rates):
                mean = rate_mean(thetas[row], features, rate, column)
                store(residuals, rate, 0, load(x[rate], row, column) - mean)
                z_score = splat(0.0)
                for other in range(rate + 1):
                    z_score = fma(load(residuals, other, 0), whitening[rate, other], z_score)
                total = fma(z_score * -0.5, z_score, total)
            store(log_densities, row, column, total)
    return log_densities
