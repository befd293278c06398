"""Figures of saved runs, and of what `simulate`, `pmf` and `nb_map` return. They need no display."""

from collections.abc import Callable

from matplotlib.figure import Figure

from burstfit.plots import compare, design, diff, hier, many_genes, one_gene
from burstfit.plots.distributions import plot_nb_map, plot_pmf
from burstfit.plots.page import Page, drawn
from burstfit.plots.selection import Selection
from burstfit.plots.simulation import plot_simulation
from burstfit.runs.result import Result, load
from burstfit.settings import FilePath

__all__ = ["plot", "plot_nb_map", "plot_pmf", "plot_simulation"]

type _Painter = Callable[[Page, Selection], None]

_FOR_ONE_AND_MANY_GENES: dict[str, tuple[_Painter, _Painter]] = {
    "fit": (one_gene.draw, many_genes.draw),
    "compare": (compare.draw_one, compare.draw_many),
    "hier": (one_gene.draw, hier.draw),
    "diff": (diff.draw_one, diff.draw_many),
    "design": (design.draw, design.draw),
}


def plot(
    run: FilePath | Result, gene: str | None = None, out: FilePath | None = None, *, group: str | None = None
) -> Figure:
    """The figure of a run, or of one `gene` or `group` in it. With `out`, it is saved as PNG, SVG or PDF."""
    with drawn(out) as page:
        chosen = Selection.of(run if isinstance(run, Result) else load(run), gene, group)
        for_one, for_many = _FOR_ONE_AND_MANY_GENES[chosen.command]
        (for_many if chosen.gene is None else for_one)(page, chosen)
    return page.figure
