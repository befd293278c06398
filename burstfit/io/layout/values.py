"""What a column's values show, whatever its header says."""

import numpy as np

from burstfit.arrays import Floats, Ints, Mask
from burstfit.errors import InputError
from burstfit.io.sheet import Column

# A column numbers its rows if enough of its steps are of one, and nearly all are upward.
_FEWEST_STEPS_OF_ONE = 5
_SHARE_STEPS_OF_ONE = 0.6
_SHARE_STEPS_UP = 0.85

_BLOCKS = "blocks of equal values"
_FEW_VALUES = "a few repeated values"

# A factor of the design has a few levels, each given to many cells.
_FEWEST_ROWS_FOR_DESIGN = 20
_FEWEST_CELLS_AT_A_LEVEL = 5
_FEWEST_CELLS_AT_A_DOSE = 3
_SHARE_LONG_BLOCKS = 0.9
_SMALLEST_MEAN_GAP = 3
"""Between levels. Counts that repeat so often would fill in the gaps."""
_SMALLEST_FANO_FACTOR = 0.35
"""Counts have a variance of at least their mean, give or take chance. The labels 1, 2 and 3 have a third of it."""
_SORTED_COUNTS_FOLD = 3
"""Sorted counts form blocks too, but of lengths that differ by more than this."""


def counts_up(column: Column) -> bool:
    """Whether the column numbers its rows, if with gaps or fresh starts. Sorted counts would have ties."""
    if len(column) <= _FEWEST_STEPS_OF_ONE or not column.is_numeric:
        return False
    steps = np.diff(np.nan_to_num(column.numbers(strict=False), posinf=0, neginf=0))
    if (steps == 1).sum() < max(_FEWEST_STEPS_OF_ONE, _SHARE_STEPS_OF_ONE * len(steps)):
        return False
    has_ties = (steps == 0).any()
    return bool((steps > 0).mean() >= _SHARE_STEPS_UP and not has_ties)


def is_measurement(column: Column) -> bool:
    """Whether most values, zeros apart, are fractions. A few among whole numbers are faulty counts instead."""
    values = column.numbers(strict=False)
    values = values[np.isfinite(values) & (values != 0)]
    fractions = values[values != np.rint(values)]
    if (fractions >= 1).all() and _has_decimals(fractions, 3) and not _has_decimals(fractions, 2):
        return False  # They could be counts with a mark between the thousands, as in 1.234.
    return len(fractions) > len(values) / 2


def holds_counts(column: Column) -> bool:
    """Whether the column would be accepted as counts, and has some."""
    try:
        return bool((column.counts() >= 0).any())
    except InputError:
        return False


def sign_of_design(column: Column) -> str | None:
    """What shows that a column of numbers was set by the experimenter, as a dose, a time or a replicate is.

    None if its values could be a gene's counts.
    """
    if _has_repeated_fractions(column):
        return _FEW_VALUES
    if len(column) < _FEWEST_ROWS_FOR_DESIGN:
        return None
    if not column.is_parsed and not holds_counts(column) and _comes_in_blocks(column.labels.codes.astype(np.float64)):
        return _BLOCKS  # Doses such as `0` and `10 nM`.
    values = column.numbers(strict=False)
    values = values[np.isfinite(values)]
    if len(values) < _FEWEST_ROWS_FOR_DESIGN or not values.any():
        return None
    levels, cells_at_level = np.unique(values, return_counts=True)
    if len(levels) == 1:
        return "one value"
    if _comes_in_blocks(values):
        return _BLOCKS
    if cells_at_level.min() < _FEWEST_CELLS_AT_A_LEVEL:
        return None
    is_spread_out = np.diff(levels).mean() >= _SMALLEST_MEAN_GAP
    is_too_even = levels[0] > 0 and values.var() < _SMALLEST_FANO_FACTOR * values.mean()
    if is_spread_out or is_too_even or _takes_turns(values, period=len(levels)):
        return _FEW_VALUES
    return None


def recurs(codes: Ints) -> bool:
    """Whether most rows share their code with another row."""
    is_shared = np.bincount(codes)[codes] > 1
    return bool(is_shared.sum() > len(codes) / 2)


def unpadded_lengths(has_count: Mask) -> Ints:
    """Per column: the number of rows down to its last count. `has_count` has the shape (columns, rows)."""
    padding = has_count[:, ::-1].argmax(axis=1)
    return np.where(has_count.any(axis=1), has_count.shape[1] - padding, 0)


def _has_repeated_fractions(column: Column) -> bool:
    """Whether there are fractions, and every value recurs, as doses do. Faulty or normalised counts would not all."""
    values = column.numbers(strict=False)
    values = values[np.isfinite(values)]
    if (values == np.rint(values)).all():
        return False
    _, cells_at_level = np.unique(values, return_counts=True)
    return bool(cells_at_level.min() >= _FEWEST_CELLS_AT_A_DOSE)


def _comes_in_blocks(values: Floats) -> bool:
    """Whether the values stay the same for many rows at a time, and not just as sorted counts do."""
    starts = np.flatnonzero(np.diff(values, prepend=np.nan) != 0)
    lengths = np.diff(starts, append=len(values))
    if (lengths >= _FEWEST_CELLS_AT_A_LEVEL).mean() < _SHARE_LONG_BLOCKS:
        return False
    steps = np.diff(values[starts])
    if not ((steps > 0).all() or (steps < 0).all()):
        return True
    runs_up_from_zero = values.min() == 0 and (abs(steps) == 1).all()
    is_uneven = lengths.max() > _SORTED_COUNTS_FOLD * lengths.min()
    return not (lengths.min() < _FEWEST_CELLS_AT_A_LEVEL or (runs_up_from_zero and is_uneven))


def _takes_turns(values: Floats, period: int) -> bool:
    """Whether the values repeat with this period, as `0, 1, 0, 1` do."""
    return np.array_equal(values[period:], values[:-period])


def _has_decimals(values: Floats, decimals: int) -> bool:
    """Whether so many decimals are enough to write all the values."""
    return np.array_equal(values.round(decimals), values)
