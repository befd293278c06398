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


def workbook_sheet(data: bytes, source: str, name: str | None) -> Sheet:
    """The named sheet, or else the only one that holds numbers."""
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    if name is None:
        name, grid = _only_table(book, source)
    else:
        name = _find_sheet(book.sheet_names, source, str(name))
        grid = _grid(book, name)
    text = io.StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(grid)
    return text_sheet(text.getvalue().replace("\r", "").encode(), source, "\t", "row")


def _find_sheet(names: list[str], source: str, wanted: str) -> str:
    matches = [name for name in names if spelling(tidy(name)) == spelling(tidy(wanted))]
    if not matches:
        raise InputError(f"{source} has no sheet {quote(wanted)}. {suggestion(wanted, names, 'sheets')}")
    return matches[0]


def _only_table(book: CalamineWorkbook, source: str) -> tuple[str, Grid]:
    grids = {name: _grid(book, name) for name in book.sheet_names}
    tables = [name for name, grid in grids.items() if sum(any(map(is_number, row)) for row in grid[:200]) > 1]
    if len(tables) > 1:
        raise InputError(f"{source} has tables on the sheets {listing(tables)}. Choose one with {option('sheet')}.")
    name = tables[0] if tables else book.sheet_names[0]
    if len(grids) > 1:
        note(f"{source}: reading the sheet {quote(name)}.")
    return name, grids[name]


def _grid(book: CalamineWorkbook, name: str) -> Grid:
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    empty_rows: Grid = [[]] * (sheet.start[0] if sheet.start else 0)
    return empty_rows + [[_text(value) for value in row] for row in sheet.to_python()]


def _text(value: object) -> str:
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)
