"""A block of genes in every chain: their current rates, their update, and their part in the non-centred move.

Genes are independent given the population, so each block can be worked on by its own thread. Its arrays are padded to
a multiple of `WIDTH` genes. The padding genes have no counts, and no sum over genes includes them.
"""

import numpy as np
from numpy.typing import NDArray

from burstfit.arrays import Floats, Ints
from burstfit.inference.hierarchy import CHAINS, PooledGenes
from burstfit.inference.hierarchy.centred import Statistics
from burstfit.inference.hierarchy.hamiltonian import LogDensity
from burstfit.inference.hierarchy.held import GeneState, Held, Trial, state_at
from burstfit.inference.hierarchy.membership import MEMBER, Classes, Membership
from burstfit.inference.hierarchy.noncentred import draw_proposal, log_proposal_density, to_noncentred, to_rates
from burstfit.inference.hierarchy.surrogate import Surrogate
from burstfit.inference.hierarchy.surrogate_fit import fit_surrogate, refit_surrogate
from burstfit.likelihood.gene_set import GeneSet, distinct
from burstfit.simd.lanes import padded

_RANDOM_WALK_SHARE = 0.1
"""The share of a gene's updates that are local steps, which can leave a place that independent proposals seldom do."""


class GeneBlock:
    """The genes in one `span` of the pooled ones.

    A non-centred move calls `update_genes`, then `try_population` at each leapfrog step, then `accept_population`.
    Throughout, `theta` is (CHAINS, dimension).
    """

    rng: np.random.Generator
    """The block's own random stream."""
    x: Floats
    """The current log rates, (rates, CHAINS, genes). They mean nothing for a gene that is no member."""
    classes: Classes
    surrogate: Surrogate
    resolutions: Ints
    """(genes,): the resolution of the size nodes at which each likelihood is evaluated (see `size_grid`)."""

    _state: GeneState | None
    """None until it is needed, since the ensemble move changes `x` many times without needing it."""
    _held: Held
    """The non-centred coordinates that stay fixed while the population moves."""
    _current: Trial
    """What those coordinates give in the population in which they were held."""
    _tried: Trial
    """What they give in the population that was tried last."""

    def __init__(self, pooled: PooledGenes, span: slice) -> None:
        self._pooled = pooled
        self._span = span
        self.population = pooled.population
        self.genes = span.stop - span.start  # without the padding
        self.features = padded(self.population.features[:, span])
        self.membership = Membership(self.population, self.features, pooled.log_evidence[span], pooled.all_zero[span])

    @property
    def state(self) -> GeneState:
        """`x`, with its likelihood."""
        if self._state is None:
            self._state = state_at(self._gene_set, self.x)
        return self._state

    @state.setter
    def state(self, state: GeneState) -> None:
        self._state = state
        self.x = state.x

    def start(self) -> None:
        """Start each chain at a draw from each gene's posterior when fitted alone."""
        self.set_resolutions(self._pooled.resolutions[self._span])
        self.move_to(self._starting_draws()[:, :CHAINS])
        self.classes = self.membership.first_classes(CHAINS)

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
        for likelihood, genes in distinct(likelihoods):
            likelihood.refine(x[:, :, genes].reshape(len(x), -1))
        self.resolutions = np.array([likelihood.resolution for likelihood in likelihoods])
        self._gene_set = GeneSet(likelihoods)
        self._state = None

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
        u, log_prior = to_noncentred(surrogate, theta, self.features, self.x)

        kind_uniform, acceptance_uniform = self.rng.random((2, *u.shape[1:]))
        drawn = self.draw_u(CHAINS)
        is_outside = self.classes != MEMBER
        independent = (kind_uniform > _RANDOM_WALK_SHARE) | is_outside
        stepped = u + drawn * kind_uniform / _RANDOM_WALK_SHARE
        proposed_u = np.where(independent, drawn, stepped)
        proposed_x, proposed_log_prior = to_rates(surrogate, theta, self.features, proposed_u)
        proposed = state_at(self._gene_set, proposed_x)

        # A weight is the posterior density over the proposal's. That of a symmetric step cancels, and is left out.
        log_weight = log_prior + self.state.log_likelihood
        log_weight -= np.where(independent, log_proposal_density(u), 0)
        log_weight = np.where(np.isfinite(log_weight), log_weight, -np.inf)
        proposed_log_weight = proposed_log_prior + proposed.log_likelihood
        proposed_log_weight -= np.where(independent, log_proposal_density(drawn), 0)
        accepted = (proposed_log_weight - np.log(acceptance_uniform) > log_weight) | is_outside
        self.state = self.state.replaced(proposed, accepted)

        self._held = Held(self._gene_set, surrogate, self.features, np.where(accepted, proposed_u, u))
        self._current = self._held.trial(theta, self.state)
        return self.membership.summed_out(theta, self._current.log_evidence, self._current.scores)

    def try_population(self, theta: Floats) -> LogDensity:
        """log p(counts, u | theta), up to a constant, and its gradient in `theta`, at the held `u`.

        Another `theta` gives that `u` other rates. They are remembered, but take effect only by `accept_population`.
        """
        self._tried = self._held.trial(theta)
        return self.membership.summed_out(theta, self._tried.log_evidence, self._tried.scores)

    def accept_population(self, theta: Floats, accepted: NDArray[np.bool_]) -> Statistics:
        """Adopt the rates of the last `try_population` in the `accepted` chains, and draw the genes' classes.

        `theta` is where that leaves each chain. Returns the new `statistics`.
        """
        self.state = self._current.state.replaced(self._tried.state, accepted[:, None])
        self.draw_classes(theta, np.where(accepted[:, None], self._tried.log_evidence, self._current.log_evidence))
        return self.statistics()

    def draw_classes(self, theta: Floats, log_member_evidence: Floats) -> None:
        """Give each gene a class in each chain, by its log evidence (CHAINS, genes) as a member of `theta`."""
        self.classes = self.membership.draw_classes(theta, log_member_evidence, self.rng)

    def statistics(self) -> Statistics:
        """Those of the current classes and rates, for the centred move."""
        own = slice(self.genes)
        return Statistics.of(self.x[:, :, own], self.features[:, own], self.classes[:, own])

    def rates(self) -> Floats:
        """The current log rates, without the padding: (rates, CHAINS, genes). NaN for a gene that is no member."""
        return np.where(self.classes == MEMBER, self.x, np.nan)[:, :, : self.genes]

    def move_to(self, x: Floats) -> None:
        """Make `x` (rates, CHAINS, genes) the current log rates."""
        self.x = np.ascontiguousarray(x)
        self._state = None

    def draw_u(self, rows: int) -> Floats:
        """Independent proposals for the genes' non-centred coordinates, (rates, rows, genes)."""
        return draw_proposal((self.population.rates, rows, self.features.shape[1]), self.rng)

    def log_likelihoods(self, x: Floats) -> Floats:
        """The exact log-likelihoods (rows, genes) at `x` (rates, rows, genes). Rows must be a multiple of `WIDTH`."""
        return self._gene_set.log_likelihoods(x)

    def _starting_draws(self) -> Floats:
        """The block's part of `PooledGenes.starts`, padded: (rates, draws, genes)."""
        starts = self._pooled.starts[:, :, self._span]
        rates, draws, _ = starts.shape
        return padded(starts.reshape(-1, self.genes)).reshape(rates, draws, -1)
