"""From a path or stdin to a sheet. Formats are told by their first bytes, since a pipe has no extension."""

import bz2
import gzip
import io
import lzma
import os
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from burstfit.errors import BurstfitError, InputError, UsageError
from burstfit.hdf5 import HDF5_SIGNATURE, raise_unless_damage
from burstfit.io.delimited import as_utf8, text_sheet
from burstfit.io.limits import require_within_limit
from burstfit.io.sheet import Sheet, frame_sheet
from burstfit.messages import option
from burstfit.settings import FilePath

IN_MEMORY = "data"
"""What messages call a table that was passed as an object."""

# The first bytes of each format.
_ZIP = b"PK\x03\x04"
_XLS = b"\xd0\xcf\x11\xe0"
_PARQUET = b"PAR1"
_MATRIX_MARKET = b"%%MatrixMarket"
_TAR = b"ustar\0", b"ustar  \0"
_TAR_OFFSET = 257
_DECOMPRESSORS: dict[bytes, Callable[[io.BytesIO], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda file: pa.CompressedInputStream(file, "zstd"),
}

_WORKBOOK_MEMBERS = {"[Content_Types].xml", "content.xml"}
"""Files that mark a zip archive as an Excel or an OpenDocument workbook."""
_DAMAGE = (OSError, EOFError, ValueError, KeyError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
"""What the formats' libraries raise on a damaged file."""
_LONGEST_REASON = 120
"""Characters of a library's own message that are passed on."""
_BYTES_AT_A_TIME = 1 << 26


def read_sheet(table: FilePath | pd.DataFrame, sheet: str | None = None, heading: str | None = None) -> Sheet:
    """Any table of columns: delimited text, a workbook, Parquet or a DataFrame.

    `sheet` names one of a workbook's. `heading` is the name of a column that the table must have, if one is known.
    """
    if isinstance(table, pd.DataFrame):
        _refuse_sheet_name(sheet, IN_MEMORY)
        return frame_sheet(table, IN_MEMORY)

    source = source_name(table)
    with opening(source):
        if is_parquet_folder(Path(table)):
            _refuse_sheet_name(sheet, source)
            return _parquet_folder_sheet(Path(table), source)
    data = read_bytes(table)
    if data.startswith((_ZIP, _XLS)):  # `read_bytes` has unpacked any archive that is not a workbook.
        from python_calamine import CalamineError

        from burstfit.io.workbook import workbook_sheet

        with opening(source, CalamineError):
            return workbook_sheet(data, source, sheet, heading)

    _refuse_sheet_name(sheet, source)
    if data.startswith(_PARQUET) and b"\0" in data[:200]:  # Text may start with the gene PAR1, but has no zero bytes.
        with opening(source):
            return frame_sheet(pd.read_parquet(pa.BufferReader(data)), source)
    if data.startswith(HDF5_SIGNATURE):
        raise InputError(
            f"{source} is an HDF5 file, which cannot be piped or compressed. Unpack it, and give its path."
        )
    if data.startswith(_TAR, _TAR_OFFSET):
        raise InputError(f"{source} is a tar archive. Unpack it into a folder of its own, and give that folder.")
    if data.startswith(_MATRIX_MARKET):
        raise InputError(f"{source} is a matrix without names. Give it as a file that ends in .mtx, beside its lists.")
    return text_sheet(as_utf8(data, source), source, heading=heading)


def read_bytes(path: FilePath) -> bytes:
    """The content of a file or of stdin, decompressed."""
    source = source_name(path)
    with opening(source):
        if is_stdin(path):
            if sys.stdin.isatty():
                raise UsageError("The table is '-', but nothing is piped in. Give a file, or pipe a table.")
            data = _read_limited(sys.stdin.buffer, source)
        else:
            require_within_limit(source, Path(path).stat().st_size, "bytes")
            with Path(path).open("rb") as file:
                data = _read_limited(file, source)

        for first_bytes, decompress in _DECOMPRESSORS.items():
            if data.startswith(first_bytes):
                return _read_limited(decompress(io.BytesIO(data)), source)
        return _unzip(data, source) if data.startswith(_ZIP) else data


def is_stdin(path: FilePath) -> bool:
    """Whether the path is `-`, which stands for standard input."""
    return os.fspath(path) == "-"


def is_hdf5(path: Path) -> bool:
    """Whether the path is an ordinary file in HDF5, as h5ad and 10x files are."""
    if not path.is_file():  # Peeking into a pipe would use up its first bytes.
        return False
    with path.open("rb") as file:
        return file.read(len(HDF5_SIGNATURE)) == HDF5_SIGNATURE


def is_zarr(path: Path) -> bool:
    """Whether the path is a zarr store: a folder with zarr's own file, of version 2 or 3, or an archive named so."""
    return path.name.endswith(".zarr.zip") or any((path / name).is_file() for name in (".zgroup", "zarr.json"))


def is_parquet_folder(path: Path) -> bool:
    """Whether the path is a folder of one table's parts, as Arrow, Spark and Dask write them."""
    if not path.is_dir():
        return False
    entries = [entry for entry in path.iterdir() if not entry.name.startswith((".", "_"))]
    return bool(entries) and all(entry.suffix in (".parquet", ".pq") or is_parquet_folder(entry) for entry in entries)


def plain_name(path: Path) -> str:
    """A file's name without the ending that says how it is compressed."""
    return path.stem if path.suffix in (".gz", ".bz2", ".xz", ".zst", ".zip") else path.name


def source_name(path: FilePath) -> str:
    """What messages call the file."""
    return "stdin" if is_stdin(path) else os.fspath(path)


@contextmanager
def opening(source: str, *more_damage: type[Exception]) -> Iterator[None]:
    """A context that turns what a library raises on an absent or damaged file into a message about `source`.

    `more_damage` adds the errors of a library that has its own.
    """
    damage = _DAMAGE + more_damage
    try:
        yield
    except BurstfitError:
        raise
    except FileNotFoundError:
        raise InputError(f"{source} does not exist. Check the path.") from None
    except (PermissionError, IsADirectoryError, NotADirectoryError) as error:
        raise InputError(f"{source} cannot be opened: {error.strerror}. Check the path and its permissions.") from None
    except damage as error:
        raise_unless_damage(error, source)
        first_line = str(error).partition("\n")[0]
        reason = first_line[:_LONGEST_REASON].rstrip(".")
        raise InputError(f"{source} is damaged or cut short ({reason}). Copy or save it again.") from None


def _parquet_folder_sheet(folder: Path, source: str) -> Sheet:
    """The parts of a Parquet table as one. An inner folder called `day=3` gives its rows that column, as text."""
    import pyarrow.dataset

    parts = pyarrow.dataset.dataset(folder, format="parquet", partitioning="hive")
    require_within_limit(source, sum(Path(file).stat().st_size for file in parts.files), "bytes")
    schemas = [part.physical_schema for part in parts.get_fragments()]
    if len({frozenset(schema.names) for schema in schemas}) > 1:
        raise InputError(
            f"{source} holds Parquet files with different columns. Give one, or list them for {option('samples')}."
        )
    own = pa.unify_schemas(schemas, promote_options="permissive")
    of_folders = pa.schema([(name, pa.string()) for name in parts.schema.names if name not in own.names])
    partitioning = pyarrow.dataset.partitioning(of_folders, flavor="hive")
    schema = pa.unify_schemas([own, of_folders])
    frame = pyarrow.dataset.dataset(folder, schema, format="parquet", partitioning=partitioning).to_table().to_pandas()
    if frame.index.name == "__null_dask_index__":
        frame = frame.reset_index(drop=True)
    return frame_sheet(frame, source)


def _refuse_sheet_name(sheet: str | None, source: str) -> None:
    """Refuse the name of a sheet, if one was given, for a table that is no workbook."""
    if sheet is not None:
        raise UsageError(f"{option('sheet')} is for workbooks, and {source} is not one. Leave it out.")


def _read_limited(file: Any, source: str) -> bytes:
    """All of a stream whose length is not known beforehand. It is refused as soon as it passes the limit."""
    pieces = []
    size = 0
    while piece := file.read(_BYTES_AT_A_TIME):
        pieces.append(piece)
        size += len(piece)
        require_within_limit(source, size, "bytes")
    return b"".join(pieces)


def _unzip(data: bytes, source: str) -> bytes:
    """The one file of a zip archive. A workbook, which is an archive too, stays as it is."""
    archive = zipfile.ZipFile(io.BytesIO(data))
    members = [item for item in archive.infolist() if not item.is_dir() and not item.filename.startswith("__MACOSX")]
    require_within_limit(source, sum(item.file_size for item in members), "bytes")
    if _WORKBOOK_MEMBERS.intersection(archive.namelist()):
        return data
    if len(members) != 1:
        raise InputError(f"{source} is an archive of {len(members):,} files. Unpack it, and give the table or folder.")
    return archive.read(members[0])
