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
from burstfit.plots.words import number, shortened

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
BLUE, RED, GREEN, PINK, ORANGE, SKY = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"
INK, GREY, PALE = "#222222", "#999999", "#D4D4D4"
COLOURS = (BLUE, RED, GREEN, PINK, ORANGE, SKY, INK, GREY)
MARKERS = "os^DvPX*"
TYPE_SIZE, SMALL_TYPE = 8, 6.5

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
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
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


@contextmanager
def house_style(mention_glyphs: bool = False) -> Iterator[None]:
    """The user's own matplotlib settings neither apply inside nor are changed."""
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
        span, room = math.log10(high / low), int(np.clip(axis.get_tick_space(), 3, 8))
        if span < 0.75:
            return ticker.MaxNLocator(room - (axis.axis_name == "x"), steps=[1, 2, 5, 10]).tick_values(low, high)
        powers = np.arange(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
        # The first that fits; a short span needs more than powers of ten to have two marks at all.
        choices = {
            (1, 2, 3, 5): 7 * span <= room,
            (1, 2, 5): 3 * span <= max(room, 3.2),
            (1, 3): 2 * span <= max(room, 4),
        }
        steps = next((steps for steps, fits in choices.items() if fits), (1,))
        return np.outer(10.0 ** powers[powers % math.ceil(span / room) == 0], steps).ravel().tolist()

    def nonsingular(self, v0: float, v1: float) -> tuple[float, float]:
        if not 0 < v0 <= v1 < math.inf:
            return 0.1, 10.0
        return (v0, v1) if v1 > 1.001 * v0 else (v0 / 2, v1 * 2)


def logarithmic(axes: Axes, which: str = "xy") -> None:
    """Log scales, marked with plain numbers."""
    for name in which:
        axes.set(**{f"{name}scale": "log"})
        axis = getattr(axes, f"{name}axis")
        axis.set_major_locator(_RoundNumbers())
        axis.set_major_formatter(lambda value, _: number(value, 4 if value < 1000 else 3))
        axis.set_minor_locator(ticker.NullLocator())


def whole_numbers(axes: Axes, which: str) -> None:
    for name in which:
        axis = getattr(axes, f"{name}axis")
        axis.set_major_locator(ticker.MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
        axis.set_major_formatter(lambda value, _: number(value))


def thin_ticks(axes: Axes) -> None:
    """After the layout: drop every other mark of the x axis until their numbers no longer touch."""
    low, high = sorted(axes.get_xlim())
    labels = [label for label in axes.get_xticklabels() if low <= label.get_position()[0] <= high]
    boxes = [label.get_window_extent().padded(2) for label in labels]
    step = next(k for k in count(1) if not any(a.overlaps(b) for a, b in pairwise(boxes[::k])))
    if step > 1:
        axes.xaxis.set_major_locator(ticker.FixedLocator([label.get_position()[0] for label in labels[::step]]))


def named_rows(axes: Axes, names: Sequence[str], inches: float = 1.5) -> None:
    """Row `i`, from the top, is at y = `i`."""
    axes.set_yticks(range(len(names)), [shortened(name, inches, 7) for name in names])
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)


def blank(axes: Axes, reason: str) -> None:
    axes.set_axis_off()
    axes.text(0.5, 0.5, reason, transform=axes.transAxes, ha="center", va="center")
