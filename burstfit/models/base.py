"""What every model provides. Commands, figures and sentences know models only through this."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from burstfit.arrays import Floats, Ints, Mask
from burstfit.data.cells import MAX_FITTED_COUNT, Cells
from burstfit.errors import UsageError
from burstfit.kinetics.grid import STEADY, Distribution, Grid
from burstfit.kinetics.promoter import Promoter
from burstfit.messages import option
from burstfit.models.nulls import BestFit, Null
from burstfit.models.priors import LogNormal, Prior
from burstfit.models.quantities import BURST_FREQUENCY, BURST_SIZE, MEAN, Parameter, Quantity
from burstfit.models.stimulus import Stimulus

type RateValues = Mapping[str, float]
"""One gene's value of each parameter, by name. Beside a burst size and koff there is always their product, ksyn."""
type CopySampler = Callable[[Promoter, Floats, Floats, str, np.random.Generator], tuple[Ints, Ints]]
"""Draws one copy's count and state in each cell, as `Promoter.sample` does."""


class CompiledModel(Protocol):
    """A steady-state model as kernels take it: a `NamedTuple` that is a `shared_class`. Draws fill their lanes."""

    @property
    def copies(self) -> int: ...

    def constrain(self, z: Floats) -> tuple[Floats, Floats]:
        """`x` at these draws of `z`, and the log prior density of `z`, Jacobian included."""

    def log_pmf(self, x: Floats, grid: Grid) -> Floats:
        """As `Model.log_pmf`."""

    def log_reported(self, x: Floats) -> Floats:
        """As `Model.log_reported`."""


