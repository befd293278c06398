"""A sample sheet: a list of files or worksheets that are read as one table, with columns about each one's cells.

file,sheet,time,mouse
day1.xlsx,T00,0,m1
day1.xlsx,T25,25,m1
"""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from burstfit.errors import InputError, UsageError
from burstfit.io.count_table import CountTable
from burstfit.io.files import is_stdin, read_sheet
from burstfit.io.formats import open_table
from burstfit.io.joining import join_samples
from burstfit.io.numerals import MISSING_MARKS
from burstfit.io.request import Request
from burstfit.io.sheet import Column, Sheet
from burstfit.messages import option
from burstfit.quoting import listing, quote, spelling
from burstfit.settings import FilePath


def open_samples(samples: FilePath | pd.DataFrame, request: Request) -> CountTable:
    """All the tables that a sample sheet lists, as one. Each is read as it would be alone, with the same options."""
    listed = read_sheet(samples, heading="file")
    files = _file_column(listed)
    is_file = not isinstance(samples, pd.DataFrame) and not is_stdin(samples) and Path(samples).is_file()
    folder = Path(samples).parent if is_file else Path()
    paths = [_path(folder, files, row) for row in range(listed.height)]
    worksheets = _worksheets(listed, request)

    parts = list(zip((path.resolve() for path in paths), worksheets, strict=True))
    for row, part in enumerate(parts):
        if part in parts[:row]:
            raise files.fault(row, "is listed twice. Keep one row for each file, or for each sheet of a workbook.")

    for column in request.selectors(listed):
        _refuse_two_spellings(column)

    of_files = _without_columns_of(listed, request)
    tables = []
    for path, worksheet in zip(paths, worksheets, strict=True):
        tables.append(_open_sample(path, replace(of_files, sheet=worksheet)))
    return join_samples(tables, listed, request)


def _file_column(listed: Sheet) -> Column:
    """The column that names the files."""
    files = listed.find("file")
    if files is None:
        raise InputError(
            f"{listed.source} has no column 'file' among {listing(column.name for column in listed)}. "
            f"For {option('samples')}, head the column of file names 'file'."
        )
    if not listed.height:
        raise InputError(f"{listed.source} lists no file. Give it a row for each sample.")
    return files


def _path(folder: Path, files: Column, row: int) -> Path:
    """The file that one row names, relative to the sample sheet's `folder`. Windows' backslashes are understood."""
    written = files.text(row)
    if not written:
        raise files.fault(row, "names no file. Fill it in on every row.")
    for spelt in (written, written.replace("\\", "/")):
        path = folder / Path(spelt).expanduser()
        if path.exists():
            return path
    raise files.fault(row, f"does not exist. Give its path from the folder {quote(str(folder))}.")


def _worksheets(listed: Sheet, request: Request) -> list[str | None]:
    """Per sample: the name of its worksheet, if it has one."""
    column = listed.find("sheet")
    if column is None:
        return [request.sheet] * listed.height
    if request.sheet is not None:
        raise UsageError(f"{listed.source} names the sheets already. Leave out {option('sheet')}.")
    return [None if name in MISSING_MARKS else name for name in column.labels.tolist()]


def _refuse_two_spellings(column: Column) -> None:
    """Refuse labels that differ only as `Control` does from `control`. Among so few rows, neither is the rare one."""
    codes, levels = column.labels
    first_spellings: dict[str, str] = {}
    for code, level in enumerate(levels):
        first = first_spellings.setdefault(spelling(level), level)
        if level != first and not column.is_numeric:
            problem = f"is spelt {quote(first)} in other rows. Spell them alike, or give them clearly different names."
            column.require(codes != code, problem)


def _without_columns_of(listed: Sheet, request: Request) -> Request:
    """The request for one file, which need not have the column of times if the sample sheet does."""
    if isinstance(request.time, str) and listed.find(request.time) is not None:
        return replace(request, time=None)
    return request


def _open_sample(path: Path, request: Request) -> CountTable:
    """One sample. Messages about it name the worksheet too, since several may be of one workbook."""
    if request.sheet is None:
        return open_table(path, request)
    try:
        table = open_table(path, request)
    except InputError as error:
        raise InputError(f"Sheet {quote(request.sheet)} of {error}") from None
    return replace(table, source=f"{table.source} ({request.sheet})")
