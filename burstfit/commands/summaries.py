"""From a gene's cells and posterior to the values in its row."""

from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np

from burstfit.arrays import Floats
from burstfit.data.cells import Unit
from burstfit.inference.weights import quantiles
from burstfit.models.base import Model
from burstfit.models.hours import converted
from burstfit.models.quantities import STANDARD_ESTIMATES, Quantity
from burstfit.runs.table import ESTIMATE_ENDINGS, Columns, Row, estimate_columns

NOISE_COLUMNS: Columns = {"extrinsic_share": "real", "technical_fano": "real", "outliers": "real"}
"""What besides bursting made a gene's counts vary. Each is empty where it was not allowed for."""
REAL = "_real"
"""The ending of an estimate in real molecules, rather than detected ones."""


def unit_facts(unit: Unit) -> Row:
    """What a row says without any model: names, the number of cells, and the plain counts' mean and Fano factor."""
    cells = len(unit.cells)
    row = {
        "gene": unit.gene,
        "group": unit.group,
        "cells": cells,
        "missing": unit.missing,
        "half_life_h": unit.half_life,
    }
    row["extrinsic_share"] = unit.noise.extrinsic_share
    row["technical_fano"] = unit.cells.measurement.technical_fano or None
    molecules = unit.cells.totals.molecules
    if cells:
        row["observed_mean"] = molecules / cells
    if cells > 1 and molecules:
        variance = (unit.cells.totals.squared_counts - molecules**2 / cells) / (cells - 1)
        row["observed_fano"] = max(variance, 0.0) * cells / molecules
    return row


def interval_probabilities(ci: float) -> Floats:
    """The cumulative probabilities of a median and of an equal-tailed interval's ends, as in `ESTIMATE_ENDINGS`."""
    return np.array([0.5, (1 - ci) / 2, (1 + ci) / 2])


def intervals(names: Sequence[str], logs: Floats, weights: Floats, ci: float) -> Row:
    """`X`, `X_lower` and `X_upper` for each name, from weighted draws of its logarithm, (names, draws)."""
    return interval_row(names, quantiles(np.ascontiguousarray(logs), weights, interval_probabilities(ci)))


def interval_row(names: Sequence[str], log_intervals: Floats) -> Row:
    """`X`, `X_lower` and `X_upper` for each name, from their logarithms, (names, 3)."""
    return dict(zip(_interval_columns(*names), np.exp(log_intervals).ravel().tolist(), strict=True))


@cache
def _interval_columns(*names: str) -> tuple[str, ...]:
    return tuple(estimate_columns(*names))


def estimate_intervals(model: Model, x: Floats, weights: Floats, ci: float) -> Row:
    """The `intervals` of all that the model estimates and derives, from weighted draws `x`, (parameters, draws)."""
    return intervals(model.reported_names, model.log_reported(x), weights, ci)


def reported_estimates(model: Model) -> list[Quantity]:
    """The estimates that a table of this model has columns for: the standard ones, then any others of its own."""
    by_name = {quantity.name: quantity for quantity in (*STANDARD_ESTIMATES, *model.estimates, *model.derived)}
    return list(by_name.values())


def hour_columns(estimates: Iterable[Quantity]) -> Columns:
    """The columns that a half-life adds to a table of these estimates."""
    return {"half_life_h": "real", **estimate_columns(*(own.in_hours.name for own in estimates if own.in_hours))}


def in_hours(row: Row, model: Model, half_life: float) -> Row:
    """The row's rates per mRNA lifetime, as rates per hour or as waits in hours. One lifetime is half-life / ln 2."""
    values: Row = {}
    for quantity in (*model.estimates, *model.derived):
        if quantity.in_hours is None or quantity.name not in row:
            continue
        median, *ends = (converted(row[quantity.name + ending], quantity, half_life) for ending in ESTIMATE_ENDINGS)
        values |= dict(zip(estimate_columns(quantity.in_hours.name), (median, *sorted(ends)), strict=True))
    return values


def capture_columns(estimates: Iterable[Quantity]) -> Columns:
    """The columns that a share of molecules detected adds to a table of these estimates."""
    return {"capture": "real", **estimate_columns(*(own.name + REAL for own in estimates if own.in_molecules))}


def in_real_molecules(row: Row, model: Model, capture: float) -> Row:
    """The row's estimates that count molecules, divided by the share of molecules that is detected."""
    values: Row = {"capture": capture}
    for quantity in model.estimates:
        if quantity.in_molecules:
            for ending in ESTIMATE_ENDINGS:
                values[quantity.name + REAL + ending] = row[quantity.name + ending] / capture
    return values
