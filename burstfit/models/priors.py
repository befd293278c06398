"""Priors, as plain data that each sampler translates."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from burstfit.arrays import Floats
from burstfit.errors import UsageError, require_between
from burstfit.simd.compiler import kernel
from burstfit.simd.lanes import WIDTH, fma, load, padded, splat, store

type PriorChanges = Mapping[str, tuple[float, float]]
"""Parameter name to its median and the standard deviation of its natural logarithm."""

DEFAULT_PRIORS: PriorChanges = {
    "mean": (math.e, 1.5),
    "burst_frequency": (1.0, 1.5),
    "burst_size": (4.0, 1.5),
    "koff": (10.0, 2.0),
}
DEFAULT_R_MAX = 20.0
_OTHER_NAMES = {"kon": "burst_frequency", "frequency": "burst_frequency", "size": "burst_size"}


class Prior(Protocol):
    """A distribution of a model's `x`. `LogNormal` explains each method."""

    def log_density(self, x: Floats) -> Floats: ...
    def sample(self, draws: int, rng: np.random.Generator) -> Floats: ...
    def describe(self) -> dict[str, Any]: ...


@dataclass(frozen=True)
class LogNormal:
    """A joint normal distribution of the parameters' logarithms."""

    names: tuple[str, ...]
    means: tuple[float, ...]
    sds: tuple[float, ...]
    correlation: float = field(default=0.0)
    """Of the first two parameters."""

    @classmethod
    def default(cls, *names: str) -> Self:
        medians, sds = zip(*(DEFAULT_PRIORS[name] for name in names), strict=True)
        return cls(names, tuple(map(math.log, medians)), sds)

    def changed(self, changes: PriorChanges) -> Self:
        """This prior with some parameters given another, independent one."""
        means, sds = list(self.means), list(self.sds)
        for name, (median, sd) in changes.items():
            if name not in self.names:
                raise UsageError(
                    f"--prior names {name!r}, which this model lacks; choose from {', '.join(self.names)}."
                )
            means[self.names.index(name)], sds[self.names.index(name)] = math.log(median), sd
        correlation = 0.0 if changes.keys() & self.names[:2] else self.correlation
        return type(self)(self.names, tuple(means), tuple(sds), correlation)

    @cached_property
    def covariance(self) -> Floats:
        covariance = np.diag(np.square(self.sds))
        if self.correlation:
            covariance[0, 1] = covariance[1, 0] = self.correlation * self.sds[0] * self.sds[1]
        return covariance

    @cached_property
    def _standardiser(self) -> tuple[Floats, Floats, float]:
        whitening = np.linalg.inv(np.linalg.cholesky(self.covariance))
        constant = np.log(whitening.diagonal()).sum() - len(self.names) / 2 * math.log(2 * math.pi)
        return np.array(self.means, float), whitening / math.sqrt(2), float(constant)

    def log_density(self, x: Floats) -> Floats:
        """At `x` (parameters, draws), the parameters' logarithms."""
        return _log_normal_density(padded(x), *self._standardiser)[: x.shape[1]]

    def sample(self, draws: int, rng: np.random.Generator) -> Floats:
        """(parameters, draws)."""
        return np.ascontiguousarray(rng.multivariate_normal(self.means, self.covariance, draws, method="cholesky").T)

    def describe(self) -> dict[str, Any]:
        """For `run.json`."""
        rows = zip(self.names, self.means, self.sds, strict=True)
        described = {name: {"median": float(f"{math.exp(mean):.12g}"), "log_sd": sd} for name, mean, sd in rows}
        return described | ({"correlation": self.correlation} if self.correlation else {})


@kernel
def _log_normal_density(x: Floats, centre: Floats, whitening: Floats, constant: float) -> Floats:
    out = np.empty(x.shape[1])
    for column in range(0, len(out), WIDTH):
        squares = splat(0.0)
        for row in range(len(x)):
            standard = splat(0.0)
            for axis in range(row + 1):
                standard = fma(load(x, axis, column) - centre[axis], whitening[row, axis], standard)
            squares = fma(standard, standard, squares)
        store(out, 0, column, constant - squares)
    return out


