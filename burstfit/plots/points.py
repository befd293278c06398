"""Clouds of points, from one to a transcriptome, with their intervals and names."""

from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.text import Annotation
from matplotlib.transforms import Bbox
from numpy.typing import ArrayLike

from burstfit.arrays import Floats
from burstfit.plots.style import INK, SMALL_TYPE
from burstfit.plots.text import shortened

MOST_NAMED = 40
"""Among more points than this, names and intervals would hide the cloud."""
_MOST_VECTOR_POINTS = 500
"""A larger cloud goes into an SVG or PDF as an image."""
_BACKING = {"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 0.3}
_DIRECTIONS = ((1, 1), (-1, 1), (1, -1), (-1, -1), (1, 0), (-1, 0), (0, 1), (0, -1))
"""From a point to its name, to the right and up, in the order in which they are tried."""
_DISTANCES = (2.5, 5)
"""From a point to its name, in points of type."""
_HORIZONTAL_ALIGNMENT = {-1: "right", 0: "center", 1: "left"}
_VERTICAL_ALIGNMENT = {-1: "top", 0: "center", 1: "bottom"}


def point_area(among: int) -> float:
    """Of each point in a cloud of this many, in square points of type."""
    return float(np.clip(110 / among**0.45, 2, 16))


def cloud(axes: Axes, x: ArrayLike, y: ArrayLike, among: int, **look: Any) -> None:
    """Scatter points. `among` is the number in the whole panel: the more there are, the smaller and fainter each."""
    if not np.size(x):
        return
    opacity = np.clip(6 / among**0.3, 0.3, 1)
    look = {"s": point_area(among), "alpha": opacity, "linewidths": 0, "zorder": 2} | look
    axes.scatter(x, y, rasterized=among > _MOST_VECTOR_POINTS, **look)


def crosses(axes: Axes, rows: pd.DataFrame, x: str, y: str, label: str | None = None, **look: Any) -> None:
    """For each row of a table, the intervals of the estimates named `x` and `y`, which cross at their medians."""
    if rows.empty:
        return
    look = {"linewidth": 0.6, "zorder": 1} | look
    axes.hlines(rows[y], rows[f"{x}_lower"], rows[f"{x}_upper"], label=label or "", **look)
    axes.vlines(rows[x], rows[f"{y}_lower"], rows[f"{y}_upper"], **look)


def forest(axes: Axes, ends: ArrayLike, colour: str | Sequence[str], shift: float = 0) -> None:
    """An estimate and its interval in each of `named_rows`.

    Args:
        axes: The panel.
        ends: The middle, the lower end and the upper end, (3, rows).
        colour: One for all rows, or one for each.
        shift: How far below its row's centre each stands, in rows.
    """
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
        """Write the names. The page's layout must be final."""
        points = np.asarray(self.points, float).reshape(-1, 2)
        pixels = self.axes.transData.transform(points)
        taken: list[Bbox] = []
        for name, point, own_pixel in zip(self.names, points, pixels, strict=True):
            text = self.axes.annotate(
                shortened(name, 0.9, SMALL_TYPE), tuple(point), (0, 0), textcoords="offset points"
            )
            text.set(size=SMALL_TYPE, color=INK, in_layout=False, bbox=_BACKING, zorder=6)
            for distance, (right, up) in product(_DISTANCES, _DIRECTIONS):
                box = _moved(text, distance, right, up)
                is_inside = self.axes.bbox.count_contains(box.corners()) == 4
                # A name that is nearer to another point would be taken for that one's.
                is_unambiguous = (_nearest(pixels, box) == own_pixel).all()
                if is_inside and is_unambiguous and not box.count_overlaps(taken):
                    taken.append(box)
                    break
            else:
                text.remove()


def _moved(text: Annotation, distance: float, right: int, up: int) -> Bbox:
    """Put a name in one of `_DIRECTIONS` from its point, and return the pixels that it then covers."""
    is_diagonal = right != 0 and up != 0
    across, upward = (1, 0.6) if is_diagonal else (1.5, 1.4)
    text.set(ha=_HORIZONTAL_ALIGNMENT[right], va=_VERTICAL_ALIGNMENT[up])
    text.xyann = (distance * right * across, distance * up * upward)
    return text.get_window_extent().padded(1)


def _nearest(pixels: Floats, box: Bbox) -> Floats:
    """The one of these points, (points, 2), that is closest to the box."""
    offsets = pixels - pixels.clip(box.min, box.max)
    return pixels[np.hypot(*offsets.T).argmin()]
