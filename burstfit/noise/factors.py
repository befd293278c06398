"""The factors that a table's genes share, and each cell's scores on them.

They are the principal components of the most variable genes, the *panel*, as standardised log(1 + count / size factor).
What the strata, depth and any covariates explain is taken out first. A factor is kept if it stands above all those of
the same table shuffled among cells of like depth (parallel analysis; Buja and Eyuboglu 1992).

Factors are learned from a sample of the cells, and then every cell is scored.
"""

from typing import NamedTuple

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.data.cells import MAX_FITTED_COUNT
from burstfit.data.dataset import Dataset
from burstfit.data.stores import MISSING, PIECE, Counts, Store
from burstfit.noise.covariates import powers
from burstfit.noise.extrinsic import NO_FOLD
from burstfit.noise.strata import basis, residuals, without_extremes
from burstfit.settings.noise import MOST_FACTORS

_FOLDS = 5
_PANEL_GENES = 1000
_SAMPLE_CELLS = 4000
_FEWEST_DETECTIONS = 5
"""A gene of the panel is seen in at least so many of the sampled cells."""
_LARGEST_DEVIATION = 6.0
"""In standard deviations. Values are cut off there."""
_LIKE_DEPTH = 20
"""So many cells, next to each other in depth, are shuffled together."""
_MARGIN = 1.04
"""By this factor a kept eigenvalue exceeds the shuffled table's largest, which varies from shuffle to shuffle."""
_LEAST_OWN_VARIANCE = 0.1
"""The least share of a gene's variance that is taken to be its own, so that no one gene outweighs the rest."""
_LEAST_RELIABILITY = 0.5


class Factors(NamedTuple):
    """What `find_factors` finds. The dictionaries are by fold, as in `Extrinsic`, and empty if there is no factor."""

    strengths: Floats
    """Per factor: its variance, relative to the first's."""
    folds: dict[str, int]
    scores: dict[int, Floats]
    """(factors, cells), of variance 1."""
    depths: dict[int, Floats]
    """The log size factor, (1, cells), of variance 1; or (0, cells) where all cells have one size."""
    doubts: dict[int, Floats]
    """(factors,)."""


NO_FACTORS = Factors(np.zeros(0), {}, {}, {}, {})


class _Panel(NamedTuple):
    """The genes that the factors are learned from. Each array is (genes,)."""

    genes: Ints
    """Their positions in the data set, the most variable first."""
    means: Floats
    sds: Floats

    def standardised(self, counts: Counts, sizes: Floats) -> Floats:
        """(genes, cells), from these genes' counts in some cells. A missing count gives 0."""
        values = (_log_rates(counts, sizes) - self.means[:, None]) / self.sds[:, None]
        values[counts == MISSING] = 0.0
        return values.clip(-_LARGEST_DEVIATION, _LARGEST_DEVIATION, out=values)


