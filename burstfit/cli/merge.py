"""`burstfit merge`."""

import burstfit
from burstfit.cli.options import RunArgument, command
from burstfit.cli.output import Output


@command()
def merge(run: RunArgument) -> Output:
    """Complete a run from its shards, and print its table."""
    from burstfit.commands.inputs import note_statuses

    return Output.of(note_statuses(burstfit.merge(run)), ("gene", "group", "status"))
