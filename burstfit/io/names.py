"""Comparing names as people type them."""

import re
import unicodedata
from collections.abc import Sequence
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


def template(label: str) -> str:
    """A label without what changes along a series: `p1_A12` and `p2_B3` are both `p#_#`."""
    return re.sub(r"[ACGT]{8,}|(?<![A-Za-z])[A-P]\d+|\d+", "#", label)


def sample[T](items: Sequence[T], size: int = 200) -> Sequence[T]:
    """Evenly spaced items, enough to tell what kind they are."""
    return items[:: max(1, len(items) // size)]
