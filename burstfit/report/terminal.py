"""A result table laid out for a person: estimates joined to their intervals, and only as much as fits."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from burstfit.cli.messages import printable
from burstfit.runs.table import WrittenTable

_MOST_ROWS = 40
_GAP, _WIDEST = 2, 32
_RATES = {rate + kind for rate in ("burst_frequency", "burst_size", "koff") for kind in ("", "_1", "_2")}


def short(value: float) -> str:
    """Three digits, which is all that a posterior summary is good for."""
    return f"{value:,.0f}" if 999.5 <= abs(value) < 1e9 else f"{value:.3g}"


def render(table: WrittenTable, essential: Sequence[str], saved_as: Path | None) -> str:
    """A long table is cut short only where `saved_as` holds all of it."""
    console = Console(file=sys.stdout, markup=False, highlight=False, emoji=False)
    rows = table.fields()[: _MOST_ROWS if saved_as else None]
    columns = _readable_columns(table, rows)
    widths, marked = _widths(columns), False
    shown = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    remarks = [f"{len(table) - len(rows):,} more rows"] if len(rows) < len(table) else []
    sideways = [columns, *zip(*columns.values(), strict=True)]
    fits_sideways = sum(max(map(cell_len, texts)) + _GAP for texts in sideways) <= console.width
    if sum(widths.values()) > console.width and rows and (len(rows) == 1 or fits_sideways):
        _fill_sideways(shown, columns)
    else:
        kept = _fitting(widths, essential, console.width + _GAP)
        if "identified" in table.columns and "identified" not in kept:
            marked = _mark_unidentified(columns)
            kept = _fitting(
                _widths(columns), [name for name in essential if name != "identified"], console.width + _GAP
            )
        for name in kept:
            justify: Literal["left", "right"] = "left" if table.columns[name] == "text" else "right"
            shown.add_column(Text(name), justify=justify, overflow="fold", max_width=_WIDEST)
        for values in zip(*(columns[name] for name in kept), strict=True):
            shown.add_row(*map(Text, values))
        remarks += [f"{len(columns) - len(kept)} more columns"] if len(kept) < len(columns) else []
    with console.capture() as captured:
        console.print(shown)
        if marked:
            console.print(Text("* left largely to the prior", style="dim"))
        if remarks:
            place = f"in {printable(str(saved_as))}" if saved_as else "with --format tsv"
            console.print(Text(f"{' and '.join(remarks)} {place}", style="dim"), soft_wrap=True)
    return captured.get()


def _readable_columns(table: WrittenTable, rows: list[list[str]]) -> dict[str, list[str]]:
    columns = {}
    for place, (name, kind) in enumerate(table.columns.items()):
        values = [row[place] for row in rows]
        if kind in ("real", "exact"):
            # Differences between log probabilities matter, whatever their size.
            fixed = name.startswith(("log_evidence", "elpd")) and not name.endswith("_se")
            values = [value and (f"{float(value):.2f}" if fixed else short(float(value))) for value in values]
        columns[name] = [printable(value) for value in values]
    for name in list(columns):
        if f"{name}_lower" in columns:
            ends = zip(columns[name], columns.pop(f"{name}_lower"), columns.pop(f"{name}_upper"), strict=True)
            columns[name] = [value and f"{value} ({lower} to {upper})" for value, lower, upper in ends]
    return {name: values for name, values in columns.items() if any(values) or not rows}


def _widths(columns: dict[str, list[str]]) -> dict[str, int]:
    return {name: min(max(map(cell_len, [name, *values])), _WIDEST) + _GAP for name, values in columns.items()}


def _mark_unidentified(columns: dict[str, list[str]]) -> bool:
    """Star the rates that `identified` does not list. Returns whether there are any."""
    listed, found = columns.get("identified", [""] * len(columns["gene"])), False
    for name in columns.keys() & _RATES:
        loose = [bool(value) and name not in own.split(",") for value, own in zip(columns[name], listed, strict=True)]
        columns[name] = [value + " *"[star] for value, star in zip(columns[name], loose, strict=True)]
        found |= any(loose)
    return found


def _fitting(widths: dict[str, int], essential: Sequence[str], room: int) -> list[str]:
    kept: list[str] = []
    for name in dict.fromkeys([*(name for name in essential if name in widths), *widths]):
        room -= widths[name]
        if room < 0 and len(kept) >= 2:
            break
        kept.append(name)
    halves = {name for name in kept if name.endswith("_a") and name[:-1] + "b" not in kept}
    return [name for name in widths if name in kept and name not in halves]


def _fill_sideways(shown: RichTable, columns: dict[str, list[str]]) -> None:
    (name, values), *others = columns.items()
    for heading in (name, *values):
        shown.add_column(Text(heading), overflow="fold")
    for name, values in others:
        shown.add_row(*map(Text, (name, *values)))
