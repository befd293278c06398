"""The options of `fit`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from burstfit.errors import UsageError
from burstfit.messages import option
from burstfit.models.stimulus import require_basal
from burstfit.settings import Option, Role
from burstfit.settings import sampling as shared
from burstfit.settings.course import ObservedActsOn, ObservedShape, ObservedStart
from burstfit.settings.noise import NoiseSettings
from burstfit.settings.reading import ReadSettings
from burstfit.settings.running import SavedRun, ShardSettings


@dataclass(frozen=True, kw_only=True)
class FitSettings(ReadSettings, NoiseSettings, ShardSettings):
    """Estimate each gene's burst frequency, size and duration, with intervals.

    Returns:
        A `Result`. Its `table` has a row for each gene and group, and its `posterior` has the draws for ArviZ.

    Raises:
        InputError: The table cannot be read as asked.
        UsageError: An option's value, or a combination of options, does not exist.

    Example:
        result = burstfit.fit("examples/counts.csv", gene="Bursty", prior={"koff": (10, 1)})
        result.table[["gene", "burst_frequency", "burst_size", "identified"]]
    """

    model: shared.ModelOrDefault = None
    sampler: Annotated[
        str,
        Option("auto is the quickest that suits the model.", choices=("auto", "importance", "nuts", "tempering")),
    ] = "auto"
    copies: shared.CopiesOrColumn = None  # type: ignore[assignment]
    compensation: shared.Compensation = False
    capture: shared.Capture = None
    prior: shared.Priors = None
    prior_from: Annotated[
        SavedRun | None,
        Option("Use the population that hier learned as the prior.", "RUN", role=Role.INPUT, parsed_as=Path),
    ] = None
    flat_prior: shared.FlatPrior = False
    r_max: shared.RMax = None
    sensitivity: Annotated[bool, Option("Add estimates under a short-burst and a long-burst prior.")] = False
    draws: shared.Draws = shared.DEFAULT_DRAWS
    backend: shared.Backend = "numba"
    start: ObservedStart = None
    stimulus: ObservedShape = None
    acts_on: ObservedActsOn = None
    min_cells: shared.MinCells = shared.DEFAULT_MIN_CELLS
    seed: shared.Seed = shared.DEFAULT_SEED
    ci: shared.Ci = shared.DEFAULT_CI

    most_used = ("gene", "by", "where", "size_factor", "copies", "half_life", "out")

    def check(self) -> None:
        super().check()
        require_basal(self.start, self.stimulus, self.acts_on)
        self.require_apart_from(self.prior_from)
        for keyword in ("prior_from", "flat_prior"):
            if self.compensation and getattr(self, keyword):
                raise UsageError(
                    f"{option(keyword)} has no prior for the fold that {option('compensation', True)} adds; keep one."
                )
