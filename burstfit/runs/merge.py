"""Completing a run from its shards."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from burstfit.errors import InputError
from burstfit.options import FilePath
from burstfit.runs import folder as disk
from burstfit.runs.batch import Batch
from burstfit.runs.chunks import Shard, chunk_name
from burstfit.runs.result import Result, load
from burstfit.runs.run import Placement, open_run


def merge(run: FilePath) -> Result:
    """Finish the run whose shards are in this folder. The result is that of the same command without `--shard`."""
    folder = Path(run)
    record = disk.read_record(folder)
    if record is None or record["finished"]:
        return load(folder)
    if "chunks" not in record:
        raise InputError(f"{folder} is an unfinished `{record['command']}`, which has no shards. Repeat its command.")
    names = [chunk_name(record["stage"], index) for index in range(record["chunks"])]

    def batches() -> Iterator[Batch]:
        for name in names:
            yield Batch.read(disk.batch_path(folder, name))[0]

    with open_run(record, Placement(save=True, out=folder)) as opened:
        if (earlier := opened.earlier_result()) is not None:
            return earlier
        _require_all(folder, record, names)
        return opened.finish(batches())


def _require_all(folder: Path, record: dict[str, Any], names: list[str]) -> None:
    missing, shards = [], 0
    for index, name in enumerate(names):
        stored = disk.recall_batch(folder, name)
        if stored is None:
            missing.append(index)
            continue
        shard = stored[1]["shard"]
        if stored[1]["fingerprint"] != record["fingerprint"]:
            raise InputError(
                f"{disk.batch_path(folder, name)} is from {f'shard {shard} of ' if shard else ''}another run, with "
                "other data or settings. Repeat that shard with this run's command, then merge."
            )
        shards = Shard.parse(shard).of if shard else shards
    if missing and not shards:
        raise InputError(f"{folder} holds no finished shard. Run the shards, or repeat the command without --shard.")
    if missing:
        absent = [str(shard) for shard in sorted({Shard.holding(index, shards) for index in missing})]
        listed = ", ".join(absent[:30]) + (f" and {len(absent) - 30} more" if len(absent) > 30 else "")
        raise InputError(
            f"{folder} lacks shard{'s' if len(absent) > 1 else ''} {listed}, whole or in part. "
            f"Repeat the command with --shard {absent[0]}{' and so on' if len(absent) > 1 else ''}, then merge."
        )
