"""The options of `compare`."""

from dataclasses import dataclass
from typing import Annotated

from burstfit.errors import UsageError
from burstfit.messages import option
from burstfit.models import MODELS, SCHEME_ENDING
from burstfit.models.stimulus import BASAL, EFFECTS, SHAPES, Stimulus, listed_texts, require_basal
from burstfit.settings import Option, Panel
from burstfit.settings import sampling as shared
from burstfit.settings.course import ObservedStart
from burstfit.settings.noise import NoiseSettings
from burstfit.settings.reading import HalfLife, Names, Site, SiteThreshold, Time, TimeUnit, require_time_with_unit
from burstfit.settings.running import ShardSettings

UNSIZED = ":unsized"
"""The ending of a model's label that leaves out the size factor."""
_DEFAULT_MODELS = "poisson,nb,telegraph"
_DEFAULT_WITH_SITES = "telegraph,leaky,lingering,three-state"
_DEFAULT_WITH_TIMES = "telegraph,leaky,refractory"
_DEFAULT_WITH_STIMULUS = "telegraph"


def _refuse_nuts(subject: str, sampler: str) -> None:
    if sampler == "nuts":
        raise UsageError(f"{subject} is nuts, which gives no evidence; choose auto, importance or tempering.")


@dataclass(frozen=True, kw_only=True)
class CompareSettings(NoiseSettings, ShardSettings):
    """Say which model describes each gene: the odds between them, and how well each predicts.

    Returns:
        A `Result`, whose `table` has a row for each gene, group and model.

    Example:
        result = burstfit.compare("examples/counts.csv", models=["poisson", "nb"])
        result.table[["gene", "model", "probability", "elpd_diff"]]
    """

    models: Annotated[
        Names | None,
        Option(
            f"From {', '.join(MODELS)} and TOML files; add {UNSIZED} to one to leave out the size factor. "
            f"Default: {_DEFAULT_MODELS}; with `site`, {_DEFAULT_WITH_SITES}; with `time`, "
            f"{_DEFAULT_WITH_TIMES}; with a stimulus, {_DEFAULT_WITH_STIMULUS}.",
            "A,B,…",
            parsed_as=str,
        ),
    ] = None
    sampler: Annotated[
        str,
        Option(
            "auto is the quickest that suits the models. NUTS gives no evidence.",
            choices=("auto", "importance", "tempering"),
            check=_refuse_nuts,
        ),
    ] = "auto"
    copies: shared.CopiesOrColumn = None
    compensation: shared.Compensation = False
    capture: shared.NoCapture = None
    prior: shared.Priors = None
    flat_prior: shared.FlatPrior = False
    r_max: shared.RMax = None
    draws: shared.Draws = shared.DEFAULT_DRAWS
    backend: shared.Backend = "numba"
    min_cells: shared.MinCells = shared.DEFAULT_MIN_CELLS
    half_life: HalfLife = None
    site: Site = None
    site_threshold: SiteThreshold = None
    time: Time = None
    time_unit: TimeUnit = None
    start: ObservedStart = None
    stimulus: Annotated[
        Names | None,
        Option(
            "With `start` basal: the shapes to weigh. Default: step,pulse.",
            "A,B",
            Panel.OBSERVATIONS,
            suggestions=SHAPES,
            parsed_as=list[str],
        ),
    ] = None
    acts_on: Annotated[
        Names | None,
        Option(
            "The rates to weigh as the one that the stimulus acts on; kon+ksyn is both. Default: kon,koff,ksyn.",
            "A,B,…",
            Panel.OBSERVATIONS,
            suggestions=EFFECTS,
            parsed_as=list[str],
        ),
    ] = None
    seed: shared.Seed = shared.DEFAULT_SEED

    def labels(self, has_sites: bool = False) -> list[str]:
        """The models as the table names them, such as `nb` and `nb:unsized`."""
        default = _DEFAULT_WITH_SITES if has_sites else _DEFAULT_MODELS
        if self.start is not None:
            default = _DEFAULT_WITH_STIMULUS if self.start == BASAL else _DEFAULT_WITH_TIMES
        models = default if self.models is None else self.models
        text = models if isinstance(models, str) else ",".join(models)
        return [label.strip() for label in text.split(",")]

    def stimuli(self) -> list[Stimulus]:
        """Those that each model is tried with after a `basal` start: every shape, on every choice of rates."""
        targets = listed_texts(self.acts_on) or EFFECTS
        shapes = listed_texts(self.stimulus) or SHAPES
        return list(dict.fromkeys(Stimulus.of(shape, target) for target in targets for shape in shapes))

    def check(self) -> None:
        super().check()
        require_time_with_unit(self.time, self.time_unit)
        require_basal(self.start, self.stimulus, self.acts_on)
        self.stimuli()  # which refuses any that does not exist
        if self.compensation and self.flat_prior:
            raise UsageError(
                f"{option('flat_prior')} has no prior for the fold that {option('compensation', True)} adds; keep one."
            )
        for label in self.labels():
            name = label.removesuffix(UNSIZED)
            if name not in MODELS and not name.lower().endswith(SCHEME_ENDING):
                raise UsageError(
                    f"{option('models')} names {label!r}; choose from {', '.join(MODELS)}, or give a TOML file. "
                    f"Add {UNSIZED} to one, as in nb{UNSIZED}, to leave out the size factor."
                )
            if self.labels().count(label) > 1:
                raise UsageError(f"{option('models')} names {label} twice; keep one.")
