"""Clouds of points, from one to a transcriptome, with their intervals and names."""

from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.transforms import Bbox
from numpy.typing import ArrayLike

from burstfit.plots.style import INK, SMALL_TYPE
from burstfit.plots.words import shortened

MOST_NAMED = 40
_MOST_VECTOR_POINTS = 500
_BACKING = {"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 0.3}
_SIDES = ((1, 1), (-1, 1), (1, -1), (-1, -1), (1, 0), (-1, 0), (0, 1), (0, -1))


def cloud(axes: Axes, x: ArrayLike, y: ArrayLike, among: int, **look: Any) -> None:
    """`among` is the number of points in the whole panel: the more, the smaller and fainter each."""
    if np.size(x):
        size, alpha = np.clip(110 / among**0.45, 2, 16), np.clip(6 / among**0.3, 0.3, 1)
        look = {"s": size, "alpha": alpha, "linewidths": 0, "zorder": 2} | look
        axes.scatter(x, y, rasterized=among > _MOST_VECTOR_POINTS, **look)


def crosses(axes: Axes, rows: pd.DataFrame, x: str, y: str, **look: Any) -> None:
    """The intervals of two estimates."""
    if len(rows):
        look = {"linewidth": 0.6, "zorder": 1} | look
        axes.hlines(rows[y], rows[f"{x}_lower"], rows[f"{x}_upper"], **look)
        look.pop("label", None)
        axes.vlines(rows[x], rows[f"{y}_lower"], rows[f"{y}_upper"], **look)


def forest(axes: Axes, ends: ArrayLike, colour: Any, shift: float = 0) -> None:
    """An estimate and its interval in each of `named_rows`. `ends` is (middle, lower, upper) by rows."""
    middle, lower, upper = np.asarray(ends)
    places = np.arange(len(middle)) + shift
    axes.hlines(places, lower, upper, color=colour)
    axes.scatter(middle, places, s=14, color=colour, linewidths=0, zorder=3)


class Names(NamedTuple):
    """Names for points, the most wanted first. One that has no free place beside its point is left out."""

    axes: Axes
    names: Sequence[str]
    points: ArrayLike
    """(names, 2), in the data's units."""

    def place(self) -> None:
        axes, points = self.axes, np.asarray(self.points, float).reshape(-1, 2)
        pixels = axes.transData.transform(points)
        taken: list[Bbox] = []
        for name, point, own in zip(self.names, points, pixels, strict=True):
            text = axes.annotate(shortened(name, 0.9, SMALL_TYPE), tuple(point), (0, 0), textcoords="offset points")
            text.set(size=SMALL_TYPE, color=INK, in_layout=False, bbox=_BACKING, zorder=6)
            for gap, (right, up) in product((2.5, 5), _SIDES):
                text.set(ha=("center", "left", "right")[right], va=("center", "bottom", "top")[up])
                text.xyann = (gap * right * (1 if up else 1.5), gap * up * (0.6 if right else 1.4))
                box = text.get_window_extent().padded(1)
                inside = axes.bbox.count_contains(box.corners()) == 4
                # A name that is as near to another point would be taken for that one's.
                distances = np.hypot(*(pixels - pixels.clip(box.min, box.max)).T)
                nearest = (pixels[distances.argmin()] == own).all()
                if inside and nearest and not box.count_overlaps(taken):
                    taken.append(box)
                    break
            else:
                text.remove()
