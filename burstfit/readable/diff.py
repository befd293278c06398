"""What a reader is shown of `diff`: the strongest calls first, the columns that matter most, and a few sentences."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from burstfit.arrays import Ints
from burstfit.messages import counted
from burstfit.quoting import listing, quote
from burstfit.readable.rows import rows_of
from burstfit.runs.result import Result

_NAMES = ("gene", "within", "group_b")
_ESTIMATES = ("call", "frequency_log2fc", "size_log2fc", "status", "mean_log2fc", "frequency_q", "size_q")

MEANINGS = {
    "none": "The data do not show a change. The intervals say how large a one they still allow.",
    "frequency": "Burst frequency differs. A change of the mRNA's half-life would look the same.",
    "size": "Burst size differs.",
    "both": "Burst frequency and burst size both differ.",
    "unresolved": "The mean differs, but the data cannot say whether by burst frequency or by size.",
}
"""Of each value of the column `call`."""
_MOST_COMPARISONS_EXPLAINED = 30


def essential_columns(result: Result) -> tuple[str, ...]:
    """The columns to keep on a narrow terminal, the most important first."""
    has_control = len(result.record["settings"]["groups"]) > 2
    return (*(name for name in _NAMES if has_control or name != "group_b"), *_ESTIMATES)


def comparison_of(rows: pd.DataFrame) -> pd.Series:
    """Each row's comparison by name, as in `posterior.nc`: its `group_b`, after any `within` and a colon."""
    return rows["within"] + ":" + rows["group_b"] if "within" in rows else rows["group_b"]


def has_replicates(rows: pd.DataFrame) -> bool:
    return bool((rows.filter(regex="^replicates_") > 1).any(axis=None))


def is_called(rows: pd.DataFrame) -> pd.Series:
    return ~rows["call"].isin(["none", ""])


def strongest_first(rows: pd.DataFrame) -> Ints:
    """The rows' positions: the calls, then the other genes that were compared, and then the rest.

    Calls are in order of the largest fold change that one of their intervals assures. q-values would put small changes
    of abundant genes first.
    """
    lower = rows.filter(regex="_log2fc_lower$").to_numpy()
    upper = rows.filter(regex="_log2fc_upper$").to_numpy()
    assured = np.maximum(lower, -upper).max(axis=1)
    strength = np.where(is_called(rows), assured, np.where(rows["call"] == "none", -1e9, -np.inf))
    return np.argsort(-strength, kind="stable")


def preamble(
    rows: pd.DataFrame,
    settings: Mapping[str, Any],
    write: Callable[[str], str],
    labels: Mapping[str, str] | None = None,
) -> list[str]:
    """Sentences on what these rows compare, and how. `write` gives a user's name, after any `labels` of groups."""
    a, b = (write((labels or {}).get(name, name)) for name in rows[["group_a", "group_b"]].iloc[0])
    if rows["group_b"].nunique() > 1:
        b = "each group"
    within = rows["within"].unique() if "within" in rows else []
    place = f" in {write(within[0])}" if len(within) == 1 else ""
    scope = " in each comparison" if comparison_of(rows).nunique() > 1 else ""
    sentences = [f"Changes are {b} over {a}{place}, called at a false-discovery rate of {settings['fdr']:g}{scope}."]
    if has_replicates(rows):
        sentences.append(f"They allow for the spread between replicates ({write(settings['replicate'])}).")
    else:
        sentences.append("Without replicates, they describe these samples alone.")
    if settings["permute"]:
        moved = "replicates" if has_replicates(rows) else "cells"
        sentences.append(f"The {moved}' labels are shuffled, so every call is false.")
    return sentences


def explain(result: Result) -> Iterator[str]:
    """A paragraph on the call of a single row, or the number of calls and the strongest in each comparison."""
    table = result.table
    if len(table) == 1:
        (row,) = rows_of(table)
        if row.text("call"):
            yield f"{row.text('gene')}: {MEANINGS[row.text('call')]}"
        return
    comparisons = comparison_of(table)
    if not 1 < comparisons.nunique() <= _MOST_COMPARISONS_EXPLAINED:
        return
    for name, rows in table.groupby(comparisons, sort=False):
        called = rows[is_called(rows)]
        genes = f", led by {listing(called['gene'].iloc[strongest_first(called)[:3]])}" if len(called) else ""
        yield f"{quote(str(name))}: {counted(len(called), 'call')}{genes}."
