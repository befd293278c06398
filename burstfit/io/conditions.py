"""The conditions of the option `where`: how they are written, and which cells meet them."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from burstfit.arrays import Mask
from burstfit.errors import InputError, UsageError
from burstfit.io.labels import Labels
from burstfit.io.names import tidy
from burstfit.io.numerals import MISSING_MARKS
from burstfit.io.sheet import Column
from burstfit.messages import note, option
from burstfit.quoting import listing, quote, spelling, suggestion

_COMPARISONS = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}
_CONDITION = re.compile(r"(?P<name>[^=]*?)(?P<sign>[!<>]?=|[<>](?!.*=))(?P<value>.*)", re.DOTALL)
"""It is cut at its first `=` if it has one, so that names and values may hold `<` and `>`, as in `age=>65`."""
_WHOLE_NUMBER_WITH_ZEROS = re.compile(r"^(-?\d+)[.,]0+$")


class Condition(NamedTuple):
    """What a cell's value in some column must be."""

    sign: str
    """`=`, `!=` or a key of `_COMPARISONS`."""
    value: str


def parse_condition(text: str) -> tuple[str, Condition]:
    """The column's name and the condition in a text such as `phase=G1` or `area>=100`."""
    parts = _CONDITION.fullmatch(text)
    if parts is None or not tidy(parts["name"]):
        raise UsageError(
            f"{option('where')} is {quote(text)}; write it as COLUMN=VALUE, such as phase=G1. "
            "A comparison goes in quotes, as 'area>100'."
        )
    condition = Condition(parts["sign"], tidy(parts["value"]))
    if condition.sign in _COMPARISONS and np.isnan(_number(condition.value)):
        raise UsageError(f"{option('where')} is {quote(text)}, but {condition.sign} needs a number, such as 2.5.")
    return tidy(parts["name"]), condition


def meets(column: Column, conditions: list[Condition]) -> Mask:
    """Per row: whether it has any of the values asked for with `=`, and meets all the other conditions.

    A row without a value is neither less than, nor greater than, nor other than anything.
    """
    column.refuse_misspellings()
    allowed = [value for sign, value in conditions if sign == "="]
    excluded = [value for sign, value in conditions if sign == "!="]
    is_kept = np.full(len(column), bool(conditions))
    if allowed:
        is_kept &= _has_any(column, allowed)
    if excluded:
        codes, levels = column.labels
        is_missing = np.isin(levels, MISSING_MARKS if column.is_numeric else [""])[codes]
        is_kept &= ~is_missing & ~_has_any(column, excluded)
    for sign, value in conditions:
        if sign in _COMPARISONS:
            is_kept &= _compares(column, sign, _number(value))
    return is_kept


def spell_out(name: str, conditions: list[Condition]) -> str:
    """One column's conditions for a message: `day=1|2`, or `area>100 and area<400`."""
    allowed = "|".join(value for sign, value in conditions if sign == "=")
    others = [f"{name}{sign}{value}" for sign, value in conditions if sign != "="]
    return " and ".join([f"{name}={allowed}", *others] if allowed or not others else others)


def categories(column: Column) -> Labels:
    """The column's labels, with `3.0` and `3` as one."""
    codes, levels = column.labels
    plain_levels = [_WHOLE_NUMBER_WITH_ZEROS.sub(r"\1", level) for level in levels]
    merged_codes, merged_levels = pd.factorize(np.array(plain_levels, dtype=object))
    return Labels(merged_codes[codes], merged_levels.tolist())


def _number(text: str) -> float:
    """The number in a condition, or NaN if its value is none."""
    try:
        return float(text)
    except ValueError:
        return np.nan


def _compares(column: Column, sign: str, limit: float) -> Mask:
    """Per row: whether its number stands in that relation to the limit."""
    if pa.types.is_float32(column.stored.type):  # Its 0.1 is a little more than Python's.
        limit = float(np.float32(limit))
    return _COMPARISONS[sign](column.numbers(), limit)


def _has_any(column: Column, values: list[str]) -> Mask:
    """Per row: whether it has one of the values. The user is told of near misses."""
    matches = np.any([_has_value(column, value) for value in values], axis=0)
    spellings = {spelling(value) for value in values}
    others = column.take(np.flatnonzero(~matches)).labels.levels
    near_misses = [text for text in others if spelling(text) in spellings]
    if near_misses:
        note(f"{option('where')} {column.name} does not match the cells where it is spelt {listing(near_misses)}.")
    return matches


def _has_value(column: Column, value: str) -> Mask:
    """Per row: whether it holds the value as text, or else as a number or a truth value. Some row must."""
    codes, levels = categories(column)
    if value in levels:
        return codes == levels.index(value)
    if column.is_numeric:
        is_equal = column.numbers(strict=False) == _number(value)
        if is_equal.any():
            return is_equal
    if value.lower() in ("true", "false"):  # R writes `TRUE`, and Python `True`.
        lowered = [level.lower() for level in levels]
        if value.lower() in lowered:
            return codes == lowered.index(value.lower())
    raise InputError(
        f"{column.origin.source}: no cell has {quote(value)} in column {column.title}, as {option('where')} expects. "
        f"{suggestion(value, levels, 'values')}"
    )
