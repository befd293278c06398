"""What the first lines of delimited text show: the separator, the header, and where the data start."""

import csv
import re
from collections import Counter
from typing import NamedTuple

from burstfit.io import vocabulary
from burstfit.io.names import key, sample, tidy
from burstfit.io.numerals import is_number, is_number_or_missing

type Row = list[str]
"""The fields of one line."""

_USUAL_SEPARATORS = "\t;,"
_RARE_SEPARATORS = "| "
"""These also occur within names, so they are tried only when no usual one is found, and in this order."""
_TYPICAL_ROWS = 9
"""How many rows show which columns hold numbers."""
_SAMPLED_COLUMNS = 20
"""Enough columns of a wide matrix to tell a row of numbers from a row of names."""
_NAME_COLUMNS = 10
"""The names of genes or cells are among a table's first columns."""
_FEWEST_COLUMN_NUMBERS = 4
"""A shorter run, such as `1,2,3`, may well be counts."""


class Header(NamedTuple):
    """How a table begins."""

    names: Row | None
    """A name for each column, from the row above the data; None if the table has no header."""
    first_data_row: int


def split_fields(line: str, separator: str) -> Row:
    """A line's fields, without their quotation marks. If the separator is a space, a run of them counts as one."""
    if '"' not in line:
        return line.split(None if separator == " " else separator)
    if separator == " ":
        line = line.strip(" ")
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def find_separator(lines: list[str]) -> str:
    """The mark that parts the lines most regularly; a tab for a single column."""
    unquoted = [re.sub(r'"[^"]*"', "x", line).strip(" ") for line in lines]
    first = unquoted[0]
    later = unquoted[1:] or unquoted

    def is_common(mark: str) -> bool:
        """Whether the mark is in most lines, or in the first two, as it is when ragged columns end early."""
        if mark == "," and mark not in first and all(map(is_number, later)):
            return False  # One column, with decimal commas.
        in_most_lines = sum(mark in line for line in later) > len(later) / 2
        return in_most_lines or (mark in first and mark in later[0])

    def regularity(mark: str) -> int:
        """The largest number of lines that hold the mark equally often."""
        return max(Counter(line.count(mark) for line in unquoted if mark in line).values())

    candidates = [mark for mark in _USUAL_SEPARATORS if is_common(mark)]
    if candidates:
        return max(candidates, key=regularity)
    return next((mark for mark in _RARE_SEPARATORS if is_common(mark)), "\t")


def usual_width(rows: list[Row]) -> int:
    """The number of fields in a row of data: the commonest below the first row, which may be a title."""
    later = rows[1:]
    if later and len(rows[0]) == len(later[0]) and all(is_number(row[0]) for row in later):
        return len(rows[0])  # Ragged columns may end their later lines early.
    widths = Counter(len(row) for row in later or rows)
    return max(widths, key=widths.__getitem__)


def find_header(rows: list[Row], width: int) -> Header:
    """Where the data start among a file's first `rows`, and the column names above them, if there are any.

    The data start at the first well-filled row that has numbers where the later rows do. Of the well-filled rows above
    it, the header is one that names a column of genes or cells, or else the fullest. `width` is `usual_width(rows)`.
    """
    typical = _typical_rows(rows, width)
    numeric_columns = [
        column for column in sample(range(width), _SAMPLED_COLUMNS) if _are_numbers([row[column] for row in typical])
    ]

    def count_words(row: Row) -> int:
        """How many fields hold text where the later rows have numbers."""
        return sum(not is_number_or_missing(row[column]) for column in numeric_columns if column < len(row))

    def is_data(row: Row) -> bool:
        """Whether the row has a number where the later rows do, and no more words than numbers there."""
        numbers = sum(is_number(row[column]) for column in numeric_columns if column < len(row))
        return numbers >= max(count_words(row), 1)

    def likeness_to_header(position: int) -> tuple[bool, int]:
        """A key for sorting: whether the row heads a column of genes or cells, and then how full it is."""
        row = rows[position]
        return any(map(_names_rows, row[:_NAME_COLUMNS])), min(_count_filled(row), width)

    well_filled = [position for position, row in enumerate(rows) if _is_well_filled(row, width)]
    start = next((position for position in well_filled if is_data(rows[position])), len(rows))
    candidates = [position for position in well_filled if position < start and len(rows[position]) >= width - 1]

    if start < len(rows):  # A header may itself be mostly numbers, as `gene,1,2,3` is.
        if candidates:
            is_header = _is_header_below(rows[start], [rows[position] for position in candidates], rows)
        else:
            is_header = count_words(rows[start]) > 0 or _is_header_of_numbers(rows[start], width)
        if is_header:
            candidates = [start]

    if candidates:
        if width == 1:  # A title fills a single column as well as its header does, so the lowest wins a tie.
            candidates.reverse()
        best = max(candidates, key=likeness_to_header)
        return Header(names=_fit_header(rows[best], width, typical), first_data_row=best + 1)
    if not numeric_columns:
        return Header(names=None, first_data_row=0)
    # Rows of data with many empty fields may come before the first well-filled one.
    sparse_rows = (position for position in range(start) if len(rows[position]) == width and is_data(rows[position]))
    return Header(names=None, first_data_row=next(sparse_rows, start))


