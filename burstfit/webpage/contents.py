"""The rows that a page has room for, and all that its script reads of them."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from burstfit.commands.statuses import OK, POOR_FIT_P
from burstfit.messages import counted
from burstfit.readable.rows import SummaryRow, rows_of
from burstfit.readable.terminal import LOG_PROBABILITIES
from burstfit.runs.folder import SUMMARY
from burstfit.runs.result import Result
from burstfit.webpage.counts import histograms, replicates
from burstfit.webpage.views import View

MOST_ROWS = 36_000
"""Enough for a whole genome's genes, and few enough for a file that can be mailed."""
_MOST_ROWS_IN_OWN_ORDER = 25
"""A table that fits on the screen keeps the run's order, unless it has calls to rank."""


def kept_rows(result: Result, view: View) -> pd.DataFrame:
    """The rows of the page, in its order. Where there are too many, the genes of least interest are left out whole."""
    table = result.table
    if view.interest is None or (len(table) <= _MOST_ROWS_IN_OWN_ORDER and "call" not in table):
        return table
    table = table.iloc[np.argsort(-view.interest, kind="stable")]
    rows_by_gene = table.groupby("gene", sort=False).size()
    fitting = max(int((rows_by_gene.cumsum() <= MOST_ROWS).sum()), 1)
    return table[table["gene"].isin(rows_by_gene.index[:fitting])]


def left_out(result: Result, rows: pd.DataFrame) -> str:
    """A sentence on the genes that are not on the page, if there are any."""
    if len(rows) == len(result.table):
        return ""
    preferred = "the strongest calls" if "call" in rows else "the best determined and most expressed"
    return (
        f"To keep this file small, the plot, the table and its CSV have only {rows['gene'].nunique():,} of "
        f"{counted(result.table['gene'].nunique(), 'gene')}: {preferred}. The sentences above count all of them, and "
        f"the run's {SUMMARY} has every row."
    )


def script_data(result: Result, view: View, rows: pd.DataFrame) -> dict[str, Any]:
    """The page's data. Lists with a value for each row are in the order of `rows`.

    The rows go in as the lines of `summary.tsv`, so that every number on the page and in its CSV is the run's own.
    """
    written = result.tables[SUMMARY]
    lines = written.lines()
    summaries = rows_of(rows)
    mark_of_row = pd.Series(-1, result.table.index)
    for place, mark in enumerate(view.marks):
        mark_of_row[mark.rows] = place
    other_names = result.other_names
    return {
        "columns": list(written.columns),
        "kinds": list(written.columns.values()),
        "lines": [lines[position] for position in rows.index],
        "shown": _shown_columns(view, rows),
        "decimals": [name for name in rows if str(name).startswith(LOG_PROBABILITIES)],
        "otherNames": [" ".join(other_names.get(row.text("gene"), ())) for row in summaries],
        "poorFitP": POOR_FIT_P,
        "axes": [axis._asdict() for axis in view.axes],
        "marks": [{"label": mark.label, "colour": mark.colour, "marker": mark.marker} for mark in view.marks],
        "markOfRow": mark_of_row[rows.index].tolist(),
        "intervals": [interval._asdict() for interval in view.intervals],
        "hasLogIntervals": view.has_log_intervals,
        "paragraphs": _paragraphs(view, summaries),
        "histograms": histograms(result, summaries),
        "replicates": replicates(result, summaries),
    }


def _shown_columns(view: View, rows: pd.DataFrame) -> list[str]:
    """The view's columns that say something: none that is empty, nor a status that is `ok` throughout."""
    names = [name for name in dict.fromkeys(view.columns or rows.columns) if name in rows]
    names = [name for name in names if (rows[name].notna() & (rows[name].astype(str) != "")).any()]
    return [name for name in names if name != "status" or (rows["status"] != OK).any()]


def _paragraphs(view: View, rows: list[SummaryRow]) -> list[str]:
    by_gene = defaultdict(list)
    for row in rows:
        by_gene[row.text("gene")].append(row)
    return [view.describe(row, by_gene[row.text("gene")]) for row in rows]
