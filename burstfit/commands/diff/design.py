"""The experiment's design, from the table's columns about its cells: cell types to keep apart, and replicates."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from burstfit.commands.diff.conditions import Conditions
from burstfit.commands.diff.replicates import Replicates
from burstfit.commands.diff.settings import DiffSettings
from burstfit.errors import InputError
from burstfit.io.names import key, tidy
from burstfit.messages import counted, note, option
from burstfit.quoting import listing, quote, spelling, suggestion

type _Values = NDArray[np.object_]
"""A column's text in each cell of the conditions, which is empty where a cell has none."""

_REPLICATE_COLUMNS = [
    re.compile(rf"(bio|biological)?({noun})s?(id|name|num|number|no|label|code)?")
    for noun in ("donor", "patient", "mouse", "replicate|rep", "sample", "batch")
]
"""The keys of the columns that are taken for replicates unasked, in the order in which they are tried."""
_AUTO = (None, "auto")
MOST_REPLICATES = 400
"""In one comparison. A gene's cost grows as the cube of their number."""


def with_design(conditions: Conditions, settings: DiffSettings) -> list[Conditions]:
    """The conditions with their replicates: once, or once for each value of the column `within`."""
    column = _replicate_column(conditions, settings)
    _note_columns_passed_over(conditions, settings, column)
    if column is not None:
        conditions = _without_unnamed_cells(conditions, column)
    parts = [conditions] if settings.within is None else _split(conditions, settings.within)
    return [replace(part, replicates=None if column is None else _replicates(part, column)) for part in parts]


def may_hold_replicates(settings: DiffSettings, header: str) -> bool:
    """Whether a column with this header may be taken for that of the replicates, unasked."""
    return settings.replicate in _AUTO and any(pattern.fullmatch(key(header)) for pattern in _REPLICATE_COLUMNS)


def describe_replicates(conditions: Conditions, settings: DiffSettings) -> str:
    """A sentence or two on the replicates, and on what the result describes where there are none."""
    replicates = conditions.replicates
    if replicates is None:
        samples = "these two samples" if conditions.comparisons == 1 else "these samples"
        advice = f" {option('replicate')} names a column of donors or dishes." if settings.replicate in _AUTO else ""
        return f"No replicates are used, so the result describes {samples} and may not hold for others.{advice}"
    numbers = np.bincount(replicates.conditions)
    if conditions.comparisons == 1:
        of_a, of_b = (f"{number:,} in {quote(name)}" for number, name in zip(numbers, conditions.names, strict=True))
        pairs = f"with {counted(replicates.shared_names, 'pair')}" if replicates.shared_names else "unpaired"
        design = f"{of_a} and {of_b}, {pairs}"
    else:
        pairs = "paired by name" if replicates.shared_names else "unpaired"
        design = f"{numbers[0]:,} in the control and {numbers[1:].sum():,} in the other groups, {pairs}"
    return f"Replicates, from the column {quote(replicates.column)}: {design}."


def _replicate_column(conditions: Conditions, settings: DiffSettings) -> str | None:
    """The column that the option `replicate` names or, under `auto`, the first that looks like one of replicates.

    Failing those, each file or sheet that a sample sheet lists is a replicate.
    """
    if settings.replicate == "none":
        return None
    if settings.replicate is not None and settings.replicate not in _AUTO:
        return _column_named(conditions, settings.replicate, "replicate")
    within = None if settings.within is None else _column_named(conditions, settings.within, "within")
    names = [name for name in _column_names(conditions) if name != within]
    candidates = [name for pattern in _REPLICATE_COLUMNS for name in names if pattern.fullmatch(key(name))]
    if settings.samples is not None:
        candidates += [name for wanted in ("file", "sheet") for name in names if key(name) == wanted]
    for column in candidates:
        values = _values(conditions, column)
        cells = pd.DataFrame({"condition": conditions.labels, "name": values})[values != ""].value_counts()
        has_several = cells.index.get_level_values("condition").has_duplicates
        if has_several and cells.median() >= settings.min_cells:
            return column
    return None


def _note_columns_passed_over(conditions: Conditions, settings: DiffSettings, chosen: str | None) -> None:
    """Name the columns that might have held the replicates and do not, since reading left them unmentioned."""
    used = {key(name) for name in (chosen, settings.within) if name is not None}
    others = [
        name for name in _column_names(conditions) if may_hold_replicates(settings, name) and key(name) not in used
    ]
    if others:
        note(f"Not taken for replicates: {listing(others)}.")


