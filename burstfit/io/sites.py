"""From a table's columns to each row's number of active transcription sites."""

import numpy as np

from burstfit.data.cells import NO_SITE_CALL
from burstfit.data.stores import Counts
from burstfit.io.sheet import Column
from burstfit.messages import option


def site_calls(columns: list[Column], threshold: float | None) -> Counts:
    """The numbers of active sites, with `NO_SITE_CALL` in the rows that are empty.

    Without a `threshold`, the columns hold numbers of sites, which are added up. With one, each holds the intensity of
    one site, which is active if that is above the threshold.
    """
    is_missing = np.array([np.isnan(column.numbers()) for column in columns])
    has_call = ~is_missing.all(axis=0)
    for column, is_empty in zip(columns, is_missing, strict=True):
        column.require(
            ~(is_empty & has_call),
            "is no value, but the cell has one for another site. Write 0 where there was no site, or leave all of the "
            "cell's sites empty if they were not looked for.",
        )
    active = [_whole_sites(column) if threshold is None else column.numbers() > threshold for column in columns]
    return np.where(has_call, np.sum(active, axis=0), NO_SITE_CALL).astype(np.int32)


def _whole_sites(column: Column) -> Counts:
    values = column.numbers()
    column.require(
        np.isnan(values) | ((values >= 0) & (values == np.floor(values))),
        "is not a number of active sites. Give 0, 1, 2 and so on, or leave it empty. For intensities, add "
        f"{option('site_threshold')}.",
    )
    return column.counts()