def find_factors(dataset: Dataset, strata: Ints, covariates: Floats, wanted: int | None) -> Factors:
    """Learn the factors and score the cells. The result depends on nothing but the arguments.

    Args:
        dataset: With all of the file's genes, which must share their cells.
        strata: Each cell's stratum.
        covariates: Known terms, (terms, cells), which the factors need not explain again.
        wanted: The number of factors, or None for as many as the table shows. A small table may give fewer.
    """
    rng = np.random.default_rng(0)
    sizes = dataset.cells["size"].to_numpy()
    sample = np.sort(rng.permutation(len(sizes))[:_SAMPLE_CELLS])
    stores = [store.select(np.arange(len(dataset.genes)), sample) for store in dataset.stores]
    genes = _variable_genes(stores, len(dataset.genes), sizes[sample])
    known = np.vstack([powers(np.log(sizes)), covariates])[:, sample]
    free_cells = len(sample) - len(np.unique(strata[sample])) - len(known)
    most = min(MOST_FACTORS, len(genes) // 3, free_cells // 3)
    if most < 1:
        return NO_FACTORS

    counts = _summed_counts(stores, genes)
    logs = np.ma.masked_array(_log_rates(counts, sizes[sample]), counts == MISSING)
    panel = _Panel(genes, logs.mean(axis=1).data, logs.std(axis=1).filled(0.0) + 1e-9)
    values = residuals(panel.standardised(counts, sizes[sample]), known, strata[sample])
    values = _without_heavy_cells(values / _norms(values))
    noise = _norms(values)
    values /= noise
    edge = _MARGIN * _components(_shuffled(values, sizes[sample], strata[sample], rng), 1)[0][0]

    # A gene tells the more, the less of its variance is its own. So it is weighed by that, as in factor analysis.
    variances, directions = _components(values, most)
    shared = (variances - 1 - len(genes) / free_cells) * (variances > edge)
    own_sds = np.sqrt(np.maximum(1 - directions**2 @ shared.clip(min=0), _LEAST_OWN_VARIANCE))[:, None]
    values /= own_sds
    variances, _ = _components(values, most)
    number = int((variances > edge).sum()) if wanted is None else min(wanted, most)
    if not number:
        return NO_FACTORS

    gene_folds = np.arange(len(genes)) % _FOLDS
    folds = [NO_FOLD, *range(_FOLDS)]
    weights = np.zeros((len(folds), number, len(genes)))
    doubts = {}
    for place, fold in enumerate(folds):
        used = gene_folds != fold
        fold_variances, directions = _components(values[used], number)
        weights[place][:, used] = (directions / (noise * own_sds)[used]).T
        doubts[fold] = _doubts(fold_variances, used.sum() / free_cells)
    raw_scores, molecules = _project(dataset, panel, weights, gene_folds == np.array(folds)[:, None])

    scores = {}
    depths = {}
    for place, fold in enumerate(folds):
        depths[fold] = basis(without_extremes(_log_depths(dataset, molecules[place])[None]), strata)
        own = residuals(without_extremes(raw_scores[place]), np.vstack([depths[fold], covariates]), strata)
        scores[fold] = own / _norms(own)
    names = [dataset.genes[gene] for gene in genes]
    strengths = variances[:number] / variances[0]
    return Factors(strengths, dict(zip(names, gene_folds.tolist(), strict=True)), scores, depths, doubts)


def _summed_counts(stores: list[Store], genes: Ints) -> Counts:
    """(genes, cells): the sum over the count columns, which is missing if any of them is."""
    total = stores[0].rows(genes)
    for store in stores[1:]:
        counts = store.rows(genes)
        total = np.where((total == MISSING) | (counts == MISSING), MISSING, total + counts)
    return total


def _log_rates(counts: Counts, sizes: Floats) -> Floats:
    return np.log1p(counts.clip(min=0) / sizes)


def _norms(values: Floats) -> Floats:
    """Each row's root mean square, (rows, 1). It is never 0, so that it can divide."""
    return np.sqrt(np.einsum("gc,gc->g", values, values) / values.shape[1])[:, None] + 1e-9


def _variable_genes(stores: list[Store], genes: int, sizes: Floats) -> Ints:
    """The positions of the genes with the highest Fano factors beyond size, among those counted in most cells."""
    fano = np.zeros(genes)
    for piece in np.array_split(np.arange(genes), 1 + genes * len(sizes) // PIECE):
        counts = _summed_counts(stores, piece)
        is_seen = (counts > 0).sum(axis=1) >= _FEWEST_DETECTIONS
        counts = counts[is_seen]
        is_counted = counts != MISSING
        is_usable = (is_counted.mean(axis=1) >= 0.5) & (counts.max(axis=1) <= MAX_FITTED_COUNT)
        values = counts.clip(min=0).astype(np.float64)
        molecules = values.sum(axis=1)
        size, squared_size = (is_counted @ np.column_stack([sizes, sizes**2])).T
        rates = molecules / size
        squares = np.einsum("gc,gc->g", values, values) - 2 * rates * (values @ sizes) + rates**2 * squared_size
        fano[piece[is_seen]] = is_usable * squares / molecules
    order = np.argsort(-fano.astype(np.float32), kind="stable")[:_PANEL_GENES]  # rounded, so that ties are ties
    return order[fano[order] > 1e-6]


def _without_heavy_cells(values: Floats) -> Floats:
    """`values`, (genes, cells), with no cell's vector longer than the median, so that none is a factor alone."""
    lengths = _norms(values.T).T
    return values * np.minimum(np.median(lengths) / lengths, 1.0)


def _shuffled(values: Floats, sizes: Floats, strata: Ints, rng: np.random.Generator) -> Floats:
    """`values`, (genes, cells), with each gene shuffled on its own among cells of one stratum and of like depth."""
    ordered = values[:, np.lexsort((rng.random(len(sizes)), sizes, strata))]
    blocks = np.array_split(ordered, max(len(sizes) // _LIKE_DEPTH, 1), axis=1)
    return np.hstack([rng.permuted(block, axis=1) for block in blocks])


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
    return 1 / np.maximum(reliabilities, _LEAST_RELIABILITY) - 1


def _project(dataset: Dataset, panel: _Panel, weights: Floats, members: np.ndarray) -> tuple[Floats, Floats]:
    """Every cell's raw scores, (folds, factors, cells), and its molecules of each fold's genes, (folds, cells).

    `weights` is (folds, factors, genes), and the mask `members` is (folds, genes).
    """
    sizes = dataset.cells["size"].to_numpy()
    scores = np.zeros((*weights.shape[:2], len(sizes)))
    molecules = np.zeros((len(members), len(sizes)))
    stores = [store.select(panel.genes, np.arange(len(sizes))) for store in dataset.stores]
    genes = np.arange(len(panel.genes))
    for cells in np.array_split(np.arange(len(sizes)), 1 + len(sizes) // _SAMPLE_CELLS):
        counts = _summed_counts([store.select(genes, cells) for store in stores], genes)
        scores[:, :, cells] = weights @ panel.standardised(counts, sizes[cells])
        molecules[:, cells] = members.astype(np.float64) @ counts.clip(min=0)
    return scores, molecules


def _log_depths(dataset: Dataset, own_molecules: Floats) -> Floats:
    """Per cell: the log size factor. If that is a total, it is taken without a fold's own molecules."""
    if dataset.size_factor != "total":
        return np.log(dataset.cells["size"].to_numpy())
    return np.log(np.maximum(dataset.cells["total"].to_numpy() - own_molecules, 1.0))
