"""`burstfit merge`."""

from burstfit.cli.output import Output
from burstfit.commands.merge.settings import MergeSettings


def merge(settings: MergeSettings) -> Output:
    from burstfit.commands.merge.run import run_merge

    return Output.of(run_merge(settings), ("gene", "group", "status"))
