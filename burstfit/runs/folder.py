"""The run folder: its name, its record, and who may write to it.

Every file appears whole or not at all, so a run can be cut off at any moment.
"""

import json
import os
import re
import uuid
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, cast

from burstfit.errors import InputError
from burstfit.messages import note, option
from burstfit.runs.batch import Batch, Origin
from burstfit.runs.record import FORMAT_VERSION, RunRecord, difference, with_versions

RECORD = "run.json"
SUMMARY = "summary.tsv"
POSTERIOR = "posterior.nc"
CHUNKS = "chunks"
_PARTIAL = ".partial"
_LEASE = ".lease"
_LEASE_SECONDS = 60
"""A holder that gives no sign of life for this long loses the folder. Every release must use the same value."""
_QUIET_SECONDS = 2
"""How long to wait for the folder before saying so."""


def default_folder(record: RunRecord) -> Path:
    """Where a run is saved unless the user says: named after the command, the input and the fingerprint."""
    stem = re.sub(r"[^A-Za-z0-9_-]+", "_", Path(record["input"]["source"]).name.partition(".")[0])[:40]
    return Path("burstfit-runs") / "-".join(filter(None, [record["command"], stem, record["fingerprint"][:10]]))


def read_record(folder: Path) -> RunRecord | None:
    """The folder's `run.json`, or None where it holds no burstfit run. Refuses a format that is too new."""
    try:
        record = json.loads((folder / RECORD).read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
    if not isinstance(record, dict) or record.get("program") != "burstfit":
        return None
    if record["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"{folder} was saved by a newer burstfit, {record['versions']['burstfit']}. Upgrade to use it."
        )
    return cast(RunRecord, record)


def write_record(folder: Path, record: RunRecord) -> None:
    """Save the record as `run.json`."""
    with whole_file(folder / RECORD) as file:
        file.write(json.dumps(record, indent=2, default=str).encode() + b"\n")


@contextmanager
def whole_file(path: Path, durable: bool = True) -> Iterator[IO[bytes]]:
    """A file that takes its name only once it is complete."""
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}{_PARTIAL}")
    try:
        with partial.open("w+b") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Wait for the folder, and hold it through a lease: a file that this process keeps renewing.

    Cluster file systems often have no locks, or locks that other nodes do not see. The lease of a killed process is
    taken over at once on its own machine, and from any other once it has run out.
    """
    from filelock import SoftFileLease, Timeout

    lock = SoftFileLease(folder / _LEASE, lease_duration=_LEASE_SECONDS)
    try:
        lock.acquire(timeout=_QUIET_SECONDS)
    except Timeout:
        owner = lock.owner
        holder = "another burstfit" if owner is None else f"process {owner.pid} on {owner.hostname}"
        note(f"Waiting for {holder}, which holds {folder / _LEASE}. If it was killed, this takes about a minute.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def make_folder(folder: Path) -> None:
    """Refuse a folder that is not burstfit's before anything is written to it."""
    if folder.exists() and not folder.is_dir():
        raise InputError(
            f"{option('out', str(folder))} is a file. A run is a folder: give a new name, and `> FILE` for the table."
        )
    folder.mkdir(parents=True, exist_ok=True)
    others = sorted(path.name for path in folder.iterdir() if not (path.name.startswith(".") or _is_stream(path)))
    if others and read_record(folder) is None:
        raise InputError(
            f"{folder} holds {others[0]}, and is not a burstfit run. Give {option('out')} a new or empty folder."
        )


def _is_stream(path: Path) -> bool:
    """Whether this process's stdout or stderr goes there, in which case the shell has just made it."""
    with suppress(OSError):
        return any(os.path.samestat(path.stat(), os.fstat(stream)) for stream in (1, 2))
    return False


def claim(folder: Path, record: RunRecord, force: bool) -> RunRecord:
    """Make the locked folder this run's. Returns its record, which is an earlier attempt's where there is one."""
    earlier = read_record(folder)
    if earlier is not None and not force:
        if earlier["fingerprint"] != record["fingerprint"]:
            raise InputError(
                f"{folder} holds another run ({difference(earlier, record)}). "
                f"Give {option('out')} another folder, or {option('force', True)} to replace that run."
            )
        return earlier
    if earlier is not None:
        write_record(folder, earlier | {"finished": False})
        for name in earlier["files"]:
            (folder / Path(name).name).unlink(missing_ok=True)
        discard_work(folder)
        for figure in sorted(folder.glob("figure*")):
            note(f"{figure} shows the run that is being replaced; `burstfit plot` draws the new one.")
        for page in sorted(folder.glob("report*.html")):
            note(f"{page} shows the run that is being replaced; `burstfit report` writes the new one.")
    record = with_versions(record)
    write_record(folder, record)
    return record


def require_run(folder: Path, record: RunRecord) -> None:
    """Refuse a folder that no longer holds the run with this record."""
    now = read_record(folder)
    if now is None or now["fingerprint"] != record["fingerprint"]:
        fate = "removed" if now is None else f"replaced by another ({difference(now, record)})"
        raise InputError(f"The run in {folder} has been {fate}. Repeat it, with {option('out')} a folder of its own.")


def discard_partials(folder: Path) -> None:
    """Remove what a killed command left half-written. The folder must be locked."""
    for partial in folder.glob(f".*{_PARTIAL}"):
        partial.unlink()


def discard_work(folder: Path) -> None:
    """Remove the stored batches, and their folder unless the user has put something else in it."""
    with suppress(OSError):
        discard_partials(folder / CHUNKS)
        for stored in (folder / CHUNKS).glob("*.npz"):
            stored.unlink()
        (folder / CHUNKS).rmdir()


def store_batch(folder: Path, name: str, batch: Batch, origin: Origin) -> None:
    """Keep a piece of an unfinished run under this name."""
    (folder / CHUNKS).mkdir(exist_ok=True)
    with whole_file(batch_path(folder, name), durable=False) as file:
        batch.write(file, origin)


def recall_batch(folder: Path, name: str) -> tuple[Batch, Origin] | None:
    """The batch that was stored under this name, and its origin. None where there is none, or it is damaged."""
    try:
        return Batch.read(batch_path(folder, name))
    except (FileNotFoundError, zipfile.BadZipFile, EOFError, KeyError, ValueError):
        return None


def batch_path(folder: Path, name: str) -> Path:
    """The file of a stored batch."""
    return folder / CHUNKS / f"{name}.npz"
