"""What the first lines of delimited text show: the separator, the header, and where the data start."""

import csv
import re
from collections import Counter

from burstfit.io import vocabulary
from burstfit.io.names import sample, tidy
from burstfit.io.numerals import is_number, is_number_or_missing

type Row = list[str]


def split(line: str, separator: str) -> Row:
    if '"' in line:
        line = line.strip(" ") if separator == " " else line
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return line.split(None if separator == " " else separator)


def find_separator(lines: list[str]) -> str:
    """The mark that parts the lines most regularly; a tab for a single column."""
    bare = [re.sub(r'"[^"]*"', "x", line).strip(" ") for line in lines]
    later = bare[1:] or bare

    def is_common(mark: str) -> bool:
        if mark == "," and mark not in bare[0] and all(map(is_number, later)):
            return False  # One column, with decimal commas.
        return 2 * sum(mark in line for line in later) > len(later) or (mark in bare[0] and mark in later[0])

    def regularity(mark: str) -> int:
        return max(Counter(line.count(mark) for line in bare if mark in line).values())

    common = list(filter(is_common, "\t;,")) or list(filter(is_common, "| "))[:1]
    return max(common, key=regularity, default="\t")


def usual_width(rows: list[Row]) -> int:
    if len(rows) > 1 and len(rows[0]) == len(rows[1]) and all(is_number(row[0]) for row in rows[1:]):
        return len(rows[0])  # Ragged columns may end their later lines early.
    return Counter(len(row) for row in rows[1:] or rows).most_common(1)[0][0]


def find_header(rows: list[Row], width: int) -> tuple[int, Row | None]:
    """The position of the first row of data, and the column names on the row above it, if it has them."""
    typical = [row for row in rows[len(rows) // 2 :] if len(row) == width][-9:] or [
        row for row in rows if len(row) == width
    ]
    numeric = [j for j in sample(range(width), 20) if _is_numeric([row[j] for row in typical])]

    def balance(row: Row) -> tuple[int, int]:
        fields = [row[j] for j in numeric if j < len(row)]
        return sum(map(is_number, fields)), sum(not is_number_or_missing(field) for field in fields)

    def is_data(row: Row) -> bool:
        numbers, words = balance(row)
        return numbers >= max(words, 1)

    def likeness(at: int) -> tuple[bool, int]:
        return any(map(_names_rows, rows[at][:10])), min(_filled(rows[at]), width)

    # A title or a row of group names fills few of its fields.
    full = [i for i, row in enumerate(rows) if 2 * _filled(row) > width or len(row) == width - 1 == _filled(row)]
    start = next((i for i in full if is_data(rows[i])), len(rows))
    above = [i for i in full if i < start and len(rows[i]) >= width - 1]
    if start < len(rows) and _names_columns(rows, start, above, width, balance(rows[start])[1]):
        above = [start]
    if not above:
        sparse = [i for i in range(start) if len(rows[i]) == width and is_data(rows[i])]
        return min([*sparse, start]) if numeric else 0, None
    best = max(above if width > 1 else above[::-1], key=likeness)
    return best + 1, _fit_header(rows[best], width, typical)


def _is_numeric(fields: list[str]) -> bool:
    return any(map(is_number, fields)) and 2 * sum(map(is_number_or_missing, fields)) > len(fields)


def _filled(row: Row) -> int:
    """Fields with something in them. An empty corner counts, since the row names have no name of their own."""
    return len(list(filter(None, map(str.strip, row[1:])))) + (len(row) > 1 or bool(row[0].strip()))


def _names_columns(rows: list[Row], at: int, above: list[int], width: int, words: int) -> bool:
    """Whether a row that is mostly numbers is the header, as `gene,1,2,3` is."""
    row, corner = rows[at], tidy(rows[at][0])
    if above:  # These may be the names of groups of columns, or the real header over a gene that is called `gene`.
        names = [name for i in above for name in rows[i]]
        return (
            _names_rows(corner) and not any(map(_names_rows, names)) and sum(other[0] == row[0] for other in rows) == 1
        )
    numbers = [field.strip() for field in (row if is_number(corner) else row[1:])]
    counts_up = len(numbers) > 3 and any(numbers == [str(n + j) for j in range(len(numbers))] for n in (0, 1))
    has_corner = width > 1 and (_names_rows(corner) or vocabulary.names_index(corner))
    return words > 0 or len(row) == width - 1 or has_corner or counts_up


def _names_rows(name: str) -> bool:
    return vocabulary.names_genes(name) or vocabulary.names_cells(name)


def _fit_header(row: Row, width: int, typical: list[Row]) -> Row:
    header = [tidy(name) for name in row]
    while len(header) > width and not header[-1]:
        header.pop()
    if len(header) >= width:
        return header
    # R gives the row names no heading, while some programs end all lines but the header with a separator.
    is_trailing = bool(header[-1]) and not any(data[-1].strip() for data in typical)
    return [*header, ""] if is_trailing else ["", *header]


def commented_header(line: str, separator: str, width: int) -> Row | None:
    """Column names on a comment line, where NumPy writes them."""
    if not line.startswith("#") or not line.lstrip("# "):
        return None
    header = [tidy(name) for name in split(line.lstrip("# "), separator)]
    return header if len(header) == width and header[-1] and (width > 1 or " " not in header[0]) else None
