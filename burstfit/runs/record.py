"""`run.json`: what a run is, and the fingerprint by which it is recognised."""

import hashlib
import json
import sys
from collections.abc import Mapping
from importlib import metadata
from typing import Any, NotRequired, TypedDict

from burstfit import __version__
from burstfit.messages import Notes, kept_notes
from burstfit.runs.build import BUILD
from burstfit.runs.invocation import invocation
from burstfit.runs.table import Columns, escaped
from burstfit.settings import Role, Settings
from burstfit.settings.reading import TableSettings

FORMAT_VERSION = 2
"""In version 1, stored chunks hold their rows as text, and the record has no build, invocation or notes."""
_PACKAGES = ("numpy", "numba", "scipy", "pandas", "pymc", "pytensor", "jax", "arviz")


class InputRecord(TypedDict):
    """What a run read."""

    source: str
    source_b: NotRequired[str]
    """The second table of `diff`."""
    checksum: str
    """Of the counts and all else that was read."""
    options: dict[str, Any]
    """The reading options that were given."""


class TableRecord(TypedDict):
    """A saved table."""

    rows: int
    columns: Columns
    checksum: str


class RunRecord(TypedDict):
    """The content of `run.json`."""

    program: str
    format_version: int
    command: str
    fingerprint: str
    """A digest of all that affects the result."""
    input: InputRecord
    seed: int
    settings: dict[str, Any]
    versions: dict[str, str]
    build: NotRequired[str]
    """A digest of the source of the burstfit that computed the run."""
    finished: bool
    files: list[str]
    """Those that the run wrote, and that `--force` may therefore replace."""
    chunks: NotRequired[int]
    """How many there are, in a run that can be sharded."""
    stage: NotRequired[str]
    """What those chunks are called."""
    tables: NotRequired[dict[str, TableRecord]]
    """By file name, once the run is finished."""
    posterior_bytes: NotRequired[int]
    invocation: NotRequired[str]
    """The command, or the Python call, that repeats the run."""
    notes: NotRequired[Notes]
    """What the run told its user of the table and of the analysis."""
    other_names: NotRequired[str]
    """A line for each gene that has several names, with tabs between them. As one string, it is quick to read."""


def new_record(
    command: str,
    settings: Settings,
    source: str,
    checksum: str,
    resolved: Mapping[str, Any],
    other_names: Mapping[str, list[str]] | None = None,
) -> RunRecord:
    """The record of a run that is about to start.

    Args:
        command: The command's name.
        settings: Its settings. Each one whose role is `Role.RESULT` goes into the fingerprint.
        source: The input's name, which is only noted.
        checksum: A digest of the data that were read. It stands for the options whose role is `Role.INPUT`.
        resolved: What the command made of the settings and the data, such as the sampler that `auto` chose or the
            prior that another run gave. It goes into the fingerprint too, in place of any setting of the same name.
        other_names: What else the input calls each gene, which is only noted.
    """
    recorded = settings.with_role(Role.RESULT) | dict(resolved)
    identity = json.dumps([FORMAT_VERSION, BUILD, command, checksum, recorded], sort_keys=True, default=str)
    reading = settings.reading_options() if isinstance(settings, TableSettings) else {}
    return RunRecord(
        program="burstfit",
        format_version=FORMAT_VERSION,
        command=command,
        fingerprint=hashlib.sha256(identity.encode()).hexdigest(),
        input=InputRecord(source=source, checksum=checksum, options=reading),
        seed=recorded["seed"],
        settings=recorded,
        versions={"burstfit": __version__, "python": sys.version.split()[0]},
        build=BUILD,
        finished=False,
        files=[],
        invocation=invocation(command, settings),
        notes=kept_notes(),
        other_names="\n".join("\t".join(map(escaped, [gene, *own])) for gene, own in (other_names or {}).items()),
    )


def with_versions(record: RunRecord) -> RunRecord:
    """The record with the libraries' versions. Looking them up takes a while, so only a saved run has them."""
    return record | {"versions": record["versions"] | {name: metadata.version(name) for name in _PACKAGES}}


def build_of(record: RunRecord) -> str:
    """The code that computed a run, in words: `burstfit 0.2.0, build 3f9c2a71d0be`."""
    release = f"burstfit {record['versions']['burstfit']}"
    return f"{release}, build {record['build']}" if "build" in record else release


def difference(earlier: RunRecord, record: RunRecord) -> str:
    """A few words on how a run with another fingerprint differs from this one, to follow "another run"."""
    if earlier["command"] != record["command"]:
        return f"of `{earlier['command']}`"
    if earlier.get("build") != record.get("build"):
        return f"of {build_of(earlier)}"
    if earlier["input"]["checksum"] != record["input"]["checksum"]:
        return "with other data, genes or cells"
    as_saved = json.loads(json.dumps(record["settings"], default=str))
    changed = (name for name, value in as_saved.items() if earlier["settings"].get(name) != value)
    return f"with another {next(changed, 'setting')}"
