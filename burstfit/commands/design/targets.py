"""`design --target`: the search for the fewest cells that give intervals of a wanted width.

A plan's *shortfall* is how many times too wide its worst interval is, on the log scale. It is at most 1 where all
targets are met. The search knows a design by its shortfall at each number of cells that has been tried.
"""

import math
from collections.abc import Mapping

from burstfit.errors import UsageError, require_choice
from burstfit.messages import option
from burstfit.models.base import Model
from burstfit.models.quantities import parameter_name
from burstfit.settings.rates import NamedNumbers, named_numbers

FEWEST_CELLS = 10
MOST_CELLS = 100_000
_FIRST_GUESS = 200
_CLOSE_ENOUGH = 1.1
"""The search ends when the fewest cells that are enough are within this factor of the most that are not."""
_OVERSHOOT = 1.15
"""A step goes this much further than the answer is expected to be, so as to bracket it."""

type Targets = Mapping[str, float]
"""The largest fold width wanted, by parameter."""
type Shortfalls = Mapping[int, float]
"""Of one design, by number of cells."""


def parse_targets(given: NamedNumbers | None, model: Model) -> Targets:
    """Check the user's targets against the model. Of two for one parameter, the stricter holds."""
    form = f"NAME=FOLD with a fold width above 1, such as {model.parameter_names[-1]}=2"
    targets: dict[str, float] = {}
    for written, fold in named_numbers("target", given, form):
        name = parameter_name(written)
        require_choice(f"The parameter of {option('target')}", name, model.parameter_names)
        if not 1 < fold < math.inf:
            raise UsageError(f"{option('target')} is {fold:g} for {name}; write {form}.")
        targets[name] = min(fold, targets.get(name, fold))
    return targets


def shortfall(widths: Mapping[str, float], targets: Targets) -> float:
    """The shortfall of a plan with these fold widths. It is infinite where a width is unknown."""
    ratios = [math.log(widths[name]) / math.log(fold) for name, fold in targets.items()]
    return math.inf if any(map(math.isnan, ratios)) else max(ratios)


def fewest(tried: Shortfalls) -> int | None:
    """The smallest number of cells that is enough, as are all larger ones tried; None if there is none."""
    missed = _most_that_missed(tried) or 0
    return min((cells for cells in tried if cells > missed), default=None)


def verdict(tried: Shortfalls, cells: int) -> str:
    """What the column `target` says of this number of cells, once the search is over."""
    answer = fewest(tried)
    if cells == answer:
        return "fewest"
    if answer is None and cells == MOST_CELLS:
        return "out_of_reach"
    return "met" if tried[cells] <= 1 else "missed"


def next_to_try(tried: Shortfalls, least: int) -> int | None:
    """The next number of cells. None once the answer is known to a tenth, or lies outside `least` to `MOST_CELLS`."""
    if not tried:
        return max(_FIRST_GUESS, least)
    enough = fewest(tried)
    missed = _most_that_missed(tried)
    # Once the data outweigh the prior, log widths fall as the root of the cells.
    if enough is None:
        most = max(tried)
        growth = min(_OVERSHOOT * tried[most] ** 2, 10)
        return None if most >= MOST_CELLS else _two_digits(min(most * growth, MOST_CELLS))
    if missed is None:
        return None if enough <= least else max(_two_digits(enough * tried[enough] ** 2 / _OVERSHOOT), least)
    # Between a miss and a success, interpolate on log scales, but stay clear of both.
    fall = math.log(tried[missed] / tried[enough])
    share = min(max(math.log(tried[missed]) / fall, 0.3), 0.7) if fall < math.inf else 0.5
    guess = _two_digits(missed * math.exp(math.log(enough / missed) * share))
    return guess if enough > missed * _CLOSE_ENOUGH and missed < guess < enough else None


def _most_that_missed(tried: Shortfalls) -> int | None:
    return max((cells for cells, short in tried.items() if short > 1), default=None)


def _two_digits(cells: float) -> int:
    return round(float(f"{cells:.2g}"))
