"""Colours, type and axes that all figures share."""

import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count, pairwise
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib import font_manager, ticker
from matplotlib.axes import Axes

from burstfit.messages import note
from burstfit.plots.text import shortened
from burstfit.readable.labels import typeset

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
BLUE = "#0072B2"
RED = "#D55E00"
GREEN = "#009E73"
PINK = "#CC79A7"
ORANGE = "#E69F00"
SKY = "#56B4E9"

INK = "#222222"
GREY = "#999999"
PALE = "#D4D4D4"
COLOURS = (BLUE, RED, GREEN, PINK, ORANGE, SKY, INK, GREY)
MARKERS = "os^DvPX*"

TYPE_SIZE = 8
TICK_TYPE = 7
SMALL_TYPE = 6.5
"""In points."""
_MOST_FULL_SIZE_PANELS = 3

# For scripts that matplotlib's own font lacks, where the system has one of these.
_MORE_FONTS = ("Noto Sans CJK SC", "Noto Sans CJK JP", "Arial Unicode MS", "Microsoft YaHei", "Malgun Gothic")
_SETTINGS: dict[str, Any] = {
    "text.parse_math": False,  # a gene may be named $x$
    "font.size": TYPE_SIZE,
    "axes.titlesize": TYPE_SIZE,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.formatter.useoffset": False,
    "xtick.labelsize": TICK_TYPE,
    "ytick.labelsize": TICK_TYPE,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "lines.linewidth": 1.2,
    "lines.markersize": 4,
    "legend.frameon": False,
    "legend.fontsize": 7.5,
    "legend.borderaxespad": 0,
    "legend.borderpad": 0,
    "legend.columnspacing": 1.4,
    "legend.handlelength": 1.6,
    "legend.handletextpad": 0.5,
    "figure.constrained_layout.h_pad": 0.06,
    "figure.constrained_layout.w_pad": 0.05,
    "figure.dpi": 144,
    "text.hinting": "no_hinting",  # or text would be wider at some resolutions than where it was laid out
    "savefig.dpi": 300,
    "svg.fonttype": "none",
    "svg.hashsalt": "burstfit",
    "pdf.fonttype": 42,
}


def colour_of(place: int) -> str:
    """For one of several series. The colours repeat where there are more series than colours."""
    return COLOURS[place % len(COLOURS)]


def marker_of(place: int) -> str:
    """The marker that goes with `colour_of`."""
    return MARKERS[place % len(MARKERS)]


def type_size_for(panels: int) -> float:
    """For the labels of this many panels side by side."""
    return TYPE_SIZE if panels <= _MOST_FULL_SIZE_PANELS else SMALL_TYPE


@contextmanager
def house_style(mention_glyphs: bool = False) -> Iterator[None]:
    """A context in which to draw or save. The user's own matplotlib settings neither apply inside nor are changed.

    Matplotlib warns of each letter that its fonts lack. Those warnings are dropped, or with `mention_glyphs` become
    one note.
    """
    installed = set(font_manager.get_font_names())
    fonts = ["DejaVu Sans", *(name for name in _MORE_FONTS if name in installed), "sans-serif"]
    with (
        matplotlib.style.context(["default", _SETTINGS, {"font.family": fonts}]),
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.filterwarnings("always", "Glyph ")
        yield
    others = [warning for warning in caught if not str(warning.message).startswith("Glyph ")]
    for warning in others:
        warnings.warn_explicit(warning.message, warning.category, warning.filename, warning.lineno)
    if mention_glyphs and len(others) < len(caught):
        note("No font here has all the letters of these names, so some show as boxes. An SVG keeps them as text.")


class _RoundNumbers(ticker.Locator):
    """On a log axis of any span, as many round numbers as there is room for."""

    def __call__(self) -> Sequence[float]:
        axis: Any = self.axis
        low, high = sorted(axis.get_view_interval())
        decades = math.log10(high / low)
        room = int(np.clip(axis.get_tick_space(), 3, 8))
        if decades < 0.75:  # nearly linear
            intervals = room - 1 if axis.axis_name == "x" else room
            return ticker.MaxNLocator(intervals, steps=[1, 2, 5, 10]).tick_values(low, high)
        powers = np.arange(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
        # The first that fits; a short span needs more than powers of ten to have two marks at all.
        choices = {
            (1, 2, 3, 5): 7 * decades <= room,
            (1, 2, 5): 3 * decades <= max(room, 3.2),
            (1, 3): 2 * decades <= max(room, 4),
        }
        steps = next((steps for steps, fits in choices.items() if fits), (1,))
        marked_powers = powers[powers % math.ceil(decades / room) == 0]
        return np.outer(10.0**marked_powers, steps).ravel().tolist()

    def nonsingular(self, v0: float, v1: float) -> tuple[float, float]:
        """Limits that a log axis can have, even with no points or only one."""
        if not 0 < v0 <= v1 < math.inf:
            return 0.1, 10.0
        return (v0, v1) if v1 > 1.001 * v0 else (v0 / 2, v1 * 2)


def logarithmic(axes: Axes, which: str = "xy") -> None:
    """Log scales, marked with plain numbers."""
    for name in which:
        axes.set(**{f"{name}scale": "log"})
        axis = getattr(axes, f"{name}axis")
        axis.set_major_locator(_RoundNumbers())
        axis.set_major_formatter(lambda value, _: typeset(value, 4 if value < 1000 else 3))
        axis.set_minor_locator(ticker.NullLocator())


def whole_numbers(axes: Axes, which: str) -> None:
    """Mark the axes `x`, `y` or `xy` at whole numbers only."""
    for name in which:
        axis = getattr(axes, f"{name}axis")
        axis.set_major_locator(ticker.MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
        axis.set_major_formatter(lambda value, _: typeset(value))


def thin_ticks(axes: Axes) -> None:
    """After the layout: drop every other mark of the x axis until their numbers no longer touch."""
    low, high = sorted(axes.get_xlim())
    labels = [label for label in axes.get_xticklabels() if low <= label.get_position()[0] <= high]
    boxes = [label.get_window_extent().padded(2) for label in labels]
    step = next(k for k in count(1) if not any(a.overlaps(b) for a, b in pairwise(boxes[::k])))
    if step > 1:
        axes.xaxis.set_major_locator(ticker.FixedLocator([label.get_position()[0] for label in labels[::step]]))


def named_rows(axes: Axes, names: Sequence[str], inches: float = 1.5) -> None:
    """Make the y axis a list of names, each at most `inches` wide. Row `i`, from the top, is at y = `i`."""
    axes.set_yticks(range(len(names)), [shortened(name, inches, TICK_TYPE) for name in names])
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)


def blank(axes: Axes, reason: str) -> None:
    """In place of a panel, say why there is none."""
    axes.set_axis_off()
    axes.text(0.5, 0.5, reason, transform=axes.transAxes, ha="center", va="center")
