"""`burstfit compare`."""

from typing import Any, Literal

import burstfit
from burstfit.cli import options as shared
from burstfit.cli.options import MODEL_PANEL, option
from burstfit.cli.output import Output

ESSENTIAL = ("gene", "group", "model", "status", "probability", "log_evidence", "elpd_diff", "dse", "high_k")

_MODELS = "From poisson, nb, telegraph and nb-mixture; add :unsized to one to leave out the size factor."
_SAMPLERS = "auto is the quickest that suits the models. NUTS gives no evidence."
_OWN = (
    *option("models", str, "A,B,…", _MODELS, MODEL_PANEL, "poisson,nb,telegraph"),
    *option("sampler", Literal["auto", "importance", "tempering"], None, _SAMPLERS, MODEL_PANEL, "auto"),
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
    shared.SAVING,
    shared.SHARD,
    shared.SCHEDULER,
    shared.SEED,
)
def compare(table: shared.TableArgument, **options: Any) -> Output:
    """Say which model describes each gene: the odds between them, and how well each predicts."""
    from burstfit.report.compare import explain

    result = burstfit.compare(table, **options)
    return Output.of(result, ESSENTIAL, lambda: explain(result))
