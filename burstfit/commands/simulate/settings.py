"""The options of `simulate`."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

from burstfit.errors import UsageError, require_positive
from burstfit.messages import option
from burstfit.models.stimulus import BASAL, require_basal
from burstfit.settings import FilePath, Option, Panel, Role, between
from burstfit.settings import sampling as shared
from burstfit.settings.course import ActsOn, Shape, Start
from burstfit.settings.noise import MOST_FACTORS
from burstfit.settings.rates import DEFAULT_MODEL, Numbers, RateSettings, SizeCv
from burstfit.settings.sampling import check_capture

DEFAULT_CELLS = 1000
MOST_ROWS = 20_000_000
DEFAULT_EXTRINSIC_SD = 0.5
DEFAULT_OUTLIER_FOLD = 3.0

_noise = partial(Option, panel=Panel.NOISE)


@dataclass(frozen=True, kw_only=True)
class SimulateSettings(RateSettings):
    """Simulate counts from known rates, as a table that fit reads.

    Returns:
        A DataFrame with a row for each gene and cell: `cell gene count size_factor`, and as asked `site` and `time`.
        With `trajectory`, one cell's history instead: `time count site`. Times are in the unit that they were given in.

    Example:
        counts = burstfit.simulate(kon=0.5, koff=10, burst_size=10.5, cells=500)
        burstfit.fit(counts).table
    """

    model: shared.ModelName = DEFAULT_MODEL
    genes: Annotated[
        int | None,
        Option(
            "So many genes; rates that are not given come from the prior.", "N", Panel.RATES, check=between(1, 200_000)
        ),
    ] = None
    truth: Annotated[
        FilePath | None,
        Option(
            "Save each gene's rates, in detected molecules: TSV, or CSV if so named.",
            "FILE",
            Panel.RATES,
            Role.RUN,
            parsed_as=Path,
        ),
    ] = None
    cells: Annotated[
        int,
        Option("Cells in all, split evenly among any `times`.", "N", Panel.CELLS, check=between(1, 5_000_000)),
    ] = DEFAULT_CELLS
    size_cv: SizeCv = 0.0
    capture: Annotated[
        float,
        Option("The share of molecules that is detected.", "P", Panel.CELLS, check=check_capture),
    ] = 1.0
    sites: Annotated[bool, Option("Add the column site: the copies that are ON.", panel=Panel.CELLS)] = False
    method: Annotated[
        str,
        Option("ssa is Gillespie's: the same law, slowly.", panel=Panel.CELLS, choices=("exact", "ssa")),
    ] = "exact"
    extrinsic: Annotated[int, _noise("So many factors that genes share.", "N", check=between(0, MOST_FACTORS))] = 0
    extrinsic_sd: Annotated[
        float | None,
        _noise(
            f"The sd that those factors give a typical gene's log rate of synthesis. Default: {DEFAULT_EXTRINSIC_SD}.",
            "SD",
            check=between(0.001, 3),
        ),
    ] = None
    outliers: Annotated[
        float,
        _noise("The chance that a gene's count in a cell is a stray one.", "SHARE", check=between(0, 0.5)),
    ] = 0.0
    outlier_fold: Annotated[
        float | None,
        _noise(
            f"A stray count is this many times the gene's largest. Default: {DEFAULT_OUTLIER_FOLD:g}.",
            "FOLD",
            check=between(1, 1000),
        ),
    ] = None
    overcounting: Annotated[
        float,
        _noise("What counting molecules more than once adds to the Fano factor.", "FANO", check=between(0, 100)),
    ] = 0.0
    spike_ins: Annotated[
        int,
        _noise("Add so many spike-ins, from which fit can learn the overcounting.", "N", check=between(0, 1000)),
    ] = 0
    times: Annotated[
        Numbers | None,
        Option("Times since `start`. Default: the steady state.", "T,T,…", Panel.TIME, parsed_as=list[str]),
    ] = None
    start: Start = None
    stimulus: Shape = None
    acts_on: ActsOn = None
    trajectory: Annotated[
        float | None,
        Option("Give one cell's every event up to this time instead.", "T", Panel.TIME, check=require_positive),
    ] = None
    seed: shared.Seed = shared.DEFAULT_SEED

    def check(self) -> None:
        super().check()
        require_basal(self.start, self.stimulus, self.acts_on)
        if self.start == BASAL and (self.method == "ssa" or self.trajectory is not None):
            raise UsageError(
                f"{option('method', 'ssa')} and {option('trajectory')} follow each event at rates that never change. "
                f"With a stimulus, give {option('times')} and leave them out."
            )
        if self.trajectory is not None and (self.genes is not None or self.times is not None or self.size_cv):
            raise UsageError(
                f"{option('trajectory')} follows one gene in one cell; "
                f"leave out {option('genes')}, {option('times')} and {option('size_cv')}."
            )
        for keyword in ("extrinsic", "outliers", "overcounting", "spike_ins"):
            if self.trajectory is not None and getattr(self, keyword):
                raise UsageError(f"{option('trajectory')} follows one cell's molecules; leave out {option(keyword)}.")
        for keyword, needed in (("extrinsic_sd", "extrinsic"), ("outlier_fold", "outliers")):
            if getattr(self, keyword) is not None and not getattr(self, needed):
                raise UsageError(f"{option(keyword)} needs {option(needed)}, above 0.")
        rows = ((self.genes or 1) + self.spike_ins) * self.cells
        if rows > MOST_ROWS:
            raise UsageError(f"{option('genes')} times {option('cells')} is {rows:,} rows; the limit is {MOST_ROWS:,}.")
