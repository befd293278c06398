"""The part of a saved run that a figure shows, read without loading the other genes' draws."""

import io
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import h5py
import numpy as np
import pandas as pd

from burstfit.arrays import Floats
from burstfit.commands.statuses import OK
from burstfit.data.cells import Cells
from burstfit.errors import InputError, UsageError
from burstfit.plots.words import percent, told_apart
from burstfit.quoting import quote, suggestion
from burstfit.runs.result import Result

REASONS = {
    "all_zero": "every count is zero",
    "too_few_cells": "too few cells have a count",
    "too_large": "a count is too large",
    "unconverged": "the sampler did not converge",
    "no_covariate": "it lacks a covariate",
    "one_table_only": "it is in only one table",
}


@dataclass(frozen=True)
class Selection:
    result: Result
    rows: pd.DataFrame
    gene: str | None = None
    """Where the rows are of one gene."""

    @classmethod
    def of(cls, result: Result, gene: str | None, group: str | None) -> Self:
        if not result.record["finished"]:
            raise InputError("This result is one shard of a run. Draw the whole run, after `burstfit merge`.")
        whole = cls(result, result.table)
        rows = whole.rows
        for column, wanted in (("gene", gene), ("group", group)):
            if wanted is None:
                continue
            if column not in rows:
                raise UsageError(f"{whole.source} is a run of {whole.command}, so leave out --{column}.")
            if not (matches := rows[column] == wanted).any():
                advice = suggestion(wanted, rows[column], column + "s")
                raise InputError(f"{whole.source} has no {column} {quote(wanted)}. {advice}")
            rows = rows[matches]
        single = gene is not None or ("gene" in rows and rows["gene"].nunique() == 1)
        return replace(whole, rows=rows, gene=rows["gene"].iloc[0] if single else None)

    @property
    def source(self) -> str:
        return str(self.result.folder or "This result")

    @property
    def command(self) -> str:
        return self.result.record["command"]

    @property
    def settings(self) -> Mapping[str, Any]:
        return self.result.record["settings"]

    @property
    def level(self) -> str:
        """Of the table's intervals: `89%`."""
        return percent(self.settings["ci"])

    def groups(self, most: int, remarks: list[str]) -> dict[str, pd.DataFrame]:
        """The rows of the first `most` groups. Where there are more, `remarks` gets a sentence that says so."""
        names = self.rows["group"].unique().tolist()
        if len(names) > most:
            remarks.append(f"These are the first {most} of {len(names):,} groups; --group draws any other.")
        return {name: self.rows[self.rows["group"] == name] for name in names[:most]}

    def called(self, group: str) -> str:
        """A group's name for a reader. A bare number gets the name of its column."""
        column = self.result.record["input"]["options"].get("by")
        return f"{column} {group}" if column and re.fullmatch(r"[-+.\d]+", group) else self._apart[group]

    @cached_property
    def _apart(self) -> dict[str, str]:
        names = pd.unique(self.rows.filter(regex="^group").to_numpy().ravel()).tolist()
        return dict(zip(names, told_apart(names), strict=True))

    def assumptions(self) -> str:
        copies = self.settings.get("copies", 1)
        per_copy = f"Rates are per copy, of {copies}. " if copies > 1 else ""
        return per_copy + f"Size factor: {quote(self.settings['size_factor'])[1:-1]}."

    def left_out(self) -> list[str]:
        """A sentence on the genes that are not `ok`, if there are any."""
        units = self.rows[self.rows.columns.intersection(["gene", "group", "status"])].drop_duplicates()
        others = units.loc[units["status"] != OK, "status"].value_counts()
        listed = ", ".join(f"{number:,} {status}" for status, number in others.items())
        return [f"Not drawn: {listed}."] if len(others) else []

    def array(self, name: str) -> Floats:
        """A whole variable of `posterior.nc`."""
        with self._opened() as file:
            return file[name][...]

    def draws(self, name: str, group: str | None = None) -> Floats:
        """The gene's, of all chains; NaN where it was not fitted."""
        with self._opened() as file:
            variable = file[f"posterior/{name}"]
            return variable[(slice(None), slice(None), *self.place(group))[: variable.ndim]].ravel().astype(float)

    def cells(self, group: str) -> Cells | None:
        """The gene's. None where the table was too large for the run to keep."""
        with self._opened() as file:
            if "counts" not in file:
                return None
            saved, numbers = file["counts"], file["counts/cells"][...]
            unit = np.ravel_multi_index(self.place(group)[: numbers.ndim], numbers.shape)
            span = slice(numbers.flat[:unit].sum(), numbers.flat[: unit + 1].sum())
            stored = {field: saved[own.name][span] for field, own in Cells.storage().items() if own.name in saved}
            # Compiled code takes 64 bits, and the file has fewer.
            return Cells(**{field: values.astype(f"{values.dtype.kind}8") for field, values in stored.items()})

    def place(self, group: str | None = None) -> tuple[int, ...]:
        """Along the dimensions `gene` and `group`, which are in the table's order."""
        wanted = {"gene": self.gene} if group is None else {"gene": self.gene, "group": group}
        return tuple(self.result.table[column].unique().tolist().index(name) for column, name in wanted.items())

    @contextmanager
    def _opened(self) -> Iterator[h5py.File]:
        netcdf = self.result.netcdf
        try:
            with h5py.File(io.BytesIO(netcdf) if isinstance(netcdf, bytes) else netcdf, "r", locking=False) as file:
                yield file
        except (OSError, KeyError):
            raise InputError(f"{netcdf!s} is damaged. Repeat the run's command with --force.") from None
