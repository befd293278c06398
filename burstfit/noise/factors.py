"""The factors that a table's genes share, and each cell's scores on them.

They are the principal components of the `panel`, once what the strata, depth and any covariates explain is taken out.
A factor is kept if it stands above all those of the same table with random signs, in which each gene and cell is as
noisy as before but nothing is shared (signflip parallel analysis; Hong, Sheng and Dobriban 2020).

A gene must not explain itself. So the panel is dealt into folds, and each fold gets scores from the other genes alone.
Factors are learned from a sample of the cells, and then every cell is scored.
"""

from typing import NamedTuple

import numpy as np

from burstfit.arrays import Floats, Ints, Mask
from burstfit.data.dataset import Dataset
from burstfit.data.stores import PIECE
from burstfit.noise.covariates import powers
from burstfit.noise.extrinsic import NO_FOLD
from burstfit.noise.panel import Scaling, summed_counts, variable_genes
from burstfit.noise.strata import basis, residuals, without_extremes
from burstfit.settings.noise import MOST_FACTORS

_FOLDS = 5
_SAMPLE_CELLS = 4000
_MARGIN = 1.04
"""By this factor a kept component's variance exceeds the largest under random signs, which varies from draw to draw."""
_CELLS_FOR_ONE_FLIP = 180
"""With fewer cells it varies more, so the largest of proportionally more draws is taken."""
_LEAST_OWN_VARIANCE = 0.1
"""The least share of a gene's variance that is taken to be its own, so that no one gene outweighs the rest."""
_MOST_DOUBT = 1.0
"""A factor is of no use if its scores miss more of it than they catch."""


class Fold(NamedTuple):
    """What the other genes say of the cells, to the genes of one fold."""

    scores: Floats
    """(factors, cells), of variance 1."""
    doubts: Floats
    """Per factor: the variance that its scores miss."""
    depths: Floats
    """The log size factor, (1, cells), of variance 1; or (0, cells) where all cells have one size."""
    size_shares: Floats
    """Per cell: the share of its size factor that is not the fold's own molecules."""


class Factors(NamedTuple):
    """What `find_factors` finds. All is empty if there is no factor."""

    strengths: Floats
    """Per factor: its variance, relative to the first's."""
    folds: dict[int, Fold]
    gene_folds: dict[str, int]
    """Of the genes of the panel."""


NO_FACTORS = Factors(np.zeros(0), {}, {})


