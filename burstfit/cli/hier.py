"""`burstfit hier`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import burstfit
from burstfit.cli import options as shared
from burstfit.cli.fit import ESSENTIAL
from burstfit.cli.options import option
from burstfit.cli.output import Output

if TYPE_CHECKING:
    from burstfit.runs.result import Result

_MODEL = shared.MODEL_PANEL
_OWN = (
    *option("model", Literal["telegraph", "nb"], None, "nb has instant bursts.", _MODEL, "telegraph"),
    *option("gene_info", Path, "FILE", "A table with a row for each gene, which holds the covariates.", _MODEL),
    *option("covariate", list[str], "COL", "Let frequency and size depend on this column; repeatable.", _MODEL),
    *option("sampler", Literal["auto", "gibbs", "nuts"], None, "auto is gibbs; nuts is for few genes.", _MODEL, "auto"),
    *option("draws", int, "N", "The effective number of draws to reach for each population parameter.", _MODEL, 400),
)


@shared.command(
    shared.READING, shared.HALF_LIFE, _OWN, shared.COPIES, shared.BACKEND, shared.SAVING, shared.SEED, shared.CI
)
def hier(table: shared.TableArgument, **options: Any) -> Output:
    """Learn how burst frequency and size vary across genes, and estimate each gene in that light."""
    result = burstfit.hier(table, **options)
    return Output.of(result, ESSENTIAL, lambda: _population(result))


def _population(result: "Result") -> Iterator[str]:
    from burstfit.commands.hier.report import POPULATION
    from burstfit.report.terminal import short

    frame = result.tables[POPULATION].frame()
    for name in ("estimate", "lower", "upper"):
        frame[name] = frame[name].map(short)
    frame["r_hat"] = frame["r_hat"].map("{:.3f}".format)
    yield f"\nThe population, in natural logarithms, with {result.record['settings']['ci'] * 100:g}% intervals:"
    yield frame.set_index("parameter").loc[:, :"r_hat"].rename_axis(None).to_string()
