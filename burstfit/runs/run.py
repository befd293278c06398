"""A run from start to finish: claim a folder, compute the chunks that it lacks, and write the result."""

import io
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from itertools import accumulate, chain
from pathlib import Path

from burstfit.errors import InputError
from burstfit.messages import counted, kept_notes, note, option, progress
from burstfit.runs import folder as disk
from burstfit.runs.batch import Batch, Origin
from burstfit.runs.chunks import Chunks, Work
from burstfit.runs.record import RunRecord, TableRecord
from burstfit.runs.result import Result, load, saved_result
from burstfit.runs.table import ResultTable, WrittenTable
from burstfit.runs.workers import compute
from burstfit.settings.running import RunSettings, Shard


@contextmanager
def open_run(record: RunRecord, settings: RunSettings) -> Iterator["Run"]:
    """The run with this record, in its folder if it is saved.

    A whole run keeps its folder locked. A shard only adds chunks to it, so that shards can work at once.
    """
    if not settings.saves:
        yield Run(record, settings, None)
        return
    folder = disk.default_folder(record) if settings.out is None else Path(settings.out)
    try:
        with ExitStack() as lock:
            disk.make_folder(folder)
            lock.enter_context(disk.locked(folder))
            record = disk.claim(folder, record, _replaces(folder, record, settings))
            disk.discard_partials(folder)
            if settings.own_shard is not None:
                lock.close()
            yield Run(record, settings, folder)
    except OSError as error:
        raise InputError(
            f"Cannot write the run to {folder}: {error.strerror or error}. Finished work is kept: put that right and "
            f"repeat the command, or give {option('out')} another folder, or {option('save', False)}."
        ) from None


def _replaces(folder: Path, record: RunRecord, settings: RunSettings) -> bool:
    """Whether the run in the locked folder must go. A shard never erases sound work of the run that it is part of."""
    if not settings.force or settings.own_shard is None:
        return settings.force
    earlier = disk.read_record(folder)
    if earlier is None or earlier["fingerprint"] != record["fingerprint"]:
        return True
    if earlier["finished"]:
        try:
            load(folder)
        except InputError:
            return True
    return False


def run_chunks[Task](record: RunRecord, settings: RunSettings, work: Work[Task], chunks: Chunks[Task]) -> Result:
    """The whole of a run whose result is its chunks' results, one after another. Such a run can be sharded."""
    shard = settings.own_shard
    with open_run(record | {"chunks": len(chunks), "stage": chunks.stage}, settings) as run:
        earlier = run.earlier_result()
        if shard is None:
            return earlier or run.finish(run.map(work, chunks))
        if earlier is not None:
            table = _rows_of_shard(earlier.tables[disk.SUMMARY], chunks, shard)
        else:
            tables = [batch.table.written() for batch in run.map(work, chunks)]
            if not tables:  # With more shards than chunks, the last chunk shows an idle shard its header.
                tables = [WrittenTable(work(chunks.make(len(chunks) - 1)).table.columns, "")]
            table = WrittenTable.joined(tables)
            note(f"Shard {shard} is saved. When all are, run: burstfit merge {run.folder}")
        return Result(run.record, {disk.SUMMARY: table}, run.folder and run.folder.absolute(), None)


def _rows_of_shard(whole: WrittenTable, chunks: Chunks, shard: Shard) -> WrittenTable:
    """The rows of a finished run that this shard computes. Every gene has the same number."""
    lines = whole.lines()
    rows_per_gene = len(lines) // sum(chunks.sizes)
    ends = [rows_per_gene * genes for genes in accumulate(chunks.sizes, initial=0)]
    own = [lines[ends[index] : ends[index + 1]] for index in shard.indices(len(chunks))]
    return whole.with_lines(chain.from_iterable(own))


