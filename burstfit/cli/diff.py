"""`burstfit diff`."""

from burstfit.cli.output import Output
from burstfit.commands.diff.settings import DiffSettings


def diff(settings: DiffSettings) -> Output:
    from burstfit.commands.diff.run import run_diff
    from burstfit.report.diff import ESSENTIAL, explain

    result = run_diff(settings)
    return Output.of(result, ESSENTIAL, lambda: explain(result))
