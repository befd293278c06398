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
from burstfit.inference.hierarchy.hamiltonian import LogDensity
from burstfit.models.population import PAIR, Population
from burstfit.simd.compiler import kernel
from burstfit.simd.elementary import exp, log
from burstfit.simd.lanes import WIDTH, load, maximum, store, where

MEMBER, FREAK, SILENT = range(3)
IMPOSSIBLE = -1e300
"""A finite log probability for what cannot have given the counts, so that differences are never NaN."""

type Classes = NDArray[np.int8]
"""`MEMBER`, `FREAK` or `SILENT` for each gene in each chain, (CHAINS, genes)."""


class _ClassPosterior(NamedTuple):
    """What follows from the member's evidence of some genes. Each field is (CHAINS, genes)."""

    log_total: Floats
    """The gene's part in the log density of `theta`."""
    member: Floats
    """The probability that it is a member."""
    silent: Floats


class Membership:
    """What the two other classes make of a block's genes. What the methods take and give is padded as `features` is.

    Args:
        population: The model.
        features: (features, genes padded to a multiple of `WIDTH`).
        log_evidence: (genes,): of each gene's fit alone, under the default prior.
        all_zero: (genes,).
    """

    def __init__(self, population: Population, features: Floats, log_evidence: Floats, all_zero: Mask) -> None:
        self._population = population
        self._features = features
        self._genes = len(all_zero)
        self._log_evidences = np.full((2, features.shape[1]), IMPOSSIBLE)  # as a freak, and as a silent gene
        self._log_evidences[0, : self._genes] = np.fmax(log_evidence, IMPOSSIBLE)
        self._log_evidences[1, np.flatnonzero(all_zero)] = 0.0

    def first_classes(self, chains: int) -> Classes:
        """Classes to start from. Silent genes that started as members would first stretch the population over them."""
        may_be_silent = (self._log_evidences[1] == 0) & self._population.has_silent
        return np.tile(np.where(may_be_silent, SILENT, MEMBER), (chains, 1)).astype(np.int8)

    def draw_classes(self, theta: Floats, log_member_evidence: Floats, rng: np.random.Generator) -> Classes:
        """A class for each gene in each chain's population `theta`, given log r (CHAINS, genes)."""
        posterior = self._posterior(theta, log_member_evidence)
        uniform = rng.random(posterior.member.shape)
        classes = np.full(uniform.shape, FREAK, np.int8)
        classes[uniform < posterior.member + posterior.silent] = SILENT
        classes[uniform < posterior.member] = MEMBER
        return classes

    def summed_out(self, theta: Floats, log_member_evidence: Floats, member_scores: Floats) -> LogDensity:
        """The genes' `LogDensity` with their classes summed out.

        A member's score counts as far as the gene is one. An effect shifts a gene's mean by its feature, so its score
        is the feature times the score of that mean.

        Args:
            theta: Each chain's population.
            log_member_evidence: log r, (CHAINS, genes).
            member_scores: Its gradient with respect to the shared hyperparameters, (CHAINS, shared, genes).
        """
        population = self._population
        posterior = self._posterior(theta, log_member_evidence)
        scores = _weighted_scores(posterior.member, member_scores, population.dimension)
        if population.has_silent:
            # The derivative by the angle t of the silent share sin² t.
            tangent = np.tan(theta[:, population.silent_index, None])
            scores[:, population.silent_index] = posterior.silent * (2 / tangent + 2 * tangent) - 2 * tangent
        if len(self._features):
            effect_scores = scores[:, PAIR, None] * self._features  # `theta` begins with the means of this pair
            scores[:, len(population.names) :] = effect_scores.reshape(len(theta), -1, scores.shape[2])
        return LogDensity(posterior.log_total[:, : self._genes].sum(axis=1), scores[..., : self._genes])

    def _posterior(self, theta: Floats, log_member_evidence: Floats) -> _ClassPosterior:
        silent_shares = self._population.silent_shares(theta)
        return _class_posterior(log_member_evidence, self._log_evidences, silent_shares, self._population.freak_share)


@kernel
def _class_posterior(
    log_member_evidence: Floats, log_evidences: Floats, silent_shares: Floats, freak_share: float
) -> _ClassPosterior:
    """From log r (CHAINS, genes), the log evidences as a freak and as silent (2, genes), and each chain's π."""
    shape = log_member_evidence.shape
    posterior = _ClassPosterior(np.empty(shape), np.empty(shape), np.empty(shape))
    for chain, silent_share in enumerate(silent_shares):
        log_member_share = math.log((1 - silent_share) * (1 - freak_share))
        log_freak_share = math.log((1 - silent_share) * freak_share)
        log_silent_share = math.log(silent_share)
        for column in range(0, shape[1], WIDTH):
            # `maximum` also replaces the NaN of rates that could not be solved.
            as_member = maximum(load(log_member_evidence, chain, column), IMPOSSIBLE) + log_member_share
            as_freak = load(log_evidences, 0, column) + log_freak_share
            as_silent = load(log_evidences, 1, column) + log_silent_share
            largest = maximum(maximum(as_freak, as_silent), as_member)
            member = exp(as_member - largest)
            silent = exp(as_silent - largest)
            total = member + silent + exp(as_freak - largest)
            store(posterior.log_total, chain, column, largest + log(total))
            store(posterior.member, chain, column, member / total)
            store(posterior.silent, chain, column, silent / total)
    return posterior


@kernel
def _weighted_scores(member: Floats, member_scores: Floats, dimension: int) -> Floats:
    """An array (CHAINS, dimension, genes) that begins with `member_scores` times the probability of being a member."""
    chains, shared, genes = member_scores.shape
    scores = np.empty((chains, dimension, genes))
    for chain in range(chains):
        for entry in range(shared):
            for column in range(0, genes, WIDTH):
                weight = load(member, chain, column)
                weighted = weight * load(member_scores[chain], entry, column)
                store(scores[chain], entry, column, where(weight > 0.0, weighted, 0.0))  # or it could be NaN
    return scores
