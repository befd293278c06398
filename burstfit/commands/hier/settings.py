"""The options of `hier`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, ClassVar

from burstfit.models import require_model
from burstfit.settings import Option, Role
from burstfit.settings import sampling as shared
from burstfit.settings.noise import NoiseSettings
from burstfit.settings.reading import Annotations, HalfLife, Names
from burstfit.settings.running import RunSettings


@dataclass(frozen=True, kw_only=True)
class HierSettings(NoiseSettings, RunSettings):
    """Learn how burst frequency and size vary across genes, and estimate each gene in that light.

    All genes are updated together, on one machine, so there are no shards and no scheduler.

    Returns:
        A `Result`, whose `table` has a row for each gene. The population's is `tables["population.tsv"].frame()`.

    Example:
        result = burstfit.hier("examples/population.csv", model="nb")
        result.tables["population.tsv"].frame()
    """

    model: Annotated[
        str | None,
        Option(
            "telegraph, or nb for instant bursts. Default: telegraph, but nb for thousands of mostly faint genes.",
            "NAME",
            check=require_model,
            suggestions=("telegraph", "nb"),
        ),
    ] = None
    gene_info: Annotated[
        Annotations | None,
        Option(
            "A table with a row for each gene, which holds the covariates.", "FILE", role=Role.INPUT, parsed_as=Path
        ),
    ] = None
    covariate: Annotated[
        Names | None,
        Option(
            "Let frequency and size depend on this column of the gene table, or of an h5ad's var; repeatable.",
            "COL",
            role=Role.INPUT,
            parsed_as=list[str],
        ),
    ] = None
    baseline: Annotated[
        Names | None,
        Option(
            "The level that a covariate's others are held against; repeatable. Default: the first in sorted order.",
            "COL=LEVEL",
            role=Role.INPUT,
            parsed_as=list[str],
        ),
    ] = None
    sampler: Annotated[str, Option("auto is gibbs; nuts is for few genes.", choices=("auto", "gibbs", "nuts"))] = "auto"
    draws: Annotated[
        int,
        Option("The effective number of draws to reach for each population parameter.", "N", check=shared.check_draws),
    ] = 400
    copies: shared.Copies = None
    capture: shared.Capture = None
    backend: shared.Backend = "numba"
    min_cells: shared.MinCells = shared.DEFAULT_MIN_CELLS
    half_life: HalfLife = None
    seed: shared.Seed = shared.DEFAULT_SEED
    ci: shared.Ci = shared.DEFAULT_CI

    splitting_option: ClassVar[str] = "where"
