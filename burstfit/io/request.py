"""The reading options, checked and in one form each."""

import csv
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from os import PathLike
from typing import Any

from burstfit.errors import InputError, UsageError
from burstfit.io.conditions import Condition, parse_condition
from burstfit.io.delimited import as_utf8
from burstfit.io.files import read_bytes, read_sheet, source_name
from burstfit.io.names import tidy
from burstfit.io.sheet import Column, Sheet
from burstfit.io.vocabulary import names_genes
from burstfit.messages import option
from burstfit.settings import FilePath
from burstfit.settings.reading import ReadSettings, TableSettings

TIME_IN_HEADERS = "columns"


@dataclass(frozen=True)
class Request:
    """What the readers are asked for: the fields of `ReadSettings`, with lists as lists and side files read."""

    genes: list[str]
    count: list[str]
    where: dict[str, list[Condition]]
    by: list[str]
    size_factor: str
    cell_info: Sheet | None
    adjust: list[str]
    site: list[str]
    genes_in: str | None = None
    absent: str | None = None
    half_life: float | FilePath | None = None
    layer: str | None = None
    nascent: str | None = None
    nascent_size_factor: str | None = None
    genome: str | None = None
    sheet: str | None = None
    weight: str | None = None
    histogram: bool = False
    min_total: int | None = None
    spike_ins: FilePath | None = None
    site_threshold: float | None = None
    copies: str | None = None
    time: str | float | None = None
    time_unit: str | None = None
    design: tuple[str, ...] = ()
    """Columns about cells that the command itself asks for, such as that of the replicates."""
    may_use: Callable[[str], bool] | None = None
    """Whether the command may yet choose to use a column with this header."""

    @property
    def has_time_headers(self) -> bool:
        """Whether each column holds one gene at the time that its header gives."""
        return self.time == TIME_IN_HEADERS

    def selectors(self, sheet: Sheet) -> list[Column]:
        """The sheet's columns that sort cells into kinds."""
        return _found(sheet, [*self.where, *self.by, None if as_number(self.time) is not None else self.time])

    def cell_columns(self, sheet: Sheet) -> list[Column]:
        """The sheet's columns that an option names as facts about cells, and that are thus never counts."""
        sizes = [name for name in (self.size_factor, self.nascent_size_factor) if name not in ("auto", "none", "total")]
        return self.selectors(sheet) + _found(
            sheet, [*sizes, *self.site, self.copies, self.weight, *self.adjust, *self.design]
        )

    def gene_columns(self, sheet: Sheet) -> list[Column]:
        """The sheet's columns that an option names as facts about genes."""
        return _found(sheet, [None if as_number(self.half_life) is not None else self.half_life])


def _found(sheet: Sheet, names: list[Any]) -> list[Column]:
    """The sheet's columns with any of these names, of which only text counts."""
    columns = [sheet.find(name) for name in names if isinstance(name, str)]
    return [column for column in columns if column is not None]


def as_number(value: Any) -> float | None:
    """The value of an option that takes a number or a name, if it is a number."""
    try:
        return float(value)
    except (TypeError, ValueError):
        return None


def make_request(settings: ReadSettings) -> Request:
    """The reading options in one form each, with the files that they name read."""
    given = settings.reading_options()
    for name in ("gene", "genes_file", "samples"):
        given.pop(name, None)
    if "weight" in given:
        given["weight"] = str(given["weight"])
    return Request(
        genes=genes_asked_for(settings),
        count=[str(name) for name in _several(given.pop("count", ()))],
        where=_conditions(given.pop("where", ())),
        by=list(dict.fromkeys(str(name) for name in _several(given.pop("by", ())))),
        size_factor=str(given.pop("size_factor", "auto")),
        cell_info=read_sheet(given.pop("cell_info")) if "cell_info" in given else None,
        adjust=[str(name) for name in _several(given.pop("adjust", ()))],
        site=list(dict.fromkeys(str(name) for name in _several(given.pop("site", ())))),
        **given,
    )


def genes_asked_for(settings: TableSettings) -> list[str]:
    """The names that the user gave, singly or in files, each once. None at all means every gene."""
    given = settings.reading_options()
    genes = [tidy(str(name)) for name in _several(given.get("gene", ()))]
    for path in _several(given.get("genes_file", ())):
        genes += read_gene_list(path)
    for keyword in ("gene", "genes_file"):
        if keyword in given and not genes:
            raise UsageError(f"{option(keyword)} is an empty list. Name a gene, or leave it out for all genes.")
    return list(dict.fromkeys(genes))


def _several(value: Any) -> list[Any]:
    """The values of a repeatable option, which may be given just one."""
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str | PathLike) else [value]


def _conditions(where: Any) -> dict[str, list[Condition]]:
    """The conditions by column, from a mapping of allowed values or from texts such as `phase=G1` and `area>100`."""
    if isinstance(where, Mapping):
        return {
            str(name): [Condition("=", tidy(str(value))) for value in _several(values)]
            for name, values in where.items()
        }
    conditions: dict[str, list[Condition]] = {}
    for text in _several(where):
        name, condition = parse_condition(text)
        conditions.setdefault(name, []).append(condition)
    return conditions


def read_gene_list(path: FilePath) -> list[str]:
    """The first field of each line, or the gene column of a table with a header."""
    source = source_name(path)
    text = as_utf8(read_bytes(path), source).decode()
    lines = [line for line in text.split("\n") if tidy(line) and not line.startswith("#")]
    separator = next((mark for mark in "\t;," if lines and mark in lines[0]), "\t")
    rows = [[tidy(field) for field in row] for row in csv.reader(lines, delimiter=separator)]
    headed = [j for j, field in enumerate(rows[0]) if names_genes(field)] if rows else []
    if headed:
        names = [field for row in rows[1:] for field in row[headed[0] : headed[0] + 1]]
    else:
        names = rows[0] if len(rows) == 1 else [row[0] for row in rows]
    if not any(names):
        raise InputError(f"{source} names no gene. Write one name on each line.")
    return [name for name in names if name]
