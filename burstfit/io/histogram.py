"""Histograms: tables whose rows each stand for several cells. The column with the numbers of cells is the weight."""

import numpy as np
import pyarrow as pa

from burstfit.arrays import Ints
from burstfit.errors import InputError, UsageError
from burstfit.io.limits import require_within_limit
from burstfit.io.request import Request
from burstfit.io.sheet import Column, Origin, Sheet
from burstfit.io.vocabulary import names_counts, names_weights
from burstfit.messages import counted, option


def expand_histogram(sheet: Sheet, weight: str) -> Sheet:
    """The sheet with a row for each cell: each row comes as many times as the column named `weight` says."""
    return sheet.take(_row_of_each_cell(sheet.get(weight, "weight")))


def expand_single_column(sheet: Sheet, request: Request) -> Sheet:
    """A column with a count for each cell, from one that holds the numbers of cells with 0, 1, 2… molecules."""
    for keyword in ("weight", "count", "genes_in"):
        if getattr(request, keyword):
            raise UsageError(
                f"{option('histogram')} and {option(keyword)} are two ways to read a table. Leave one out."
            )
    column = single_column(sheet)
    if column is None:
        columns = counted(len(sheet.columns), "column")
        raise UsageError(
            f"{option('histogram')} is for a single column, and {sheet.source} has {columns}. Leave it out."
        )
    molecules = _row_of_each_cell(column)
    origin = Origin(sheet.source, place=lambda cell: column.place(molecules[cell]))
    names_gene = sheet.has_header and not (names_weights(column.name) or names_counts(column.name))
    return Sheet(sheet.source, [Column(column.name, 0, pa.array(molecules), origin)], has_header=names_gene)


def single_column(sheet: Sheet) -> Column | None:
    """The sheet's one column, if it has no other but perhaps a first that numbers the rows from 0."""
    *others, last = sheet.columns
    if len(others) == 1 and np.array_equal(others[0].numbers(strict=False), np.arange(sheet.height)):
        return last
    return None if others else last


def _row_of_each_cell(column: Column) -> Ints:
    """Each row's position, as many times as the column of numbers of cells says."""
    source = column.origin.source
    weights = column.numbers()
    is_whole = (weights >= 0) & (weights == np.floor(weights))
    column.require(is_whole, "is not a number of cells. Give whole numbers, not shares.")
    require_within_limit(source, weights.sum(), "cells")
    if not weights.any():
        raise InputError(f"{source}: column {column.title} is all zero. Check that it holds the numbers of cells.")
    return np.repeat(np.arange(len(column)), weights.astype(np.int64))
