"""Priors, as plain data that each sampler can translate, and the `--prior` texts that change them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from burstfit.arrays import Floats
from burstfit.errors import UsageError, require_between
from burstfit.messages import option
from burstfit.models.quantities import BURST_FREQUENCY, BURST_SIZE, Parameter, parameter_name
from burstfit.simd.compiler import kernel
from burstfit.simd.lanes import WIDTH, fma, load, padded, splat, store

type PriorChanges = Mapping[str, tuple[float, float]]
"""By parameter name: the median of a log-normal prior, and the standard deviation of the natural logarithm."""


class Prior(Protocol):
    """A distribution of a model's transformed parameters `x`, (parameters, draws)."""

    def log_density(self, x: Floats) -> Floats:
        """The normalised log density of each draw, (draws,)."""

    def sample(self, draws: int, rng: np.random.Generator) -> Floats:
        """Independent draws of `x`."""

    def describe(self) -> dict[str, Any]:
        """The prior as plain data for `run.json`, from which `prior_from` makes it again."""


@dataclass(frozen=True)
class LogNormal:
    """A joint normal distribution of the parameters' natural logarithms."""

    names: tuple[str, ...]
    means: tuple[float, ...]
    sds: tuple[float, ...]
    correlation: float = 0.0
    """Between the first two parameters. The others are independent."""

    @classmethod
    def default(cls, *parameters: Parameter) -> Self:
        """Independent priors, as these parameters declare them."""
        priors = {parameter.name: parameter.prior for parameter in parameters if parameter.prior is not None}
        medians, sds = zip(*priors.values(), strict=True)
        return cls(tuple(priors), tuple(map(math.log, medians)), sds)

    @classmethod
    def from_moments(cls, names: tuple[str, ...], mean: Floats, covariance: Floats) -> Self:
        """The prior whose logarithms have this mean and covariance, less every correlation but the first two's."""
        sds = np.sqrt(covariance.diagonal()).tolist()
        correlation = float(covariance[0, 1] / (sds[0] * sds[1]))
        return cls(names, tuple(mean.tolist()), tuple(sds), correlation)

    def changed(self, changes: PriorChanges) -> Self:
        """This prior with some parameters given another, which is independent of the rest."""
        means = list(self.means)
        sds = list(self.sds)
        for name, (median, sd) in changes.items():
            if name not in self.names:
                raise UsageError(
                    f"{option('prior')} names {name!r}, which this model lacks; choose from {', '.join(self.names)}."
                )
            means[self.names.index(name)] = math.log(median)
            sds[self.names.index(name)] = sd
        correlation = 0.0 if changes.keys() & self.names[:2] else self.correlation
        return type(self)(self.names, tuple(means), tuple(sds), correlation)

    @cached_property
    def covariance(self) -> Floats:
        """Of the logarithms, (parameters, parameters)."""
        covariance = np.diag(np.square(self.sds))
        if self.correlation:
            covariance[0, 1] = covariance[1, 0] = self.correlation * self.sds[0] * self.sds[1]
        return covariance

    @cached_property
    def density_terms(self) -> tuple[Floats, Floats, float]:
        """The centre, the lower triangular W and the constant in: log density = constant - |W (x - centre)|²."""
        whitening = np.linalg.inv(np.linalg.cholesky(self.covariance))
        constant = np.log(whitening.diagonal()).sum() - len(self.names) / 2 * math.log(2 * math.pi)
        return np.array(self.means, float), whitening / math.sqrt(2), float(constant)

    def log_density(self, x: Floats) -> Floats:
        return normal_log_density(padded(x), *self.density_terms)[: x.shape[1]]

    def sample(self, draws: int, rng: np.random.Generator) -> Floats:
        return np.ascontiguousarray(rng.multivariate_normal(self.means, self.covariance, draws, method="cholesky").T)

    def describe(self) -> dict[str, Any]:
        described: dict[str, Any] = {}
        for name, mean, sd in zip(self.names, self.means, self.sds, strict=True):
            # Twelve digits undo the rounding of exp(log(median)).
            described[name] = {"median": float(f"{math.exp(mean):.12g}"), "log_sd": sd}
        return described | ({"correlation": self.correlation} if self.correlation else {})


@kernel
def normal_log_density(x: Floats, centre: Floats, whitening: Floats, constant: float) -> Floats:
    """constant - |whitening (x - centre)|² for each draw of `x`, where `whitening` is lower triangular."""
    out = np.empty(x.shape[1])
    for column in range(0, len(out), WIDTH):
        squares = splat(0.0)
        for row in range(len(x)):
            whitened = splat(0.0)
            for axis in range(row + 1):
                whitened = fma(load(x, axis, column) - centre[axis], whitening[row, axis], whitened)
            squares = fma(whitened, whitened, squares)
        store(out, 0, column, constant - squares)
    return out