@dataclass(frozen=True)
class Flat:
    """For a negative binomial: its shape r, which is kon, ~ U(0, `r_max`), and p = 1 / (1 + burst size) ~ U(0, 1)."""

    r_max: float = DEFAULT_R_MAX

    names: ClassVar = ("burst_frequency", "burst_size")

    def log_density(self, x: Floats) -> Floats:
        share = x[0] - math.log(self.r_max)
        return np.where(share <= 0, share + log_logistic_density(x[1]), -np.inf)

    def sample(self, draws: int, rng: np.random.Generator) -> Floats:
        return np.array([math.log(self.r_max) - rng.exponential(size=draws), rng.logistic(size=draws)])

    def describe(self) -> dict[str, Any]:
        return {"flat": {"r_max": self.r_max}}

    @property
    def nearest_log_normal(self) -> LogNormal:
        """With the same means and variances of the logarithms."""
        return LogNormal(self.names, (math.log(self.r_max) - 1, 0.0), (1.0, math.pi / math.sqrt(3)))


@dataclass(frozen=True)
class OrderedPair:
    """Two negative binomials from one prior, the lower mean first, and the log odds of the first's uniform share."""

    component: LogNormal | Flat

    def log_density(self, x: Floats) -> Floats:
        """For `x` that is in order. Half of all pairs are, so their density is doubled."""
        each = self.component.log_density(x[:2]) + self.component.log_density(x[2:4])
        return each + log_logistic_density(x[4]) + math.log(2)

    def sample(self, draws: int, rng: np.random.Generator) -> Floats:
        pair = [self.component.sample(draws, rng) for _ in range(2)]
        return in_order(np.vstack([*pair, rng.logistic(size=draws)]))

    def describe(self) -> dict[str, Any]:
        return self.component.describe()


def in_order(x: Floats) -> Floats:
    """The same pairs of negative binomials, each with its lower mean first."""
    swapped = x[[2, 3, 0, 1, 4]]
    swapped[4] *= -1
    return np.where(x[0] + x[1] > x[2] + x[3], swapped, x)


def log_logistic_density(log_odds: Floats) -> Floats:
    """The log density of the log odds of a uniform share."""
    below = -np.abs(log_odds)
    return below - 2 * np.log1p(np.exp(below))


def prior_from(described: Mapping[str, Any], names: tuple[str, ...]) -> LogNormal | Flat:
    """The reverse of `describe`."""
    if "flat" in described:
        return Flat(**described["flat"])
    means = tuple(math.log(described[name]["median"]) for name in names)
    return LogNormal(names, means, tuple(described[name]["log_sd"] for name in names), described.get("correlation", 0))


def parse_priors(given: PriorChanges | str | Sequence[str] | None) -> PriorChanges:
    """Check `--prior NAME=MEDIAN,LOGSD` texts, or the same as a mapping."""
    if isinstance(given, Mapping):
        pairs = list(given.items())
    else:
        pairs = [_parse_prior(text) for text in ([given] if isinstance(given, str) else given or ())]
    changes: dict[str, tuple[float, float]] = {}
    for written, pair in pairs:
        if np.shape(pair) != (2,):
            raise UsageError(f"The prior of {written} is {pair!r}; give (median, log sd), such as (100, 0.5).")
        median, sd = pair
        name = written.strip().lower().replace("-", "_")
        name = _OTHER_NAMES.get(name, name)
        if name in changes:
            raise UsageError(f"--prior is given twice for {name}; keep one.")
        require_between(f"The median of --prior {written}", median, 1e-6, 1_000_000)
        require_between(f"The log sd of --prior {written}", sd, 0.001, 5)
        changes[name] = float(median), float(sd)
    return changes


def _parse_prior(text: str) -> tuple[str, tuple[float, float]]:
    name, _, numbers = text.partition("=")
    try:
        median, sd = map(float, numbers.split(","))
    except ValueError:
        raise UsageError(f"--prior is {text!r}; write NAME=MEDIAN,LOGSD, such as koff=100,0.5.") from None
    return name, (median, sd)
