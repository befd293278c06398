"""Fitting text into the room that a figure has for it. Widths are in inches, and type sizes in points."""

import os
import unicodedata
from collections.abc import Sequence

from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

_POINTS_PER_INCH = 72
_UNPRINTABLE = ("Cc", "Cs", "Cn")
"""Unicode's categories of control characters, surrogates and unassigned codes, which SVG forbids."""
_MOST_CHARACTERS = 200
_FEWEST_CHARACTERS = 3
"""Of a shortened name."""
_NARROWEST_NAME = 1.0
_SHARED_CHARACTERS_KEPT = 4


def width(text: str, size: float) -> float:
    """Of one line at this type size."""
    points, _, _ = text_to_path.get_text_width_height_descent(text, FontProperties(size=size), False)
    return points / _POINTS_PER_INCH


def wrapped(text: str, inches: float, size: float) -> list[str]:
    """The text broken between words into lines of this width."""
    lines: list[str] = []
    for word in text.split():
        if lines and width(f"{lines[-1]} {word}", size) <= inches:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return lines


def shortened(name: str, inches: float, size: float = 8) -> str:
    """A user's name, without its middle if it is too wide. Control characters are spelled out."""
    name = "".join(repr(sign)[1:-1] if unicodedata.category(sign) in _UNPRINTABLE else sign for sign in name)
    kept = min(len(name), _MOST_CHARACTERS)
    while True:
        shown = _without_middle(name, kept)
        excess = width(shown, size) / inches
        if excess <= 1 or kept <= _FEWEST_CHARACTERS:
            return shown
        kept = max(min(kept - 1, int(kept / excess)), _FEWEST_CHARACTERS)


def _without_middle(name: str, kept: int) -> str:
    """Two thirds of the `kept` characters come from the start, and one third from the end."""
    if kept == len(name):
        return name
    from_end = kept // 3
    return f"{name[: kept - from_end]}…{name[len(name) - from_end :]}"


def told_apart(names: Sequence[str]) -> list[str]:
    """The names, changed if need be so that they still differ once they are `shortened` to an inch.

    They lose the start that they share or, if that is not enough, get a number each.
    """
    dropped = max(len(os.path.commonprefix(list(names))) - _SHARED_CHARACTERS_KEPT, 0)  # noqa: RUF071
    for candidates in (list(names), ["…" + name[dropped:] for name in names]):
        if len({shortened(name, _NARROWEST_NAME) for name in candidates}) == len(names):
            return candidates
    return [f"{place}: {name}" for place, name in enumerate(names, start=1)]
