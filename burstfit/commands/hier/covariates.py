"""From columns of `--gene-info` to the features that the population's means depend on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from burstfit.arrays import Floats
from burstfit.errors import InputError, UsageError
from burstfit.io import read_gene_info
from burstfit.messages import counted, note
from burstfit.models.population import LEAST_GENES
from burstfit.quoting import listing, quote, suggestion
from burstfit.settings import FilePath

MOST_TERMS = 50


class Terms(NamedTuple):
    """A numeric covariate is one term. A categorical one has a term `COL=LEVEL` for each level but the first."""

    names: list[str]
    values: Floats
    """(terms, genes), as given, or 0 and 1."""

    @property
    def scales(self) -> Floats:
        """The difference in each term across which an effect has the prior N(0, 1): 1 for a level, else its sd."""
        return np.where(np.isin(self.values, (0, 1)).all(axis=1), 1.0, self.values.std(axis=1))

    @property
    def features(self) -> Floats:
        """Centred, so that the population's means stay those of all its genes."""
        return (self.values - self.values.mean(axis=1, keepdims=True)) / self.scales[:, None]


def covariate_names(gene_info: object, covariate: str | Sequence[str] | None) -> list[str]:
    names = [covariate] if isinstance(covariate, str) else list(dict.fromkeys(covariate or ()))
    if names and gene_info is None:
        raise UsageError(f"--covariate {quote(names[0])} names a column of --gene-info; give that file too.")
    if gene_info is not None and not names:
        raise UsageError("--gene-info needs a --covariate: the column that frequency and size are to depend on.")
    return names


def read_covariates(gene_info: FilePath | pd.DataFrame | None, names: list[str], genes: list[str]) -> pd.DataFrame:
    """A row for each gene, with NaN where it has no value. Those genes are counted in a note."""
    if gene_info is None:
        return pd.DataFrame(index=genes)
    table, source = (
        read_gene_info(gene_info, genes, names),
        "--gene-info" if isinstance(gene_info, pd.DataFrame) else gene_info,
    )
    for name in names:
        if name not in table:
            raise InputError(f"{source} has no covariate {quote(name)}. {suggestion(name, table.columns, 'columns')}")
        if len(infinite := table.index[table[name].isin([np.inf, -np.inf])]):
            raise InputError(f"{source}: {quote(name)} is infinite for {listing(infinite, 3)}. Leave it empty there.")
        if len(lacking := table.index[table[name].isna()]):
            note(
                f"{source} has no {quote(name)} for {counted(len(lacking), 'gene')}, left out with the status "
                f"no_covariate: {listing(lacking, 3)}."
            )
    return table[names]


def make_terms(covariates: pd.DataFrame) -> Terms:
    """From the rows of the genes that are pooled."""
    columns: dict[str, Floats] = {}
    for name, column in covariates.items():
        columns |= _column_terms(str(name), column)
    names, genes = list(columns), len(covariates)
    most = min(MOST_TERMS, genes - LEAST_GENES)
    if len(names) > most:
        raise InputError(
            f"The covariates make {counted(len(names), 'term')}, and {counted(genes, 'gene')} can carry at most "
            f"{most}. Use fewer covariates or levels{', or more genes' if most < MOST_TERMS else ''}."
        )
    terms = Terms(names, np.array(list(columns.values()), np.float64).reshape(len(names), genes))
    features = terms.features
    unexplained = abs(np.linalg.qr(features.T, mode="r").diagonal()) / np.linalg.norm(features, axis=1)
    if (redundant := np.flatnonzero(unexplained < 1e-5)).size:
        raise InputError(
            f"Covariate {quote(names[redundant[0]])} follows from {listing(names[: redundant[0]])}, so their effects "
            "cannot be told apart. Leave one out."
        )
    return terms


def _column_terms(name: str, column: pd.Series) -> dict[str, Floats]:
    levels = sorted(column.unique().tolist())
    if len(levels) == 1:
        raise InputError(
            f"Covariate {quote(name)} is constant: it is {quote(str(levels[0]))} for all {len(column):,} genes that "
            "have a value. Leave it out, or give the other genes theirs."
        )
    if pd.api.types.is_numeric_dtype(column):
        return {name: column.to_numpy(np.float64)}
    if len(levels) > min(MOST_TERMS, len(column) - LEAST_GENES) + 1:
        raise InputError(
            f"Covariate {quote(name)} is text with {len(levels):,} levels among {len(column):,} genes, such as "
            f"{listing(levels, 3)}, which is too many to estimate. Merge them into a few."
        )
    note(f"Covariate {quote(name)} has {len(levels)} levels; effects are against {quote(levels[0])}.")
    return {f"{name}={level}": (column == level).to_numpy(np.float64) for level in levels[1:]}