@dataclass(frozen=True)
class Model[P: Prior](ABC):
    """A distribution of counts, with named parameters and a prior on them. It holds no data.

    Draws of the parameters are arrays (parameters, draws), in one of two coordinate systems:

    - `x` has each parameter under its own transform, which is the logarithm for a rate. Priors are stated in `x`.
    - `z` is the model's choice of coordinates in which posteriors are nearly Gaussian. Samplers move in `z`.
    """

    prior: P
    copies: int = 1
    """The number of independent gene copies behind each count."""
    backend: str = "numba"
    start: str | None = None
    """In a time course, `basal`, or the promoter's state at time 0, when there is no mRNA. None at steady state."""
    distinct_times: int = field(default=1, compare=False)
    """How many times a time course has. It bears only on `relative_cost`."""

    name: ClassVar[str]
    """As `--model` has it."""
    parameters: ClassVar[tuple[Parameter, ...]]
    """The rows of `x`."""
    estimates: ClassVar[tuple[Quantity, ...]]
    """What a fit reports: the rows of `log_estimates`. The parameters are among them."""
    derived: ClassVar[tuple[Quantity, ...]] = ()
    """What a fit reports besides, but saves no draws of: the rows of `log_derived`."""
    has_promoter: ClassVar[bool] = False
    """Whether it follows a promoter's state, as transcription sites and time courses need."""
    most_times: ClassVar[float] = math.inf
    """How many distinct times a time course may have."""
    stimulus: ClassVar[Stimulus | None] = None
    """That of a time course with a `basal` start."""
    has_flat_prior: ClassVar[bool] = False
    """Whether `with_prior` takes a `Flat`."""
    multimodal: ClassVar[bool] = False
    """Whether posteriors often have several modes, which are then searched for before sampling."""
    guess_allows_outliers: ClassVar[bool] = False
    """Whether `guess` sets outlying cells aside by itself."""
    headline: ClassVar[tuple[Quantity, ...]] = (BURST_FREQUENCY, BURST_SIZE, MEAN)
    """The estimates that a narrow terminal keeps first. Any that the model lacks are passed over."""
    interpretation: ClassVar[str] = ""
    """A sentence for estimates that only make sense together. `{name}` stands for one of them, with its interval."""

    @classmethod
    def default_prior(cls, copies: int = 1) -> LogNormal:
        """The default prior, over the names that `--prior` takes. Only that of a total depends on `copies`."""
        return LogNormal.default(*cls.parameters)

    @classmethod
    def with_prior(cls, prior: Any, copies: int = 1, backend: str = "numba") -> Self:
        """The steady-state model under a prior over the same names as `default_prior`."""
        return cls(prior, copies, backend)

    @cached_property
    def under_default_prior(self) -> Self:
        """The same model with no change to its prior."""
        return replace(self, prior=self.with_prior(self.default_prior(self.copies)).prior)

    def require_promoter(self, wanted: str) -> None:
        """Refuse what the user `wanted`, such as sites or times, if the model has no promoter for it."""
        if not self.has_promoter:
            raise UsageError(
                f"{wanted} needs a promoter that switches, which {self.name} lacks. Use {option('model', 'telegraph')}."
            )

    def starting(self, start: str, distinct_times: int = 1) -> Self:
        """The model of a time course that begins with no mRNA, and the promoter `off`, `on` or `stationary`.

        It must be one that `has_promoter`. Its estimate `mean` stays that of the steady state to come.
        """
        return replace(self, start=start, distinct_times=distinct_times)

    @cached_property
    def parameter_names(self) -> tuple[str, ...]:
        return tuple(parameter.name for parameter in self.parameters)

    @cached_property
    def kinetic_parameters(self) -> tuple[Parameter, ...]:
        """Those that describe bursting, and that `identified` may therefore list."""
        return tuple(parameter for parameter in self.parameters if parameter.is_kinetic)

    @cached_property
    def estimate_names(self) -> tuple[str, ...]:
        return tuple(quantity.name for quantity in self.estimates)

    @cached_property
    def reported_names(self) -> tuple[str, ...]:
        """Those of the rows of `log_reported`."""
        return tuple(quantity.name for quantity in (*self.estimates, *self.derived))

    def x_from(self, values: Mapping[str, ArrayLike]) -> Floats:
        """`x`, (parameters, draws), from each parameter's values by name. Arrays of any one shape are flattened."""
        with np.errstate(divide="ignore"):  # a delay may be 0
            return np.array(
                [own.transform.forward(np.ravel(values[own.name]).astype(float)) for own in self.parameters]
            )

    @property
    def max_count(self) -> int:
        """The largest count that the distribution is solved for. A gene with a larger one is `too_large`."""
        return MAX_FITTED_COUNT

    @property
    def relative_cost(self) -> float:
        """Roughly, the time that a fit takes beside one of the default model. It decides how many workers start."""
        return 1.0

    def describe(self) -> dict[str, Any]:
        """The model as plain data for `run.json`, from which `models.model_from` makes it again."""
        described = {"model": self.name, "prior": self.prior.describe(), "copies": self.copies, "backend": self.backend}
        return described | ({"start": self.start} if self.start else {})

    @abstractmethod
    def log_pmf(self, x: Floats, grid: Grid) -> Floats:
        """The weighted sums of log probabilities that `grid` asks for, (the grid's rows, draws)."""

    def cut_short(self, reach: int) -> Distribution | None:
        """`log_pmf`, but with no molecule made past the count `reach`; or None where that would save no time."""
        return None

    def for_copies(self, copies: int, x: Floats) -> "tuple[Model, Floats]":
        """The model of those cells that have this many gene copies, and the draws `x` as that model takes them."""
        return (self if copies == self.copies else replace(self, copies=copies)), x

    def solver(self, copies: int, reach: int | None = None) -> Distribution:
        """`log_pmf` in cells with this many gene copies. If a `reach` is given, it may be `cut_short` there."""

        def log_pmf(x: Floats, grid: Grid) -> Floats:
            model, own_x = self.for_copies(copies, x)
            shortened = None if reach is None else model.cut_short(reach)
            return (shortened or model.log_pmf)(own_x, grid)

        return log_pmf

    def max_count_in(self, cells: Cells) -> int:
        """`max_count` for those of the cells that have the most gene copies."""
        model, _ = self.for_copies(cells.most_copies(self.copies), np.zeros((len(self.parameters), 1)))
        return model.max_count

    @abstractmethod
    def log_estimates(self, x: Floats) -> Floats:
        """The natural logarithm of each of `estimates`, (estimates, draws). Rates are per copy."""

    def log_derived(self, x: Floats) -> Floats:
        """The natural logarithm of each of `derived`, (derived, draws), for one copy at steady state."""
        return np.empty((0, x.shape[1]))

    def log_reported(self, x: Floats) -> Floats:
        """The rows of `log_estimates`, and then those of `log_derived`."""
        return np.concatenate([self.log_estimates(x), self.log_derived(x)])

    @property
    def compiled(self) -> CompiledModel | None:
        """The same model for kernels, with which a large table is fitted faster. A model need not have one."""
        return None

    @abstractmethod
    def constrain(self, z: Floats) -> tuple[Floats, Floats | float]:
        """`x` at these draws of `z`, and the log Jacobian log |det dx/dz| of each draw."""

    @abstractmethod
    def guess(self, cells: Cells) -> tuple[Floats, Floats]:
        """A rough mean (d,) and covariance (d, d) of the posterior in `z`, for a sampler to start from.

        Several guesses may be stacked, as (n, d) and (n, d, d).
        """

    @abstractmethod
    def nulls(self, fit: BestFit) -> list[Null]:
        """The limits that the counts must rule out before `identified` lists a parameter."""

    @property
    def nested(self) -> "Model | None":
        """A simpler model, if there is one whose evidence this one must beat before `identified` lists anything."""
        return None

    # At given rates, for `pmf`, `simulate` and `design`. A model that `has_promoter` defines `promoter`, and the rest
    # follows. Any other defines `simulate`, `count_bound`, `matched_nb` and `mean_count`.

    def promoter(self, rates: RateValues) -> Promoter:
        """One gene copy's states, switching and synthesis."""
        raise NotImplementedError(f"{self.name} defines no promoter")

    def rate_arrays(self, x: Floats) -> tuple[Floats, Floats]:
        """The `promoter`'s switching rates (to, from, draws) and synthesis rates (states, draws), at the draws `x`."""
        raise NotImplementedError(f"{self.name} defines no promoter")

    @cached_property
    def shows_site(self) -> Mask:
        """For each of the `promoter`'s states, whether it shows a transcription site."""
        return self.promoter(dict.fromkeys(self.estimate_names, 1.0)).shows_site

    @property
    def first_state(self) -> str:
        """The promoter at time 0. The steady state is reached from any start, so `stationary` stands for it."""
        return self.start or "stationary"

    def simulate(
        self, rates: RateValues, sizes: Floats, times: Floats, rng: np.random.Generator
    ) -> tuple[Ints, Ints | None]:
        """Draw each cell's count from the distribution of `log_pmf`, and with a promoter its number of active sites.

        Args:
            rates: Those of one copy.
            sizes: Each cell's size factor, (cells,).
            times: Each cell's time since the `start` in lifetimes, (cells,). With no start, all are `STEADY`.
            rng: The source of randomness.
        """
        return self.simulate_copies(lambda promoter, *rest: promoter.sample(*rest), rates, sizes, times, rng)

    def simulate_copies(
        self, sample: CopySampler, rates: RateValues, sizes: Floats, times: Floats, rng: np.random.Generator
    ) -> tuple[Ints, Ints | None]:
        """As `simulate`, where `sample` draws each independent copy of the promoter."""
        promoter = self.promoter(rates)
        counts = np.zeros(len(sizes), np.int64)
        sites = np.zeros(len(sizes), np.int64)
        for _ in range(self.copies):
            own_counts, states = sample(promoter, sizes, times, self.first_state, rng)
            counts += own_counts
            sites += promoter.shows_site[states]
        return counts, sites

    def count_bound(self, rates: RateValues, tail: float, time: float = STEADY) -> int:
        """A count that a cell of size factor 1 exceeds with a probability under `tail`."""
        return self.promoter(rates).count_bound(tail, self.copies, time, self.first_state)

    def matched_nb(self, rates: RateValues, time: float = STEADY) -> tuple[float, float]:
        """The shape and burst size, per copy, of instant bursts that give the count's mean and variance."""
        return self.promoter(rates).matched_nb(time, self.first_state)

    def mean_count(self, rates: RateValues) -> float:
        """The mean of all copies together, at steady state and size factor 1."""
        return self.copies * self.promoter(rates).mean

    def as_fitted(self, rates: RateValues) -> RateValues:
        """The rates as a fit names them. They differ only where several sets of rates are one and the same gene."""
        return rates
