"""The options of `design`."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, NamedTuple

from burstfit.errors import UsageError
from burstfit.messages import option
from burstfit.models import MODELS, require_model
from burstfit.models.stimulus import BASAL, require_basal
from burstfit.settings import Option, Panel, Role, between
from burstfit.settings import sampling as shared
from burstfit.settings.course import ActsOn, Shape
from burstfit.settings.rates import NamedNumbers, Numbers, RateSettings, SizeCv
from burstfit.settings.reading import Names
from burstfit.settings.running import ClusterSettings, SavedRun


class Design(NamedTuple):
    """A kind of experiment."""

    in_words: str
    sites: bool = False
    """Whether active transcription sites are counted."""
    start: str | None = None
    """That of a time course; None at steady state."""

    @property
    def needs_promoter(self) -> bool:
        return self.sites or self.start is not None


DESIGNS = {
    "snapshot": Design("a snapshot"),
    "site": Design("transcription sites", sites=True),
    "time-course": Design("an induction time course", start="off"),
    "labelling": Design("metabolic labelling", start="stationary"),
    "stimulus": Design("counts after a stimulus", start=BASAL),
    "stimulus-site": Design("counts and sites after a stimulus", sites=True, start=BASAL),
}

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

    model: Annotated[
        str | None,
        Option(
            "As in fit. Default: that of `from_run`, or else telegraph.",
            "NAME|FILE",
            check=require_model,
            suggestions=MODELS,
        ),
    ] = None
    from_run: Annotated[SavedRun | None, _from_a_fit("Take the model and rates from a fit.", "RUN", parsed_as=Path)] = (
        None
    )
    gene: Annotated[str | None, _from_a_fit("The gene of `from_run`.", "NAME")] = None
    group: Annotated[str | None, _from_a_fit("Its group, if the fit had several.", "NAME")] = None
    designs: Annotated[
        Names | None,
        _listed(
            "Of snapshot, site, time-course and labelling; with `start` basal, of stimulus and stimulus-site. "
            "Default: all that suit the model.",
            "A,B,…",
        ),
    ] = None
    cells: Annotated[
        Numbers | None,
        _listed("Cells in an experiment; repeatable. Default: 100, 300 and 1000.", "N"),
    ] = None
    target: Annotated[
        NamedNumbers | None,
        _listed("Find the fewest cells for this fold width; repeatable.", "NAME=FOLD"),
    ] = None
    replicates: Annotated[
        int,
        Option("Simulated experiments behind each row.", "N", Panel.CELLS, check=between(1, 10_000)),
    ] = 200
    size_cv: SizeCv = 0.0
    times: Annotated[
        Numbers | None,
        _listed(
            "The cells are split among these. Default: 1/8,1/4,1/2,1; after a stimulus, eight from 0 to 5.",
            "T,T,…",
            panel=Panel.TIME,
        ),
    ] = None
    start: Annotated[
        str | None,
        Option("Plan for a stimulus. `designs` has the other starts.", panel=Panel.TIME, choices=(BASAL,)),
    ] = None
    stimulus: Shape = None
    acts_on: ActsOn = None
    best_times: Annotated[
        int | None,
        Option(
            "With `start` basal: sample only the N most informative times, of `times` if those are given.",
            "N",
            Panel.TIME,
            check=between(2, 20),
        ),
    ] = None
    prior: shared.Priors = None
    draws: shared.Draws = shared.DEFAULT_DRAWS
    backend: shared.Backend = "numba"
    seed: shared.Seed = shared.DEFAULT_SEED
    ci: shared.Ci = shared.DEFAULT_CI

    def check(self) -> None:
        super().check()
        self.require_apart_from(self.from_run)
        if self.from_run is None and (self.gene is not None or self.group is not None):
            raise UsageError(
                f"{option('gene')} and {option('group')} choose from a saved run; give that with {option('from_run')}."
            )
        require_basal(self.start, self.stimulus, self.acts_on)
        if self.best_times is not None and self.start is None:
            raise UsageError(f"{option('best_times')} chooses times after a stimulus. Add {option('start', BASAL)}.")
        if (
            self.times is None
            and self.best_times is None
            and (self.time_unit != "lifetimes" or self.half_life is not None)
        ):
            raise UsageError(
                f"{option('time_unit')} and {option('half_life')} describe {option('times')}; give those too."
            )
