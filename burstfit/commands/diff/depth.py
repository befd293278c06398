"""Putting the conditions' size factors on one scale, since one that is sequenced deeper would show larger bursts.

To centre the conditions is to rescale B's size factors against A's until the typical well-expressed gene is unchanged.
That assumes that most genes are, so it is done only where the size factors themselves cannot be trusted with depth.
Each replicate is first centred on its own condition in the same way.
"""

import math
from collections.abc import Sequence

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.commands.diff.conditions import Conditions
from burstfit.commands.diff.ratios import LogRatios, log_ratios, moment_sums, trimmed_median, with_sizes_scaled
from burstfit.errors import InputError
from burstfit.io.names import key
from burstfit.io.size_factors import MIN_GENES_FOR_TOTALS
from burstfit.io.vocabulary import TOTAL_COLUMNS
from burstfit.messages import counted, note, option
from burstfit.quoting import listing, quote

_FEWEST_GENES_TO_CENTRE = 10
"""Fewer have no typical gene."""
_MOST_GENES_TO_CENTRE = 4000
"""More would take longer and hardly sharpen the centre."""
_NORMALISED_TABLE_FACTOR = 1.25
"""A table's size factors seem normalised if their mean is within this factor of 1, as filtering may have left it."""
_NORMALISED_GROUP_TOLERANCE = 0.002
"""Far stricter for one table's groups, whose means are both near 1 anyway if they are equally deep."""
_AGREEMENT_STANDARD_ERRORS = 2.5
_AGREEMENT_MARGIN = 0.1
"""A gene agrees with a common log ratio if it is within those standard errors of it, plus this for true variation."""
_CLEAR_MAJORITY = 0.55


def sample_of_genes(genes: Sequence[str], most: int) -> list[str]:
    """At most `most` genes, evenly spaced in alphabetical order, so that the table's own order does not matter."""
    step = max(math.ceil(len(genes) / most), 1)
    return sorted(genes)[::step]


def require_comparable_size_factors(conditions: Conditions, centring: bool) -> None:
    """Refuse conditions with different kinds of size factor, such as totals in one and areas in the other.

    They are allowed if `centring` will relate them, which takes many shared genes and a size factor in each.
    """
    kinds = {key(dataset.size_factor) for dataset in conditions.datasets}
    has_many_genes = len(conditions.in_both(conditions.genes)) >= MIN_GENES_FOR_TOTALS
    can_be_related = centring and has_many_genes and "none" not in kinds
    if len(kinds) > 1 and not can_be_related:
        a, b = (f"{own.source} has the size factor {quote(own.size_factor)}" for own in conditions.datasets)
        raise InputError(f"{a} and {b}, which are not on one scale. Give one {option('size_factor')} that suits both.")


def on_one_scale(conditions: Conditions, two_tables: bool) -> Conditions:
    """The conditions, centred if their size factors need it, and otherwise as they are. They are centred where

    - the size factors are totals over different genes;
    - there are many genes, and the size factors come from two tables or are totals, which changed genes distort; or
    - two small panels were normalised separately, and their genes differ as they would through depth.

    Genes are sampled from all that the tables share, since those that a user selects may well have changed together.
    Totals over genes that the tables hardly share are refused.

    Args:
        conditions: With their size factors as they were read.
        two_tables: Whether they came from two tables, rather than from two groups of one.
    """
    kind = conditions.datasets[0].size_factor
    if kind == "none":
        note("With no size factor, a difference in depth or cell size between the conditions counts as burst size.")
        return conditions
    spike_ins = conditions.spike_ins
    genes = [gene for gene in conditions.genes if gene not in spike_ins]
    shared = conditions.in_both(genes)
    totals_over_different_genes = kind == "total" and len(shared) < len(genes)
    if totals_over_different_genes and len(shared) < _FEWEST_GENES_TO_CENTRE:
        raise InputError(
            f"The tables' totals are over different genes, with {len(shared)} in common, so they are not on one scale. "
            f"Give tables of the same genes, or another {option('size_factor')}."
        )
    has_many_genes = len(shared) >= MIN_GENES_FOR_TOTALS
    are_totals = key(kind) in {key(name) for name in ("total", *TOTAL_COLUMNS)}
    if totals_over_different_genes or (has_many_genes and (two_tables or are_totals)):
        return _centred(conditions, moment_sums(conditions, sample_of_genes(shared, _MOST_GENES_TO_CENTRE)), two_tables)

    if not _seem_normalised_separately(conditions, two_tables):
        return conditions
    if two_tables:
        sums = moment_sums(conditions, shared)
        ratios = log_ratios(*_by_condition(conditions, sums))
        if ratios is not None and _look_like_depth(ratios):
            return _centred(conditions, sums, two_tables)
    note(
        "The size factors seem normalised within each condition, which hides any difference in depth. The conditions "
        f"are taken as equally deep; if they are not, give a {option('size_factor')} that is on one scale."
    )
    return conditions


