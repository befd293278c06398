"""What the commands that save a run return, and `load`, which opens a saved one."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import IO, TYPE_CHECKING

from burstfit.errors import InputError
from burstfit.hdf5 import HDF5_SIGNATURE, raise_unless_damage
from burstfit.messages import note, option
from burstfit.runs.build import BUILD
from burstfit.runs.folder import POSTERIOR, SUMMARY, read_record, require_run
from burstfit.runs.record import RunRecord, TableRecord, build_of
from burstfit.runs.table import WrittenTable
from burstfit.settings import FilePath

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

_MOST_BYTES_HELD = 1 << 25
"""A result holds a `posterior.nc` of up to this size in memory, so that it outlasts its folder."""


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
    """The absolute path at which the run is saved, if it is."""
    netcdf: Path | bytes | None = field(repr=False)
    """The content of `posterior.nc`, or its absolute path where it is saved and large."""

    @cached_property
    def table(self) -> "pd.DataFrame":
        """The table that the command prints."""
        return self.tables[SUMMARY].frame()

    @cached_property
    def other_names(self) -> dict[str, list[str]]:
        """What else the input called each gene that had several names, such as its ID."""
        lines = (line.split("\t") for line in self.record.get("other_names", "").split("\n") if line)
        return {gene: names for gene, *names in lines}

    @cached_property
    def posterior(self) -> "xr.DataTree":
        """The content of `posterior.nc`, as ArviZ takes it."""
        import xarray as xr

        with self.posterior_file() as file:
            if file.read(len(HDF5_SIGNATURE)) != HDF5_SIGNATURE:  # xarray would call that a bad argument
                raise OSError("not HDF5")
            file.seek(0)
            return xr.load_datatree(file, engine="h5netcdf")

    @contextmanager
    def posterior_file(self) -> Iterator[IO[bytes]]:
        """This run's `posterior.nc` as an open file, through which HDF5 needs no lock. Its errors become messages."""
        if self.netcdf is None:
            raise InputError("This result has no posterior draws: it is a design, or one shard of a run.")
        path = Path(self.folder or "", POSTERIOR)
        try:
            with io.BytesIO(self.netcdf) if isinstance(self.netcdf, bytes) else path.open("rb") as file:
                if isinstance(self.netcdf, Path):  # Once the file is open, a new run can no longer replace it.
                    require_run(path.parent, self.record)
                yield file
        except FileNotFoundError:
            require_run(path.parent, self.record)
            raise _missing(path) from None
        except (OSError, KeyError) as error:
            raise_unless_damage(error, str(path))
            raise InputError(f"{path} is damaged. Repeat the run's command with {option('force', True)}.") from None


def saved_result(folder: Path, record: RunRecord, tables: dict[str, WrittenTable]) -> Result:
    """The result of the finished run with this record, tied to it whatever becomes of the working directory."""
    folder = folder.absolute()
    netcdf: Path | bytes | None = None
    if POSTERIOR in record["files"]:
        path = folder / POSTERIOR
        netcdf = path if path.stat().st_size > _MOST_BYTES_HELD else path.read_bytes()
    require_run(folder, record)
    return Result(record, tables, folder, netcdf)


def note_other_build(folder: Path, record: RunRecord) -> None:
    """Tell the user if the run in this folder is not what the installed code would give."""
    if record.get("build") != BUILD:
        note(f"{folder} was computed by {build_of(record)}, not by the installed build, whose results may differ.")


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
        raise _missing(folder / lost[0])
    # Users add groups to posterior.nc, which only makes it longer.
    if POSTERIOR in record["files"] and (folder / POSTERIOR).stat().st_size < record["posterior_bytes"]:
        raise _changed(folder / POSTERIOR)
    tables = {name: _read_table(folder / name, columns) for name, columns in record["tables"].items()}
    note_other_build(folder, record)
    return saved_result(folder, record, tables)


def _read_table(path: Path, described: TableRecord) -> WrittenTable:
    header, _, body = path.read_text(encoding="utf-8", errors="replace").partition("\n")
    table = WrittenTable(described["columns"], body)
    if header + "\n" != table.header or table.checksum != described["checksum"]:
        raise _changed(path)
    return table


def _missing(path: Path) -> InputError:
    return InputError(f"{path} is missing. Repeat the run's command with {option('force', True)}.")


def _changed(path: Path) -> InputError:
    return InputError(
        f"{path} has been changed since the run wrote it. Repeat the run's command with {option('force', True)}."
    )
