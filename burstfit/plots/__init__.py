"""Figures of saved runs, and of what `simulate`, `pmf` and `nb_map` return. They need no display."""

from collections.abc import Callable

from matplotlib.figure import Figure

from burstfit.plots import compare, design, diff, hier, many_genes, one_gene
from burstfit.plots.distributions import plot_nb_map, plot_pmf
from burstfit.plots.page import Page, drawn
from burstfit.plots.simulation import plot_simulation
from burstfit.readable.selection import Selection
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
    """Draw a run of `fit`, `compare`, `diff`, `hier` or `design`.

    A run of several genes gets an overview. One gene gets its own figure, such as its counts against the model's
    prediction and its posterior against the prior. Your matplotlib settings are neither used nor changed.

    Args:
        run: A run's folder, or the `Result` that a command or `load` returned.
        gene: Draw this gene of a run that has several, by any name that `fit` takes for it.
        out: A file to save the figure in, which ends in `.png`, `.svg` or `.pdf`. By default nothing is saved.
        group: Draw only this group of cells, in a run of `fit` or `compare` that has several. In `diff`, it
            is the group that was compared with the control, the value of `within`, or both as `within:group`.

    Returns:
        A matplotlib `Figure`, which you can change before you show or save it.

    Raises:
        InputError: The run is unfinished or damaged, it has no such gene or group, or `out` cannot be written.
        UsageError: `out` has another ending, or this kind of run has no genes or no groups.

    Example:
        result = burstfit.fit("examples/counts.csv")
        burstfit.plot(result, out="all_genes.png")
        figure = burstfit.plot(result, gene="Bursty")
        figure.savefig("bursty.pdf")
    """
    with drawn(out) as page:
        result = run if isinstance(run, Result) else load(run)
        chosen = Selection.of(result, gene, group)
        draw_one, draw_many = _FOR_ONE_AND_MANY_GENES[chosen.command]
        draw = draw_one if chosen.is_one_gene else draw_many
        draw(page, chosen)
    return page.figure
