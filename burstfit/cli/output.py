"""A result table on stdout, in each format."""

import csv
import io
import json
import math
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from burstfit.cli.messages import say

if TYPE_CHECKING:
    import pandas as pd

    from burstfit.runs.result import Result
    from burstfit.runs.table import Kind, WrittenTable

_FORMULA_STARTS = ("=", "+", "-", "@")


@dataclass(frozen=True)
class Output:
    """What a command hands back to be shown."""

    table: "WrittenTable"
    essential: Sequence[str] = ()
    """The columns to keep on a narrow terminal, the most important first."""
    remarks: Callable[[], Iterable[str]] = tuple
    """Plain sentences for a reader at a terminal. Not called otherwise."""
    saved_as: Path | None = None

    @classmethod
    def of(cls, result: "Result", essential: Sequence[str] = (), remarks: Callable[[], Iterable[str]] = tuple) -> Self:
        from burstfit.runs.folder import SUMMARY

        saved = result.folder / SUMMARY if result.folder is not None and result.record["finished"] else None
        return cls(result.tables[SUMMARY], essential, remarks, saved)

    @classmethod
    def of_frame(cls, frame: "pd.DataFrame", remarks: Callable[[], Iterable[str]] = tuple) -> Self:
        from burstfit.runs.table import ResultTable

        return cls(ResultTable.from_frame(frame).written(), remarks=remarks)


def show(output: Output, style: str | None, quiet: bool) -> None:
    """Print the table in this style, and for a reader at a terminal the remarks after it."""
    if write(output, style) and not quiet and (style == "table" or sys.stdout.isatty()):
        for remark in output.remarks():
            say(remark)


def write(output: Output, style: str | None) -> bool:
    """Returns False where the reader has closed the pipe, which is no error."""
    table = output.table
    if style == "table" or (style is None and sys.stdout.isatty()):
        from burstfit.report.terminal import render

        text = render(table, output.essential, None if style == "table" else output.saved_as)
    else:
        text = {"csv": _as_csv, "json": _as_json}.get(style or "", lambda table: table.text)(table)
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


def _as_csv(table: "WrittenTable") -> str:
    """For spreadsheets, which would run a name like `=1+1`; an apostrophe makes it text."""
    text, kinds = io.StringIO(), list(table.columns.values())
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(table.columns)
    for row in table.fields():
        writer.writerow(
            "'" + value if kind == "text" and value.lstrip().startswith(_FORMULA_STARTS) else value
            for value, kind in zip(row, kinds, strict=True)
        )
    return text.getvalue()


def _as_json(table: "WrittenTable") -> str:
    rows = (
        {name: _json_value(value, kind) for (name, kind), value in zip(table.columns.items(), row, strict=True)}
        for row in table.fields()
    )
    return "[\n" + ",\n".join(json.dumps(row, ensure_ascii=False) for row in rows) + "\n]\n"


def _json_value(value: str, kind: "Kind") -> Any:
    if kind == "text" or not value:
        return value or None
    if kind == "whole":
        return int(value)
    return float(value) if math.isfinite(float(value)) else None
