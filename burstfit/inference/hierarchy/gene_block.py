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
from burstfit.inference.hierarchy.held import GeneState, Held, SpareDraws, Trial, state_at
from burstfit.inference.hierarchy.membership import MEMBER, Classes, Membership
from burstfit.inference.hierarchy.noncentred import draw_proposal, log_proposal_density, to_noncentred, to_rates
from burstfit.inference.hierarchy.surrogate import Surrogate
from burstfit.inference.hierarchy.surrogate_fit import fit_surrogate, refit_surrogate
from burstfit.likelihood.gene_set import GeneSet
from burstfit.models.population import PAIR
from burstfit.simd.lanes import WIDTH, padded

_RANDOM_WALK_SHARE = 0.1
"""The share of a gene's updates that are local steps, which can leave a place that independent proposals seldom do."""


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

    _spare_draws: SpareDraws | None = None
    _held: Held
    """The non-centred coordinates that stay fixed while the population moves."""
    _held_spare: Held
    _choice_uniform: Floats
    """Chooses among a gene's own and spare draws, (CHAINS, genes with spare draws)."""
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
        spare = (0, self.features.shape[1] - self.genes)
        log_evidence = np.pad(pooled.log_evidence[span], spare, constant_values=-np.inf)
        self._membership = Membership(self.population, log_evidence, np.pad(pooled.all_zero[span], spare))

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
        self.state = state_at(self._gene_set, self.state.x)

    @property
    def spared_genes(self) -> Ints:
        """The positions of the genes that have spare draws."""
        return np.zeros(0, np.int64) if self._spare_draws is None else self._spare_draws.genes

    def give_spare_draws(self, genes: Ints) -> None:
        """Give spare draws to the genes at these positions. The surrogate and the resolutions must be final."""
        if len(genes):
            cells = self._pooled.cells(self._span)
            likelihoods = [self._pooled.likelihood(cells[gene], int(self.resolutions[gene])) for gene in genes]
            self._spare_draws = SpareDraws(genes, likelihoods, self.surrogate, self.features)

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
        if self._spare_draws is not None:
            self._held_spare = self._spare_draws.hold(self.population.rates, self.rng)
            self._choice_uniform = self.rng.random((CHAINS, len(self._spare_draws.genes)))
        self._current = self._trial(theta, self.state)
        return self.sum_over_genes(theta, self._current.log_evidence, self._current.scores)

    def try_population(self, theta: Floats) -> LogDensity:
        """log p(counts, u | theta), up to a constant, and its gradient in `theta`, at the held `u`.

        Another `theta` gives that `u` other rates. They are remembered, but take effect only by `accept_population`.
        """
        self._tried = self._trial(theta)
        return self.sum_over_genes(theta, self._tried.log_evidence, self._tried.scores)

    def accept_population(self, theta: Floats, accepted: NDArray[np.bool_]) -> Statistics:
        """Adopt the rates of the last `try_population` in the `accepted` chains, and draw the genes' classes.

        `theta` is where that leaves each chain. Returns the new `statistics`.
        """
        self.state = self._current.state.replaced(self._tried.state, accepted[:, None])
        self.draw_classes(theta, np.where(accepted[:, None], self._tried.log_evidence, self._current.log_evidence))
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
        self.state = state_at(self._gene_set, x)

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

    def _trial(self, theta: Floats, state: GeneState | None = None) -> Trial:
        """`Held.trial`, averaged over any spare draws."""
        own = self._held.trial(theta, state)
        if self._spare_draws is None:
            return own
        return self._spare_draws.averaged(own, self._held_spare.trial(theta), self._choice_uniform)
