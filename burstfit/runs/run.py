"""A run from start to finish: claim a folder, compute the chunks that it lacks, and write the result."""

import io
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from itertools import accumulate, chain
from pathlib import Path
from typing import Any

from burstfit.errors import InputError, UsageError, require_between
from burstfit.messages import counted, note, progress
from burstfit.options import FilePath, RunOptions
from burstfit.runs import folder as disk
from burstfit.runs.batch import Batch
from burstfit.runs.chunks import Chunks, Shard
from burstfit.runs.result import Result, load
from burstfit.runs.table import Table
from burstfit.runs.workers import Work, compute


@dataclass(frozen=True)
class Placement:
    """Checked `RunOptions`."""

    save: bool = False
    out: Path | None = None
    force: bool = False
    jobs: int | None = None
    shard: Shard | None = None
    scheduler: str | None = None

    @classmethod
    def of(cls, options: RunOptions, source_run: FilePath | Result | None = None) -> "Placement":
        """A run is saved where `save` says so; by default, where it has `out` or `shard`. It reads `source_run`."""
        out, jobs, force = options.get("out"), options.get("jobs"), options.get("force", False)
        shard = None if (text := options.get("shard")) is None else Shard.parse(text)
        save = options.get("save", out is not None or shard is not None)
        if jobs is not None:
            require_between("--jobs", jobs, 1, 1024)
        if not save and (out is not None or shard is not None):
            raise UsageError(f"--no-save writes nothing, so it cannot go with {'--shard' if shard else '--out'}.")
        if force and shard is not None:
            raise UsageError("--force would erase the other shards' work. Remove the folder, then start the shards.")
        source = source_run.folder if isinstance(source_run, Result) else source_run
        if out is not None and source is not None and Path(out).resolve() == Path(source).resolve():
            raise UsageError(f"--out {out} is the run that this one starts from. Give another folder.")
        return cls(save, None if out is None else Path(out), force, jobs, shard, options.get("scheduler"))


@contextmanager
def open_run(record: dict[str, Any], placement: Placement) -> Iterator["Run"]:
    """`record` comes from `folder.new_record`. A whole run keeps its folder locked; a shard only adds chunks to it."""
    if not placement.save:
        yield Run(record, placement, None)
        return
    folder = placement.out or disk.default_folder(record)
    try:
        with ExitStack() as lock:
            disk.make_folder(folder)
            lock.enter_context(disk.locked(folder))
            record = disk.claim(folder, record, placement.force)
            disk.discard_partials(folder)
            if placement.shard is not None:
                lock.close()
            yield Run(record, placement, folder)
    except OSError as error:
        raise InputError(
            f"Cannot write the run to {folder}: {error.strerror or error}. Finished work is kept: put that right and "
            "repeat the command, or give --out another folder, or --no-save."
        ) from None


def run_chunks(record: dict[str, Any], placement: Placement, work: Work, chunks: Chunks) -> Result:
    """The whole of a run whose result is its chunks' results, one after another. Such a run can be sharded."""
    with open_run(record | {"chunks": len(chunks.sizes), "stage": chunks.stage}, placement) as run:
        earlier = run.earlier_result()
        if placement.shard is None:
            return earlier or run.finish(run.map(work, chunks))
        if earlier is not None:
            table = _share(earlier.tables[disk.SUMMARY], chunks, placement.shard)
        else:
            tables = [batch.table for batch in run.map(work, chunks)]
            # With more shards than chunks, the last chunk shows an idle shard the columns of its header.
            table = Table.joined(tables or [Table(work(chunks.make(len(chunks.sizes) - 1)).table.columns, "")])
            note(f"Shard {placement.shard} is saved. When all are, run: burstfit merge {run.folder}")
        return Result(run.record, {disk.SUMMARY: table}, run.folder, None)


def _share(whole: Table, chunks: Chunks, shard: Shard) -> Table:
    """The rows that the shard computes. Every gene has as many."""
    lines, each = whole.body.split("\n"), len(whole) // sum(chunks.sizes)
    ends = [each * end for end in accumulate(chunks.sizes, initial=0)]
    own = (line for index in shard.indices(chunks) for line in lines[ends[index] : ends[index + 1]])
    return Table(whole.columns, "".join(f"{line}\n" for line in own))


