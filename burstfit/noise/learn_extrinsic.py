"""From a table and the user's options to its `Extrinsic`, with a note on what was found."""

import hashlib
from typing import Any

import numpy as np
import pandas as pd

from burstfit.arrays import Floats, Ints
from burstfit.data.dataset import Dataset
from burstfit.errors import InputError
from burstfit.messages import counted, note, option
from burstfit.noise.covariates import covariate_terms, followed_columns, holds_labels
from burstfit.noise.extrinsic import NO_FOLD, Extrinsic, Terms
from burstfit.noise.factors import NO_FACTORS, Factors, Fold, find_factors
from burstfit.noise.strata import find_strata
from burstfit.quoting import listing, quote, quoted_option
from burstfit.settings.noise import NoiseSettings

FEWEST_GENES = 100
"""With fewer, factors are not sought unasked."""


def learn_extrinsic(dataset: Dataset, settings: NoiseSettings, further_strata: Ints | None) -> Extrinsic | None:
    """The cells' scores on factors and covariates. None if no factor was sought and no covariate named."""
    table = dataset.all_genes
    seeks_factors = _seeks_factors(table, settings)
    if not (seeks_factors or dataset.adjust):
        return None
    strata = find_strata(dataset, further_strata)
    columns = [dataset.cell_columns[name] for name in dataset.adjust]
    covariates = [covariate_terms(column, strata) for column in columns]
    known = np.vstack([np.zeros((0, len(strata))), *covariates])
    if columns:
        note(f"Adjusted for {', '.join(map(_described, columns))}.")

    factors = NO_FACTORS
    if seeks_factors:
        wanted = settings.factor_number
        factors = find_factors(table, strata, known, wanted)
        if wanted is not None and len(factors.strengths) < wanted:
            raise InputError(
                f"{table.source} has too few genes or cells for {option('extrinsic', wanted)}: it can show "
                f"{counted(len(factors.strengths), 'factor')} at most."
            )
        _note_factors(dataset, factors, strata, settings.splitting_option)

    description: dict[str, Any] = {"extrinsic": len(factors.strengths), "adjust": list(dataset.adjust)}
    if factors.folds or columns:
        description["extrinsic_checksum"] = _checksum(table.checksum if factors.folds else "", strata, columns)
    return _joined(factors, covariates, strata, description)


def _seeks_factors(table: Dataset, settings: NoiseSettings) -> bool:
    if settings.extrinsic is None and (settings.plain or table.size_factor == "none"):
        return False
    if settings.extrinsic in (None, "auto"):
        can_seek = table.shares_cells and len(table.genes) - len(table.outside_totals) >= FEWEST_GENES
        if settings.extrinsic and not can_seek:
            note(f"Extrinsic noise: not sought, since that takes {FEWEST_GENES} genes counted in the same cells.")
        return can_seek
    if settings.factor_number == 0:
        return False
    if not table.shares_cells:
        raise InputError(
            f"{table.source}: each gene was counted in cells of its own, so no factor that they share can be seen. "
            f"Leave out {option('extrinsic')}."
        )
    return True


def _joined(factors: Factors, covariates: list[Floats], strata: Ints, description: dict[str, Any]) -> Extrinsic:
    """The factors, depth and the covariates as one set of terms."""
    nothing = np.zeros((0, len(strata)))
    terms = {}
    for number, fold in (factors.folds or {NO_FOLD: Fold(nothing, np.zeros(0), nothing, np.ones(len(strata)))}).items():
        families = [fold.scores, fold.depths, *covariates]
        scores = np.vstack(families, dtype=np.float32)
        doubts = np.pad(fold.doubts, (0, len(scores) - len(fold.doubts)))
        terms[number] = Terms(scores, doubts, fold.size_shares.astype(np.float32))
    strengths = np.ones(len(scores))
    strengths[: len(factors.strengths)] = factors.strengths
    return Extrinsic(
        terms=terms,
        folds=factors.gene_folds,
        strengths=strengths,
        families=np.repeat(np.arange(len(families)), [len(family) for family in families]),
        strata=strata,
        description=description,
    )


def _checksum(of_counts: str, strata: Ints, columns: list[pd.Series]) -> str:
    """A digest of all that the scores come from. They themselves may differ in the last digit between processors."""
    digest = hashlib.sha256(of_counts.encode() + strata.tobytes())
    for column in columns:
        digest.update((pd.factorize(column)[0] if holds_labels(column) else column.to_numpy()).tobytes())
    return digest.hexdigest()


def _described(column: pd.Series) -> str:
    kind = counted(column.nunique(), "level") if holds_labels(column) else "a smooth trend"
    return f"{quote(str(column.name))} ({kind})"


def _note_factors(dataset: Dataset, factors: Factors, strata: Ints, splitting_option: str) -> None:
    """Say how many factors there are, and which of the table's columns they follow."""
    if not factors.folds:
        note("Extrinsic noise: the genes share no factor.")
        return
    number = len(factors.strengths)
    text = f"Extrinsic noise: the genes share {counted(number, 'factor')}, whose effects are taken out."
    followed = followed_columns(dataset.cell_columns, factors.folds[NO_FOLD].scores, strata)
    if followed:
        text += f" {'It follows' if number == 1 else 'They follow'} {listing(followed, 3)}"
        keyword = splitting_option if holds_labels(dataset.cell_columns[followed[0]]) else "adjust"
        value = f"{followed[0]}=VALUE" if keyword == "where" else followed[0]
        text += f"; try {quoted_option(keyword, quote(value))}."
    note(text)
