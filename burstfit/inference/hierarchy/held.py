"""Genes whose non-centred coordinates `u` are held while the population moves: their rates, evidence and scores.

Counts close to Poisson bound a gene's burst size from above only, and no Gaussian surrogate is good for that. A held
`u` then holds the population back too. So the genes that do this most get `SpareDraws` of `u`, over which their
evidence is averaged. That comes close to integrating their rates out, and is exact (Andrieu and Roberts 2009).
"""

from typing import NamedTuple

import numpy as np

from burstfit.arrays import Floats, Ints, Mask
from burstfit.inference.hierarchy import CHAINS
from burstfit.inference.hierarchy.noncentred import draw_proposal, log_proposal_density, to_rates
from burstfit.inference.hierarchy.surrogate import Surrogate
from burstfit.likelihood.gene import Likelihood
from burstfit.likelihood.gene_set import GeneSet
from burstfit.simd.lanes import WIDTH, padded

_DIFFERENCE = 1e-6
"""The step of the finite differences. An error in a gradient only lowers the acceptance rate, and biases nothing."""
_SPARE_DRAWS = 7
_IMPOSSIBLE = -1e300
"""A finite log evidence for rates that cannot have given the counts, so that differences are never NaN."""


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


class SpareDraws:
    """Further draws of `u` for some of a block's genes, from the density q that proposes it.

    Each is a column of its own: the first spare draw of all these genes, then the second, and so on.

    Args:
        genes: Their positions in the block.
        likelihoods: Theirs.
        surrogate: The block's.
        features: The block's.
    """

    def __init__(self, genes: Ints, likelihoods: list[Likelihood], surrogate: Surrogate, features: Floats) -> None:
        self.genes = genes
        columns = padded(np.tile(genes, (1, _SPARE_DRAWS)).astype(float))[0].astype(int)
        self._gene_set = GeneSet(likelihoods * _SPARE_DRAWS)
        self._surrogate = Surrogate._make(field.take(columns, axis=-1) for field in surrogate)
        self._features = features.take(columns, axis=-1)

    def hold(self, rates: int, rng: np.random.Generator) -> Held:
        """New spare draws."""
        u = draw_proposal((rates, CHAINS, self._features.shape[1]), rng)
        return Held(self._gene_set, self._surrogate, self._features, u)

    def averaged(self, own: Trial, spare: Trial, uniform: Floats) -> Trial:
        """The block's `own` trial, with these genes' evidence averaged over their own draw and the `spare` ones.

        Each gene's state is that of one draw, chosen in proportion to its evidence by `uniform` (CHAINS, these genes).
        """
        log_evidences = np.fmax(self._by_draw(own.log_evidence, spare.log_evidence), _IMPOSSIBLE)
        largest = log_evidences.max(axis=1)
        weights = np.exp(log_evidences - largest[:, None])
        total = weights.sum(axis=1)
        shares = weights / total[:, None]
        scores = np.where(shares[:, None] > 0, shares[:, None] * self._by_draw(own.scores, spare.scores), 0)
        chosen = np.count_nonzero(shares.cumsum(axis=1)[:, :-1] < uniform[:, None], axis=1)
        state = GeneState._make(
            self._put(of_own, np.choose(chosen, np.moveaxis(self._by_draw(of_own, of_spare), -2, 0)))
            for of_own, of_spare in zip(own.state, spare.state, strict=True)
        )
        log_evidence = largest + np.log(total / (1 + _SPARE_DRAWS))
        return Trial(state, self._put(own.log_evidence, log_evidence), self._put(own.scores, scores.sum(axis=2)))

    def _by_draw(self, own: Floats, spare: Floats) -> Floats:
        """From the block's values and the spare columns', those of these genes, (..., draws, genes)."""
        genes = len(self.genes)
        by_spare_draw = spare[..., : _SPARE_DRAWS * genes].reshape(*spare.shape[:-1], _SPARE_DRAWS, genes)
        return np.concatenate([own[..., None, self.genes], by_spare_draw], axis=-2)

    def _put(self, own: Floats, values: Floats) -> Floats:
        """A copy of the block's `own` array, with `values` for these genes."""
        changed = own.copy()
        changed[..., self.genes] = values
        return changed
