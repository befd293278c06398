"""What the commands that save a run return, and `load`, which opens a saved one."""

import io
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from burstfit.errors import InputError
from burstfit.messages import option
from burstfit.runs.folder import POSTERIOR, SUMMARY, read_record
from burstfit.runs.record import RunRecord, TableRecord
from burstfit.runs.table import WrittenTable
from burstfit.settings import FilePath

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr


@dataclass(frozen=True)
class Result:
    """A finished run of `fit`, `compare`, `diff`, `hier` or `design`.

    Example:
        result = burstfit.fit("examples/counts.csv", gene="Bursty")
        result.table["burst_size"]
        arviz.summary(result.posterior)
    """

    record: RunRecord = field(repr=False)
    """The content of `run.json`."""
    tables: dict[str, WrittenTable] = field(repr=False)
    """Each of the run's tables by its file name. `frame()` makes a DataFrame of one."""
    folder: Path | None
    """Where the run is saved, if it is."""
    netcdf: Path | bytes | None = field(repr=False)
    """The path of `posterior.nc`, or its content where the run is not saved."""

    @cached_property
    def table(self) -> "pd.DataFrame":
        """The table that the command prints."""
        return self.tables[SUMMARY].frame()

    @cached_property
    def posterior(self) -> "xr.DataTree":
        """The content of `posterior.nc`, as ArviZ takes it."""
        import xarray as xr

        if self.netcdf is None:
            raise InputError("This result has no posterior draws: it is a design, or one shard of a run.")
        source = io.BytesIO(self.netcdf) if isinstance(self.netcdf, bytes) else self.netcdf
        try:
            return xr.load_datatree(source, engine="h5netcdf")
        except OSError:
            raise _changed(Path(self.folder or "", POSTERIOR)) from None


def load(run: FilePath) -> Result:
    """Open a finished run, saved by this or any earlier release.

    Args:
        run: The run's folder.

    Raises:
        InputError: The folder holds no finished run, or its files have been changed.

    Example:
        burstfit.fit("examples/counts.csv", out="kinetics")
        burstfit.load("kinetics").table
    """
    folder = Path(run)
    record = read_record(folder)
    if record is None:
        raise InputError(f"{folder} is not a burstfit run: it has no run.json of burstfit's. Give a run's folder.")
    if not record["finished"]:
        raise InputError(f"The run in {folder} is not finished. Repeat its command, or `burstfit merge` its shards.")
    if lost := [name for name in record["files"] if not (folder / name).is_file()]:
        raise InputError(f"{folder / lost[0]} is missing. Repeat the run's command with {option('force', True)}.")
    # Users add groups to posterior.nc, which only makes it longer.
    if POSTERIOR in record["files"] and (folder / POSTERIOR).stat().st_size < record["posterior_bytes"]:
        raise _changed(folder / POSTERIOR)
    tables = {name: _read_table(folder / name, columns) for name, columns in record["tables"].items()}
    return Result(record, tables, folder, folder / POSTERIOR if POSTERIOR in record["files"] else None)


def _read_table(path: Path, described: TableRecord) -> WrittenTable:
    header, _, body = path.read_text(encoding="utf-8", errors="replace").partition("\n")
    table = WrittenTable(described["columns"], body)
    if header + "\n" != table.header or table.checksum != described["checksum"]:
        raise _changed(path)
    return table


def _changed(path: Path) -> InputError:
    return InputError(
        f"{path} has been changed since the run wrote it. Repeat the run's command with {option('force', True)}."
    )
