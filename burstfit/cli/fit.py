"""`burstfit fit`."""

from burstfit.cli.head_start import give_workers_a_head_start
from burstfit.cli.output import Output
from burstfit.commands.fit.settings import FitSettings


def fit(settings: FitSettings) -> Output:
    give_workers_a_head_start(settings, "burstfit.commands.fit.compiled")
    from burstfit.commands.fit.run import run_fit
    from burstfit.readable.fit import essential_columns, explain

    result = run_fit(settings)
    return Output.of(result, lambda: essential_columns(result), lambda: explain(result))
