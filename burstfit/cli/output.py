"""A result table on stdout, in each format, and the paragraphs that follow it on a terminal."""

import csv
import io
import json
import math
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

from burstfit.cli.messages import say

if TYPE_CHECKING:
    import pandas as pd

    from burstfit.runs.result import Result
    from burstfit.runs.table import Kind, WrittenTable

type Remarks = Callable[[], Iterable[str]]
"""Gives paragraphs of plain text. It is called only for a reader at a terminal, so a pipe does not wait for it."""
type Names = Callable[[], Sequence[str]]
"""Gives names of columns, and likewise only for a terminal."""

_FORMULA_STARTS = ("=", "+", "-", "@")


@dataclass(frozen=True)
class Output:
    """What a command hands back to be shown."""

    table: "WrittenTable"
    essential: Names = tuple
    """Gives the columns to keep on a narrow terminal, the most important first."""
    remarks: Remarks = tuple
    result: "Result | None" = None
    """The run whose table it is, if it is one's."""
    row_order: Callable[[], Sequence[int]] | None = None
    """Gives the rows' positions in the order that a reader at a terminal should see. Other formats keep the table's."""

    @classmethod
    def of(cls, result: "Result", essential: Names = tuple, remarks: Remarks = tuple) -> Self:
        """For a command that makes a run."""
        from burstfit.runs.folder import SUMMARY

        return cls(result.tables[SUMMARY], essential, remarks, result)

    @classmethod
    def of_frame(cls, frame: "pd.DataFrame", remarks: Remarks = tuple) -> Self:
        """For a command that only makes a table."""
        from burstfit.runs.table import ResultTable

        return cls(ResultTable.from_frame(frame).written(), remarks=remarks)


def show(output: Output, style: str | None, quiet: bool) -> None:
    """Print the table, and for a reader at a terminal the remarks after it.

    Args:
        output: What to print.
        style: `table`, `tsv`, `csv` or `json`. None is `table` on a terminal, and `tsv` elsewhere.
        quiet: Whether to leave out the remarks.
    """
    was_read = _write(_formatted(output, style))
    has_reader = style == "table" or sys.stdout.isatty()
    if was_read and has_reader and not quiet:
        for paragraph in output.remarks():
            say(f"\n{paragraph}")


def _formatted(output: Output, style: str | None) -> str:
    match style:
        case "csv":
            return _as_csv(output.table)
        case "json":
            return _as_json(output.table)
        case "table":
            return _for_terminal(output, all_rows=True)
        case None if sys.stdout.isatty():
            return _for_terminal(output, all_rows=False)
    return output.table.text


def _write(text: str) -> bool:
    """Write to stdout. Returns False where the reader has closed the pipe, which is no error."""
    try:
        sys.stdout.flush()
        # Bytes, so that names are UTF-8 and line ends are LF whatever the locale and the system.
        sys.stdout.buffer.write(text.encode())
        sys.stdout.buffer.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python tries again as it exits
        if not isinstance(error, BrokenPipeError):
            raise
        return False
    return True


def _for_terminal(output: Output, all_rows: bool) -> str:
    """Unless `all_rows` are wanted, a long table that is saved is cut short."""
    from burstfit.models.hours import restated
    from burstfit.readable.saved import model_of
    from burstfit.readable.terminal import render
    from burstfit.runs.folder import SUMMARY

    result = output.result
    rates: dict[str, str] = {}
    saved_as = None
    if result is not None and "identified" in output.table.columns:
        parameters = model_of(result).kinetic_parameters
        rates = {shown.name: own.name for own in parameters for shown in (own, restated(own))}
    if result is not None and result.folder is not None and result.record["finished"] and not all_rows:
        saved_as = result.folder / SUMMARY
        if saved_as.is_relative_to(Path.cwd()):
            saved_as = saved_as.relative_to(Path.cwd())
    table = output.table
    if output.row_order is not None:
        lines = table.lines()
        table = table.with_lines(lines[position] for position in output.row_order())
    return render(table, output.essential(), rates, saved_as)


def _as_csv(table: "WrittenTable") -> str:
    """For spreadsheets, which would run a name like `=1+1`; an apostrophe makes it text."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(table.columns)
    for row in table.fields():
        writer.writerow(
            "'" + value if kind == "text" and value.lstrip().startswith(_FORMULA_STARTS) else value
            for value, kind in zip(row, table.columns.values(), strict=True)
        )
    return text.getvalue()


def _as_json(table: "WrittenTable") -> str:
    """A list with an object for each row, a line each."""
    rows = (
        {name: _json_value(value, kind) for (name, kind), value in zip(table.columns.items(), row, strict=True)}
        for row in table.fields()
    )
    return "[\n" + ",\n".join(json.dumps(row, ensure_ascii=False) for row in rows) + "\n]\n"


def _json_value(value: str, kind: "Kind") -> str | int | float | None:
    """A missing value is null, and so is an infinite one, for which JSON has no word."""
    if not value:
        return None
    if kind == "text":
        return value
    if kind == "whole":
        return int(value)
    return float(value) if math.isfinite(float(value)) else None
