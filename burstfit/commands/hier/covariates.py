"""From columns about the genes to the regression terms on which genes' log frequency and log size depend."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from burstfit.arrays import Floats, Mask
from burstfit.data.dataset import Dataset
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


class Term(NamedTuple):
    """A numeric covariate is one term. One of text has an indicator `COL=LEVEL` for each level but its baseline."""

    name: str
    values: Floats
    """(genes,): a numeric covariate in its own units, and an indicator as 0 or 1."""
    baseline: str = ""
    """The level that an indicator's is held against."""
    in_baseline: Mask | None = None
    """(genes,): which have that level."""


class Terms(NamedTuple):
    """The regression's terms."""

    terms: list[Term]
    typical: Mask
    """(genes,): the genes at whose mean the terms are centred. They exclude any that may be silent."""

    @property
    def names(self) -> list[str]:
        return [term.name for term in self.terms]

    @property
    def values(self) -> Floats:
        """(terms, genes)."""
        return np.array([term.values for term in self.terms]).reshape(len(self.terms), len(self.typical))

    @property
    def scales(self) -> Floats:
        """The `term_scales` among the typical genes."""
        return term_scales(self.values[:, self.typical])

    @property
    def features(self) -> Floats:
        """What the sampler regresses on, (terms, genes): (value - mean over the typical genes) / scale.

        Centring keeps the population's means those of all its genes, whichever covariates there are.
        """
        centred = self.values - self.values[:, self.typical].mean(axis=1, keepdims=True)
        return centred / self.scales[:, None]

    def sides(self, among: Mask) -> Iterator[tuple[Mask, Mask]]:
        """For each term, the two sets of genes that it contrasts: a level and its baseline, or a number's two halves.

        A number is cut at its median `among` some genes. Genes at the median go to the smaller side.
        """
        for term in self.terms:
            if term.in_baseline is not None:
                yield term.in_baseline, term.values == 1
                continue
            median = np.median(term.values[among]) if among.any() else 0.0
            low = term.values < median
            high = term.values > median
            yield (~high, high) if low[among].sum() <= high[among].sum() else (low, ~low)


def term_scales(values: Floats) -> Floats:
    """The step in each term (terms, genes) over which its effect has the prior N(0, 1): its sd, or an indicator's 1."""
    is_indicator = np.isin(values, (0, 1)).all(axis=1)
    return np.where(is_indicator | (np.ptp(values, axis=1) == 0), 1.0, values.std(axis=1))


def covariate_names(gene_info: object, covariate: str | Sequence[str] | None) -> list[str]:
    """The distinct names in the option `covariate`. Refuses `gene_info` without it."""
    names = _distinct(covariate)
    if gene_info is not None and not names:
        raise UsageError(
            f"{option('gene_info')} needs a {option('covariate')}: the column that frequency and size are to depend on."
        )
    return names


def parse_baselines(baseline: str | Sequence[str] | None, names: list[str]) -> dict[str, str]:
    """The level that the option `baseline` gives each of the covariates `names`, if it gives one."""
    levels: dict[str, str] = {}
    for choice in _distinct(baseline):
        name = max((name for name in names if choice.startswith(f"{name}=")), key=len, default=None)
        if name is None:
            raise UsageError(
                f"{option('baseline')} is {quote(choice)}. Give COL=LEVEL, where COL is also a {option('covariate')}."
            )
        if name in levels:
            raise UsageError(f"{option('baseline')} gives {quote(name)} two levels; keep one.")
        levels[name] = choice.removeprefix(f"{name}=")
    return levels


def _distinct(texts: str | Sequence[str] | None) -> list[str]:
    return [texts] if isinstance(texts, str) else list(dict.fromkeys(texts or ()))


