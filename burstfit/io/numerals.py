"""Numbers written as text, with either decimal mark and any grouping of thousands."""

import math
import re
import unicodedata
from collections.abc import Sequence

MISSING_MARKS = ("", "NA", "NaN", "nan", "NAN", "na", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "None")

_NUMBER = re.compile(r"[+-]?((\d[\d.,]*|[.,]\d+)(e[+-]?\d+)?|inf|infinity)", re.IGNORECASE | re.ASCII)
_SPACED = re.compile(r"[1-9]\d{0,2}([ '’]\d{3})+([.,]\d+)?")
_GROUPED = {mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+") for mark in ".,"}
_OTHER = {".": ",", ",": "."}


class AmbiguousNumberError(Exception):
    """The text in `args[0]`, such as `1.234`, could hold a decimal mark or a thousands separator."""


def _plain(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).replace("−", "-").strip()
    return re.sub("[ '’]", "", text) if _SPACED.fullmatch(text) else text


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(_plain(text)))


def is_number_or_missing(text: str) -> bool:
    return text.strip() in MISSING_MARKS or is_number(text)


def parse_numbers(texts: Sequence[str], separator: str) -> list[float]:
    """The distinct values of one column, whose fields `separator` parted. NaN stands for all that is not a number."""
    plain = [text if _NUMBER.fullmatch(text) else "" for text in map(_plain, texts)]
    decimal = _decimal_mark([text for text in plain if text], separator)
    return [_parse(text, decimal) for text in plain]


def _decimal_mark(numbers: list[str], separator: str) -> str:
    marked = [text for text in numbers if "." in text or "," in text]
    for text in marked:
        last = text[max(text.rfind("."), text.rfind(","))]
        if text.count(last) > 1:
            return _OTHER[last]
        if not _GROUPED[last].fullmatch(text):
            return last
    if not marked or separator == ",":
        return "."
    # Every mark is followed by three digits. A column formatted to three decimals has no bare whole numbers.
    if len(marked) == len(numbers) and all("." in text for text in marked):
        return "."
    if len(marked) == len(numbers) and separator == ";":
        return ","
    raise AmbiguousNumberError(marked[0])


def _parse(text: str, decimal: str) -> float:
    whole, point, fraction = text.partition(decimal)
    if _GROUPED[_OTHER[decimal]].fullmatch(whole):
        whole = whole.replace(_OTHER[decimal], "")
    try:
        return float(f"{whole}.{fraction}" if point else whole.replace(",", "."))
    except ValueError:
        return math.nan
