"""The argument of `merge`."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from burstfit.settings import FilePath, Option, Role, Settings


@dataclass(frozen=True, kw_only=True)
class MergeSettings(Settings):
    """Complete a run from its shards.

    Returns:
        The `Result` that the same command would have given without `shard`.

    Example:
        for shard in ("1/2", "2/2"):
            burstfit.fit("examples/counts.csv", shard=shard, out="shared-run")
        burstfit.merge("shared-run").table
    """

    run: Annotated[FilePath, Option("A run's folder.", "RUN", role=Role.INPUT, parsed_as=Path)] = field(kw_only=False)
