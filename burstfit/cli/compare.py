"""`burstfit compare`."""

from burstfit.cli.head_start import give_workers_a_head_start
from burstfit.cli.output import Output
from burstfit.commands.compare.settings import CompareSettings


def compare(settings: CompareSettings) -> Output:
    give_workers_a_head_start(settings, "burstfit.commands.compare.gene")
    from burstfit.commands.compare.run import run_compare
    from burstfit.readable.compare import ESSENTIAL, explain

    result = run_compare(settings)
    return Output.of(result, lambda: ESSENTIAL, lambda: explain(result))
