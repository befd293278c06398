"""A block of genes in every chain: their current rates, their update, and their part in the non-centred move.

Genes are independent given the population, so each block can be worked on by its own thread. Its arrays are padded to
a multiple of `WIDTH` genes. The padding genes have no counts, and no sum over genes includes them.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from burstfit.arrays import Floats, Ints
from burstfit.inference.hierarchy import CHAINS, PooledGenes
from burstfit.inference.hierarchy.centred import Statistics
from burstfit.inference.hierarchy.hamiltonian import LogDensity
from burstfit.inference.hierarchy.membership import MEMBER, Classes, Membership
from burstfit.inference.hierarchy.noncentred import draw_proposal, log_proposal_density, to_noncentred, to_rates
from burstfit.inference.hierarchy.surrogate import Surrogate
from burstfit.inference.hierarchy.surrogate_fit import fit_surrogate, refit_surrogate
from burstfit.likelihood.gene_set import GeneSet
from burstfit.models.population import PAIR
from burstfit.simd.lanes import WIDTH, padded

_DIFFERENCE = 1e-6
"""The step of the finite differences. An error in a gradient only lowers the acceptance rate, and biases nothing."""
_RANDOM_WALK_SHARE = 0.1
"""The share of a gene's updates that are local steps, which can leave a place that independent proposals seldom do."""


class GeneState(NamedTuple):
    """The log rates of a block's genes in every chain, with their exact likelihood."""

    x: Floats
    """(rates, CHAINS, genes)."""
    log_likelihood: Floats
    """(CHAINS, genes)."""
    gradient: Floats
    """Of the log-likelihood with respect to `x`, and shaped like it."""


