"""Whether a gene is a member of the population, a freak or silent; `burstfit.models.population` defines the three.

Only a member has rates in the sampler. Those of a freak are integrated out by the evidence of its fit alone, and a
silent gene has none. So that a gene can change its class, one that is no member still has coordinates `u`, drawn from
the density q that proposes them: a *pseudo-prior* (Carlin and Chib 1995). With the class summed out, a gene then adds

    log((1 - π) ((1 - ε) r + ε evidence) + π [all its counts are zero]),    r = p(counts, u | theta) / q(u)

to the log density of `theta`. Since q is close to the posterior of `u`, the *member's evidence* r is close to the
probability of the counts in the population, whatever `u` is. That lets the population move as if the classes and the
rates were both integrated out.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from burstfit.arrays import Floats, Mask
from burstfit.models.population import Population

MEMBER, FREAK, SILENT = range(3)

type Classes = NDArray[np.int8]
"""`MEMBER`, `FREAK` or `SILENT` for each gene in each chain, (CHAINS, genes)."""


class ClassPosterior(NamedTuple):
    """What follows from the member's evidence of some genes. Each field is (CHAINS, genes)."""

    log_total: Floats
    """The gene's part in the log density of `theta`."""
    member: Floats
    """The probability that it is a member."""
    freak: Floats
    silent: Floats

    def draw(self, rng: np.random.Generator) -> Classes:
        """A class for each gene in each chain."""
        uniform = rng.random(self.member.shape)
        is_silent = uniform < self.silent
        is_freak = uniform < self.silent + self.freak
        return np.select([is_silent, is_freak], [SILENT, FREAK], MEMBER).astype(np.int8)


class Membership(NamedTuple):
    """What the two other classes make of some genes' counts."""

    population: Population
    log_evidence: Floats
    """(genes,): of each gene's fit alone, under the default prior."""
    all_zero: Mask
    """(genes,)."""

    def first_classes(self, chains: int) -> Classes:
        """Classes to start from. Silent genes that started as members would first stretch the population over them."""
        classes = np.where(self.all_zero & self.population.has_silent, SILENT, MEMBER)
        return np.tile(classes, (chains, 1)).astype(np.int8)

    def posterior(self, theta: Floats, log_member_evidence: Floats) -> ClassPosterior:
        """The classes' probabilities in each chain's population `theta`, given log r (CHAINS, genes)."""
        freak_share = self.population.freak_share
        silent_share = self.population.silent_shares(theta)[:, None]
        with np.errstate(divide="ignore", invalid="ignore"):  # a class may be impossible
            log_expressed = np.log1p(-silent_share)
            # `fmax` turns the NaN of rates that could not be solved into -inf.
            as_member = log_expressed + math.log1p(-freak_share) + np.fmax(log_member_evidence, -np.inf)
            as_freak = log_expressed + np.log(freak_share) + self.log_evidence
            as_silent = np.where(self.all_zero, np.log(silent_share), -np.inf)
            by_class = np.array([as_member, as_freak, as_silent])
            largest = np.maximum(by_class.max(axis=0), -1e300)
            weights = np.exp(by_class - largest)
            total = weights.sum(axis=0)
            return ClassPosterior(largest + np.log(total), *(weights / total))

    def silent_scores(self, theta: Floats, posterior: ClassPosterior) -> Floats:
        """The derivative of each gene's `log_total` by the angle t of the silent share sin² t, (CHAINS, genes)."""
        tangent = np.tan(theta[:, self.population.silent_index, None])
        return 2 * posterior.silent / tangent - 2 * (1 - posterior.silent) * tangent
