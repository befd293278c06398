"""What a run saved besides its tables: its model, its posterior draws and its cells."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from burstfit.arrays import Floats
from burstfit.data.cells import Cells, Measurement
from burstfit.models import make_model, model_from
from burstfit.models.base import Model
from burstfit.noise.alleles import measurement_with_blanks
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

    def cells(self, gene: str, group: str) -> Cells | None:
        """A gene's cells in one group, as they were fitted. None where the table was too large to keep its counts."""
        with self._opened() as file:
            if "counts" not in file:
                return None
            saved = file["counts"]
            # The cells of all genes and groups lie end to end, and `cells` says how many each has.
            lengths = saved["cells"][...]
            unit = np.ravel_multi_index(self.position(gene, group)[: lengths.ndim], lengths.shape)
            first = lengths.flat[:unit].sum()
            span = slice(first, first + lengths.flat[unit])
            stored = {field: saved[own.name][span] for field, own in Cells.storage().items() if own.name in saved}
        # Compiled code takes 64 bits, and the file has fewer.
        cells = Cells(**{field: values.astype(f"{values.dtype.kind}8") for field, values in stored.items()})
        return replace(cells, measurement=self._measurement(cells, gene, group))

    def _measurement(self, cells: Cells, gene: str, group: str) -> Measurement:
        """The technical noise and the share of outliers that the gene's row shows; in `compare`, its largest."""
        table = self.result.table
        rows = table[(table["gene"] == gene) & (table["group"] == group)]
        largest = rows.reindex(columns=["technical_fano", "outliers", "missing"]).astype(float).max().fillna(0.0)
        settings = self.result.record["settings"]
        share = min(largest["outliers"] / max(len(cells), 1), settings.get("outliers") or 0.0)
        if largest["technical_fano"] and largest["missing"] and settings["technical"] == ["blanks"]:
            return measurement_with_blanks(cells, largest["missing"])._replace(outlier_share=share)
        return Measurement(largest["technical_fano"], share)

    def position(self, gene: str, group: str | None = None) -> tuple[int, ...]:
        """The index along the dimension `gene` and, with `group`, along that one. Both are in the table's order."""
        wanted = {"gene": gene} if group is None else {"gene": gene, "group": group}
        return tuple(self.result.table[column].unique().tolist().index(name) for column, name in wanted.items())

    @contextmanager
    def _opened(self) -> Iterator["h5py.File"]:
        import h5py

        with self.result.posterior_file() as stream, h5py.File(stream, "r") as file:
            yield file
