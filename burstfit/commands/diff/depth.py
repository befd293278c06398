"""Putting the two sides on one scale of depth, since a side that is sequenced deeper would show larger bursts."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from burstfit.arrays import Floats
from burstfit.commands.diff.conditions import Sides
from burstfit.data.cells import MAX_FITTED_COUNT, Block
from burstfit.errors import InputError
from burstfit.io.names import key
from burstfit.io.size_factors import MIN_GENES_FOR_TOTALS
from burstfit.io.vocabulary import TOTAL_COLUMNS
from burstfit.messages import counted, note
from burstfit.quoting import quote
from burstfit.runs.chunks import gene_spans

_MOST_GENES = 4000
_WELL_EXPRESSED = 20
"""Molecules expected on each side, were the gene unchanged."""
_FEWEST_TO_CENTRE, _MOST = 10, 0.55


def evenly(genes: Sequence[str], most: int) -> list[str]:
    """A sample that does not depend on the order of the genes."""
    return sorted(genes)[:: math.ceil(len(genes) / most) or 1]


def require_one_kind(sides: Sides, centring: bool) -> None:
    """Of size factor, unless centring on many genes can relate two kinds."""
    kinds = {key(side.size_factor) for side in sides.datasets}
    relatable = centring and "none" not in kinds and len(sides.shared(sides.genes)) >= MIN_GENES_FOR_TOTALS
    if len(kinds) > 1 and not relatable:
        a, b = (f"{side.source} has the size factor {quote(side.size_factor)}" for side in sides.datasets)
        raise InputError(f"{a} and {b}, which are not on one scale. Give one --size-factor that suits both.")


def on_one_scale(sides: Sides, two_tables: bool) -> Sides:
    """Uses all of the files' genes: those that a user selects may well have changed together."""
    kind, shared = sides.datasets[0].size_factor, sides.shared(sides.genes)
    many = len(shared) >= MIN_GENES_FOR_TOTALS
    if kind == "none":
        note("With no size factor, a difference in depth or cell size between the sides counts as burst size.")
        return sides
    unlike_totals = kind == "total" and len(shared) < len(sides.genes)
    if unlike_totals and len(shared) < _FEWEST_TO_CENTRE:
        raise InputError(
            f"The tables' totals are over different genes, with {len(shared)} in common, so they are not on one scale. "
            "Give tables of the same genes, or another --size-factor."
        )
    is_total, apart = key(kind) in map(key, ("total", *TOTAL_COLUMNS)), _normalised_apart(sides, two_tables)
    if unlike_totals or (many and (two_tables or is_total)):
        return _centred(sides, _ratios(sides, evenly(shared, _MOST_GENES)), two_tables)
    if apart and two_tables and (ratios := _ratios(sides, shared)) is not None and ratios.show_depth():
        return _centred(sides, ratios, two_tables)
    if apart:
        note(
            "The size factors seem normalised within each side, which hides any difference in depth. The sides are "
            "taken as equally deep; if they are not, give a --size-factor that is on one scale."
        )
    return sides


def _normalised_apart(sides: Sides, two_tables: bool) -> bool:
    """Whether the size factors average 1 on each side, and so hide the sides' depths. Only the counts show those."""
    means = np.array([[side.cells["raw_size"].mean(), side.table_mean_size] for side in sides.datasets])
    if two_tables:
        return bool((abs(np.log(means)) < math.log(1.25)).all(axis=0).any())
    return sides.pairs is None and bool((abs(means[:, 0] - 1) < 0.002).all())


class _Ratios(NamedTuple):
    """Logs of B over A."""

    totals: float
    means: Floats
    """Of the well-expressed genes, like the next."""
    errors: Floats
    bursts: Floats
    """Of variance beyond Poisson over mean, for the genes that have much."""

    def show_depth(self) -> bool:
        """A panel's genes are chosen because they respond. Depth moves most of them alike, and in burst size."""
        if len(self.means) < _FEWEST_TO_CENTRE:
            return False
        centre = typical(self.means)
        in_bursts = np.median(self.bursts) if len(self.bursts) else centre
        alike = np.mean(abs(self.means - centre) < 2.5 * self.errors + 0.1)
        return bool(alike > _MOST and abs(in_bursts - centre) < abs(in_bursts))


def _ratios(sides: Sides, genes: list[str]) -> _Ratios | None:
    """None where a side has no molecule."""
    spans = gene_spans(len(genes), len(genes) * sides.entries_per_gene)
    sums = np.concatenate([_sums(sides.block(genes[span])) for span in spans], axis=2)
    sums = sums[:, :, (sums[1] > 0).all(axis=0)]
    totals = (sums[0] / sums[1]).sum(axis=1)
    if not totals.all():
        return None
    levelled = sums[1] * totals[:, None]
    well = sums[0].sum(axis=0) * levelled.min(axis=0) / levelled.sum(axis=0) >= _WELL_EXPRESSED
    molecules, exposures, pairs, squares = sums[:, :, well]
    means = (molecules + 0.5) / exposures
    bursts = np.maximum(pairs / squares / means - means, 0)
    excess = bursts * squares / exposures
    errors = np.sqrt(np.sum((1 + excess) / (molecules + 0.5), axis=0))
    bursty = bursts[:, (excess > 0.3).all(axis=0)]
    return _Ratios(math.log(totals[1] / totals[0]), np.log(means[1] / means[0]), errors, np.log(bursty[1] / bursty[0]))


def _centred(sides: Sides, ratios: _Ratios | None, two_tables: bool) -> Sides:
    if ratios is None:
        return sides
    if len(ratios.means) < _FEWEST_TO_CENTRE:
        note("Too few genes are well expressed to centre the sides on them, so their totals set the scale.")
        return sides.rescaled(ratios.totals) if two_tables else sides
    centred = sides.rescaled(typical(ratios.means))
    a, b = (centred.sizes[centred.labels == side].mean() for side in (0, 1))
    note(
        f"Centred the sides on {counted(len(ratios.means), 'well-expressed gene')}: a cell of {quote(sides.names[1])} "
        f"shows {b / a:.3g} times the molecules of one of {quote(sides.names[0])}, which is taken as depth. "
        "--no-centring keeps the size factors as given."
    )
    return centred


def _sums(block: Block) -> Floats:
    """Of n, size, n(n - 1) and size², as (4, sides, genes). A side with a count too large to fit has none."""
    counts, sizes = block.entries.counts, block.entries.sizes
    units = np.repeat(np.arange(len(block)), np.diff(block.starts))
    terms = counts, sizes, counts * (counts - 1.0), sizes**2
    sums = np.array([np.bincount(units, values, len(block)) for values in terms], np.float64)
    sums[:, units[counts > MAX_FITTED_COUNT]] = 0
    return sums.reshape(len(terms), -1, 2).transpose(0, 2, 1)


def typical(log_ratios: Floats) -> float:
    """The median, and then that of the genes near it, so that changes in one direction do not pull it along."""
    centre = np.median(log_ratios)
    for _ in range(5):
        distances = np.abs(log_ratios - centre)
        centre = np.median(log_ratios[distances <= 2.5 * np.median(distances)])
    return float(centre)
