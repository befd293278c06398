"""Spreadsheets. A sheet goes through the text reader, so titles, comments and empty rows are treated alike."""

import csv
import io

from python_calamine import CalamineWorkbook

from burstfit.errors import InputError
from burstfit.io.delimited import text_sheet
from burstfit.io.names import tidy
from burstfit.io.numerals import is_number
from burstfit.io.sheet import Sheet
from burstfit.messages import note, option
from burstfit.quoting import listing, quote, spelling, suggestion

type Grid = list[list[str]]
"""A worksheet's rows, as text."""

_SAMPLED_ROWS = 200
"""A worksheet with no numbers this far down holds notes, and no table."""


def workbook_sheet(data: bytes, source: str, name: str | None, heading: str | None = None) -> Sheet:
    """The worksheet called `name` of the workbook in `data`, or without a name, the only one that holds numbers."""
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    grid = _only_table(book, source) if name is None else _named_table(book, source, str(name))
    buffer = io.StringIO()
    csv.writer(buffer, delimiter="\t", lineterminator="\n").writerows(grid)
    text = buffer.getvalue().replace("\r", "").encode()
    return text_sheet(text, source, separator="\t", line_word="row", heading=heading)


def _named_table(book: CalamineWorkbook, source: str, wanted: str) -> Grid:
    """The worksheet that the user named, in any letter case."""
    for name in book.sheet_names:
        if spelling(tidy(name)) == spelling(tidy(wanted)):
            return _grid(book, name)
    raise InputError(f"{source} has no sheet {quote(wanted)}. {suggestion(wanted, book.sheet_names, 'sheets')}")


def _only_table(book: CalamineWorkbook, source: str) -> Grid:
    """The one worksheet that holds a table, or the first if none does. Several tables are refused."""
    grids = {name: _grid(book, name) for name in book.sheet_names}
    tables = [name for name, grid in grids.items() if _holds_table(grid)]
    if len(tables) > 1:
        raise InputError(f"{source} has tables on the sheets {listing(tables)}. Choose one with {option('sheet')}.")
    name = tables[0] if tables else book.sheet_names[0]
    if len(grids) > 1:
        note(f"{source}: reading the sheet {quote(name)}.")
    return grids[name]


def _holds_table(grid: Grid) -> bool:
    """Whether more than one row has a number in it."""
    rows_with_numbers = sum(any(map(is_number, row)) for row in grid[:_SAMPLED_ROWS])
    return rows_with_numbers > 1


def _grid(book: CalamineWorkbook, name: str) -> Grid:
    """A worksheet from its very first row, so that messages give the row numbers that the user sees."""
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    first_filled_row = sheet.start[0] if sheet.start else 0
    empty_rows: Grid = [[]] * first_filled_row
    return empty_rows + [[_text(value) for value in row] for row in sheet.to_python()]


def _text(value: object) -> str:
    """A value as the spreadsheet shows it: `3`, though it is stored as 3.0."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)