@dataclass(frozen=True)
class Run:
    """A run in progress, from `open_run`."""

    record: RunRecord
    settings: RunSettings
    folder: Path | None
    """None where nothing is saved."""

    def earlier_result(self) -> Result | None:
        """The result, if this run has been finished before."""
        if self.folder is None or not self.record["finished"]:
            return None
        disk.discard_work(self.folder)
        without_shard = "" if self.settings.own_shard is None else f" without {option('shard')}"
        note(f"This run is already in {self.folder}; {option('force', True)}{without_shard} computes it again.")
        return load(self.folder)

    def store(self, name: str, batch: Batch) -> None:
        """Keep work until the run is finished, for `recall` in a later attempt."""
        if self.folder is not None:
            disk.require_run(self.folder, self.record)
            origin = Origin(fingerprint=self.record["fingerprint"], shard=str(self.settings.own_shard or ""))
            disk.store_batch(self.folder, name, batch, origin)

    def recall(self, name: str) -> Batch | None:
        """What an attempt at this same run stored under this name, if anything."""
        stored = None if self.folder is None else disk.recall_batch(self.folder, name)
        if stored is None:
            return None
        batch, origin = stored
        return batch if origin["fingerprint"] == self.record["fingerprint"] else None

    def map[Task](self, work: Work[Task], chunks: Chunks[Task]) -> Iterator[Batch]:
        """`work`'s result for each chunk of this shard, in order. Each is stored as soon as it is finished.

        `work` goes to other processes: it must pickle, and the fewer libraries its module imports the better.
        """
        mine = (self.settings.own_shard or Shard(1, 1)).indices(len(chunks))
        stored = {index for index in mine if self.recall(chunks.name(index)) is not None}
        done = sum(chunks.sizes[index] for index in stored)
        total = sum(chunks.sizes[index] for index in mine)
        if stored:
            note(f"Resuming: {done:,} of {total:,} are done, in {counted(len(stored), 'chunk')}.")
        wanted = [index for index in mine if index not in stored]
        fresh = compute(work, chunks, wanted, self.settings.jobs, self.settings.cluster)
        waiting: dict[int, Batch] = {}  # finished, but not yet next in order
        with progress(chunks.stage, total, done) as advance, closing(fresh):
            for index in mine:
                if index in stored:
                    yield self.recall(chunks.name(index)) or work(chunks.make(index))
                    continue
                while index not in waiting:
                    finished, batch = next(fresh)
                    waiting[finished] = batch
                    self.store(chunks.name(finished), batch)
                    advance(chunks.sizes[finished])
                yield waiting.pop(index)
            next(fresh, None)  # lets the workers end in good order

    def finish(self, batches: Iterable[Batch], more_tables: Mapping[str, ResultTable] | None = None) -> Result:
        """Write the result, taking one batch at a time so that the draws need not fit in memory.

        `more_tables` are further files, by name. Where the batches have no variables there is no `posterior.nc`.
        """
        batches = iter(batches)
        first = next(batches)
        summary_parts: list[WrittenTable] = []

        def keeping_rows() -> Iterator[Batch]:
            for batch in chain([first], batches):
                summary_parts.append(batch.table.written())
                yield batch

        names = [disk.SUMMARY, *(more_tables or ()), *([disk.POSTERIOR] if first.variables else [])]
        record = self._claim_files(names)
        if first.variables:
            netcdf = self._write_posterior(keeping_rows())
        else:
            netcdf = None
            list(keeping_rows())
        tables = {disk.SUMMARY: WrittenTable.joined(summary_parts)}
        tables |= {name: table.written() for name, table in (more_tables or {}).items()}
        record["finished"] = True
        if kept_notes():  # `merge` has none of its own, and leaves those of the shards.
            record["notes"] = kept_notes()
        record["tables"] = {
            name: TableRecord(rows=len(table), columns=table.columns, checksum=table.checksum)
            for name, table in tables.items()
        }
        if isinstance(netcdf, Path):
            record["posterior_bytes"] = netcdf.stat().st_size
        if self.folder is None:
            return Result(record, tables, None, netcdf)
        for name, table in tables.items():
            with disk.whole_file(self.folder / name) as file:
                file.write(table.text.encode())
        disk.write_record(self.folder, record)
        disk.discard_work(self.folder)
        note(f"Saved in {self.folder}")
        return saved_result(self.folder, record, tables)

    def _claim_files(self, names: list[str]) -> RunRecord:
        """The record with these as its files. It is saved first, so that `--force` knows what a killed run left."""
        record = self.record | {"files": names}
        if self.folder is not None:
            disk.require_run(self.folder, self.record)
            for name in names:
                if name not in self.record["files"] and (self.folder / name).exists():
                    raise InputError(f"{self.folder / name} is not this run's, which needs the name. Move it away.")
            disk.write_record(self.folder, record)
        return record

    def _write_posterior(self, batches: Iterable[Batch]) -> Path | bytes:
        """The path of `posterior.nc`, or its content where the run is not saved."""
        from burstfit.runs.netcdf import write_netcdf

        if self.folder is None:
            memory = io.BytesIO()
            write_netcdf(memory, batches, self.record)
            return memory.getvalue()
        with disk.whole_file(self.folder / disk.POSTERIOR) as file:
            write_netcdf(file, batches, self.record)
            disk.require_run(self.folder, self.record)  # A suspended process may have lost its lease.
        return self.folder / disk.POSTERIOR
