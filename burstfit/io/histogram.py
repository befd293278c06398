"""Tables whose rows each stand for several cells."""

import numpy as np

from burstfit.errors import InputError
from burstfit.io.column_roles import counts_up
from burstfit.io.limits import require_within_limit
from burstfit.io.request import Request
from burstfit.io.sheet import Sheet
from burstfit.io.vocabulary import describes_cells, names_counts, names_weights
from burstfit.messages import option
from burstfit.quoting import quoted_option

_MOST_COLUMNS = 30


def expand_histogram(sheet: Sheet, name: str) -> Sheet:
    """Each row as many times as its weight says."""
    column = sheet.get(name, "weight")
    weights = column.numbers()
    is_whole = (weights >= 0) & (weights == np.floor(weights))
    column.require(is_whole, "is not a number of cells. Give whole numbers, not shares.")
    require_within_limit(sheet.source, weights.sum(), "cells")
    if not weights.any():
        raise InputError(
            f"{sheet.source}: column {column.title} is all zero. Give {option('weight')} the numbers of cells."
        )
    return sheet.take(np.repeat(np.arange(sheet.height), weights.astype(np.int64)))


def refuse_histogram(sheet: Sheet, request: Request) -> None:
    """Refuse what looks like a histogram, unless the options say how to read it."""
    if request.weight or request.count or request.genes_in or len(sheet.columns) > _MOST_COLUMNS:
        return
    numeric = [column for column in sheet if column.is_numeric and not describes_cells(column.name)]
    weights = [column for column in numeric if names_weights(column.name) and not counts_up(column)]
    bins = [column for column in numeric if counts_up(column) and not names_weights(column.name)]
    has_counts = any(names_counts(column.name) for column in (numeric if weights else bins))
    if (weights or bins) and (len(numeric) == 2 or (len(numeric) > 2 and has_counts)):
        weight = (weights or [column for column in numeric if column not in bins] or numeric)[0]
        raise InputError(
            f"{sheet.source} looks like a histogram. Give {quoted_option('weight', weight.title)} if that column "
            f"holds numbers of "
            f"cells; if each row is one cell, name the column of counts with {option('count')}."
        )
