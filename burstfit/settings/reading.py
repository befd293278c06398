"""The options that say how a table of counts is read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import partial
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from burstfit.data.time_units import duration_in_hours
from burstfit.errors import UsageError
from burstfit.messages import option
from burstfit.settings.base import FilePath, Option, Panel, Role, Settings, between

if TYPE_CHECKING:
    import pandas as pd
    from anndata import AnnData

    from burstfit.data.dataset import Dataset

type Counts = FilePath | pd.DataFrame | AnnData | Dataset
"""Whatever a command takes as its table."""
type Annotations = FilePath | pd.DataFrame
"""A table of facts about cells or genes."""
type Names = str | Sequence[str]

TIME_UNITS = ("lifetimes", "s", "min", "h")
NO_SPIKE_INS = "none"
ONLY_NAMED_SPIKE_INS = "(only if named)"
"""What `plain` makes of the option `spike_ins` where that is not given."""

_NOT_WITH_NASCENT = {
    "site": "two counts are solved for instant bursts, which show no active sites",
    "time": "two counts are solved at steady state",
    "copies": "two counts are solved for one number of copies, and not for a column of them",
    "weight": "a histogram does not say which two counts are of one cell",
    "histogram": "a histogram does not say which two counts are of one cell",
}

_reading = partial(Option, panel=Panel.READING, role=Role.INPUT)
_observing = partial(Option, panel=Panel.OBSERVATIONS, role=Role.INPUT)


def _check_spike_ins(subject: str, value: object) -> None:
    if not (isinstance(value, str | PathLike) and value):
        raise UsageError(f"{subject} takes the start of the spike-ins' names, a file that lists them, or none.")


@dataclass(frozen=True, kw_only=True)
class TableSettings(Settings):
    """The table, and the reading options that every command on counts has."""

    table: Annotated[
        Counts | None,
        _reading(
            "Counts: CSV or text, Parquet, xlsx, h5ad, zarr, loom, 10x .h5, or a pipeline's folder; - is stdin.",
            "[TABLE]",
            parsed_as=Path,
            python_help="Also a DataFrame, an AnnData, or what `read_counts` returned.",
        ),
    ] = field(default=None, kw_only=False)
    samples: Annotated[
        Annotations | None,
        _reading(
            "In place of the table: a list of files, with the columns file, perhaps sheet, and any about their cells.",
            "SHEET",
            parsed_as=Path,
        ),
    ] = None
    gene: Annotated[
        Names | None,
        _reading("Only this gene; repeatable. Default: all.", "NAME", parsed_as=list[str]),
    ] = None
    genes_file: Annotated[
        FilePath | Sequence[FilePath] | None,
        _reading("Only the genes listed in this file; repeatable.", "FILE", parsed_as=list[Path]),
    ] = None
    count: Annotated[
        Names | None,
        _reading("A long table's count column; several become groups.", "COL", parsed_as=list[str]),
    ] = None
    genes_in: Annotated[
        str | None,
        _reading("A matrix's orientation, if it is in doubt.", choices=("rows", "columns")),
    ] = None
    cell_info: Annotated[
        Annotations | None,
        _reading("More columns about the cells, joined on their names.", "FILE", parsed_as=Path),
    ] = None
    where: Annotated[
        Mapping[str, object] | Names | None,
        _reading(
            "Keep only these cells; repeatable. Also with !=, <, <=, > or >=, in quotes.",
            "COL=VALUE",
            parsed_as=list[str],
            python_help="Write 'phase=G1', ['area>100', 'area<400'], or {'phase': ['G1', 'S']}.",
        ),
    ] = None
    by: Annotated[
        Names | None,
        _reading("Take each group of cells separately; several columns are crossed.", "COL", parsed_as=list[str]),
    ] = None
    size_factor: Annotated[str | None, _reading("A column, or auto (the default), none or total.", "COL")] = None
    spike_ins: Annotated[
        FilePath | None,
        _reading(
            "The start of the spike-ins' names, a file that lists them, or none. Default: ERCC-.",
            "PREFIX|FILE",
            check=_check_spike_ins,
            parsed_as=str,
        ),
    ] = None
    absent: Annotated[
        str | None,
        _reading("What a (cell, gene) pair without a row means.", choices=("zero", "missing")),
    ] = None
    layer: Annotated[
        str | None, _reading("The layer that holds the counts, such as counts, raw or spliced.", "NAME")
    ] = None
    genome: Annotated[str | None, _reading("One genome of a matrix that has several.", "NAME")] = None
    sheet: Annotated[str | None, _reading("The workbook's sheet.", "NAME")] = None
    weight: Annotated[str | None, _reading("For a histogram: the column with the number of cells.", "COL")] = None
    histogram: Annotated[bool, _reading("The one column holds the numbers of cells with 0, 1, 2… molecules.")] = False
    min_total: Annotated[
        int | None,
        _reading("Leave out cells with fewer molecules, such as empty droplets.", "N", check=between(0, 10**9)),
    ] = None

    def check(self) -> None:
        super().check()
        if self.table is None and self.samples is None:
            raise UsageError(f"Give a table of counts, or a list of several with {option('samples')}.")
        if self.table is not None and self.samples is not None:
            raise UsageError(f"{option('samples')} takes the place of the table. Give only one of the two.")

    def reading_options(self) -> dict[str, Any]:
        """The reading options that were given, by keyword."""
        given = {own.name: getattr(self, own.name, None) for own in fields(ReadSettings) if own.name != "table"}
        if not isinstance(given["copies"], str):
            del given["copies"]  # One number for all cells is the model's, and nothing to read.
        return {name: value for name, value in given.items() if value is not None and value is not False}


def _check_column_of_copies(subject: str, value: object) -> None:
    if not isinstance(value, str):
        raise UsageError(f"Here {subject} names a column. Give one number for all cells to the command that fits them.")


def _check_half_life(subject: str, value: object) -> None:
    if not isinstance(value, Real | str | PathLike):
        raise UsageError(f"{subject} takes a number of hours, or the name of a column or of a file.")


HalfLife = Annotated[
    float | FilePath | None,
    _reading(
        "The mRNA's half-life, in hours or such as 30min; adds columns in hours.",
        "HOURS|COL|FILE",
        check=_check_half_life,
        parsed_as=str,
        convert=duration_in_hours,
    ),
]
Adjust = Annotated[
    Names | None,
    _reading(
        "A known covariate of the cells, such as batch or phase, whose effect on each gene is taken out; repeatable.",
        "COL",
        panel=Panel.NOISE,
        parsed_as=list[str],
    ),
]
Site = Annotated[
    Names | None,
    _observing(
        "The number of active transcription sites in each cell; or with `site_threshold`, one site's intensity. "
        "Repeatable.",
        "COL",
        parsed_as=list[str],
    ),
]
SiteThreshold = Annotated[
    float | None,
    _observing("A site is active if its intensity is above this.", "X", check=between(0, 1e12)),
]
Time = Annotated[str | float | None, _observing("Time since induction or labelling began.", "COL|VALUE", parsed_as=str)]
TimeUnit = Annotated[
    str | None,
    _observing("The unit of `time`. With no `half_life`, three or more times estimate that.", choices=TIME_UNITS),
]


def require_time_with_unit(time: object, time_unit: str | None) -> None:
    """Refuse either of the two options without the other."""
    if time is not None and time_unit is None:
        raise UsageError(f"{option('time')} needs {option('time_unit')}: lifetimes, s, min or h.")
    if time_unit is not None and time is None:
        raise UsageError(f"{option('time_unit')} needs {option('time')}: a column, or one time for all cells.")


@dataclass(frozen=True, kw_only=True)
class ReadSettings(TableSettings):
    """Read a table of counts once, to give it to several commands.

    Returns:
        A `Dataset`, which `fit`, `compare`, `diff` and `hier` take in place of a table.

    Raises:
        InputError: The table cannot be read as asked.

    Example:
        counts = burstfit.read_counts("examples/counts.csv", gene="Bursty")
        burstfit.fit(counts, model="nb")
    """

    adjust: Adjust = None
    half_life: HalfLife = None
    site: Site = None
    site_threshold: SiteThreshold = None
    copies: Annotated[
        str | None, _reading("The column with each cell's number of gene copies.", "COL", check=_check_column_of_copies)
    ] = None
    time: Time = None
    time_unit: TimeUnit = None
    nascent: Annotated[
        str | None,
        _reading("Nascent counts, such as unspliced; `layer` or `count` gives the mature ones.", "LAYER|COL"),
    ] = None
    nascent_size_factor: Annotated[
        str | None,
        _reading("As `size_factor`, for `nascent`. Default: its own totals, or else the same column.", "COL"),
    ] = None

    def check(self) -> None:
        super().check()
        self._check_nascent()
        if self.site_threshold is not None and not self.site:
            raise UsageError(f"{option('site_threshold')} needs {option('site')}, for each column of intensities.")
        require_time_with_unit(self.time, self.time_unit)

    def _check_nascent(self) -> None:
        if self.nascent is None:
            if self.nascent_size_factor is not None:
                raise UsageError(f"{option('nascent_size_factor')} needs {option('nascent')}.")
            return
        for keyword, reason in _NOT_WITH_NASCENT.items():
            if keyword in self.reading_options():
                raise UsageError(f"{option(keyword)} does not go with {option('nascent')}: {reason}.")
