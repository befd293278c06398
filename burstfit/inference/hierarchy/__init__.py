"""Samplers of the hierarchical model, in which every gene has its own rates, drawn from one population.

## The model

    theta              ~ prior                       the population's means, spreads and covariate effects
    x_g | theta        ~ Normal                      gene g's log kon, log burst size and (for `telegraph`) log koff
    counts_g | x_g     ~ `telegraph` or `nb`         the gene's count in each cell

`burstfit.models.population` states the first two lines in full, and the two classes of gene that stand outside the
population. The target is the posterior of `theta`, every gene's class and every member's x_g.
`gibbs.sample` is the default sampler. `nuts.sample` runs the same model in PyMC, as a slow and independent check.

## Why a plain Gibbs sampler is not enough

Updating `theta` with the rates x held fixed (the *centred* parameterisation) is slow where the counts say little about
a rate: the rates then merely echo the old `theta`, and hold it in place. Holding their z-scores (x - mean) / sd instead
(the *non-centred* one) is slow where the counts fix a rate, since any change of `theta` drags it off the data. Real
genes are both at once: their counts fix the mean expression, and often say little about koff.

So the sampler also uses a *partially non-centred* parameterisation (Papaspiliopoulos, Roberts and Sköld 2007). It
replaces each gene's likelihood by a cheap *surrogate*, and defines coordinates `u` that standardise the gene's
posterior under that surrogate. When `theta` moves with `u` held, each rate follows as far as its counts let it. The
surrogate decides only how quickly the chains mix: every proposal is accepted or rejected on the exact likelihood.

## One sweep

1. **Genes.** Each gene's rates get a Metropolis-Hastings update given `theta`.
2. **Partially non-centred move.** `theta` gets a Hamiltonian Monte Carlo update with every gene's `u` held and
   its class summed out. The classes are then drawn afresh.
3. **Centred move.** `theta` is updated with every class and every member's x held. Alternating 2 and 3 is
   *interweaving* (Yu and Meng 2011).

With many genes a sweep may end with the **ensemble move**, which updates `theta` while averaging over many candidates
for each gene. It usually does the work, and steps 1 to 3 then run only now and then; warm-up drops it if it gains
nothing. With few `telegraph` genes, every second sweep begins with steps 1 to 3 in the **fully non-centred**
parameterisation.

## The files, from the top down

    gibbs           warm-up, the rule for stopping, checkpoints
    sweeps          one sweep of all chains
    gene_block      step 1, and the density that step 2 samples
    held            genes in step 2
    membership      silent genes and freaks
    hamiltonian     the Hamiltonian update of `theta`, and its tuning
    coordinates     those in which that update moves
    centred         step 3
    ensemble        the ensemble move
    noncentred      the map between x and `u`
    surrogate       the surrogate likelihood, and the Gaussian posterior that it implies
    surrogate_fit   fitting the surrogate to a gene's likelihood
    piecewise       the one-dimensional density that stands for the posterior of log koff

## Shapes

Within the sampler `theta` is (CHAINS, dimension), and x and `u` are (rates, rows, genes), where a row is a chain or
any other population. Genes come last, since compiled code works on `WIDTH` neighbouring genes at once, as one `Lanes`.
"""

import pickle
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from burstfit.arrays import Floats, Ints, Mask
from burstfit.data.cells import Cells
from burstfit.inference.diagnostics.convergence import ess, r_hat
from burstfit.likelihood.gene import Likelihood
from burstfit.models.population import Population

type Checkpoint = dict[str, NDArray[Any]]
"""Named arrays from which an interrupted run of the sampler can go on."""

CHAINS = 4
MAX_R_HAT = 1.01
"""The chains have converged only once every hyperparameter's R-hat is under this (Vehtari et al. 2021)."""

_MOST_KEPT_VALUES = 60_000_000
"""The budget for the genes' draws in memory: 240 MB of single-precision numbers."""
_KEPT_DRAWS_RANGE = (200, 2000)
"""Whatever the budget, a chain may keep enough draws for a gene's intervals, and no more than are of use."""


class PooledGenes(NamedTuple):
    """What a sampler is given: the population model, the genes' counts, and a place to start from."""

    population: Population
    cells: Callable[[slice], list[Cells]]
    """Loads the cells of a span of the genes. Those of a whole transcriptome may not fit in memory at once."""
    starts: Floats
    """Draws of the log rates from each gene's posterior when it is fitted alone, (rates, draws, genes)."""
    resolutions: Ints
    """(genes,): a resolution of the size nodes (see `size_grid`) at which the likelihood of `starts` is accurate."""
    log_evidence: Floats
    """(genes,): of each gene's fit alone."""
    all_zero: Mask
    """(genes,): whether the gene has no molecule."""

    def likelihoods(self, span: slice, resolutions: Ints) -> list[Likelihood]:
        """Those of a span of the genes, each at its own of `resolutions`.

        Most genes with no molecule have the very same cells, and then share one object.
        """
        likelihoods = []
        of_zeros: dict[bytes, Likelihood] = {}
        for cells, resolution, is_zero in zip(self.cells(span), resolutions.tolist(), self.all_zero[span], strict=True):
            if not is_zero:
                likelihoods.append(self.likelihood(cells, resolution))
                continue
            key = pickle.dumps((cells, resolution))
            if key not in of_zeros:
                of_zeros[key] = self.likelihood(cells, resolution)
            likelihoods.append(of_zeros[key])
        return likelihoods

    def likelihood(self, cells: Cells, resolution: int) -> Likelihood:
        """That of one gene's cells, at this resolution."""
        likelihood = Likelihood(self.population.model, cells)
        likelihood.resolution = resolution
        return likelihood

    @property
    def telling_genes(self) -> int:
        """How many genes say something of the rates. One that may be silent hardly does."""
        return int(np.count_nonzero(~self.all_zero)) if self.population.has_silent else self.population.genes

    @property
    def most_kept(self) -> int:
        """How many draws of the genes' rates each chain may hold in memory."""
        values_per_draw = CHAINS * self.population.rates * self.population.genes
        return int(np.clip(_MOST_KEPT_VALUES // values_per_draw, *_KEPT_DRAWS_RANGE))


class HierarchicalDraws(NamedTuple):
    """What a sampler returns: its draws from the posterior, after warm-up."""

    theta: Floats
    """The hyperparameters, (dimension, CHAINS, draws)."""
    x: NDArray[np.float32]
    """The genes' log rates, (genes, rates, CHAINS, kept draws), thinned to fit in memory. NaN while it is no member."""
    thinning: int
    """Draw `i` of `x` goes with draw `i * thinning` of `theta`."""
    resolutions: Ints
    """(genes,): the resolution of the size nodes at which each likelihood was evaluated."""
    divergences: int | None = None
    """The number of divergent trajectories, which only NUTS counts."""


def needed_length_ratio(theta: Floats, draws: int) -> float:
    """Roughly how many times their present length the chains need. Under 1, they have converged.

    It is the largest, over the hyperparameters, of draws / ESS and (R-hat - 1) / (MAX_R_HAT - 1). Both fall about in
    proportion to the chains' length. Chains that never moved give infinity.

    Args:
        theta: Draws of the hyperparameters, (dimension, CHAINS, length).
        draws: The effective sample size (ESS) that is wanted.
    """
    by_ess = draws / ess(theta)
    by_r_hat = (r_hat(theta) - 1) / (MAX_R_HAT - 1)
    worst = np.max([by_ess, by_r_hat])
    return float(np.nan_to_num(worst, nan=np.inf))
