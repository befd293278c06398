"""Text columns as whole numbers, so that rows can be grouped and compared at NumPy's speed."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from burstfit.arrays import Ints


class Labels(NamedTuple):
    """A column of text as a factor: `G1, S, G1` has the levels `G1, S` and the codes `0, 1, 0`."""

    codes: Ints
    """Per row: the position of its text among `levels`."""
    levels: list[str]
    """The distinct texts. Those of a column are in order of appearance, and an empty field is `""`."""

    def tolist(self) -> list[str]:
        """Each row's text."""
        return np.array(self.levels, dtype=object)[self.codes].tolist()


def first_rows(codes: Ints) -> Ints:
    """The first row of each code, for codes numbered in order of appearance: `0, 0, 1, 0, 2` gives `0, 2, 4`."""
    highest_so_far = np.maximum.accumulate(codes)
    return np.flatnonzero(np.diff(highest_so_far, prepend=-1))


def count_distinct(codes: Ints) -> int:
    """The number of different codes, for codes numbered from 0 without gaps."""
    return int(codes.max()) + 1


def combine_codes(*columns: Ints) -> Ints:
    """Codes, in order of appearance, that are equal for two rows only if those of every column are."""
    combined = columns[0]
    for codes in columns[1:]:
        combined, _ = pd.factorize(combined * count_distinct(codes) + codes)
    return combined


def row_numbers(length: int) -> list[str]:
    """`1`, `2` and so on: the names of rows that have none."""
    return [str(number) for number in range(1, length + 1)]
