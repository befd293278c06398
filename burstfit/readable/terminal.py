"""A result table laid out for a person: estimates joined to their intervals, and only as much as fits."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from burstfit.commands.statuses import OK, POOR_FIT_P
from burstfit.messages import counted, option
from burstfit.quoting import printable
from burstfit.readable.cautions import CAUTIONS, POOR_FIT_MARK
from burstfit.readable.labels import LEAST_P_VALUE, Estimate, interval, number
from burstfit.runs.table import ESTIMATE_ENDINGS, WrittenTable

type _Texts = dict[str, list[str]]
"""What each column shows in each row."""

_MOST_ROWS = 40
_FEWEST_COLUMNS = 2
_GAP = 2
_WIDEST_COLUMN = 32
"""In characters, like `_GAP`. A longer text is folded."""
LOG_PROBABILITIES = ("log_evidence", "elpd")
"""Columns that start so get two decimals, since differences between them matter whatever their size."""
_OPEN_MARK = "*"
_MARKS = {_OPEN_MARK: "left largely to the prior"} | {
    caution.mark: f"after a rate: not identified ({caution.label})" for caution in CAUTIONS.values()
}
"""The footnote to each mark that a rate can get."""


def render(table: WrittenTable, essential: Sequence[str], rates: Mapping[str, str], saved_as: Path | None) -> str:
    """The table as text for this terminal. One that is too wide is turned on its side, or else loses columns.

    Args:
        table: What to show.
        essential: The columns to keep first.
        rates: The columns that `identified` speaks of, each with its name there. Where there is no room for
            `identified`, marks on these stand in for it.
        saved_as: A file with the whole table. Only if there is one is a long table cut short.
    """
    console = Console(file=sys.stdout, markup=False, highlight=False, emoji=False)
    rows = table.fields()[: _MOST_ROWS if saved_as else None]
    texts = readable_columns(table, rows)
    footnotes = []
    if any(text.endswith(POOR_FIT_MARK) for text in texts.get("fit_p", [])):
        footnotes.append(f"{POOR_FIT_MARK} poor fit: fit_p is under {POOR_FIT_P}")
    omitted = [counted(len(table) - len(rows), "more row")] if len(rows) < len(table) else []
    if _is_better_sideways(texts, len(rows), console.width):
        shown = _sideways(texts)
    else:
        place_for_status = _place_for_status(texts, essential, table)
        if place_for_status is not None:
            essential = [name for name in essential if name != "status"]
        kept = _fitting(texts, essential, console.width)
        if "identified" in table.columns and "identified" not in kept:
            texts = _marked(texts, rates)
            kept = _fitting(texts, [name for name in essential if name != "identified"], console.width)
            marks = {text[-1] for name in kept if name in rates for text in texts[name]}
            footnotes += [f"{mark} {meaning}" for mark, meaning in _MARKS.items() if mark in marks]
        if place_for_status is not None and "status" not in kept:
            kept = [name for name in texts if name in kept or name == place_for_status]
            pairs = zip(texts[place_for_status], texts["status"], strict=True)
            texts[place_for_status] = [estimate if status == OK else status for estimate, status in pairs]
        shown = _upright({name: texts[name] for name in kept}, table)
        if len(kept) < len(texts):
            omitted.append(counted(len(texts) - len(kept), "more column"))
    if omitted:
        place = f"in {printable(str(saved_as))}" if saved_as else f"with {option('format', 'tsv')}"
        footnotes.append(f"{' and '.join(omitted)} {place}")
    with console.capture() as captured:
        console.print(shown)
        for footnote in footnotes:
            console.print(Text(footnote, style="dim"), soft_wrap=True)
    return captured.get()


def readable_columns(table: WrittenTable, rows: list[list[str]]) -> _Texts:
    """Numbers are rounded, an estimate's three columns become one, and wholly empty columns are left out."""
    written = {name: [row[place] for row in rows] for place, name in enumerate(table.columns)}
    estimates = [name for name in written if all(name + ending in written for ending in ESTIMATE_ENDINGS)]
    ends = {name + ending for name in estimates for ending in ESTIMATE_ENDINGS if ending}
    texts: _Texts = {}
    for name, values in written.items():
        if name in ends or (rows and not any(values)):
            continue
        if name in estimates:
            triples = zip(*(written[name + ending] for ending in ESTIMATE_ENDINGS), strict=True)
            texts[name] = [interval(Estimate(*map(float, triple))) if all(triple) else "" for triple in triples]
        elif name == "fit_p":
            texts[name] = [_fit_p(float(value)) if value else "" for value in values]
        elif table.columns[name] in ("real", "exact"):
            texts[name] = [_rounded(name, float(value)) if value else "" for value in values]
        else:
            texts[name] = [printable(value) for value in values]
    return texts


