"""The options of `compare`."""

from dataclasses import dataclass
from typing import Annotated

from burstfit.errors import UsageError
from burstfit.messages import option
from burstfit.models import MODELS, SCHEME_ENDING
from burstfit.settings import Option
from burstfit.settings import sampling as shared
from burstfit.settings.noise import NoiseSettings
from burstfit.settings.reading import HalfLife, Names
from burstfit.settings.running import ShardSettings

UNSIZED = ":unsized"
"""The ending of a model's label that leaves out the size factor."""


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
        Names,
        Option(
            f"From {', '.join(MODELS)} and TOML files; add {UNSIZED} to one to leave out the size factor.",
            "A,B,…",
            parsed_as=str,
        ),
    ] = "poisson,nb,telegraph"
    sampler: Annotated[
        str,
        Option(
            "auto is the quickest that suits the models. NUTS gives no evidence.",
            choices=("auto", "importance", "tempering"),
            check=_refuse_nuts,
        ),
    ] = "auto"
    copies: shared.Copies = None
    capture: shared.NoCapture = None
    prior: shared.Priors = None
    flat_prior: shared.FlatPrior = False
    r_max: shared.RMax = None
    draws: shared.Draws = shared.DEFAULT_DRAWS
    backend: shared.Backend = "numba"
    min_cells: shared.MinCells = shared.DEFAULT_MIN_CELLS
    half_life: HalfLife = None
    seed: shared.Seed = shared.DEFAULT_SEED

    @property
    def labels(self) -> list[str]:
        """The models as the table names them, such as `nb` and `nb:unsized`."""
        text = self.models if isinstance(self.models, str) else ",".join(self.models)
        return [label.strip() for label in text.split(",")]

    def check(self) -> None:
        super().check()
        for label in self.labels:
            name = label.removesuffix(UNSIZED)
            if name not in MODELS and not name.lower().endswith(SCHEME_ENDING):
                raise UsageError(
                    f"{option('models')} names {label!r}; choose from {', '.join(MODELS)}, or give a TOML file. "
                    f"Add {UNSIZED} to one, as in nb{UNSIZED}, to leave out the size factor."
                )
            if self.labels.count(label) > 1:
                raise UsageError(f"{option('models')} names {label} twice; keep one.")
