"""The gene copies of `fit` and `compare`: one number for all cells, or a column with each cell's."""

from burstfit.commands.inputs import note_copies
from burstfit.data.dataset import Dataset
from burstfit.errors import UsageError
from burstfit.messages import note, option
from burstfit.models.base import Model
from burstfit.models.compensation import can_compensate, compensated


def model_copies(given: int | str | None) -> int | None:
    """The model's number of copies. With a column it is one, and each cell says how many such it has."""
    return None if isinstance(given, str) else given


def check_copies(dataset: Dataset, given: int | str | None) -> None:
    """Tell the user what the rates are rates of, and refuse a number beside a column."""
    if not dataset.has_copies:
        note_copies(model_copies(given))
        return
    if model_copies(given) is not None:
        raise UsageError(f"The table was read with each cell's copies. Leave out {option('copies', given)}.")
    cells = dataset.cells["copies"].value_counts().sort_index()
    listed = ", ".join(f"{copies} in {number:,}" for copies, number in cells.items())
    note(f"Copies: {listed} cells; rates and the mean are per copy.")
    if dataset.size_factor != "none" and len(cells) > 1:
        note("The size factor multiplies each copy's synthesis, so a cell's mean goes as size factor times copies.")


def with_compensation(kind: type[Model], dataset: Dataset) -> type[Model]:
    """The model in which cells with more than the fewest copies have a burst frequency of their own."""
    wanted = option("compensation", True)
    if not dataset.has_copies or dataset.cells["copies"].nunique() < 2:
        raise UsageError(f"{wanted} needs cells that differ in their copies. Give {option('copies')} such a column.")
    if not can_compensate(kind):
        raise UsageError(f"{wanted} changes the one rate kon, which {kind.name} lacks. Choose another model.")
    return compensated(kind, int(dataset.cells["copies"].min()))
