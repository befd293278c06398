"""`design --target`: the search for the fewest cells that give intervals of a wanted width."""

import math
from collections.abc import Mapping, Sequence

from burstfit.errors import UsageError, require_choice
from burstfit.models.telegraph import TelegraphModel

RATES = TelegraphModel.default_prior().names
FEWEST_CELLS, MOST_CELLS = 10, 100_000
_FIRST_GUESS = 200
_CLOSE_ENOUGH = 1.1

type Targets = Mapping[str, float]
"""The largest fold width wanted, by parameter."""


def parse_targets(given: Targets | str | Sequence[str] | None) -> Targets:
    if isinstance(given, Mapping):
        given = [f"{name}={fold}" for name, fold in given.items()]
    targets: dict[str, float] = {}
    for text in [given] if isinstance(given, str) else given or ():
        written, _, number = text.partition("=")
        name = written.strip().lower().replace("-", "_").replace("kon", "burst_frequency")
        require_choice("The parameter of --target", name, RATES)
        try:
            fold = float(number)
        except ValueError:
            fold = math.nan
        if not 1 < fold < math.inf:
            raise UsageError(f"--target is {text!r}; write NAME=FOLD with a fold width above 1, such as koff=2.")
        targets[name] = min(fold, targets.get(name, fold))
    return targets


def shortfall(widths: Mapping[str, float], targets: Targets) -> float:
    """How many times too wide the worst interval is, on the log scale: at most 1 where all targets are met."""
    ratios = [math.log(widths[name]) / math.log(fold) for name, fold in targets.items()]
    return math.inf if any(map(math.isnan, ratios)) else max(ratios)


def fewest(tried: Mapping[int, float]) -> int | None:
    """From shortfalls by number of cells: the smallest number that is enough, as are all larger ones tried."""
    missed = max((cells for cells, short in tried.items() if short > 1), default=0)
    return min((cells for cells in tried if cells > missed), default=None)


def next_to_try(tried: Mapping[int, float], least: int) -> int | None:
    """None once the answer is known to a tenth, or lies outside `least` to `MOST_CELLS`."""
    if not tried:
        return max(_FIRST_GUESS, least)
    enough = fewest(tried)
    missed = max((cells for cells, short in tried.items() if short > 1), default=None)
    # Once the data outweigh the prior, log widths fall as the root of the cells. Overshoot a little, to bracket.
    if enough is None:
        most = max(tried)
        return None if most >= MOST_CELLS else _round(min(most * min(1.15 * tried[most] ** 2, 10), MOST_CELLS))
    if missed is None:
        return None if enough <= least else max(_round(enough * tried[enough] ** 2 / 1.15), least)
    span, fall = math.log(enough / missed), math.log(tried[missed] / tried[enough])
    share = min(max(math.log(tried[missed]) / fall, 0.3), 0.7) if fall < math.inf else 0.5
    guess = _round(missed * math.exp(span * share))
    return guess if enough > missed * _CLOSE_ENOUGH and missed < guess < enough else None


def _round(cells: float) -> int:
    return round(float(f"{cells:.2g}"))