@dataclass(frozen=True)
class Flat:
    """For a negative binomial: its shape r, which is kon, ~ U(0, `r_max`), and p = 1 / (1 + burst size) ~ U(0, 1)."""

    r_max: float = 20.0

    names: ClassVar = (BURST_FREQUENCY.name, BURST_SIZE.name)

    def log_density(self, x: Floats) -> Floats:
        log_share_of_r_max = x[0] - math.log(self.r_max)
        return np.where(log_share_of_r_max <= 0, log_share_of_r_max + log_logistic_density(x[1]), -np.inf)

    def sample(self, draws: int, rng: np.random.Generator) -> Floats:
        return np.array([math.log(self.r_max) - rng.exponential(size=draws), rng.logistic(size=draws)])

    def describe(self) -> dict[str, Any]:
        return {"flat": {"r_max": self.r_max}}

    @property
    def nearest_log_normal(self) -> LogNormal:
        """The log-normal prior with the same means and variances of the logarithms."""
        return LogNormal(self.names, (math.log(self.r_max) - 1, 0.0), (1.0, math.pi / math.sqrt(3)))


@dataclass(frozen=True)
class OrderedPair:
    """Two negative binomials from one prior, the lower mean first, and then the log odds of the first's share.

    The share is uniform.
    """

    component: LogNormal | Flat

    def log_density(self, x: Floats) -> Floats:
        """For `x` that is in order. Half of all pairs are, so their density is doubled."""
        both = self.component.log_density(x[0:2]) + self.component.log_density(x[2:4])
        return both + log_logistic_density(x[4]) + math.log(2)

    def sample(self, draws: int, rng: np.random.Generator) -> Floats:
        pair = [self.component.sample(draws, rng) for _ in range(2)]
        return in_order(np.vstack([*pair, rng.logistic(size=draws)]))

    def describe(self) -> dict[str, Any]:
        return self.component.describe()


def in_order(x: Floats) -> Floats:
    """The same draws (5, draws) of a pair of negative binomials and their log odds, each with its lower mean first."""
    swapped = x[[2, 3, 0, 1, 4]]
    swapped[4] *= -1
    return np.where(x[0] + x[1] > x[2] + x[3], swapped, x)


def log_logistic_density(log_odds: Floats) -> Floats:
    """The log density of the log odds of a uniform share."""
    below_zero = -np.abs(log_odds)
    return below_zero - 2 * np.log1p(np.exp(below_zero))


def prior_from(described: Mapping[str, Any], names: tuple[str, ...]) -> LogNormal | Flat:
    """The prior over these parameters that `describe` described."""
    if "flat" in described:
        return Flat(**described["flat"])
    means = tuple(math.log(described[name]["median"]) for name in names)
    sds = tuple(described[name]["log_sd"] for name in names)
    return LogNormal(names, means, sds, described.get("correlation", 0))


def parse_priors(given: PriorChanges | str | Sequence[str] | None) -> PriorChanges:
    """Check the user's priors, which are texts `NAME=MEDIAN,LOGSD` or a mapping, and give them their own names.

    Example:
        parse_priors("kon=2,0.5") == {"burst_frequency": (2.0, 0.5)}
    """
    if isinstance(given, Mapping):
        pairs = list(given.items())
    else:
        pairs = [_parse_prior(text) for text in ([given] if isinstance(given, str) else given or ())]
    changes: dict[str, tuple[float, float]] = {}
    for written, pair in pairs:
        if np.shape(pair) != (2,):
            raise UsageError(f"The prior of {written} is {pair!r}; give (median, log sd), such as (100, 0.5).")
        name = parameter_name(written)
        if name in changes:
            raise UsageError(f"{option('prior')} is given twice for {name}; keep one.")
        median, sd = pair
        require_between(f"The median of {option('prior')} {written}", median, 1e-6, 1_000_000)
        require_between(f"The log sd of {option('prior')} {written}", sd, 0.001, 5)
        changes[name] = float(median), float(sd)
    return changes


def _parse_prior(text: str) -> tuple[str, tuple[float, float]]:
    name, _, numbers = text.partition("=")
    try:
        median, sd = map(float, numbers.split(","))
    except ValueError:
        raise UsageError(f"{option('prior')} is {text!r}; write NAME=MEDIAN,LOGSD, such as koff=100,0.5.") from None
    return name, (median, sd)