def find_factors(dataset: Dataset, strata: Ints, covariates: Floats, wanted: int | None) -> Factors:
    """Learn the factors and score the cells. The result depends on nothing but the arguments.

    Args:
        dataset: With all of the file's genes, which must share their cells.
        strata: Each cell's stratum.
        covariates: Known terms, (terms, cells), which the factors need not explain again.
        wanted: The number of factors, or None for as many as the table shows. A small table may give fewer.
    """
    rng = np.random.default_rng(0)
    sample = np.sort(rng.permutation(len(strata))[:_SAMPLE_CELLS])
    sizes = dataset.cells["size"].to_numpy()[sample]
    stores = [store.select(np.arange(len(dataset.genes)), sample) for store in dataset.stores]
    candidates = np.flatnonzero([gene not in dataset.outside_totals for gene in dataset.genes])
    genes = variable_genes(stores, candidates, sizes)
    known = np.vstack([powers(np.log(sizes)), covariates[:, sample]])
    free_cells = len(sample) - len(np.unique(strata[sample])) - len(known)
    most = min(MOST_FACTORS, len(genes) // 3, free_cells // 3)
    if most < 1:
        return NO_FACTORS

    counts = summed_counts(stores, genes)
    if wanted is None and np.median((counts > 0).sum(axis=0)) == 0:
        return NO_FACTORS  # Most cells have nothing to be scored by, and their zeros alone would pass for a factor.
    scaling = Scaling.of(counts, sizes)
    values = residuals(scaling.standardised(counts, sizes, np.arange(len(genes))), known, strata[sample])
    values = _without_heavy_cells(values)
    gene_weights, variances, shown = _weigh_genes(values, most, free_cells, rng)
    number = shown if wanted is None else min(wanted, most)
    if not number:
        return NO_FACTORS

    gene_folds = np.arange(len(genes)) % _FOLDS
    folds = np.array([NO_FOLD, *range(_FOLDS)])
    is_member = gene_folds == folds[:, None]
    weights = np.zeros((len(folds), number, len(genes)))
    doubts = np.empty((len(folds), number))
    for place, is_used in enumerate(~is_member):
        fold_variances, directions = _components(values[is_used] * gene_weights[is_used], number)
        weights[place][:, is_used] = (directions * gene_weights[is_used]).T
        doubts[place] = np.minimum(_doubts(fold_variances, is_used.sum() / free_cells), _MOST_DOUBT)
    raw_scores, size_shares = _project(dataset, genes, scaling, weights, is_member)

    found = {}
    for place, fold in enumerate(folds.tolist()):
        log_sizes = np.log(dataset.cells["size"].to_numpy() * size_shares[place])
        depths = basis(without_extremes(log_sizes[None]), strata)
        scores = residuals(without_extremes(raw_scores[place]), np.vstack([depths, covariates]), strata)
        found[fold] = Fold(scores / _norms(scores), doubts[place], depths, size_shares[place])
    names = [dataset.genes[gene] for gene in genes]
    return Factors(variances[:number] / variances[0], found, dict(zip(names, gene_folds.tolist(), strict=True)))


def _norms(values: Floats) -> Floats:
    """Each row's root mean square, (rows, 1). It is never 0, so that it can divide."""
    return np.sqrt(np.einsum("gc,gc->g", values, values) / values.shape[1])[:, None] + 1e-6


def _without_heavy_cells(values: Floats) -> Floats:
    """`values`, (genes, cells), with no cell's vector longer than the median, so that none is a factor alone."""
    lengths = _norms((values / _norms(values)).T).T
    return values * np.minimum(np.median(lengths) / lengths, 1.0)


def _weigh_genes(values: Floats, most: int, free_cells: int, rng: np.random.Generator) -> tuple[Floats, Floats, int]:
    """Weigh the genes of `values`, (genes, cells), so that the variance that is each one's own is 1.

    A gene thus counts the more, the more of its variance is shared, as in factor analysis.

    Returns:
        The weights, (genes, 1); the variances of the `most` leading components under them; and how many are factors.
    """
    genes_per_cell = len(values) / free_cells
    weights = 1 / _norms(values)
    standard = values * weights
    flips = max(_CELLS_FOR_ONE_FLIP // values.shape[1], 1)
    flipped = (standard * rng.choice([-1.0, 1.0], values.shape) for _ in range(flips))
    largest_by_chance = max(_components(own, 1)[0][0] for own in flipped)
    # The table's noise is crowded into the free cells, while random signs spread it over all of them.
    # The largest variance of noise is (1 + √γ)², for γ genes per cell.
    crowding = ((1 + np.sqrt(genes_per_cell)) / (1 + np.sqrt(len(values) / values.shape[1]))) ** 2
    threshold = _MARGIN * crowding * largest_by_chance

    variances, directions = _components(standard, most)
    shared = np.where(variances > threshold, variances - 1 - genes_per_cell, 0.0).clip(min=0)
    weights /= np.sqrt(np.maximum(1 - directions**2 @ shared, _LEAST_OWN_VARIANCE))[:, None]
    variances, _ = _components(values * weights, most)
    is_factor = (variances > threshold) & (_doubts(variances, genes_per_cell) < _MOST_DOUBT)
    return weights, variances, int(is_factor.sum())


def _components(values: Floats, number: int) -> tuple[Floats, Floats]:
    """The leading principal components of (genes, cells): their variances, and directions (genes, number)."""
    from scipy.linalg import eigh  # Slow to import, and small tables do without it.

    genes, cells = values.shape
    products = values @ values.T if genes <= cells else values.T @ values
    squares, vectors = eigh(products, subset_by_index=(len(products) - number, len(products) - 1))
    squares = np.maximum(squares[::-1], 1e-9)
    directions = vectors[:, ::-1] if genes <= cells else values @ vectors[:, ::-1] / np.sqrt(squares)
    return squares / cells, directions


def _doubts(variances: Floats, genes_per_cell: float) -> Floats:
    """Per component: the variance of the true factor that its scores miss, over that which they catch.

    Amid noise of variance 1, with γ genes per cell, a factor of variance v gives a component of (1 + v)(1 + γ / v).
    The scores' squared correlation with the factor is then (1 - γ / v²) / (1 + 1 / v) (Benaych-Georges and Nadakuditi
    2012).
    """
    half = (variances - 1 - genes_per_cell) / 2
    true_variances = np.maximum(half + np.sqrt(np.maximum(half**2 - genes_per_cell, 0)), np.sqrt(genes_per_cell))
    reliabilities = (1 - genes_per_cell / true_variances**2) / (1 + 1 / true_variances)
    return 1 / np.maximum(reliabilities, 1e-6) - 1


def _project(
    dataset: Dataset, genes: Ints, scaling: Scaling, weights: Floats, is_member: Mask
) -> tuple[Floats, Floats]:
    """Every cell's raw scores, (folds, factors, cells), and its `Fold.size_shares`, (folds, cells).

    `genes` are the panel's. `weights` is (folds, factors, genes), and `is_member` is (folds, genes).
    """
    sizes = dataset.cells["size"].to_numpy()
    stores = [store.select(genes, np.arange(len(sizes))) for store in dataset.stores]
    pieces = np.array_split(np.arange(len(genes)), 1 + len(genes) * len(sizes) // PIECE)
    size_shares = np.ones((len(weights), len(sizes)))
    if dataset.size_factor == "total":
        totals = dataset.cells["total"].to_numpy()
        own_molecules = np.zeros(size_shares.shape)
        for piece in pieces:
            own_molecules += is_member[:, piece].astype(np.float64) @ summed_counts(stores, piece).clip(min=0)
        size_shares = np.maximum(totals - own_molecules, 1.0) / totals

    scores = np.zeros((*weights.shape[:2], len(sizes)))
    for piece in pieces:
        counts = summed_counts(stores, piece)
        for place, fold_weights in enumerate(weights):
            scores[place] += fold_weights[:, piece] @ scaling.standardised(counts, sizes * size_shares[place], piece)
    return scores, size_shares