def _rounded(column: str, value: float) -> str:
    is_log_probability = column.startswith(LOG_PROBABILITIES) and not column.endswith("_se")
    return f"{value:.2f}" if is_log_probability else number(value)


def _fit_p(value: float) -> str:
    """`0.35 `, `0.004!` or `<0.001!`: short, so that even a narrow table has room for it."""
    if value >= POOR_FIT_P:
        return f"{value:.2f} "
    return (f"<{LEAST_P_VALUE}" if value < LEAST_P_VALUE else f"{value:.3f}") + POOR_FIT_MARK


def _widths(texts: _Texts) -> dict[str, int]:
    """Of each column, with the gap after it."""
    return {name: min(max(map(cell_len, [name, *values])), _WIDEST_COLUMN) + _GAP for name, values in texts.items()}


def _is_better_sideways(texts: _Texts, rows: int, width: int) -> bool:
    """Whether the table is too wide for the terminal as it is, but has few enough rows to stand as columns."""
    if rows == 0 or sum(_widths(texts).values()) <= width:
        return False
    columns_once_turned = [list(texts), *zip(*texts.values(), strict=True)]
    return rows == 1 or sum(max(map(cell_len, column)) + _GAP for column in columns_once_turned) <= width


def _place_for_status(texts: _Texts, essential: Sequence[str], table: WrittenTable) -> str | None:
    """The first essential estimate, if it is empty in each row that is not `ok`, and so can show that row's status."""
    estimates = [name for name in essential if name in texts and f"{name}_lower" in table.columns]
    if not estimates or "status" not in texts:
        return None
    pairs = zip(texts[estimates[0]], texts["status"], strict=True)
    return estimates[0] if all(status == OK or not estimate for estimate, status in pairs) else None


def _fitting(texts: _Texts, essential: Sequence[str], width: int) -> list[str]:
    """The columns that there is room for, in the table's order. The essential ones get it first."""
    widths = _widths(texts)
    by_priority = dict.fromkeys([*(name for name in essential if name in widths), *widths])
    room = width + _GAP  # the last column has no gap after it
    kept: list[str] = []
    for name in by_priority:
        room -= widths[name]
        if room < 0 and len(kept) >= _FEWEST_COLUMNS:
            break
        kept.append(name)
    # In `diff`, side A's value says nothing without side B's.
    unpaired = {name for name in kept if name.endswith("_a") and name.removesuffix("_a") + "_b" not in kept}
    return [name for name in widths if name in kept and name not in unpaired]


def _marked(texts: _Texts, rates: Mapping[str, str]) -> _Texts:
    """With a mark after each rate that `identified` does not list, and a space after the others to align them.

    The mark is that of the row's first caution, or a star if it has none.
    """
    # A column that lists nothing in any row has been left out as empty.
    blanks = [""] * len(texts["gene"])
    identified = texts.get("identified", blanks)
    marks = [CAUTIONS[names.split(",")[0]].mark if names else _OPEN_MARK for names in texts.get("caution", blanks)]
    marked = dict(texts)
    for rate in texts.keys() & rates.keys():
        marked[rate] = [
            text + (mark if text and rates[rate] not in names.split(",") else " ")
            for text, names, mark in zip(texts[rate], identified, marks, strict=True)
        ]
    return marked


def _empty_table() -> RichTable:
    return RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)


def _upright(texts: _Texts, table: WrittenTable) -> RichTable:
    shown = _empty_table()
    for name in texts:
        justify: Literal["left", "right"] = "left" if table.columns[name] == "text" else "right"
        shown.add_column(Text(name), justify=justify, overflow="fold", max_width=_WIDEST_COLUMN)
    for row in zip(*texts.values(), strict=True):
        shown.add_row(*map(Text, row))
    return shown


def _sideways(texts: _Texts) -> RichTable:
    """Each column becomes a line, and the first one the heading."""
    heading, *lines = ([name, *values] for name, values in texts.items())
    shown = _empty_table()
    for text in heading:
        shown.add_column(Text(text), overflow="fold")
    for line in lines:
        shown.add_row(*map(Text, line))
    return shown
