"""`burstfit fit`."""

from pathlib import Path
from typing import Any, Literal

import burstfit
from burstfit.cli import options as shared
from burstfit.cli.options import option
from burstfit.cli.output import Output

ESSENTIAL = (
    "gene",
    "group",
    "status",
    "burst_frequency",
    "burst_size",
    "mean",
    "mean_1",
    "mean_2",
    "fraction_1",
    "misleading_medians",
    "identified",
    "koff",
    "fit_p",
    "cells",
)

_MODELS = Literal["telegraph", "nb", "poisson", "nb-mixture"]
_SAMPLERS = Literal["auto", "importance", "nuts", "tempering"]
_MODEL, _SEEN = shared.MODEL_PANEL, "Transcription sites and time courses"
_OWN = (
    *option("model", _MODELS, None, "nb has instant bursts; nb-mixture, two kinds of cell.", _MODEL, "telegraph"),
    *option("sampler", _SAMPLERS, None, "auto is the quickest that suits the model.", _MODEL, "auto"),
    *option("sensitivity", bool, None, "Add estimates under a short-burst and a long-burst prior.", _MODEL, False),
    *option("prior_from", Path, "RUN", "Use the population that `burstfit hier` learned as the prior.", _MODEL),
)
_OBSERVED = (
    *option("site", str, "COL", "The number of active transcription sites in each cell.", _SEEN),
    *option("time", str, "COL|VALUE", "Time since induction or labelling began.", _SEEN),
    *option("time_unit", Literal["lifetimes", "min", "h"], None, "The unit of --time.", _SEEN),
    *option("start", Literal["off", "on", "stationary"], None, "The promoter at time 0, with no mRNA yet.", _SEEN),
)


@shared.command(
    shared.READING,
    shared.HALF_LIFE,
    _OWN,
    shared.COPIES,
    shared.PRIOR,
    shared.FLAT_PRIOR,
    shared.DRAWS,
    shared.BACKEND,
    _OBSERVED,
    shared.SAVING,
    shared.SHARD,
    shared.SCHEDULER,
    shared.SEED,
    shared.CI,
)
def fit(table: shared.TableArgument, **options: Any) -> Output:
    """Estimate each gene's burst frequency, size and duration, with intervals."""
    from burstfit.report.fit import explain

    result = burstfit.fit(table, **options)
    return Output.of(result, ESSENTIAL, lambda: explain(result))
