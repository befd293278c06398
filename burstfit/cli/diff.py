"""`burstfit diff`."""

from dataclasses import replace

from burstfit.cli.output import Output
from burstfit.commands.diff.settings import DiffSettings


def diff(settings: DiffSettings) -> Output:
    from burstfit.commands.diff.run import run_diff
    from burstfit.readable.diff import essential_columns, explain, strongest_first

    result = run_diff(settings)
    output = Output.of(result, lambda: essential_columns(result), lambda: explain(result))
    return replace(output, row_order=lambda: strongest_first(result.table).tolist())
