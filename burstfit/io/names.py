"""Comparing names as people type them.

From the strictest to the loosest: `tidy` forgives what cannot be seen, `burstfit.quoting.spelling` forgives letter
case, `key` forgives punctuation too, and `template` forgives the numbering.
"""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

_NO_BREAK_SPACE = "\u00a0"
_ASCII_PADDING = " \t\n\0"
_PADDING = _ASCII_PADDING + _NO_BREAK_SPACE + "\u3000\u200b\ufeff"
"""With the ideographic space, the zero-width space and the byte-order mark."""
_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")
_SERIAL_PART = re.compile(
    r"[ACGT]{8,}"  # a barcode
    r"|(?<![A-Za-z])[A-P]\d+"  # a well of a plate
    r"|\d+"
)


def tidy(name: str) -> str:
    """The name without stray spaces or padding, and with accents in one form."""
    name = name.strip(_PADDING)
    if name.isascii():
        return name
    return unicodedata.normalize("NFC", name).replace(_NO_BREAK_SPACE, " ")


def are_tidy(names: list[str]) -> bool:
    """A quick check for the usual case: true only if `tidy` would change none of the names."""
    text = "".join(names)
    return text.isascii() and not any(mark in text for mark in _ASCII_PADDING)


@lru_cache(maxsize=1 << 17)  # Each header of a wide matrix is looked at many times.
def words(name: str) -> str:
    """A name's words in lower case: `AreaNormed`, `area_normed` and `Area (normed)` all give `area normed`."""
    name = unicodedata.normalize("NFKC", name)
    return _WORD_BREAK.sub(" ", name).strip().casefold()


@lru_cache(maxsize=1 << 17)
def key(name: str) -> str:
    """What is left of a name without its letter case, spaces and punctuation: `Gene ID` gives `geneid`."""
    return words(name).replace(" ", "")


def template(label: str) -> str:
    """A label with `#` for what changes along a series: `p1_A12` and `p2_B3` both give `p#_#`."""
    return _SERIAL_PART.sub("#", label)


def sample[T](items: Sequence[T], size: int = 200) -> Sequence[T]:
    """Evenly spaced items, enough to tell what kind they are: all of a few, else from `size` to twice as many."""
    step = max(1, len(items) // size)
    return items[::step]
