"""`Stimulus`: what is done to cells in an induction experiment, as plain data.

`--help` lists the choices, so this module imports no numerical library.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

from burstfit.errors import UsageError, require_choice
from burstfit.messages import option

BASAL = "basal"
"""The start from the steady state of the rates before a stimulus."""
STEP = "step"
PULSE = "pulse"
SHAPES = (STEP, PULSE)
EFFECTS = {"kon": "how often bursts begin", "koff": "how soon they end", "ksyn": "how strong they are"}
"""The rates that a stimulus can act on, and what each is to a biologist."""
TOGETHER = "+"


class Stimulus(NamedTuple):
    """After a delay, each rate that it `acts_on` is multiplied by a fold: for good in a step, for a while in a pulse.

    >>> Stimulus.of("pulse", "ksyn+kon").label
    'kon+ksyn:pulse'
    """

    shape: str = STEP
    acts_on: tuple[str, ...] = ("kon",)
    """Keys of `EFFECTS`, in its order."""

    @classmethod
    def of(cls, shape: str | None, acts_on: str | Sequence[str] | None) -> Self:
        """From the user's options. All the rates that are listed are acted on together. By default, a step on kon."""
        require_choice(option("stimulus"), shape or STEP, SHAPES)
        rates = [rate.strip() for text in listed_texts(acts_on) or ["kon"] for rate in text.split(TOGETHER)]
        for rate in rates:
            require_choice(option("acts_on"), rate, EFFECTS)
        return cls(shape or STEP, tuple(rate for rate in EFFECTS if rate in rates))

    @property
    def target(self) -> str:
        """`kon`, or `kon+ksyn`."""
        return TOGETHER.join(self.acts_on)

    @property
    def label(self) -> str:
        """As it follows a model's name in `compare`."""
        return f"{self.target}:{self.shape}"


def listed_texts(given: str | Sequence[str] | None) -> list[str]:
    """The distinct items of an option that may be repeated, or list them between commas."""
    texts = [given] if isinstance(given, str) else given or ()
    return list(dict.fromkeys(item.strip() for text in texts for item in str(text).split(",")))


def require_basal(start: str | None, shape: object, acts_on: object) -> None:
    """Refuse the options of a stimulus beside any start but `basal`."""
    for keyword, value in (("stimulus", shape), ("acts_on", acts_on)):
        if value is not None and start != BASAL:
            raise UsageError(f"{option(keyword)} describes a stimulus, which needs {option('start', BASAL)}.")
