"""Numbers written as text, with either decimal mark and any grouping of thousands."""

import math
import re
import unicodedata
from collections.abc import Sequence

MISSING_MARKS = ("", "NA", "NaN", "nan", "NAN", "na", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "None")
"""What programs write for a value that is not known."""

_NUMBER = re.compile(r"[+-]?((\d[\d.,]*|[.,]\d+)(e[+-]?\d+)?|inf|infinity)", re.IGNORECASE | re.ASCII)
_GROUPED_BY_SPACES = re.compile(r"[1-9]\d{0,2}([ '’]\d{3})+([.,]\d+)?")
"""`12 345,6`, and the Swiss `12'345.6`."""
_GROUPED_BY = {mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+") for mark in ".,"}
"""For each mark, the whole numbers whose thousands it parts: `1.234` and `1,234,567`."""
_OTHER_MARK = {".": ",", ",": "."}


class AmbiguousNumberError(Exception):
    """A text such as `1.234` could hold a decimal mark or a thousands separator, and its column does not show which."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.text = text


def is_number(text: str) -> bool:
    """Whether the text has the form of a number, in any of the conventions."""
    return bool(_NUMBER.fullmatch(_plain(text)))


def is_number_or_missing(text: str) -> bool:
    """Whether the text could stand in a column of numbers."""
    return text.strip() in MISSING_MARKS or is_number(text)


def parse_numbers(texts: Sequence[str], separator: str) -> list[float]:
    """The distinct texts of one column as numbers, with NaN for any that is not one.

    The column as a whole settles the decimal mark, helped by the `separator` of its file's fields. Raises
    `AmbiguousNumberError` where it cannot.
    """
    numerals = [text if _NUMBER.fullmatch(text) else "" for text in map(_plain, texts)]
    decimal_mark = _decimal_mark([text for text in numerals if text], separator)
    return [_parse(text, decimal_mark) for text in numerals]


def _plain(text: str) -> str:
    """The text with ASCII digits and minus sign, and without spaces or apostrophes between thousands."""
    text = unicodedata.normalize("NFKC", text).replace("−", "-").strip()
    if _GROUPED_BY_SPACES.fullmatch(text):
        return re.sub("[ '’]", "", text)
    return text


def _decimal_mark(numerals: list[str], separator: str) -> str:
    """Whether a column's decimal mark is `.` or `,`. The first numeral that can be read in only one way decides."""
    marked = [text for text in numerals if "." in text or "," in text]
    for text in marked:
        last_mark = text[max(text.rfind("."), text.rfind(","))]
        if text.count(last_mark) > 1:  # A number has only one decimal mark.
            return _OTHER_MARK[last_mark]
        if not _GROUPED_BY[last_mark].fullmatch(text):
            return last_mark
    if not marked or separator == ",":
        return "."

    # Every mark is followed by three digits. A column formatted to three decimals has no bare whole numbers.
    if len(marked) == len(numerals):
        if all("." in text for text in marked):
            return "."
        if separator == ";":
            return ","
    raise AmbiguousNumberError(marked[0])


def _parse(text: str, decimal_mark: str) -> float:
    """One numeral's value, given its column's decimal mark; NaN if it has none."""
    thousands_mark = _OTHER_MARK[decimal_mark]
    whole, has_fraction, fraction = text.partition(decimal_mark)
    if _GROUPED_BY[thousands_mark].fullmatch(whole):
        whole = whole.replace(thousands_mark, "")
    # A mark that is left in `whole` parts no thousands, so it is a decimal mark of the other convention.
    numeral = f"{whole}.{fraction}" if has_fraction else whole.replace(",", ".")
    try:
        return float(numeral)
    except ValueError:
        return math.nan
