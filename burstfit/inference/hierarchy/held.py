"""Genes whose non-centred coordinates `u` are held while the population moves: their rates, evidence and scores."""

from typing import NamedTuple

import numpy as np

from burstfit.arrays import Floats, Mask
from burstfit.inference.hierarchy import CHAINS
from burstfit.inference.hierarchy.noncentred import log_proposal_density, to_rates
from burstfit.inference.hierarchy.surrogate import Surrogate
from burstfit.likelihood.gene_set import GeneSet
from burstfit.simd.lanes import WIDTH

_DIFFERENCE = 1e-6
"""The step of the finite differences. An error in a gradient only lowers the acceptance rate, and biases nothing."""


class GeneState(NamedTuple):
    """The log rates of some genes in every chain, with their exact likelihood."""

    x: Floats
    """(rates, CHAINS, genes)."""
    log_likelihood: Floats
    """(CHAINS, genes)."""
    gradient: Floats
    """Of the log-likelihood with respect to `x`, and shaped like it."""

    def replaced(self, other: "GeneState", where: Mask) -> "GeneState":
        """This state, but the `other` wherever `where`, which broadcasts to (CHAINS, genes)."""
        return GeneState._make(np.where(where, new, old) for new, old in zip(other, self, strict=True))


def state_at(gene_set: GeneSet, x: Floats) -> GeneState:
    """The exact log-likelihood at `x` (rates, CHAINS, genes), and its gradient by forward differences.

    One call of the likelihood takes sixteen draws of a gene: for each of the four chains its rates, and a step in each
    of up to three of them. So the gradient costs nothing more.
    """
    rates, _, genes = x.shape
    draws = np.repeat(x, WIDTH // CHAINS, axis=1)
    for rate in range(rates):
        draws[rate, 1 + rate :: WIDTH // CHAINS] += _DIFFERENCE
    log_likelihoods = gene_set.log_likelihoods(draws).reshape(CHAINS, -1, genes)
    gradient = (log_likelihoods[:, 1 : rates + 1] - log_likelihoods[:, :1]) / _DIFFERENCE
    return GeneState(np.ascontiguousarray(x), log_likelihoods[:, 0], gradient.transpose(1, 0, 2))


class Trial(NamedTuple):
    """What held coordinates give in each chain's population."""

    state: GeneState
    log_evidence: Floats
    """The member's evidence of `membership`, log(p(counts, u | theta) / q(u)), (CHAINS, genes)."""
    scores: Floats
    """Its gradient in the shared hyperparameters, (CHAINS, shared, genes)."""


class Held:
    """The coordinates `u` (rates, CHAINS, genes) of some genes, with the surrogate that defines them."""

    def __init__(self, gene_set: GeneSet, surrogate: Surrogate, features: Floats, u: Floats) -> None:
        self._gene_set = gene_set
        self._surrogate = surrogate
        self._features = features
        self._shared = 2 * len(u) + 1
        self._repeated_u = np.repeat(u, 1 + self._shared, axis=1)
        self._log_q = log_proposal_density(u)

    def trial(self, theta: Floats, state: GeneState | None = None) -> Trial:
        """The genes in the populations `theta` (CHAINS, dimension). Their `state` there may be known already.

        The scores are by forward differences in `theta`. Over so small a step the log-likelihood is linear in x, so its
        known gradient stands in for further evaluations.
        """
        offsets = _DIFFERENCE * np.eye(1 + self._shared, theta.shape[1], k=-1)  # The first is none.
        thetas = (theta[:, None] + offsets).reshape(-1, theta.shape[1])
        x, log_prior = to_rates(self._surrogate, thetas, self._features, self._repeated_u)
        x = x.reshape(len(x), CHAINS, len(offsets), -1)
        log_prior = log_prior.reshape(CHAINS, len(offsets), -1)
        if state is None:
            state = state_at(self._gene_set, x[:, :, 0])
        linearised = log_prior + np.einsum("rcog,rcg->cog", x, state.gradient)
        scores = (linearised[:, 1:] - linearised[:, :1]) / _DIFFERENCE
        return Trial(state, log_prior[:, 0] + state.log_likelihood - self._log_q, scores)