def read_covariates(gene_info: FilePath | pd.DataFrame | None, names: list[str], dataset: Dataset) -> pd.DataFrame:
    """The columns `names`, with a row for each gene: from `gene_info`, or else from the file of the counts.

    A gene that has no value gets NaN, and is counted in a note. An absent column or an infinite value is refused.
    """
    covariates = pd.DataFrame(index=dataset.genes)
    given = pd.DataFrame() if gene_info is None else read_gene_info(gene_info, dataset.genes, names)
    given_source = option("gene_info") if isinstance(gene_info, pd.DataFrame) else gene_info
    for name in names:
        source = given_source if name in given else dataset.source
        table = given if name in given else dataset.read_gene_columns([name]).reindex(dataset.genes)
        if name not in table and gene_info is None:
            raise UsageError(
                f"{option('covariate')} {quote(name)} is no column about the genes of {source}. If it is one of a "
                f"table for {option('gene_info')}, give that file too. {suggestion(name, table.columns, 'columns')}"
            )
        if name not in table:
            hint = suggestion(name, given.columns, "columns")
            raise InputError(f"{given_source} has no covariate {quote(name)}. {hint}")
        infinite = table.index[table[name].isin([np.inf, -np.inf])]
        if len(infinite):
            raise InputError(f"{source}: {quote(name)} is infinite for {listing(infinite, 3)}. Leave it empty there.")
        lacking = table.index[table[name].isna()]
        if len(lacking):
            note(
                f"{source} has no {quote(name)} for {counted(len(lacking), 'gene')}, left out with the status "
                f"no_covariate: {listing(lacking, 3)}."
            )
        covariates[name] = table[name]
    return covariates


def make_terms(covariates: pd.DataFrame, baselines: Mapping[str, str], typical: Mask) -> Terms:
    """The terms of `covariates`, which has a complete row for each pooled gene. Refuses what cannot be estimated.

    `baselines` are those of `parse_baselines`, and `typical` is as in `Terms`.
    """
    terms = Terms([], typical)
    for name, column in covariates.items():
        terms.terms.extend(_terms_of_one_covariate(str(name), column, baselines.get(str(name))))
    names = terms.names
    genes = len(covariates)
    most = _most_terms(genes)
    if len(names) > most:
        raise InputError(
            f"The covariates make {counted(len(names), 'term')}, and {counted(genes, 'gene')} can carry at most "
            f"{most}. Use fewer covariates or levels{', or more genes' if most < MOST_TERMS else ''}."
        )
    _require_independent(terms)
    return terms


def _most_terms(genes: int) -> int:
    """How many terms this many genes can carry: each takes one gene beyond the fewest that make a population."""
    return min(MOST_TERMS, genes - LEAST_GENES)


def _require_independent(terms: Terms) -> None:
    """Refuse the first term that is a linear combination of those before it."""
    features = terms.features - terms.features.mean(axis=1, keepdims=True)
    # In a QR decomposition, |R[i, i]| is the length of the part of column i that earlier columns do not explain.
    unexplained_lengths = abs(np.linalg.qr(features.T, mode="r").diagonal())
    redundant = np.flatnonzero(unexplained_lengths / np.linalg.norm(features, axis=1) < _COLLINEARITY_TOLERANCE)
    if redundant.size:
        first = redundant[0]
        raise InputError(
            f"Covariate {quote(terms.names[first])} follows from {listing(terms.names[:first])}, so their effects "
            "cannot be told apart. Leave one out."
        )


def _terms_of_one_covariate(name: str, column: pd.Series, baseline: str | None) -> list[Term]:
    """Its terms. Text is held against `baseline`, or else against its first level in sorted order."""
    levels = sorted(column.unique().tolist())
    if len(levels) == 1:
        raise InputError(
            f"Covariate {quote(name)} is constant: it is {quote(str(levels[0]))} for all {len(column):,} genes that "
            "have a value. Leave it out, or give the other genes theirs."
        )
    if pd.api.types.is_numeric_dtype(column):
        if baseline is not None:
            raise UsageError(f"{option('baseline')} is for a covariate of text, and {quote(name)} holds numbers.")
        return [Term(name, column.to_numpy(np.float64))]
    if baseline is None:
        baseline = levels[0]
    if baseline not in levels:
        raise InputError(
            f"{option('baseline')}: no gene of the population has {quote(baseline)} as its {quote(name)}. "
            f"{suggestion(baseline, levels, 'levels')}"
        )
    others = [level for level in levels if level != baseline]
    if len(others) > _most_terms(len(column)):
        raise InputError(
            f"Covariate {quote(name)} is text with {len(levels):,} levels among {len(column):,} genes, such as "
            f"{listing(levels, 3)}, which is too many to estimate. Merge them into a few."
        )
    note(f"Covariate {quote(name)} has {len(levels)} levels; effects are against {quote(baseline)}.")
    in_baseline = (column == baseline).to_numpy()
    return [Term(f"{name}={level}", (column == level).to_numpy(np.float64), baseline, in_baseline) for level in others]
