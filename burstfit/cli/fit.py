"""`burstfit fit`."""

from burstfit.cli.output import Output
from burstfit.commands.fit.settings import FitSettings


def fit(settings: FitSettings) -> Output:
    from burstfit.commands.fit.run import run_fit
    from burstfit.report.fit import ESSENTIAL, explain

    result = run_fit(settings)
    return Output.of(result, ESSENTIAL, lambda: explain(result))
