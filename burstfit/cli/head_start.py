"""Workers for a large table start while the main process imports and reads, when the other cores would be idle."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from burstfit.commands.compare.settings import CompareSettings
    from burstfit.commands.fit.settings import FitSettings

_LARGE_TABLE_BYTES = 1_000_000


def give_workers_a_head_start(settings: "FitSettings | CompareSettings", module: str) -> None:
    """Have them import this module, if all the genes of a large file are to be fitted here. No result depends on it."""
    if settings.gene or settings.genes_file or settings.cluster or settings.shard:
        return
    with suppress(OSError):  # Reading will say what is wrong with the file.
        if Path(str(settings.table)).stat().st_size >= _LARGE_TABLE_BYTES:
            from burstfit.runs.workers import start_early

            start_early(settings.jobs, module)
