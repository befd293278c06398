"""A figure two journal columns wide: a heading, one legend, and rows of panels; and the file that it goes to."""

import io
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.gridspec import SubplotSpec
from matplotlib.legend import Legend
from matplotlib.transforms import Transform, offset_copy

from burstfit.plots.points import Names
from burstfit.plots.style import blank, house_style, thin_ticks
from burstfit.plots.text import shortened, wrapped
from burstfit.runs.exports import FIGURE
from burstfit.settings import FilePath

WIDTH = 7.2
"""In inches, like every length here."""
_MARGIN = 0.08
_TITLE_HEIGHT = 0.22
_LINE_HEIGHT = 0.14
_BASELINE = 0.09
"""How far below the top of a line of remarks its letters stand."""
_LEGEND_GAP = 0.03
_TITLE_SIZE = 11
_REMARK_SIZE = 7.5
_MOST_LEGEND_COLUMNS = 6
_UNDATED: dict[str, dict[str, None]] = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
"""For each kind of file, the metadata to drop so that the same figure always has the same bytes."""


class _Figure(Figure):
    """Keeps its style when the caller saves or shows it later."""

    def savefig(self, fname: Any, **options: Any) -> None:
        with house_style(mention_glyphs=True):
            super().savefig(fname, **options)

    def _repr_png_(self) -> bytes:
        self.savefig(image := io.BytesIO(), format="png", dpi="figure")
        return image.getvalue()


class Page:
    """A figure being drawn. Artists with a label go into the legend, once for each label."""

    def __init__(self) -> None:
        self.figure = _Figure(figsize=(WIDTH, WIDTH), layout="constrained")
        FigureCanvasAgg(self.figure)
        self.title = ""
        self.remarks: list[str] = []
        """Sentences to stand under the title."""
        self.names: list[Names] = []
        """Names of points, which are placed once the layout is known."""

    def bands(self, *heights: float) -> list[SubplotSpec]:
        """Divide the page from top to bottom into bands of these heights. It can be done only once."""
        self.figure.set_figheight(sum(heights))
        grid = self.figure.add_gridspec(len(heights), 1, height_ratios=heights)
        return [grid[row] for row in range(len(heights))]

    def panels(self, band: SubplotSpec, number: int, columns: int | None = None, **options: Any) -> list[Axes]:
        """Divide a band into panels, in reading order: one row, or rows of `columns`. `options` go to the grid."""
        columns = columns or number
        grid = band.subgridspec(math.ceil(number / columns), columns, **options)
        return [self.figure.add_subplot(grid[divmod(place, columns)]) for place in range(number)]

    def panel(self, band: SubplotSpec) -> Axes:
        """One panel that fills a band."""
        return self.panels(band, 1)[0]

    def say_only(self, reason: str) -> None:
        """In place of all panels, say why there is nothing to draw."""
        (band,) = self.bands(1.0)
        blank(self.panel(band), reason)

    def finish(self) -> None:
        """Add the heading above the panels, lay them out, and place what depends on that layout."""
        figure = self.figure
        heading = self._write_heading()
        height = figure.get_figheight() + heading + _MARGIN
        figure.set_figheight(height)
        figure.set_layout_engine("constrained", rect=(0.005, 0, 0.985, 1 - (heading + _MARGIN) / height))
        # Laid out once and for all: names are placed by where things are, and saving is quicker.
        figure.draw_without_rendering()
        figure.set_layout_engine("none")
        for axes in figure.axes:
            thin_ticks(axes)
        for names in self.names:
            names.place()

    def _write_heading(self) -> float:
        """Write the title, the remarks and the legend, and return the height that they take."""
        figure = self.figure
        title = shortened(self.title, 0.85 * WIDTH, _TITLE_SIZE)  # bold type is wider
        figure.text(0, 1, title, size=_TITLE_SIZE, weight="bold", va="top", transform=self._below_top(_MARGIN))
        used = _MARGIN + _TITLE_HEIGHT
        for line in wrapped(" ".join(self.remarks), WIDTH - 2 * _MARGIN, _REMARK_SIZE):
            figure.text(0, 1, line, size=_REMARK_SIZE, transform=self._below_top(used + _BASELINE))
            used += _LINE_HEIGHT
        legend = self._legend(used + _LEGEND_GAP)
        if legend is not None:
            used += legend.get_window_extent().height / figure.dpi + 2 * _LEGEND_GAP
        return used

    def _below_top(self, inches: float) -> Transform:
        """Puts the figure's top left corner, (0, 1), at the margin and so far down."""
        return offset_copy(self.figure.transFigure, self.figure, _MARGIN, -inches)

    def _legend(self, inches: float) -> Legend | None:
        """Add the legend this far below the top, in as many columns as fit. None where nothing has a label."""
        entries: dict[str, Artist] = {}
        for axes in self.figure.axes:
            for handle, label in zip(*axes.get_legend_handles_labels(), strict=True):
                entries.setdefault(label, handle)
        for columns in range(min(len(entries), _MOST_LEGEND_COLUMNS), 0, -1):
            legend = self._legend_in(columns, list(entries.values()), list(entries), inches)
            if columns == 1 or legend.get_window_extent().width / self.figure.dpi < WIDTH - 3 * _MARGIN:
                return legend
            legend.remove()
        return None

    def _legend_in(self, columns: int, handles: Sequence[Artist], labels: Sequence[str], inches: float) -> Legend:
        legend = self.figure.legend(handles, labels, ncols=columns, loc="upper left")
        legend.set_bbox_to_anchor((0, 1), self._below_top(inches))
        for handle in legend.legend_handles:
            if isinstance(handle, PathCollection):  # a dense cloud's points are too faint for a key
                handle.set(sizes=[16], alpha=1)
        return legend


@contextmanager
def drawn(out: FilePath | None) -> Iterator[Page]:
    """A page to draw on, which is then laid out and, with `out`, saved. A bad `out` is refused first."""
    path = None if out is None else FIGURE.checked(out)
    with house_style():
        page = Page()
        yield page
        page.finish()
    if path is not None:
        kind = path.suffix[1:].lower()
        with FIGURE.writing(path) as file:
            page.figure.savefig(file, format=kind, metadata=_UNDATED[kind])
