"""`burstfit merge`."""

from burstfit.cli.output import Output
from burstfit.commands.merge.settings import MergeSettings

_ESSENTIAL = ("gene", "group", "status")
"""The columns that every run in shards has, whatever its command."""


def merge(settings: MergeSettings) -> Output:
    from burstfit.commands.merge.run import run_merge

    return Output.of(run_merge(settings), lambda: _ESSENTIAL)