def _seem_normalised_separately(conditions: Conditions, two_tables: bool) -> bool:
    """Whether the size factors as read average 1 in each condition, in which case they say nothing of its depth."""
    kept_means = np.array([dataset.cells["raw_size"].mean() for dataset in conditions.datasets])
    if not two_tables:
        # Two counts of the same cells have the same size factors, and so the same depth.
        return conditions.pairs is None and bool((abs(kept_means - 1) < _NORMALISED_GROUP_TOLERANCE).all())
    # A table may have been normalised over the cells that were kept, or over all that it has.
    table_means = np.array([dataset.table_mean_size for dataset in conditions.datasets])
    tolerance = math.log(_NORMALISED_TABLE_FACTOR)
    return any((abs(np.log(means)) < tolerance).all() for means in (kept_means, table_means))


def _look_like_depth(ratios: LogRatios) -> bool:
    """Whether a small panel's genes differ as they would through depth: most by one factor, and in burst size.

    A panel's genes are chosen because they respond, so a shift that they share may just as well be real.
    """
    if len(ratios.means) < _FEWEST_GENES_TO_CENTRE:
        return False
    common = trimmed_median(ratios.means)
    agrees = abs(ratios.means - common) < _AGREEMENT_STANDARD_ERRORS * ratios.standard_errors + _AGREEMENT_MARGIN
    of_burst_size = np.median(ratios.burst_sizes) if len(ratios.burst_sizes) else common
    nearer_common_than_zero = abs(of_burst_size - common) < abs(of_burst_size)
    return bool(agrees.mean() > _CLEAR_MAJORITY and nearer_common_than_zero)


def _condition_of_strata(conditions: Conditions) -> Ints:
    return np.arange(len(conditions.names)) if conditions.replicates is None else conditions.replicates.conditions


def _by_condition(conditions: Conditions, sums: Floats) -> list[Floats]:
    """Each condition's sums, (4, genes), from the `moment_sums` of its strata."""
    return [sums[:, _condition_of_strata(conditions) == own].sum(axis=1) for own in range(len(conditions.names))]


def _typical(ratios: LogRatios | None) -> float | None:
    """The log ratio of the typical well-expressed gene. None if too few are well expressed."""
    if ratios is None or len(ratios.means) < _FEWEST_GENES_TO_CENTRE:
        return None
    return trimmed_median(ratios.means)


def _centred(conditions: Conditions, sums: Floats, two_tables: bool) -> Conditions:
    """The conditions rescaled so that the typical well-expressed gene is unchanged, with a note that says so.

    If too few genes are well expressed, two tables are rescaled by their totals, and groups of one stay as they are.
    `sums` are the `moment_sums` of the genes to centre on.
    """
    condition_of_strata = _condition_of_strata(conditions)
    of_strata = np.zeros(len(condition_of_strata))
    if conditions.replicates is not None:
        pooled = _by_condition(conditions, sums)
        for stratum, condition in enumerate(condition_of_strata):
            of_strata[stratum] = _typical(log_ratios(pooled[condition], sums[:, stratum])) or 0.0

    of_a, *others = _by_condition(conditions, with_sizes_scaled(sums, of_strata))
    of_conditions = np.zeros(len(conditions.names))
    genes_used = {}
    for condition, of_b in enumerate(others, 1):
        ratios = log_ratios(of_a, of_b)
        typical = _typical(ratios)
        if ratios is not None and typical is not None:
            of_conditions[condition] = typical
            genes_used[condition] = len(ratios.means)
        elif ratios is not None and two_tables:
            of_conditions[condition] = ratios.total
    centred = conditions.rescaled(of_strata + of_conditions[condition_of_strata])
    _note_centring(centred, genes_used, two_tables)
    return centred


def _note_centring(centred: Conditions, genes_used: dict[int, int], two_tables: bool) -> None:
    """`genes_used` has the number of well-expressed genes for each condition that was centred on them."""
    name_a = quote(centred.names[0])
    left = [name for condition, name in enumerate(centred.names) if condition and condition not in genes_used]
    if left:
        scale = "totals" if two_tables else "size factors"
        subject = "the conditions" if centred.comparisons == 1 else f"{listing(left)} and {name_a}"
        note(f"Too few genes are well expressed to centre {subject} on them, so their {scale} set the scale.")
    if not genes_used:
        return
    genes = counted(min(genes_used.values()), "well-expressed gene")
    ratios = [centred.size_ratios[condition - 1] for condition in genes_used]
    if centred.comparisons == 1:
        found = f"{genes}: a cell of {quote(centred.names[1])} shows {ratios[0]:.3g}"
    else:
        found = f"{genes} or more: a cell of another group shows {min(ratios):.3g} to {max(ratios):.3g}"
    note(
        f"Centred the conditions on {found} times the molecules of one of {name_a}, which is taken as depth. "
        f"{option('no_centring', True)} keeps the size factors as given."
    )
