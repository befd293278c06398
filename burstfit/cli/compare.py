"""`burstfit compare`."""

from burstfit.cli.output import Output
from burstfit.commands.compare.settings import CompareSettings


def compare(settings: CompareSettings) -> Output:
    from burstfit.commands.compare.run import run_compare
    from burstfit.readable.compare import ESSENTIAL, explain

    result = run_compare(settings)
    return Output.of(result, ESSENTIAL, lambda: explain(result))
