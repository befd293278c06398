"""How a quantity, a number, an interval, a share and a status read, wherever they are shown.

The terminal, the sentences and the figures all take their words from here. A quantity's own label, unit and meaning
are data of its model; see `burstfit.models.quantities`.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from burstfit.commands import statuses
from burstfit.messages import option
from burstfit.models.quantities import Quantity

COUNT = "Count (molecules)"
"""The axis of molecules in a cell."""

_LARGEST_IN_FULL = 1e9
_LARGEST_TYPESET_IN_FULL = 1e7
"""From these on, a number gets an exponent. An axis has less room than a line of text."""
LEAST_P_VALUE = 0.001
_LEAST_PROBABILITY = 0.01

_REASONS = {
    statuses.ALL_ZERO: "every count is zero",
    statuses.TOO_FEW_CELLS: "too few cells have a count",
    statuses.TOO_LARGE: "a count is too large",
    statuses.SPIKE_IN: "it is a spike-in",
    statuses.UNCONVERGED: "the sampler did not converge",
    statuses.NO_COVARIATE: "it lacks a covariate",
    statuses.ONE_TABLE_ONLY: "it is in only one table",
}


class Estimate(NamedTuple):
    """A posterior median, and the ends of its interval."""

    median: float
    lower: float
    upper: float


def heading(quantity: Quantity) -> str:
    """The label as it starts a title: `Burst size`. A symbol, whose label is its name, keeps its case: `koff`."""
    is_symbol = quantity.label == quantity.name.removesuffix("_per_h")
    return quantity.label if is_symbol else capitalised(quantity.label)


def with_unit(quantity: Quantity, between: str = " ") -> str:
    """For an axis: `Burst frequency (per mRNA lifetime)`. `between` stands before the bracket, and may end the line."""
    return f"{heading(quantity)}{between}({quantity.unit})" if quantity.unit else heading(quantity)


def with_meaning(quantity: Quantity) -> str:
    """For a sentence: `koff (how soon a burst ends)`, or just the label where that says enough."""
    return f"{quantity.label} ({quantity.meaning})" if quantity.meaning else quantity.label


def number(value: float, digits: int = 3) -> str:
    """`0.523`, `-12` or `10,927`. Three significant digits are all that a posterior summary is good for."""
    return _rounded(value, digits, _LARGEST_IN_FULL)


def typeset(value: float, digits: int = 3) -> str:
    """A `number` for a figure, with a true minus sign."""
    return _rounded(value, digits, _LARGEST_TYPESET_IN_FULL).replace("-", "−")


def _rounded(value: float, digits: int, largest_in_full: float) -> str:
    needs_more_digits = abs(value) >= 10**digits - 0.5
    if needs_more_digits and abs(value) < largest_in_full:
        return f"{value:,.0f}"
    return f"{value + 0:.{digits}g}"  # adding zero turns -0.0 into 0.0


def interval(estimate: Estimate, write: Callable[[float], str] = number) -> str:
    """`0.52 (0.41 to 0.66)`, with each number as `write` gives it."""
    return f"{write(estimate.median)} ({write(estimate.lower)} to {write(estimate.upper)})"


def percent(share: float) -> str:
    """`89%` for 0.89. It is not rounded, so that an interval of 99.9% never reads as 100%."""
    return f"{100 * share:g}%"


def p_value(name: str, value: float) -> str:
    """`fit_p = 0.03`, or `fit_p < 0.001`."""
    return f"{name} < {LEAST_P_VALUE}" if value < LEAST_P_VALUE else f"{name} = {value:.2g}"


def probability(value: float) -> str:
    """`0.35`, `< 0.01` or `> 0.99`: never a certainty."""
    if value < _LEAST_PROBABILITY:
        return f"< {_LEAST_PROBABILITY}"
    if value > 1 - _LEAST_PROBABILITY:
        return f"> {1 - _LEAST_PROBABILITY}"
    return f"{value:.2f}"


def listed(words: Sequence[str]) -> str:
    """`a`, `a and b` or `a, b and c`."""
    if len(words) <= 1:
        return "".join(words)
    return f"{', '.join(words[:-1])} and {words[-1]}"


def capitalised(text: str) -> str:
    """With a capital first letter. Unlike `str.capitalize`, it leaves `mRNA` further on as it is."""
    return text[:1].upper() + text[1:]


def reason(status: str) -> str:
    """Why a gene with this status has no estimate, as a clause for a caption: `every count is zero`."""
    return _REASONS[status]


def reason_in_full(status: str) -> str:
    """The `reason` as whole sentences, with what the user can do about it."""
    match status:
        case statuses.ALL_ZERO:
            return "No cell has a molecule, so there is nothing to say about bursts."
        case statuses.TOO_FEW_CELLS:
            return f"Too few cells have a count; {option('min_cells')} sets the limit."
        case statuses.TOO_LARGE:
            return "A count is above the largest that this model is solved for."
        case statuses.UNCONVERGED:
            return (
                "The sampler did not converge, so no estimate is given. "
                f"Try another {option('sampler')}, or more {option('draws')}."
            )
    return f"There is no estimate, since {reason(status)}."
