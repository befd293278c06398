"""A time course's mean and spread against time, with the curves that its posterior predicts."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from burstfit.arrays import Floats
from burstfit.commands.rates import rates_at
from burstfit.data.cells import Cells
from burstfit.plots.checks import Check
from burstfit.plots.replicas import Prediction
from burstfit.plots.style import INK

_CURVE_POINTS = 60
_CURVE_DRAWS = 40
_MOST_POINTS = 24
"""More distinct times than this are gathered into so many spans."""


def draw_moments(panels: Sequence[Axes], check: Check, copies: int, unit: str, one_unit: float) -> None:
    """Draw the mean in one panel and the standard deviation in another.

    Counts are divided by their exposures, so that times with cells of different sizes can be compared. Cells with their
    own numbers of copies are divided by those too.

    Args:
        panels: Two of them.
        check: The cells, and their prediction if there is one.
        copies: The model's number of gene copies.
        unit: The user's unit of time.
        one_unit: How long that is among the cells' times.
    """
    cells = check.cells
    assert cells.times is not None
    scales = cells.exposures * cells.copies_or(1)
    distinct = np.unique(cells.times)
    members = [np.isin(cells.times, span) for span in np.array_split(distinct, min(len(distinct), _MOST_POINTS))]
    observed_times = [cells.times[own].mean() / one_unit for own in members]
    scaled = "" if np.all(scales == 1) else "\nper unit of size" + ("" if cells.copies is None else " and copy")
    by_time = [(cells.counts / scales)[own] for own in members]
    moments = {"Mean count": [own.mean() for own in by_time], "SD of counts": [own.std() for own in by_time]}
    for axes, (label, observed) in zip(panels, moments.items(), strict=True):
        axes.plot(observed_times, observed, "o", color=INK, markersize=3, zorder=4, clip_on=False)
        axes.set(xlabel=f"Time ({unit})", ylabel=label + scaled)
    if check.prediction is not None:
        # Molecules that are yet to be made have no moments at time 0 itself.
        times = np.linspace(1e-6, 1, _CURVE_POINTS) * distinct[-1]
        for axes, curves in zip(panels, predicted_moments(check.prediction, cells, copies, times), strict=True):
            lower, middle, upper = check.prediction.band(curves)
            axes.fill_between(times / one_unit, lower, upper, color=check.colour, alpha=0.25, linewidth=0)
            axes.plot(times / one_unit, middle, color=check.colour)
    for axes in panels:
        axes.set(xlim=(0, None), ylim=(0, None))


def predicted_moments(prediction: Prediction, cells: Cells, copies: int, times: Floats) -> tuple[Floats, Floats]:
    """The mean and standard deviation of the counts as `draw_moments` scales them, each (draws, times)."""
    x = prediction.x[:, :: max(prediction.x.shape[1] // _CURVE_DRAWS, 1)]
    matched = [[prediction.model.matched_nb(rates, time) for time in times] for rates in rates_at(prediction.model, x)]
    shapes, burst_sizes = np.transpose(matched, (2, 0, 1))
    means = copies * shapes * burst_sizes
    own_copies = cells.copies_or(1)
    counting = (1 + cells.measurement.technical_fano) * np.mean(1 / (cells.exposures * own_copies))
    return means, np.sqrt(means * (counting + burst_sizes * np.mean(1 / own_copies)))
