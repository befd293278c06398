"""The page's HTML: sentences and small tables through a template that escapes them, and the rest as packed data."""

import base64
import gzip
import hashlib
import io
import json
from importlib.resources import files
from pathlib import PurePath
from typing import NamedTuple

import jinja2

from burstfit import __version__
from burstfit.commands.hier.population_summary import POPULATION
from burstfit.plots import plot
from burstfit.readable import findings, hier
from burstfit.readable.labels import percent
from burstfit.readable.methods import methods
from burstfit.readable.terminal import readable_columns
from burstfit.runs.folder import SUMMARY
from burstfit.runs.record import build_of
from burstfit.runs.result import Result
from burstfit.runs.table import WrittenTable
from burstfit.webpage.contents import kept_rows, left_out, script_data
from burstfit.webpage.views import view_of

_ASSETS = files(__package__) / "assets"
_SCRIPTS = ("data.js", "charts.js", "overview.js", "table.js", "gene.js", "main.js")
"""They are joined into one, in this order."""
_MOST_FURTHER_ROWS = 500
_DOTS_PER_INCH = 170


class _SmallTable(NamedTuple):
    """One of a run's further tables, rounded to text."""

    headers: list[str]
    rows: list[tuple[str, ...]]
    rows_left_out: int

    @staticmethod
    def of(table: WrittenTable) -> "_SmallTable":
        fields = table.fields()[:_MOST_FURTHER_ROWS]
        columns = readable_columns(table, fields)
        return _SmallTable(list(columns), list(zip(*columns.values(), strict=True)), len(table) - len(fields))


def render(result: Result) -> str:
    """The whole page of a finished run."""
    record = result.record
    view = view_of(result)
    rows = kept_rows(result, view)
    data = json.dumps(script_data(result, view, rows), separators=(",", ":"), allow_nan=False)
    script = "\n".join(map(_asset, _SCRIPTS))
    tables = {name: _SmallTable.of(table) for name, table in result.tables.items() if name != SUMMARY}
    has_population = POPULATION in tables
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    return environment.from_string(_asset("report.html.jinja")).render(
        title=view.title,
        source=PurePath(record["input"]["source"]).name,
        record=record,
        build=build_of(record),
        version=__version__,
        found=list(findings.found(result)),
        doubts=list(findings.doubts(result)),
        reading=findings.how_read(result),
        variation=list(findings.other_variation(result)),
        assumptions=record.get("notes", {}).get("analysis", []),
        level=percent(record["settings"]["ci"]) if "ci" in record["settings"] else "",
        has_genes="gene" in rows,
        has_rates=any(interval.rate for interval in view.intervals),
        left_out=left_out(result, rows),
        figure=_figure(result),
        population=tables.pop(POPULATION, None),
        population_notes=[hier.population_caption(result), *hier.baseline_sentences(result)] if has_population else [],
        tables=tables,
        methods=methods(record),
        settings=_settings(result),
        style=_asset("report.css"),
        script=script,
        script_digest=_base64(hashlib.sha256(script.encode()).digest()),
        data=_base64(gzip.compress(data.encode(), compresslevel=6, mtime=0)),
    )


def _asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _figure(result: Result) -> str:
    """The PNG of `burstfit plot`, where it shows what the page's plots do not: one gene, a population or a design."""
    table = result.table
    if "gene" in table and table["gene"].nunique() > 1 and POPULATION not in result.tables:
        return ""
    image = io.BytesIO()
    plot(result).savefig(image, format="png", dpi=_DOTS_PER_INCH)
    return _base64(image.getvalue())


def _settings(result: Result) -> dict[str, str]:
    """All that the record says of the run's options and libraries, as text."""
    record = result.record
    recorded = record["settings"] | record["input"]["options"] | {"versions": record["versions"]}
    texts = {}
    for name, value in recorded.items():
        if isinstance(value, str | PurePath):
            texts[name] = str(value)
        elif value is not None:
            texts[name] = json.dumps(value, ensure_ascii=False, default=lambda other: f"<{type(other).__name__}>")
    return texts
