"""A table's columns about its cells: as terms to adjust for, and as what the factors may follow."""

import numpy as np
import pandas as pd

from burstfit.arrays import Floats, Ints
from burstfit.errors import InputError
from burstfit.messages import option
from burstfit.noise.strata import basis, centred, without_extremes
from burstfit.quoting import quote

MOST_LEVELS = 50
_MOST_NUMBERED_LEVELS = 20
"""Whole numbers with up to this many values are labels, as batches 1, 2 and 3 are."""
_DEGREE = 3
"""A measurement's effect on a gene's log mean is a polynomial of this degree."""
_LEAST_WITHIN = 0.01
"""A covariate is confounded with the strata if less than this share of its variance lies within them."""
_FOLLOWS = 0.3
"""A factor follows a column that explains this share of its variance, beyond what chance would."""


def holds_labels(column: pd.Series) -> bool:
    """Whether the column sorts cells into kinds, rather than measuring them."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return True
    return column.nunique() <= _MOST_NUMBERED_LEVELS and bool((column.dropna() % 1 == 0).all())


def covariate_terms(column: pd.Series, strata: Ints) -> Floats:
    """The scores, (terms, cells), that stand for a column which the user asked to adjust for."""
    subject = f"{option('adjust')}: the column {quote(str(column.name))}"
    if column.nunique() == 1:
        raise InputError(f"{subject} is the same in every cell, so there is nothing to adjust for. Leave it out.")
    if holds_labels(column) and column.nunique() > MOST_LEVELS:
        raise InputError(
            f"{subject} has {column.nunique():,} different labels, and the limit is {MOST_LEVELS}. Merge some, or "
            f"leave it to {option('extrinsic')}."
        )
    terms = _terms(column)
    if not centred(terms, strata).var(axis=1).sum() > _LEAST_WITHIN * terms.var(axis=1).sum():
        raise InputError(
            f"{subject} hardly varies within a group, time, condition or replicate, so its effect cannot be told "
            "from theirs. Leave it out."
        )
    return basis(terms, strata)


def followed_columns(columns: pd.DataFrame, scores: Floats, strata: Ints) -> list[str]:
    """The names of the columns that some factor follows, the closest first. `scores` is (factors, cells)."""
    closeness = {}
    for name, column in columns.items():
        if column.nunique() < 2 or (holds_labels(column) and column.nunique() > min(MOST_LEVELS, len(column) / 5)):
            continue
        terms = basis(_terms(column), strata)
        explained = ((scores @ terms.T / len(column)) ** 2).sum(axis=1) / scores.var(axis=1)
        beyond_chance = explained - 2 * len(terms) / len(column)
        if beyond_chance.max() > _FOLLOWS:
            closeness[str(name)] = beyond_chance.clip(min=0).sum()
    return sorted(closeness, key=lambda name: -closeness[name])


def powers(values: Floats) -> Floats:
    """The first few powers of a measurement, once it is standardised: (terms, cells)."""
    values = without_extremes(values[None])[0]
    standard = (values - values.mean()) / (values.std() or 1.0)
    return standard ** np.arange(1, _DEGREE + 1)[:, None]


def _terms(column: pd.Series) -> Floats:
    """(terms, cells): an indicator for each label, or the powers of a measurement."""
    if holds_labels(column):
        codes, levels = pd.factorize(column, use_na_sentinel=False)
        return (codes == np.arange(len(levels))[:, None]).astype(np.float64)
    values = column.to_numpy(np.float64)
    is_known = np.isfinite(values)
    return powers(np.where(is_known, values, np.median(values[is_known])))
