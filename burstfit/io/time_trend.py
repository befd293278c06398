"""The total that is usual for a cell at its time. Totals rise with an induction, and that rise is no size factor."""

import numpy as np

from burstfit.arrays import Floats

_FEWEST_CELLS_AT_A_TIME = 20
"""The mean of fewer cells follows each of them, and dividing by it would erase their differences in size."""
_KNOTS = (2, 3, 5, 9, 17)
_CELLS_PER_KNOT = 10


def usual_totals(totals: Floats, times: Floats) -> Floats:
    """Per cell: the mean total of the cells of its time or, where few cells share that time, a trend over time.

    Both arguments have a value for each cell, and the totals are positive.
    """
    _, time_points, cells_at_time = np.unique(times, return_inverse=True, return_counts=True)
    means = np.bincount(time_points, weights=totals) / cells_at_time
    has_own_mean = cells_at_time[time_points] >= _FEWEST_CELLS_AT_A_TIME
    if has_own_mean.all() or len(means) == 1:
        return means[time_points]
    trend = np.exp(_broken_line(times, np.log(totals)))
    return np.where(has_own_mean, means[time_points], trend * (totals / trend).mean())


def _broken_line(times: Floats, values: Floats) -> Floats:
    """The least-squares fit of straight pieces to the values, at each of the times.

    The pieces meet at quantiles of the times. Their number, which is none for a flat line, is that with the lowest
    Bayesian information criterion, n ln(mean squared residual) + parameters × ln n (Schwarz 1978).
    """
    cells = len(values)

    def criterion(line: Floats, parameters: int) -> float:
        mean_square = max(np.mean((values - line) ** 2), np.finfo(float).eps)
        return float(cells * np.log(mean_square) + parameters * np.log(cells))

    best_line = np.full(cells, values.mean())
    lowest = criterion(best_line, 1)
    for number in _KNOTS:
        if number > max(2, cells / _CELLS_PER_KNOT) or number >= cells:
            break
        knots = np.unique(np.quantile(times, np.linspace(0, 1, number)))
        basis = np.column_stack([np.interp(times, knots, peak) for peak in np.eye(len(knots))])
        line = basis @ np.linalg.lstsq(basis, values)[0]
        if criterion(line, len(knots)) < lowest:
            best_line = line
            lowest = criterion(line, len(knots))
    return best_line
