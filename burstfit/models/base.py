"""What every model provides."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from burstfit.arrays import Floats
from burstfit.data.cells import MAX_FITTED_COUNT, Cells
from burstfit.kinetics.grid import Grid
from burstfit.models.priors import LogNormal, Prior

MAX_COPIES = 16
BACKENDS = ("numba", "jax")


@dataclass(frozen=True)
class Model[P: Prior](ABC):
    """Named parameters, a prior and a batched log-likelihood. It holds no data.

    Draws are arrays (parameters, draws), in two coordinate systems: `x`, the parameters' logarithms (of a share, its
    log odds), in which the prior is stated; and `z`, in which posteriors are nearly Gaussian and samplers move.
    """

    prior: P
    copies: int = 1
    backend: str = "numba"

    name: ClassVar[str]
    parameters: ClassVar[tuple[str, ...]]
    """The rows of `x`."""
    estimates: ClassVar[tuple[str, ...]]
    """The rows of `log_estimates`: what a fit reports."""
    multimodal: ClassVar[bool] = False
    """Whether posteriors often have several modes."""

    @classmethod
    def default_prior(cls) -> LogNormal:
        """Over the names that `--prior` takes."""
        return LogNormal.default(*cls.parameters)

    @classmethod
    def with_prior(cls, prior: Any, copies: int = 1, backend: str = "numba") -> Self:
        """From a prior over the names of the default one."""
        return cls(prior, copies, backend)

    def x_from(self, estimates: Mapping[str, ArrayLike]) -> Floats:
        """`x` from saved draws of the `parameters`, by name and of any one shape."""
        return np.log([np.ravel(estimates[name]) for name in self.parameters], dtype=np.float64)

    @property
    def max_count(self) -> int:
        """A gene with a larger count is `too_large`."""
        return MAX_FITTED_COUNT

    @property
    def relative_cost(self) -> float:
        """Roughly, the time of a fit beside that of the default one."""
        return 1.0

    def describe(self) -> dict[str, Any]:
        """For `run.json`."""
        return {"model": self.name, "prior": self.prior.describe(), "copies": self.copies, "backend": self.backend}

    @abstractmethod
    def log_pmf(self, x: Floats, grid: Grid) -> Floats:
        """The grid's weighted sums of log probabilities, (rows, draws)."""

    @abstractmethod
    def log_estimates(self, x: Floats) -> Floats:
        """(estimates, draws). `mean` is that of the observed count at size factor 1; rates are per copy."""

    @abstractmethod
    def constrain(self, z: Floats) -> tuple[Floats, Floats | float]:
        """`x`, and log |dx/dz|."""

    @abstractmethod
    def guess(self, cells: Cells) -> tuple[Floats, Floats]:
        """A rough mean and covariance of the posterior in `z`, for a sampler to start from; or a stack of each."""
