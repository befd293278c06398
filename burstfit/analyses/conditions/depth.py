"""Putting the two sides on one scale of depth, since a side that is sequenced deeper would show larger bursts."""

import math
from collections.abc import Sequence

import numpy as np

from burstfit.analyses.conditions.sides import Sides
from burstfit.counts import MAX_FITTED_COUNT, Block, Floats
from burstfit.errors import InputError
from burstfit.reporting import counted, note
from burstfit.runs.chunks import gene_spans
from burstfit.tables.names import key, quote
from burstfit.tables.sizes import MIN_GENES_FOR_TOTALS
from burstfit.tables.vocabulary import TOTAL_COLUMNS

_MOST_GENES = 4000
_WELL_EXPRESSED = 20
"""Molecules expected on each side, were the gene unchanged."""
_FEWEST_TO_CENTRE = 10


def evenly(genes: Sequence[str], most: int) -> list[str]:
    """A sample that does not depend on the order of the genes."""
    return sorted(genes)[:: math.ceil(len(genes) / most) or 1]


def on_one_scale(sides: Sides, two_tables: bool) -> Sides:
    """Uses all of the files' genes: those that a user selects may well have changed together."""
    kinds, shared = [side.size_factor for side in sides.datasets], sides.shared(sides.genes)
    many = len(shared) >= MIN_GENES_FOR_TOTALS
    if key(kinds[0]) != key(kinds[1]) and ("none" in kinds or not many):
        a, b = (f"{side.source} has the size factor {quote(side.size_factor)}" for side in sides.datasets)
        raise InputError(f"{a} and {b}, which are not on one scale. Give one --size-factor that suits both.")
    is_total = key(kinds[0]) in map(key, ("total", *TOTAL_COLUMNS))
    # A column about 1 in both tables was normalised within each, and hides their depths. Only the counts show those.
    hidden = two_tables and all(0.8 < side.cells["raw_size"].mean() < 1.25 for side in sides.datasets)
    if kinds[0] == "none":
        note("With no size factor, a difference in depth or cell size between the sides counts as burst size.")
    elif (many and (two_tables or is_total)) or (hidden and len(shared) >= _FEWEST_TO_CENTRE):
        return _centred(sides, evenly(shared, _MOST_GENES), two_tables)
    elif hidden:
        note(
            "The size factors seem normalised within each table, and the genes are too few to compare the tables' "
            "depths. They are taken as equally deep; if they are not, give a --size-factor that is on one scale."
        )
    return sides


def _centred(sides: Sides, genes: list[str], two_tables: bool) -> Sides:
    spans = gene_spans(len(genes), len(genes) * sides.entries_per_gene)
    molecules, exposures = np.concatenate([_sums(sides.block(genes[span])) for span in spans], axis=2)
    counted_on_both = (exposures > 0).all(axis=0)
    molecules, exposures = molecules[:, counted_on_both], exposures[:, counted_on_both]
    totals = (molecules / exposures).sum(axis=1)
    if not totals.all():
        return sides
    by_totals = math.log(totals[1] / totals[0])
    exposures *= np.exp(np.array([[-0.5], [0.5]]) * by_totals)
    well = molecules.sum(axis=0) * exposures.min(axis=0) / exposures.sum(axis=0) >= _WELL_EXPRESSED
    if well.sum() < _FEWEST_TO_CENTRE:
        note("Too few genes are well expressed to centre the sides on them, so their totals set the scale.")
        return sides.rescaled(by_totals) if two_tables else sides
    log_means = np.log((molecules[:, well] + 0.5) / exposures[:, well])
    centre = typical(log_means[1] - log_means[0])
    centred = sides.rescaled(by_totals + centre)
    a, b = (centred.sizes[centred.labels == side].mean() for side in (0, 1))
    note(
        f"Centred the sides on {counted(int(well.sum()), 'well-expressed gene')}: a cell of {quote(sides.names[1])} "
        f"shows {b / a:.3g} times the molecules of one of {quote(sides.names[0])}, which is taken as depth."
    )
    return centred


def _sums(block: Block) -> Floats:
    """Molecules and summed size factors, (2, sides, genes). A side with a count too large to fit has neither."""
    counts, sizes = block.entries[:2]
    units = np.repeat(np.arange(len(block)), np.diff(block.starts))
    sums = np.array([np.bincount(units, values, len(block)) for values in (counts, sizes)], np.float64)
    sums[:, units[counts > MAX_FITTED_COUNT]] = 0
    return sums.reshape(2, -1, 2).transpose(0, 2, 1)


def typical(log_ratios: Floats) -> float:
    """The median, and then that of the genes near it, so that changes in one direction do not pull it along."""
    centre = np.median(log_ratios)
    for _ in range(5):
        distances = np.abs(log_ratios - centre)
        centre = np.median(log_ratios[distances <= 2.5 * np.median(distances)])
    return float(centre)
