"""`burstfit fit`."""

from burstfit.cli.output import Output
from burstfit.commands.fit.settings import FitSettings


def fit(settings: FitSettings) -> Output:
    from burstfit.commands.fit.run import run_fit
    from burstfit.readable.fit import essential_columns, explain

    result = run_fit(settings)
    return Output.of(result, essential_columns(result), lambda: explain(result))
