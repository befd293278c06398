"""Joining the chunks that a run's shards have stored."""

from pathlib import Path

from burstfit.commands.merge.settings import MergeSettings
from burstfit.commands.statuses import note_statuses
from burstfit.errors import InputError
from burstfit.messages import option
from burstfit.runs import folder as disk
from burstfit.runs.batch import Batch
from burstfit.runs.chunks import chunk_name
from burstfit.runs.record import RunRecord
from burstfit.runs.result import Result, load, note_other_build
from burstfit.runs.run import open_run
from burstfit.settings import python_function
from burstfit.settings.running import RunSettings, Shard

_MOST_LISTED = 30


def run_merge(settings: MergeSettings) -> Result:
    """Finish the run in the folder, unless that has been done."""
    folder = Path(settings.run)
    record = disk.read_record(folder)
    if record is None or record["finished"]:
        return note_statuses(load(folder))
    if "chunks" not in record:
        raise InputError(f"{folder} is an unfinished `{record['command']}`, which has no shards. Repeat its command.")
    names = [chunk_name(record["stage"], index) for index in range(record["chunks"])]
    with open_run(record, RunSettings(out=folder)) as run:
        result = run.earlier_result()
        if result is None:
            _require_all(folder, record, names)
            note_other_build(folder, record)
            result = run.finish(Batch.read(disk.batch_path(folder, name))[0] for name in names)
    return note_statuses(result)


merge = python_function("merge", MergeSettings, run_merge)


def _require_all(folder: Path, record: RunRecord, names: list[str]) -> None:
    """Refuse a folder in which any of the named chunks is missing or another run's, and name its shard."""
    missing = []
    shards = 0
    for index, name in enumerate(names):
        stored = disk.recall_batch(folder, name)
        if stored is None:
            missing.append(index)
            continue
        _, origin = stored
        if origin["fingerprint"] != record["fingerprint"]:
            whose = f"shard {origin['shard']} of another run" if origin["shard"] else "another run"
            raise InputError(
                f"{disk.batch_path(folder, name)} is from {whose}, with other data, settings or build. "
                "Repeat that shard with this run's command, then merge."
            )
        if origin["shard"]:
            shards = Shard.parse(origin["shard"]).of
    if missing and not shards:
        raise InputError(
            f"{folder} holds no finished shard. Run the shards, or repeat the command without {option('shard')}."
        )
    if missing:
        absent = [str(shard) for shard in sorted({Shard.holding(index, shards) for index in missing})]
        listed = ", ".join(absent[:_MOST_LISTED])
        if len(absent) > _MOST_LISTED:
            listed += f" and {len(absent) - _MOST_LISTED} more"
        several = len(absent) > 1
        raise InputError(
            f"{folder} lacks {'shards' if several else 'shard'} {listed}, whole or in part. Repeat the command with "
            f"{option('shard', absent[0])}{' and so on' if several else ''}, then merge."
        )
