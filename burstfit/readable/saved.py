"""What a run saved besides its tables: its model, its posterior draws and its cells."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from burstfit.arrays import Floats
from burstfit.data.cells import Cells, Measurement
from burstfit.models import make_model, model_from
from burstfit.models.base import Model
from burstfit.noise.alleles import measurement_with_blanks
from burstfit.readable.rows import SummaryRow, rows_of
from burstfit.runs.result import Result

if TYPE_CHECKING:
    import h5py

_DRAW_DIMENSIONS = 2
"""Each variable of draws starts with the dimensions `chain` and `draw`."""


def model_labels(result: Result) -> list[str]:
    """The labels of the models in a run of `compare`, such as `nb:unsized`, in the order of each gene's rows."""
    return [described["label"] for described in result.record["settings"]["models"]]


def model_of(result: Result, label: str | None = None) -> Model:
    """The model that a run fitted.

    Args:
        result: A run of `fit`, `compare`, `diff` or `hier`. Since `hier` learns its prior, its model comes with the
            default one; `burstfit.readable.hier.gene_model` has the prior that was learned.
        label: In `compare`, one of `model_labels`. By default it is the first.

    Example:
        model_of(burstfit.load("kinetics")).parameters
    """
    settings = result.record["settings"]
    match result.record["command"]:
        case "compare":
            position = 0 if label is None else model_labels(result).index(label)
            return model_from(settings["models"][position])
        case "hier":
            return make_model(settings["model"], copies=settings["copies"], backend=settings["backend"])
    return model_from(settings)


@dataclass(frozen=True)
class SavedArrays:
    """Reads pieces of a run's `posterior.nc`, so that one gene of a large run costs no more than one of a small run.

    Example:
        SavedArrays(burstfit.load("kinetics")).draws("burst_size", "Bursty")
    """

    result: Result

    def variable(self, path: str) -> Floats:
        """A whole variable, such as `population/rho`."""
        with self._opened() as file:
            return file[path][...]

    def draws(self, name: str, gene: str, group: str | None = None) -> Floats:
        """A gene's draws of one quantity, from all chains, (draws,). They are NaN where it was not fitted."""
        with self._opened() as file:
            variable = file[f"posterior/{name}"]
            # A run without groups has no dimension for them.
            position = self.position(gene, group)[: variable.ndim - _DRAW_DIMENSIONS]
            return variable[:, :, *position].ravel().astype(float)

    def few_draws(self, name: str, draws: int) -> Floats:
        """About so many evenly spaced draws of one quantity for every gene, (draws, genes, groups)."""
        with self._opened() as file:
            variable = file[f"posterior/{name}"]
            chains, length, genes, *groups = variable.shape
            return variable[:, :: max(chains * length // draws, 1)].reshape(-1, genes, math.prod(groups)).astype(float)

    def cells(self, gene: str, group: str) -> Cells | None:
        """A gene's cells in one group, as they were fitted. None where the table was too large to keep its counts."""
        table = self.result.table
        (cells,) = self.cells_of([rows_of(table[(table["gene"] == gene) & (table["group"] == group)])])
        return cells

    def cells_of(self, units: Iterable[list[SummaryRow]]) -> Iterator[Cells | None]:
        """`cells` for many units, each given by its rows: one, or in `compare` one for each model."""
        with self._opened() as file:
            if "counts" not in file:
                yield from (None for _ in units)
                return
            saved = file["counts"]
            arrays = {field: saved[own.name] for field, own in Cells.storage().items() if own.name in saved}
            # The cells of all genes and groups lie end to end, and `cells` says how many each has.
            lengths = saved["cells"][...]
            ends = lengths.cumsum().reshape(lengths.shape)
            for rows in units:
                unit = self.position(rows[0].text("gene"), rows[0].text("group"))[: lengths.ndim]
                if lengths[unit] < rows[0].whole("cells"):
                    yield None
                    continue
                stored = {field: array[ends[unit] - lengths[unit] : ends[unit]] for field, array in arrays.items()}
                # Compiled code takes 64 bits, and the file has fewer.
                cells = Cells(**{field: values.astype(f"{values.dtype.kind}8") for field, values in stored.items()})
                yield replace(cells, measurement=self._measurement(cells, rows))

    def _measurement(self, cells: Cells, rows: list[SummaryRow]) -> Measurement:
        """The technical noise and the share of outliers that the gene's row shows; in `compare`, its largest."""
        largest = {
            column: max((row.number(column) for row in rows if row.has(column)), default=0.0)
            for column in ("technical_fano", "outliers", "missing")
        }
        settings = self.result.record["settings"]
        share = min(largest["outliers"] / max(len(cells), 1), settings.get("outliers") or 0.0)
        if largest["technical_fano"] and largest["missing"] and settings["technical"] == ["blanks"]:
            return measurement_with_blanks(cells, largest["missing"])._replace(outlier_share=share)
        return Measurement(largest["technical_fano"], share)

    def position(self, gene: str, group: str | None = None) -> tuple[int, ...]:
        """The index along the dimension `gene` and, with `group`, along that one. Both are in the table's order."""
        wanted = {"gene": gene} if group is None else {"gene": gene, "group": group}
        return tuple(self._positions[column][name] for column, name in wanted.items())

    @cached_property
    def _positions(self) -> dict[str, dict[str, int]]:
        names = self.result.table.filter(["gene", "group"])
        return {str(column): {name: place for place, name in enumerate(names[column].unique())} for column in names}

    @contextmanager
    def _opened(self) -> Iterator["h5py.File"]:
        import h5py

        with self.result.posterior_file() as stream, h5py.File(stream, "r") as file:
            yield file
