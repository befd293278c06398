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
from burstfit.io.delimited import as_utf8, text_sheet
from burstfit.io.limits import require_within_limit
from burstfit.io.sheet import Sheet, frame_sheet
from burstfit.messages import option
from burstfit.options import FilePath

IN_MEMORY = "data"
_HDF5 = b"\x89HDF"
_DECOMPRESSORS: dict[bytes, Callable[[io.BytesIO], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda file: pa.CompressedInputStream(file, "zstd"),
}
_DAMAGE = (OSError, EOFError, ValueError, KeyError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


def is_stdin(path: FilePath) -> bool:
    return os.fspath(path) == "-"


def source_name(path: FilePath) -> str:
    return "stdin" if is_stdin(path) else os.fspath(path)


@contextmanager
def opening(source: str, *damage: type[Exception]) -> Iterator[None]:
    """Turn what a library raises on an absent or damaged file into a message."""
    damaged = _DAMAGE + damage
    try:
        yield
    except BurstfitError:
        raise
    except FileNotFoundError:
        raise InputError(f"{source} does not exist. Check the path.") from None
    except (PermissionError, IsADirectoryError, NotADirectoryError) as error:
        raise InputError(f"{source} cannot be opened: {error.strerror}. Check the path and its permissions.") from None
    except damaged as error:
        reason = str(error).partition("\n")[0][:120].rstrip(".")
        raise InputError(f"{source} is damaged or cut short ({reason}). Copy or save it again.") from None


def is_hdf5(path: Path) -> bool:
    if not path.is_file():  # Peeking into a pipe would use up its first bytes.
        return False
    with path.open("rb") as file:
        return file.read(len(_HDF5)) == _HDF5


def read_bytes(path: FilePath) -> bytes:
    """A file's content, decompressed."""
    source = source_name(path)
    with opening(source):
        if not is_stdin(path):
            require_within_limit(source, Path(path).stat().st_size, "bytes")
            with Path(path).open("rb") as file:
                data = _read_limited(file, source)
        elif sys.stdin.isatty():
            raise UsageError("The table is '-', but nothing is piped in. Give a file, or pipe a table.")
        else:
            data = _read_limited(sys.stdin.buffer, source)
        for magic, decompress in _DECOMPRESSORS.items():
            if data.startswith(magic):
                return _read_limited(decompress(io.BytesIO(data)), source)
        return _unzip(data, source) if data.startswith(b"PK\x03\x04") else data


def _read_limited(file: Any, source: str) -> bytes:
    pieces, size = [], 0
    while piece := file.read(1 << 26):
        pieces.append(piece)
        require_within_limit(source, size := size + len(piece), "bytes")
    return b"".join(pieces)


def _unzip(data: bytes, source: str) -> bytes:
    """The one file of an archive. A workbook, which is an archive too, stays as it is."""
    archive = zipfile.ZipFile(io.BytesIO(data))
    members = [item for item in archive.infolist() if not item.is_dir() and not item.filename.startswith("__MACOSX")]
    require_within_limit(source, sum(item.file_size for item in members), "bytes")
    if {"[Content_Types].xml", "content.xml"} & set(archive.namelist()):
        return data
    if len(members) != 1:
        raise InputError(f"{source} is an archive of {len(members):,} files. Unpack it, and give the table.")
    return archive.read(members[0])


def read_sheet(table: FilePath | pd.DataFrame, sheet: str | None = None) -> Sheet:
    """Any table of columns. `sheet` names one of a workbook's."""
    source = IN_MEMORY if isinstance(table, pd.DataFrame) else source_name(table)
    data = b"" if isinstance(table, pd.DataFrame) else read_bytes(table)
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from python_calamine import CalamineError

        from burstfit.io.workbook import workbook_sheet

        with opening(source, CalamineError):
            return workbook_sheet(data, source, sheet)
    if sheet is not None:
        raise UsageError(f"{option('sheet')} is for workbooks, and {source} is not one. Leave it out.")
    if isinstance(table, pd.DataFrame):
        return frame_sheet(table, source)
    if data.startswith(b"PAR1") and b"\0" in data[:200]:
        with opening(source):
            return frame_sheet(pd.read_parquet(pa.BufferReader(data)), source)
    if data.startswith(_HDF5):
        raise InputError(f"{source} is an HDF5 file, which cannot be piped or compressed. Give the file's own path.")
    if data.startswith(b"%%MatrixMarket"):
        raise InputError(f"{source} is a matrix without names. Give the 10x folder that holds it.")
    return text_sheet(as_utf8(data, source), source)