@dataclass(frozen=True)
class Run:
    record: dict[str, Any]
    placement: Placement
    folder: Path | None

    def earlier_result(self) -> Result | None:
        """The result, if this run has been finished before."""
        if self.folder is None or not self.record["finished"]:
            return None
        disk.discard_work(self.folder)
        note(f"This run is already in {self.folder}; --force computes it again.")
        return load(self.folder)

    def store(self, name: str, batch: Batch) -> None:
        """Keep work until the run is finished, for `recall` in a later attempt."""
        if self.folder is not None:
            stamp = {"fingerprint": self.record["fingerprint"], "shard": str(self.placement.shard or "")}
            disk.store_batch(self.folder, name, batch, stamp)

    def recall(self, name: str) -> Batch | None:
        stored = None if self.folder is None else disk.recall_batch(self.folder, name)
        return stored[0] if stored and stored[1]["fingerprint"] == self.record["fingerprint"] else None

    def map(self, work: Work, chunks: Chunks) -> Iterator[Batch]:
        """`work`'s result for each chunk (of this shard), in order. Each is stored as soon as it is finished.

        `work` goes to other processes: it must pickle, and the fewer libraries its module imports the better.
        """
        mine = (self.placement.shard or Shard(1, 1)).indices(chunks)
        stored = {index for index in mine if self.recall(chunks.name(index)) is not None}
        done, total = (sum(chunks.sizes[index] for index in indices) for indices in (stored, mine))
        if stored:
            note(f"Resuming: {done:,} of {total:,} are done, in {counted(len(stored), 'chunk')}.")
        wanted = [index for index in mine if index not in stored]
        fresh = compute(work, chunks, wanted, self.placement.jobs, self.placement.scheduler)
        early: dict[int, Batch] = {}
        with progress(chunks.stage, total, done) as advance, closing(fresh):
            for index in mine:
                while index not in early and index not in stored:
                    finished, early[finished] = next(fresh)
                    self.store(chunks.name(finished), early[finished])
                    advance(chunks.sizes[finished])
                if index in early:
                    yield early.pop(index)
                else:
                    yield self.recall(chunks.name(index)) or work(chunks.make(index))
            next(fresh, None)

    def finish(self, batches: Iterable[Batch], more_tables: Mapping[str, Table] | None = None) -> Result:
        """Write the result. `more_tables` are further files, by name. Without variables there is no `posterior.nc`."""
        from burstfit.runs.netcdf import write_netcdf

        batches = iter(batches)
        first, parts = next(batches), []

        def passing() -> Iterator[Batch]:
            for batch in chain([first], batches):
                parts.append(batch.table)
                yield batch

        names = [disk.SUMMARY, *(more_tables or ()), *([disk.POSTERIOR] if first.variables else [])]
        record = self.record | {"files": names}
        netcdf: Path | bytes | None = None
        if self.folder is not None:
            for name in names:
                if name not in self.record["files"] and (self.folder / name).exists():
                    raise InputError(f"{self.folder / name} is not this run's, which needs the name. Move it away.")
            disk.write_record(self.folder, record)  # first, so that --force knows what a killed run left
        if not first.variables:
            list(passing())
        elif self.folder is None:
            write_netcdf(memory := io.BytesIO(), passing())
            netcdf = memory.getvalue()
        else:
            with disk.whole_file(netcdf := self.folder / disk.POSTERIOR) as file:
                write_netcdf(file, passing())
        tables = {disk.SUMMARY: Table.joined(parts), **(more_tables or {})}
        described = {
            name: {"rows": len(table), "columns": table.columns, "checksum": table.checksum}
            for name, table in tables.items()
        }
        record |= {"finished": True, "tables": described}
        if isinstance(netcdf, Path):
            record["posterior_bytes"] = netcdf.stat().st_size
        if self.folder is not None:
            for name, table in tables.items():
                with disk.whole_file(self.folder / name) as file:
                    file.write((table.header + table.body).encode())
            disk.write_record(self.folder, record)
            disk.discard_work(self.folder)
            note(f"Saved in {self.folder}")
        return Result(record, tables, self.folder, netcdf)
