"""Numbers, quantities and users' names as a figure shows them."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

COUNT = "Count (molecules)"
_QUANTITIES = {
    "burst_frequency": ("Burst frequency", "per mRNA lifetime"),
    "burst_size": ("Burst size", "molecules"),
    "koff": ("koff", "per mRNA lifetime"),
    "mean": ("Mean count", "molecules per cell"),
    "fraction": ("Share", "of cells"),
}


def quantity(name: str) -> str:
    """A column's name in words: `burst_size_2` is `Burst size 2`."""
    return _QUANTITIES[name.rstrip("_12")][0] + re.sub(r".*\D", " ", name).rstrip()


def with_unit(name: str, between: str = " ") -> str:
    return f"{quantity(name)}{between}({_QUANTITIES[name.rstrip('_12')][1]})"


def number(value: float, digits: int = 3) -> str:
    return (f"{value:,.0f}" if 10**digits - 0.5 <= abs(value) < 1e7 else f"{value + 0:.{digits}g}").replace("-", "−")


def estimate(row: Any, name: str) -> str:
    """`0.52 (0.41 to 0.66)`."""
    return f"{number(row[name])} ({number(row[name + '_lower'])} to {number(row[name + '_upper'])})"


def chance(value: float) -> str:
    return "< 0.001" if value < 0.001 else f"= {value:.2g}"


def percent(share: float) -> str:
    return f"{100 * share:g}%"


def width(text: str, size: float) -> float:
    """In inches, of one line at this type size."""
    return text_to_path.get_text_width_height_descent(text, FontProperties(size=size), False)[0] / 72


def wrapped(text: str, inches: float, size: float) -> list[str]:
    lines: list[str] = []
    for word in text.split():
        if lines and width(longer := f"{lines[-1]} {word}", size) <= inches:
            lines[-1] = longer
        else:
            lines.append(word)
    return lines


def shortened(name: str, inches: float, size: float = 8) -> str:
    """A user's name, without its middle if it is too wide. Control characters, which SVG forbids, are spelled out."""
    name = "".join(repr(sign)[1:-1] if unicodedata.category(sign) in ("Cc", "Cs", "Cn") else sign for sign in name)
    kept = min(len(name), 200)
    while True:
        shown = name if kept == len(name) else f"{name[: kept - kept // 3]}…{name[len(name) - kept // 3 :]}"
        excess = width(shown, size) / inches
        if excess <= 1 or kept <= 3:
            return shown
        kept = max(min(kept - 1, int(kept / excess)), 3)


def told_apart(names: Sequence[str]) -> list[str]:
    """Names that would be alike once `shortened` to an inch lose the start that they share, or else get a number."""
    shared = len(list(takewhile(lambda signs: len(set(signs)) == 1, zip(*names, strict=False))))
    for choice in (list(names), ["…" + name[max(shared - 4, 0) :] for name in names]):
        if len({shortened(name, 1.0) for name in choice}) == len(names):
            return choice
    return [f"{place + 1}: {name}" for place, name in enumerate(names)]