def header_with(heading: str | None, rows: list[Row], width: int) -> Header | None:
    """The first row that holds this column name, in any letter case, as the header. None if no row does."""
    for position, row in enumerate(rows if heading else ()):
        if any(key(name) == heading for name in row):
            return Header(names=_fit_header(row, width, _typical_rows(rows, width)), first_data_row=position + 1)
    return None


def commented_header(line: str, separator: str, width: int) -> Row | None:
    """The column names on a comment line, where NumPy writes them; None if the line is anything else."""
    text = line.lstrip("# ")
    if not line.startswith("#") or not text:
        return None
    names = [tidy(name) for name in split_fields(text, separator)]
    if len(names) != width or not names[-1]:
        return None
    is_sentence = width == 1 and " " in names[0]
    return None if is_sentence else names


def _typical_rows(rows: list[Row], width: int) -> list[Row]:
    """Rows of the usual width, if possible from the second half, which lies below any title and header."""
    late = [row for row in rows[len(rows) // 2 :] if len(row) == width]
    return late[-_TYPICAL_ROWS:] or [row for row in rows if len(row) == width]


def _are_numbers(fields: list[str]) -> bool:
    """Whether some of a column's fields are numbers, and most are numbers or missing."""
    return any(map(is_number, fields)) and sum(map(is_number_or_missing, fields)) > len(fields) / 2


def _count_filled(row: Row) -> int:
    """The fields with something in them. An empty corner counts, since row names have no name of their own."""
    has_corner = len(row) > 1 or bool(row[0].strip())
    return has_corner + len(list(filter(None, map(str.strip, row[1:]))))


def _is_well_filled(row: Row, width: int) -> bool:
    """Whether a row could be the header or data. A title, or a row of group names, fills few of its fields."""
    filled = _count_filled(row)
    lacks_only_corner = filled == len(row) == width - 1
    return filled > width / 2 or lacks_only_corner


def _is_header_below(row: Row, rows_above: list[Row], all_rows: list[Row]) -> bool:
    """Whether a row of numbers such as `gene,1,2,3` is the header, although there are rows of names above it.

    Those may name groups of columns. But they may also be the real header, over a gene that is called `gene`.
    """
    if not _names_rows(tidy(row[0])):
        return False
    if any(_names_rows(name) for above in rows_above for name in above):
        return False
    return sum(other[0] == row[0] for other in all_rows) == 1


def _is_header_of_numbers(row: Row, width: int) -> bool:
    """Whether a table's first row, which holds numbers, is its header all the same."""
    if len(row) == width - 1:  # R gives the row names no heading.
        return True
    corner = tidy(row[0])
    if width > 1 and (_names_rows(corner) or vocabulary.names_index(corner)):
        return True
    fields = [field.strip() for field in (row if is_number(corner) else row[1:])]
    if len(fields) < _FEWEST_COLUMN_NUMBERS:
        return False
    return any(fields == [str(number) for number in range(first, first + len(fields))] for first in (0, 1))


def _names_rows(header: str) -> bool:
    """Whether the header is that of a column of gene names or of cell names."""
    return vocabulary.names_genes(header) or vocabulary.names_cells(header)


def _fit_header(row: Row, width: int, typical: list[Row]) -> Row:
    """The header's names, lined up with the `width` fields of the `typical` rows of data."""
    names = [tidy(name) for name in row]
    while len(names) > width and not names[-1]:
        names.pop()
    if len(names) >= width:
        return names
    # R gives the row names no heading, while some programs end all lines but the header with a separator.
    last_column_is_empty = not any(data[-1].strip() for data in typical)
    if names[-1] and last_column_is_empty:
        return [*names, ""]
    return ["", *names]
