"""Samplers of the population model, which has a set of rates for each gene."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from burstfit.arrays import Floats, Ints
from burstfit.data.cells import Cells
from burstfit.inference.diagnostics.convergence import ess, r_hat
from burstfit.models.population import Population

type Checkpoint = dict[str, NDArray[Any]]

CHAINS = 4
MAX_R_HAT = 1.01
_MOST_KEPT_VALUES = 60_000_000


class PooledGenes(NamedTuple):
    population: Population
    cells: Callable[[slice], list[Cells]]
    """Of a span of the genes. Those of a whole transcriptome may not fit in memory."""
    starts: Floats
    """Draws from each gene's posterior when it is fitted alone, (rates, draws, genes)."""
    resolutions: Ints
    """Per gene: size levels that are fine enough for those draws."""

    @property
    def most_kept(self) -> int:
        """How many draws of the genes' rates a chain may hold in memory."""
        return int(np.clip(_MOST_KEPT_VALUES // (CHAINS * self.starts[:, 0].size), 200, 2000))


class HierarchicalDraws(NamedTuple):
    theta: Floats
    """(theta, CHAINS, draws)."""
    x: NDArray[np.float32]
    """The genes' log rates, (genes, rates, CHAINS, kept draws)."""
    thinning: int
    """`x` goes with every so-many-th draw of `theta`, from the first."""
    resolutions: Ints
    """Per gene: the size levels that were used."""
    divergences: int | None = None


def length_shortfall(theta: Floats, draws: int) -> float:
    """Roughly, how many times longer the chains (theta, CHAINS, draws) must be. Under 1, they have converged."""
    worst = np.max([draws / ess(theta), (r_hat(theta) - 1) / (MAX_R_HAT - 1)])
    return float(np.nan_to_num(worst, nan=np.inf))