def _column_names(conditions: Conditions) -> list[str]:
    return list(dict.fromkeys(name for dataset in conditions.datasets for name in dataset.cell_columns))


def _column_named(conditions: Conditions, wanted: str, keyword: str) -> str:
    """The tables' own spelling of the column that the option `keyword` names."""
    names = _column_names(conditions)
    matches = [name for name in names if name == tidy(wanted)] or [name for name in names if key(name) == key(wanted)]
    if not matches:
        raise InputError(
            f"{conditions.datasets[0].source} has no column {quote(wanted)} with one value for each cell, which "
            f"{option(keyword)} needs. {suggestion(wanted, names, 'columns about cells')}"
        )
    return matches[0]


def _values(conditions: Conditions, column: str) -> _Values:
    """Two tables may spell the column's name differently, and one may lack it."""
    parts = []
    for dataset in conditions.datasets:
        names = [name for name in dataset.cell_columns if key(name) == key(column)]
        if not names:
            parts.append(np.full(len(dataset.cells), "", object))
            continue
        codes, levels = pd.factorize(dataset.cell_columns[column if column in names else names[0]])
        texts = [level if isinstance(level, str) else f"{level:.15g}" for level in levels]
        parts.append(np.array([*texts, ""], object)[codes])  # A missing number has the code -1.
    values = np.concatenate(parts)
    _refuse_misspellings(conditions, column, values)
    return values


def _refuse_misspellings(conditions: Conditions, column: str, values: _Values) -> None:
    """`D1` beside `d1` would part a replicate or a pair."""
    first_spellings: dict[str, str] = {}
    for value in pd.unique(values):
        first = first_spellings.setdefault(spelling(value), value)
        if first != value:
            raise InputError(
                f"{conditions.datasets[0].source}: the column {quote(column)} has both {quote(first)} and "
                f"{quote(value)}. Spell them alike if they are the same, and less alike if they are not."
            )


def _without_unnamed_cells(conditions: Conditions, column: str) -> Conditions:
    """Leave out the cells that belong to no replicate. A condition in which no cell has a name is one replicate."""
    is_named = _values(conditions, column) != ""
    kept = is_named | (np.bincount(conditions.labels, is_named) == 0)[conditions.labels]
    if kept.all():
        return conditions
    note(f"Left out {counted(int((~kept).sum()), 'cell')} with nothing in column {quote(column)}.")
    return conditions.subset(kept)


def _replicates(conditions: Conditions, column: str) -> Replicates | None:
    """The replicates that this column gives, in order of condition and name. None if no condition has several."""
    name_of_cell, names = pd.factorize(_values(conditions, column), sort=True)
    distinct, of_cells = np.unique(conditions.labels * len(names) + name_of_cell, return_inverse=True)
    condition_of_replicate, name_of_replicate = np.divmod(distinct, len(names))
    numbers = np.bincount(condition_of_replicate)
    if numbers.max() == 1:
        return None
    if numbers[0] + numbers[1:].max() > MOST_REPLICATES:
        raise InputError(
            f"{conditions.datasets[0].source}: the column {quote(column)} gives a comparison "
            f"{numbers[0] + numbers[1:].max():,} replicates, and the limit is {MOST_REPLICATES}. Give "
            f"{option('replicate')} a column with fewer values, or keep some of them with {option('where')}."
        )
    # Conditions that name no replicate are no pair.
    own_names = [
        names[name] or conditions.names[condition]
        for condition, name in zip(condition_of_replicate, name_of_replicate, strict=True)
    ]
    return Replicates(column, own_names, condition_of_replicate, of_cells)


def _split(conditions: Conditions, within: str) -> list[Conditions]:
    """The conditions within each value of a column, in order of appearance. It needs cells of A and of some B."""
    column = _column_named(conditions, within, "within")
    values = _values(conditions, column)
    if (values == "").any():
        note(f"Left out {counted(int((values == '').sum()), 'cell')} with nothing in column {quote(column)}.")
    parts = []
    one_sided = []
    for value in pd.unique(values[values != ""]):
        labels = conditions.labels[values == value]
        if labels.min() == 0 and labels.max() > 0:
            parts.append(replace(conditions.subset(values == value), within=value))
        else:
            one_sided.append(value)
    if not parts:
        raise InputError(
            f"{conditions.datasets[0].source}: no value of the column {quote(column)} has cells on both sides of a "
            f"comparison. Give {option('within')} a column that the conditions share, such as the cell type."
        )
    if one_sided:
        note(f"Not compared, for want of cells on one side: {listing(one_sided)}.")
    return parts
