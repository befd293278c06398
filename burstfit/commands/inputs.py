"""How a command gets its counts from its settings."""

from burstfit.commands.driver import Task
from burstfit.data.dataset import Dataset
from burstfit.errors import UsageError
from burstfit.io import read_dataset
from burstfit.messages import note, option
from burstfit.noise import Noise
from burstfit.runs.chunks import Chunks, gene_chunks
from burstfit.settings.reading import ReadSettings, TableSettings

_SECONDS_PER_ENTRY = 5e-8
_MOST_STORED_ENTRIES = 8_000_000
"""In a chunk. A worker unpacks only a few of its genes at a time, and each chunk carries all that is known of cells."""


def dataset_from(settings: TableSettings) -> Dataset:
    """The command's table, read with the command's reading options."""
    return read_dataset(ReadSettings(settings.table, **settings.reading_options()))


def table_chunks(
    dataset: Dataset, noise: Noise, seconds: float, nascent_noise: Noise | None = None
) -> Chunks[Task[None]]:
    """The tasks for all of a table's genes, which take about so many `seconds` on one core, if they have few cells."""

    def task(span: slice) -> Task[None]:
        own = Task.of(dataset.stored_block(span), noise)
        if dataset.nascent is None:
            return own
        return own._replace(nascent=Task.of(dataset.nascent.stored_block(span), nascent_noise or Noise()))

    seconds += _SECONDS_PER_ENTRY * dataset.entries
    return gene_chunks(len(dataset.genes), dataset.entries, task, seconds, most_entries=_MOST_STORED_ENTRIES)


def note_copies(copies: int | None) -> None:
    """Tell the user what the rates are rates of, where all cells have the same copies."""
    if copies is None:
        note(
            "Copies: not given, so rates describe whatever was counted, as one source. "
            f"{option('copies', 2)} is per allele."
        )
    else:
        note(f"Copies: {copies}; rates are per copy.")


def require_one_count(dataset: Dataset, command: str) -> None:
    """Refuse the nascent counts that `read_counts` may have read, for a command that has no model of them."""
    if dataset.nascent is not None:
        raise UsageError(f"{command} takes one count of a gene in each cell; {option('nascent')} belongs to fit.")


def require_snapshot(dataset: Dataset, command: str) -> None:
    """Refuse all that `read_counts` may have read besides one count, for a command that has no use for it."""
    require_one_count(dataset, command)
    if dataset.has_sites or dataset.has_times:
        raise UsageError(
            f"{command} takes counts at steady state; {option('site')} and {option('time')} belong to fit."
        )
    if dataset.has_copies:
        raise UsageError(
            f"{command} takes one number of {option('copies')} for all cells. Read the table without that column, and "
            f"choose cells that have the same with {option('where')}."
        )
