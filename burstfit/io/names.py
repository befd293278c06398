"""Comparing names as people type them, and quoting them in messages."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")


def tidy(name: str) -> str:
    """The name without stray spaces or padding, and with accents in one form."""
    name = name.strip(" \t\n\0\u00a0\u3000\u200b\ufeff")
    return name if name.isascii() else unicodedata.normalize("NFC", name).replace("\u00a0", " ")


def are_tidy(names: list[str]) -> bool:
    """A quick check for the usual case, in which `tidy` would change none of many names."""
    text = "".join(names)
    return text.isascii() and not any(mark in text for mark in " \t\n\0")


def words(name: str) -> str:
    """`AreaNormed`, `area_normed` and `Area (normed)` all give `area normed`."""
    return _WORD_BREAK.sub(" ", unicodedata.normalize("NFKC", name)).strip().casefold()


@lru_cache(maxsize=1 << 17)  # Each header of a wide matrix is looked at many times.
def key(name: str) -> str:
    """What is left of a name without its letter case, spaces and punctuation."""
    return words(name).replace(" ", "")


def spelling(name: str) -> str:
    """Equal for names that differ by a slip of the hand. Signs stay, since `CD4+` is not `CD4-`."""
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".")


def template(label: str) -> str:
    """A label without what changes along a series: `p1_A12` and `p2_B3` are both `p#_#`."""
    return re.sub(r"[ACGT]{8,}|(?<![A-Za-z])[A-P]\d+|\d+", "#", label)


def quote(value: str) -> str:
    """A user's text for a message: short, and with control characters escaped."""
    return repr(value if len(value) <= 60 else value[:57] + "...")


def listing(names: Iterable[str], most: int = 6) -> str:
    """`'a', 'b' and 12 more`."""
    names = list(names)
    shown = ", ".join(map(quote, names[:most]))
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def suggestion(name: str, known: Iterable[str], plural: str) -> str:
    """A sentence with the known names nearest to a wrong one, or with the first few if none is near."""
    by_spelling = {spelling(other): other for other in dict.fromkeys(known) if other}
    near = difflib.get_close_matches(spelling(name), by_spelling, n=3)
    if near:
        return f"Nearest: {listing(by_spelling[match] for match in near)}."
    return f"Its {plural} are {listing(by_spelling.values(), 12)}." if by_spelling else f"It has no {plural}."


def sample[T](items: Sequence[T], size: int = 200) -> Sequence[T]:
    """Evenly spaced items, enough to tell what kind they are."""
    return items[:: max(1, len(items) // size)]
