"""Delimited text as a sheet. Its first lines settle the `dialect`, and Arrow parses the rest (`text_rows`)."""

import csv
import re
from itertools import islice

from burstfit.errors import InputError
from burstfit.io.dialect import commented_header, find_header, find_separator, header_with, split_fields, usual_width
from burstfit.io.names import key
from burstfit.io.sheet import Column, Origin, Sheet
from burstfit.io.text_rows import LINE, SAMPLED_LINES, TextRows
from burstfit.messages import counted, note
from burstfit.quoting import listing, quote

_NO_DATA = (
    rb'(?:"?#(?!\d|N/A|NAME\?|REF!|DIV/0!|VALUE!|NUM!)[^\n]*'  # a comment, but not the cell `#3` or Excel's `#N/A`
    rb'|"?sep=.[^\n]*'  # Excel's hint at the separator
    rb"|```[a-z]*"  # the fence round a table pasted from Markdown
    rb'|[ \t,;"]+'  # a row of empty fields
    rb")(?![^\n])"
)
"""A pattern for the whole of a line that holds no data."""
_CONTROL_CHARACTER = re.compile(rb"[\x00-\x08\x0e-\x1a]")
_SAMPLED_BYTES = 2000
"""Enough to tell text from a binary file."""


def as_utf8(data: bytes, source: str) -> bytes:
    """Text of any encoding as UTF-8 with `\\n` line ends. It stays bytes, since each copy of a table takes time."""
    if not data.isascii():
        from bs4.dammit import UnicodeDammit

        text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
        data = text.encode(errors="replace")
    if _is_binary(data[:_SAMPLED_BYTES]):
        raise InputError(f"{source} is not a table in a known format. Save it as CSV, TSV, Parquet, xlsx or h5ad.")
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data


def text_sheet(
    text: bytes, source: str, separator: str | None = None, line_word: str = "line", heading: str | None = None
) -> Sheet:
    """The table in a text, without the titles, comments and empty rows around it.

    Args:
        text: As `as_utf8` gives it.
        source: What messages call the file.
        separator: The mark between fields, if it is known.
        line_word: What messages call a line. In a workbook it is a row.
        heading: A column's name, by which the header is known even if the table holds no numbers.
    """
    clean = re.sub(rb"\n" + _NO_DATA, b"\n", text)  # Emptied, not removed, so that line numbers hold.
    top = [line for line in islice(LINE.finditer(clean), SAMPLED_LINES) if not re.match(_NO_DATA, line[0])]
    lines = [line[0].decode() for line in top]
    if not lines:
        raise InputError(f"{source} is empty. Check the step that wrote it.")
    if heading is not None and key(lines[0]) == heading:  # The only column, whose values may hold spaces.
        separator = separator or next((mark for mark in ",;" if mark in lines[0]), "\t")
    separator = separator or find_separator(lines)
    try:
        rows = [split_fields(line, separator) for line in lines]
    except csv.Error as error:
        raise InputError(f"{source} cannot be read as a table ({error}). Check its quotation marks.") from None

    width = usual_width(rows)
    header, first_data_row = header_with(heading, rows, width) or find_header(rows, width)
    if first_data_row == len(rows):
        raise InputError(f"{source} has no rows of data below {quote(lines[-1])}. Check the step that wrote it.")
    first_table_row = first_data_row if header is None else first_data_row - 1
    titles = [line.strip(separator) for line in lines[:first_table_row]]
    if titles:
        note(f"{source}: skipped {counted(len(titles), line_word)} above the table: {listing(titles, 2)}.")

    start = top[first_data_row].start()
    lines_above = clean.count(b"\n", 0, start)
    if header is None and lines_above:
        line_above = text.split(b"\n", lines_above)[lines_above - 1]
        header = commented_header(line_above.decode(), separator, width)
    body = TextRows(clean, start, source, separator, len(header) if header else width, line_word)
    return _parse_columns(body, header)


def _is_binary(data: bytes) -> bool:
    """Whether more of the bytes are control characters than stray ones would explain: two, and one in fifty."""
    return len(_CONTROL_CHARACTER.findall(data)) > 2 + len(data) // 50


def _parse_columns(body: TextRows, header: list[str] | None) -> Sheet:
    """The rows as a sheet, without the columns that have neither a name nor a value."""
    names = header or [str(position + 1) for position in range(body.width)]
    origin = Origin(body.source, place=body.place, separator=body.separator, verbatim=body.verbatim)
    columns = [Column(names[position], position, values, origin) for position, values in enumerate(body.parse())]
    kept = [column for column in columns if (header and column.name) or column.stored.null_count < len(column)]
    return Sheet(body.source, kept or columns[:1], has_header=header is not None)
