"""`burstfit hier`."""

from burstfit.cli.output import Output
from burstfit.commands.hier.settings import HierSettings


def hier(settings: HierSettings) -> Output:
    from burstfit.commands.hier.run import run_hier
    from burstfit.report.fit import ESSENTIAL
    from burstfit.report.hier import explain

    result = run_hier(settings)
    return Output.of(result, ESSENTIAL, lambda: explain(result))
