"""From columns of the table `gene_info` to the regression terms on which genes' log frequency and log size depend."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from burstfit.arrays import Floats
from burstfit.errors import InputError, UsageError
from burstfit.io import read_gene_info
from burstfit.messages import counted, note, option
from burstfit.models.population import LEAST_GENES
from burstfit.quoting import listing, quote, suggestion
from burstfit.settings import FilePath

MOST_TERMS = 50
"""Each term adds two dimensions to the population that is sampled."""
_COLLINEARITY_TOLERANCE = 1e-5
"""A term is redundant if the terms before it leave less than this fraction of its length unexplained."""


class Terms(NamedTuple):
    """The regression's terms.

    A numeric covariate is one term. A categorical one has an indicator `COL=LEVEL` for each level but the first.
    """

    names: list[str]
    values: Floats
    """(terms, genes): a numeric covariate in its own units, and an indicator as 0 or 1."""

    @property
    def scales(self) -> Floats:
        """The step in each term over which its effect has the prior N(0, 1): 1 for an indicator, or else its sd."""
        is_indicator = np.isin(self.values, (0, 1)).all(axis=1)
        return np.where(is_indicator, 1.0, self.values.std(axis=1))

    @property
    def features(self) -> Floats:
        """What the sampler regresses on, (terms, genes): (value - mean over genes) / scale.

        Centring keeps the population's means those of all its genes, whichever covariates there are.
        """
        centred = self.values - self.values.mean(axis=1, keepdims=True)
        return centred / self.scales[:, None]


def covariate_names(gene_info: object, covariate: str | Sequence[str] | None) -> list[str]:
    """The distinct names in the option `covariate`. Refuses it without `gene_info`, and `gene_info` without it."""
    names = [covariate] if isinstance(covariate, str) else list(dict.fromkeys(covariate or ()))
    if names and gene_info is None:
        raise UsageError(
            f"{option('covariate')} {quote(names[0])} names a column of {option('gene_info')}; give that file too."
        )
    if gene_info is not None and not names:
        raise UsageError(
            f"{option('gene_info')} needs a {option('covariate')}: the column that frequency and size are to depend on."
        )
    return names


def read_covariates(gene_info: FilePath | pd.DataFrame | None, names: list[str], genes: list[str]) -> pd.DataFrame:
    """The columns `names` of `gene_info`, with a row for each of `genes`. Without `gene_info` there is no column.

    A gene that has no value gets NaN, and is counted in a note. An absent column or an infinite value is refused.
    """
    if gene_info is None:
        return pd.DataFrame(index=genes)
    table = read_gene_info(gene_info, genes, names)
    source = option("gene_info") if isinstance(gene_info, pd.DataFrame) else gene_info
    for name in names:
        if name not in table:
            raise InputError(f"{source} has no covariate {quote(name)}. {suggestion(name, table.columns, 'columns')}")
        infinite = table.index[table[name].isin([np.inf, -np.inf])]
        if len(infinite):
            raise InputError(f"{source}: {quote(name)} is infinite for {listing(infinite, 3)}. Leave it empty there.")
        lacking = table.index[table[name].isna()]
        if len(lacking):
            note(
                f"{source} has no {quote(name)} for {counted(len(lacking), 'gene')}, left out with the status "
                f"no_covariate: {listing(lacking, 3)}."
            )
    return table[names]


def make_terms(covariates: pd.DataFrame) -> Terms:
    """The terms of `covariates`, which has a complete row for each pooled gene. Refuses what cannot be estimated."""
    values_by_term: dict[str, Floats] = {}
    for name, column in covariates.items():
        values_by_term |= _terms_of_one_covariate(str(name), column)
    names = list(values_by_term)
    genes = len(covariates)
    most = _most_terms(genes)
    if len(names) > most:
        raise InputError(
            f"The covariates make {counted(len(names), 'term')}, and {counted(genes, 'gene')} can carry at most "
            f"{most}. Use fewer covariates or levels{', or more genes' if most < MOST_TERMS else ''}."
        )
    values = np.array(list(values_by_term.values()), np.float64).reshape(len(names), genes)
    terms = Terms(names, values)
    _require_independent(terms)
    return terms


def _most_terms(genes: int) -> int:
    """How many terms this many genes can carry: each takes one gene beyond the fewest that make a population."""
    return min(MOST_TERMS, genes - LEAST_GENES)


def _require_independent(terms: Terms) -> None:
    """Refuse the first term that is a linear combination of those before it."""
    features = terms.features
    # In a QR decomposition, |R[i, i]| is the length of the part of column i that earlier columns do not explain.
    unexplained_lengths = abs(np.linalg.qr(features.T, mode="r").diagonal())
    redundant = np.flatnonzero(unexplained_lengths / np.linalg.norm(features, axis=1) < _COLLINEARITY_TOLERANCE)
    if redundant.size:
        first = redundant[0]
        raise InputError(
            f"Covariate {quote(terms.names[first])} follows from {listing(terms.names[:first])}, so their effects "
            "cannot be told apart. Leave one out."
        )


def _terms_of_one_covariate(name: str, column: pd.Series) -> dict[str, Floats]:
    """Each term's values (genes,), by its name. Text is compared against its first level in sorted order."""
    levels = sorted(column.unique().tolist())
    if len(levels) == 1:
        raise InputError(
            f"Covariate {quote(name)} is constant: it is {quote(str(levels[0]))} for all {len(column):,} genes that "
            "have a value. Leave it out, or give the other genes theirs."
        )
    if pd.api.types.is_numeric_dtype(column):
        return {name: column.to_numpy(np.float64)}
    baseline, *others = levels
    if len(others) > _most_terms(len(column)):
        raise InputError(
            f"Covariate {quote(name)} is text with {len(levels):,} levels among {len(column):,} genes, such as "
            f"{listing(levels, 3)}, which is too many to estimate. Merge them into a few."
        )
    note(f"Covariate {quote(name)} has {len(levels)} levels; effects are against {quote(baseline)}.")
    return {f"{name}={level}": (column == level).to_numpy(np.float64) for level in others}
