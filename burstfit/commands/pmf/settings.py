"""The options of `pmf`, and of its map of the negative binomial."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated

from burstfit.errors import UsageError
from burstfit.messages import option
from burstfit.models import BACKENDS
from burstfit.models.stimulus import BASAL, require_basal
from burstfit.settings import Option, Panel, Settings, between
from burstfit.settings.course import ActsOn, Shape, Start
from burstfit.settings.rates import DEFAULT_MODEL, RateSettings, require_rate
from burstfit.settings.sampling import ModelName

METHODS = ("recurrence", "tridiagonal", "fsp")

_distribution = partial(Option, panel=Panel.DISTRIBUTION)
_map = partial(Option, panel=Panel.MAP)


@dataclass(frozen=True, kw_only=True)
class PmfSettings(RateSettings):
    """Give the distribution of the count at given rates.

    Returns:
        A DataFrame with a row for each count: `count probability log_probability`. A model with a promoter adds
        `p_off`, the probability of that count with no copy ON, and `p_on`, with at least one. With a rate of
        `maturation`, there is a row for each pair of a `nascent` and a mature `count`.

    Example:
        burstfit.pmf(kon=0.5, koff=10, burst_size=10.5, vs_nb=True)
        burstfit.pmf(model="poisson", rate={"mean": 5})
    """

    model: ModelName = DEFAULT_MODEL
    max_count: Annotated[int | None, _distribution("The last row. Default: where under 1e-12 is left.", "N")] = None
    method: Annotated[str | None, _distribution("The solver. Default: recurrence.", choices=METHODS)] = None
    backend: Annotated[str | None, _distribution("As in fit: jax is `method` tridiagonal.", choices=BACKENDS)] = None
    vs_nb: Annotated[bool, _distribution("Add the negative binomial of the same mean and variance.")] = False
    time: Annotated[float | None, Option("The time since `start`. Default: the steady state.", "T", Panel.TIME)] = None
    start: Start = None
    stimulus: Shape = None
    acts_on: ActsOn = None

    @property
    def is_tridiagonal(self) -> bool:
        """Whether the tridiagonal solve is wanted, under either of its names."""
        return self.method == "tridiagonal" or self.backend == "jax"

    def check(self) -> None:
        super().check()
        require_basal(self.start, self.stimulus, self.acts_on)
        if self.start == BASAL and self.method == "fsp":
            raise UsageError(f"{option('method', 'fsp')} takes rates that never change. With a stimulus, leave it out.")
        implied = "tridiagonal" if self.backend == "jax" else "recurrence"
        if self.method and self.backend and self.method != implied:
            raise UsageError(
                f"{option('backend', self.backend)} solves by {option('method', implied)}, not {self.method}. "
                "Give only one of the two."
            )
        if self.is_tridiagonal and self.time is not None:
            raise UsageError(
                f"The tridiagonal solve ({option('backend', 'jax')}) gives only the steady state. "
                f"With {option('time')}, leave it out."
            )


@dataclass(frozen=True, kw_only=True)
class NbMapSettings(Settings):
    """Map where among the switching rates a negative binomial can stand for the telegraph model.

    Returns:
        A DataFrame with a row for each pair of kon and koff, evenly spaced in log, and the ksyn that gives the mean.
        `tv_distance` is the total-variation distance to the negative binomial of the same mean and variance,
        `nb_shape` that one's shape, and `shape_over_kon` the factor by which it overstates the burst frequency.

    Example:
        burstfit.nb_map(mean=5, grid=11)
    """

    mean: Annotated[float, _map("The mean count.", "M", check=require_rate)] = 5.0
    grid: Annotated[int, _map("Values of kon, and of koff.", "N", check=between(2, 201))] = 41
    rate_min: Annotated[float, _map("The smallest of them.", "RATE", check=require_rate)] = 0.05
    rate_max: Annotated[float, _map("The largest.", "RATE", check=require_rate)] = 50.0

    def check(self) -> None:
        super().check()
        if self.rate_min >= self.rate_max:
            raise UsageError(
                f"{option('rate_min')} is {self.rate_min:g}; give less than {option('rate_max')}, "
                f"which is {self.rate_max:g}."
            )
