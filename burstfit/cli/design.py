"""`burstfit design`."""

from burstfit.cli.output import Output
from burstfit.commands.design.settings import DesignSettings


def design(settings: DesignSettings) -> Output:
    from burstfit.commands.design.run import run_design
    from burstfit.readable.design import ESSENTIAL, explain

    result = run_design(settings)
    return Output.of(result, lambda: ESSENTIAL, lambda: explain(result))
