"""The options of `design`."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

from burstfit.settings import Option, Panel, Role, between
from burstfit.settings import sampling as shared
from burstfit.settings.rates import Numbers, RateSettings, SizeCv
from burstfit.settings.reading import Names
from burstfit.settings.running import ClusterSettings, SavedRun

_from_a_fit = partial(Option, panel=Panel.RATES, role=Role.INPUT)
_listed = partial(Option, panel=Panel.CELLS, parsed_as=list[str])


@dataclass(frozen=True, kw_only=True)
class DesignSettings(RateSettings, ClusterSettings):
    """Say which experiment would measure the rates, and with how many cells.

    Each design is simulated and fitted many times.

    Returns:
        A `Result`, whose `table` has a row for each design, number of cells and parameter.

    Example:
        burstfit.design(kon=1.5, koff=3, burst_size=5, designs=["snapshot", "site"], cells=160, replicates=20).table
    """

    from_run: Annotated[SavedRun | None, _from_a_fit("Take the rates from a saved fit.", "RUN", parsed_as=Path)] = None
    gene: Annotated[str | None, _from_a_fit("The gene of `from_run`.", "NAME")] = None
    group: Annotated[str | None, _from_a_fit("Its group, if the fit had several.", "NAME")] = None
    designs: Annotated[
        Names | None,
        _listed("Of snapshot, site, time-course and labelling. Default: all.", "A,B,…"),
    ] = None
    cells: Annotated[
        Numbers | None,
        _listed("Cells in an experiment; repeatable. Default: 100, 300 and 1000.", "N"),
    ] = None
    target: Annotated[
        Mapping[str, float] | Names | None,
        _listed("Find the fewest cells for this fold width; repeatable.", "NAME=FOLD"),
    ] = None
    replicates: Annotated[
        int,
        Option("Simulated experiments behind each row.", "N", Panel.CELLS, check=between(1, 10_000)),
    ] = 200
    size_cv: SizeCv = 0.0
    times: Annotated[
        Numbers | None,
        _listed("The cells are split among these. Default: 1/8,1/4,1/2,1.", "T,T,…", panel=Panel.TIME),
    ] = None
    prior: shared.Priors = None
    draws: shared.Draws = shared.DEFAULT_DRAWS
    backend: shared.Backend = "numba"
    seed: shared.Seed = shared.DEFAULT_SEED
    ci: shared.Ci = shared.DEFAULT_CI

    def check(self) -> None:
        super().check()
        self.require_apart_from(self.from_run)