class GeneBlock:
    """The genes in one `span` of the pooled ones.

    A non-centred move calls `update_genes`, then `try_population` at each leapfrog step, then `accept_population`.
    Throughout, `theta` is (CHAINS, dimension).
    """

    rng: np.random.Generator
    """The block's own random stream."""
    state: GeneState
    """It means nothing for a gene that is no member."""
    classes: Classes
    surrogate: Surrogate
    resolutions: Ints
    """(genes,): the resolution of the size nodes at which each likelihood is evaluated (see `size_grid`)."""

    _held_u: Floats
    """The non-centred coordinates that stay fixed while the population moves, (rates, CHAINS, genes)."""
    _held_surrogate: Surrogate
    """The surrogate that defines those coordinates."""
    _tried: GeneState
    """The state that those coordinates gave in the population that was tried last."""
    _held_log_q: Floats
    """The log density of proposals at `_held_u`, (CHAINS, genes)."""
    _log_member_evidence: Floats
    """That of `membership`, at `_held_u` in the population that was held, (CHAINS, genes)."""
    _tried_log_member_evidence: Floats

    def __init__(self, pooled: PooledGenes, span: slice) -> None:
        self._pooled = pooled
        self._span = span
        self.population = pooled.population
        self.genes = span.stop - span.start  # without the padding
        self.features = padded(self.population.features[:, span])
        spare = (0, self.features.shape[1] - self.genes)
        log_evidence = np.pad(pooled.log_evidence[span], spare, constant_values=-np.inf)
        self._membership = Membership(self.population, log_evidence, np.pad(pooled.all_zero[span], spare))

        # Offsets for finite differences: first none, and then a step in each rate, or in each shared hyperparameter.
        rate_offsets = _DIFFERENCE * np.eye(self.population.rates, WIDTH // CHAINS, k=1)
        self._rate_offsets = rate_offsets[:, None, :, None]
        self._theta_offsets = _DIFFERENCE * np.eye(1 + self.population.shared, self.population.dimension, k=-1)

    def start(self) -> None:
        """Start each chain at a draw from each gene's posterior when fitted alone."""
        self.set_resolutions(self._pooled.resolutions[self._span])
        self.move_to(self._starting_draws()[:, :CHAINS])
        self.classes = self._membership.first_classes(CHAINS)

    def fit_surrogate(self, theta: Floats) -> None:
        """Fit the genes' surrogate likelihoods in the one population `theta` (dimension,), from the last fit if any."""
        if hasattr(self, "surrogate"):
            self.surrogate = refit_surrogate(self._gene_set, theta, self.features, self.surrogate)
        else:
            self.surrogate = fit_surrogate(self._gene_set, theta, self.features, self._starting_draws())

    def set_resolutions(self, resolutions: Ints) -> None:
        """Load the genes' counts, and prepare their likelihoods at these resolutions of the size factors."""
        self.resolutions = resolutions
        self._gene_set = GeneSet(self._pooled.likelihoods(self._span, resolutions))

    def choose_resolutions(self, thetas: Floats) -> None:
        """Choose each gene's resolution afresh, fine enough for its posterior in the populations `thetas`.

        It is tested at one draw from the gene's approximate posterior in each row of `thetas` (rows, dimension).
        """
        x, _ = to_rates(self.surrogate, thetas, self.features, self.draw_u(len(thetas)))
        likelihoods = self._pooled.likelihoods(self._span, np.zeros_like(self.resolutions))
        for gene, likelihood in enumerate(likelihoods):
            likelihood.refine(x[:, :, gene])
        self.resolutions = np.array([likelihood.resolution for likelihood in likelihoods])
        self._gene_set = GeneSet(likelihoods)
        self.state = self._evaluate(self.state.x)

    def update_genes(self, theta: Floats, fully_noncentred: bool = False) -> LogDensity:
        """Give each gene's rates one Metropolis-Hastings update given `theta`, and hold their coordinates `u`.

        Most proposals are independent draws from the gene's approximate posterior. The rest are symmetric random-walk
        steps in `u`, whose scale is uniform between 0 and 1. A gene that is no member takes an independent draw as
        it comes, since that is a draw from its pseudo-prior.

        Args:
            theta: Each chain's population.
            fully_noncentred: Whether `u` is to be defined by the population alone, with a flat surrogate.

        Returns:
            What `try_population(theta)` would now return.
        """
        surrogate = self.surrogate.flattened() if fully_noncentred else self.surrogate
        u, log_prior = to_noncentred(surrogate, theta, self.features, self.state.x)

        kind_uniform, acceptance_uniform = self.rng.random((2, *u.shape[1:]))
        drawn = self.draw_u(CHAINS)
        is_outside = self.classes != MEMBER
        independent = (kind_uniform > _RANDOM_WALK_SHARE) | is_outside
        stepped = u + drawn * kind_uniform / _RANDOM_WALK_SHARE
        proposed_u = np.where(independent, drawn, stepped)
        proposed_x, proposed_log_prior = to_rates(surrogate, theta, self.features, proposed_u)
        proposed = self._evaluate(proposed_x)

        # A weight is the posterior density over the proposal's. That of a symmetric step cancels, and is left out.
        log_weight = log_prior + self.state.log_likelihood
        log_weight -= np.where(independent, log_proposal_density(u), 0)
        log_weight = np.where(np.isfinite(log_weight), log_weight, -np.inf)
        proposed_log_weight = proposed_log_prior + proposed.log_likelihood
        proposed_log_weight -= np.where(independent, log_proposal_density(drawn), 0)
        accepted = (proposed_log_weight - np.log(acceptance_uniform) > log_weight) | is_outside
        self._accept(proposed, accepted)

        self._held_surrogate = surrogate
        self._held_u = np.where(accepted, proposed_u, u)
        self._held_log_q = log_proposal_density(self._held_u)
        nearby_x, nearby_log_prior = self._rates_near(theta)
        self._log_member_evidence, scores = self._member_evidence(nearby_x, nearby_log_prior, self.state)
        return self.sum_over_genes(theta, self._log_member_evidence, scores)

    def try_population(self, theta: Floats) -> LogDensity:
        """log p(counts, u | theta), up to a constant, and its gradient in `theta`, at the held `u`.

        Another `theta` gives that `u` other rates. They are remembered, but take effect only by `accept_population`.
        """
        nearby_x, nearby_log_prior = self._rates_near(theta)
        self._tried = self._evaluate(nearby_x[:, :, 0])
        self._tried_log_member_evidence, scores = self._member_evidence(nearby_x, nearby_log_prior, self._tried)
        return self.sum_over_genes(theta, self._tried_log_member_evidence, scores)

    def accept_population(self, theta: Floats, accepted: NDArray[np.bool_]) -> Statistics:
        """Adopt the rates of the last `try_population` in the `accepted` chains, and draw the genes' classes.

        `theta` is where that leaves each chain. Returns the new `statistics`.
        """
        self._accept(self._tried, accepted[:, None])
        self.draw_classes(
            theta, np.where(accepted[:, None], self._tried_log_member_evidence, self._log_member_evidence)
        )
        return self.statistics()

    def draw_classes(self, theta: Floats, log_member_evidence: Floats) -> None:
        """Give each gene a class in each chain, by its log evidence (CHAINS, genes) as a member of `theta`."""
        self.classes = self._membership.posterior(theta, log_member_evidence).draw(self.rng)

    def statistics(self) -> Statistics:
        """Those of the current classes and rates, for the centred move."""
        own = slice(self.genes)
        return Statistics.of(self.state.x[:, :, own], self.features[:, own], self.classes[:, own])

    def rates(self) -> Floats:
        """The current log rates, without the padding: (rates, CHAINS, genes). NaN for a gene that is no member."""
        return np.where(self.classes == MEMBER, self.state.x, np.nan)[:, :, : self.genes]

    def move_to(self, x: Floats) -> None:
        """Make `x` (rates, CHAINS, genes) the current log rates."""
        self.state = self._evaluate(x)

    def draw_u(self, rows: int) -> Floats:
        """Independent proposals for the genes' non-centred coordinates, (rates, rows, genes)."""
        return draw_proposal((self.population.rates, rows, self.features.shape[1]), self.rng)

    def log_likelihoods(self, x: Floats) -> Floats:
        """The exact log-likelihoods (rows, genes) at `x` (rates, rows, genes). Rows must be a multiple of `WIDTH`."""
        batches = np.split(x, x.shape[1] // WIDTH, axis=1)
        return np.vstack([self._gene_set.log_likelihoods(batch.copy()) for batch in batches])

    def sum_over_genes(self, theta: Floats, log_member_evidence: Floats, member_scores: Floats) -> LogDensity:
        """The block's `LogDensity` with the classes summed out: the genes' total, and each gene's own scores.

        A member's score counts as far as the gene is one. An effect shifts a gene's mean by its feature, so its score
        is the feature times the score of that mean.

        Args:
            theta: Each chain's population.
            log_member_evidence: That of `membership`, (CHAINS, genes).
            member_scores: Its gradient with respect to the shared hyperparameters, (CHAINS, shared, genes).
        """
        posterior = self._membership.posterior(theta, log_member_evidence)
        member = posterior.member[:, None]
        shared_scores = np.where(member > 0, member * member_scores, 0)
        scores = [shared_scores]
        if self.population.has_silent:
            scores.append(self._membership.silent_scores(theta, posterior)[:, None])
        mean_scores = shared_scores[:, PAIR, None]  # `theta` begins with the means of this pair of rates
        scores.append((mean_scores * self.features).reshape(CHAINS, -1, self.features.shape[1]))
        return LogDensity(
            value=posterior.log_total[:, : self.genes].sum(axis=1),
            scores=np.concatenate(scores, axis=1)[..., : self.genes],
        )

    def _starting_draws(self) -> Floats:
        """The block's part of `PooledGenes.starts`, padded: (rates, draws, genes)."""
        starts = self._pooled.starts[:, :, self._span]
        rates, draws, _ = starts.shape
        return padded(starts.reshape(-1, self.genes)).reshape(rates, draws, -1)

    def _accept(self, proposed: GeneState, accepted: NDArray[np.bool_]) -> None:
        """Replace the state by `proposed` wherever `accepted`, which broadcasts to (CHAINS, genes)."""
        self.state = GeneState(
            x=np.where(accepted, proposed.x, self.state.x),
            log_likelihood=np.where(accepted, proposed.log_likelihood, self.state.log_likelihood),
            gradient=np.where(accepted, proposed.gradient, self.state.gradient),
        )

    def _evaluate(self, x: Floats) -> GeneState:
        """The exact log-likelihood at `x` (rates, CHAINS, genes), and its gradient by forward differences.

        One call of the likelihood takes sixteen draws of a gene: for each of the four chains its rates, and a step in
        each of up to three of them. So the gradient costs nothing more.
        """
        rates, _, genes = x.shape
        draws = (x[:, :, None] + self._rate_offsets).reshape(rates, WIDTH, genes)
        log_likelihoods = self._gene_set.log_likelihoods(np.ascontiguousarray(draws)).reshape(CHAINS, -1, genes)
        gradient = (log_likelihoods[:, 1 : rates + 1] - log_likelihoods[:, :1]) / _DIFFERENCE
        return GeneState(np.ascontiguousarray(x), log_likelihoods[:, 0], gradient.transpose(1, 0, 2))

    def _rates_near(self, theta: Floats) -> tuple[Floats, Floats]:
        """Map the held `u` to rates: at `theta` (offset 0), and then a small step away in each shared hyperparameter.

        Returns:
            The log rates, (rates, CHAINS, offsets, genes), and the log prior density of `u`, (CHAINS, offsets, genes).
        """
        offsets = len(self._theta_offsets)
        thetas = (theta[:, None] + self._theta_offsets).reshape(CHAINS * offsets, -1)
        u = np.repeat(self._held_u, offsets, axis=1)
        x, log_prior = to_rates(self._held_surrogate, thetas, self.features, u)
        return x.reshape(len(x), CHAINS, offsets, -1), log_prior.reshape(CHAINS, offsets, -1)

    def _member_evidence(self, nearby_x: Floats, nearby_log_prior: Floats, state: GeneState) -> tuple[Floats, Floats]:
        """log(p(counts, u | theta) / q(u)) and its gradient, from `_rates_near(theta)` and the `state` at `theta`.

        The gradient is by forward differences in `theta`. Over so small a step the log-likelihood is linear in x, so
        its known gradient stands in for further evaluations.
        """
        linearised = nearby_log_prior + np.einsum("rcog,rcg->cog", nearby_x, state.gradient)
        scores = (linearised[:, 1:] - linearised[:, :1]) / _DIFFERENCE
        return nearby_log_prior[:, 0] + state.log_likelihood - self._held_log_q, scores
