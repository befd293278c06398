"""From the user's tables to the conditions: either two tables, or groups of one."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from burstfit.arrays import Ints
from burstfit.commands.diff.conditions import Conditions
from burstfit.commands.diff.design import may_hold_replicates
from burstfit.commands.diff.settings import FOR_EACH_TABLE, DiffSettings
from burstfit.commands.inputs import note_copies, require_snapshot
from burstfit.errors import InputError, UsageError
from burstfit.io import Dataset, read_dataset
from burstfit.io.names import tidy
from burstfit.io.request import genes_asked_for
from burstfit.messages import note, option
from burstfit.quoting import listing, quote, suggestion
from burstfit.settings.reading import ReadSettings

_SERIAL_NAME = re.compile(r"(cell|[a-p]|v|x)?[ _.-]?\d+", re.IGNORECASE)
"""A name that unrelated experiments would share: `17`, `cell_17`, R's `V17` and `X17`, or a plate's well `B07`."""
_MOST_NAMES_PER_CELL = 1.1
"""Two tables of the same cells may each lack a few: together they have at most this many times the smaller's names."""


def read_conditions(settings: DiffSettings) -> tuple[Conditions, list[str]]:
    """Read the conditions, and name the genes to compare.

    The conditions keep all of the tables' genes, even if only some are asked for, since depth is judged from all.
    """
    asked = genes_asked_for(settings)  # Once for both tables, since the list may be a pipe.
    genes: dict[str, Any] = {"gene": asked or None, "genes_file": None}
    options_a = settings.options_of_table(0) | genes
    options_b = settings.options_of_table(1) | genes
    may_use = partial(may_hold_replicates, settings)
    read = partial(read_dataset, every_gene=True, design=settings.design_columns, may_use=may_use)
    first = read(ReadSettings(settings.table, **options_a))
    note_copies(settings.copies)
    if settings.table_b is None:
        conditions = _from_groups(first, settings)
    else:
        second = read(ReadSettings(settings.table_b, **options_b))
        if settings.where and first.source == second.source and first.checksum == second.checksum:
            raise UsageError(
                f"{option('where')} applies to both tables, so {first.source} would be compared with itself. "
                f"Give it once, with {option('by')} a column and {option('groups', 'A,B')}."
            )
        conditions = _from_tables(first, second, _table_names(first.source, second.source, options_a, options_b))
    for dataset in conditions.datasets:
        require_snapshot(dataset, "diff")
    name_a, *others = conditions.names
    name_b = quote(others[0]) if len(others) == 1 else f"each of {len(others):,} groups"
    note(f"Fold changes are {name_b} over {quote(name_a)}.")
    return conditions, conditions.genes_named(asked)


def _from_tables(a: Dataset, b: Dataset, names: list[str]) -> Conditions:
    """Each table as one condition. Refuses a table with groups, and tables that share no gene."""
    for dataset in (a, b):
        if len(dataset.groups) > 1:
            raise UsageError(
                f"{dataset.source} has the groups {listing(dataset.groups)}, but each of two tables is one condition. "
                f"Choose one with {option('count')} or {option('where')}, or give one table and compare its groups."
            )
    conditions = Conditions.from_datasets([a, b], names, _pairs_by_name(a, b))
    if not conditions.in_both(a.genes):
        raise InputError(
            f"{a.source} and {b.source} have no gene in common: the first has {listing(a.genes, 3)}, the second "
            f"{listing(b.genes, 3)}. Give the genes the same names in both."
        )
    return conditions


def _pairs_by_name(a: Dataset, b: Dataset) -> Ints | None:
    """`Conditions.pairs` if the cells' names show that two tables count the same cells, as for alleles; else None.

    Up to a tenth of the names may lack a partner. Names that merely number the cells, such as `cell_17`, show nothing.
    """
    names_a, names_b = a.cells.index, b.cells.index
    if not (names_a.is_unique and names_b.is_unique):
        return None
    pairs, distinct_names = names_a.append(names_b).factorize()
    if len(distinct_names) > _MOST_NAMES_PER_CELL * min(len(names_a), len(names_b)):
        return None
    if all(_SERIAL_NAME.fullmatch(name) for name in distinct_names):
        return None
    note("The tables' cells have the same names, so they are taken as two counts of the same cells.")
    return pairs


def _table_names(source_a: str, source_b: str, options_a: dict[str, Any], options_b: dict[str, Any]) -> list[str]:
    """Names for two tables: the first that tell them apart of their files' stems, paths, sheets and the like."""
    paths = [source_a, source_b]
    stems = [Path(path).name.partition(".")[0] for path in paths]
    parts: list[list[Any]] = [[options_a.get(keyword), options_b.get(keyword)] for keyword in FOR_EACH_TABLE]
    for names in (stems, paths, *parts):
        if all(isinstance(name, str) and name for name in names) and names[0] != names[1]:
            return names
    return ["A", "B"]


def _from_groups(dataset: Dataset, settings: DiffSettings) -> Conditions:
    """Some of a table's groups as the conditions. They are paired if they are count columns of the same cells."""
    names = _chosen_groups(dataset, settings.groups, settings.control)
    cells = [dataset.cells_in_group(name) for name in names]
    are_same_cells = all(np.array_equal(own, cells[0]) for own in cells)
    pairs = np.concatenate(cells) if are_same_cells else None
    return Conditions.from_datasets([dataset.select_group(name) for name in names], names, pairs)


def _chosen_groups(dataset: Dataset, groups: str | Sequence[str] | None, control: str | float | None) -> list[str]:
    """The names of A and of each B among the table's groups: as the options say, or else the only two there are."""
    known = dataset.groups
    if len(known) == 1:
        found = f"only the group {quote(known[0])}" if known[0] else "no groups"
        raise UsageError(
            f"diff needs two conditions, and {dataset.source} has {found}. Give a second table, two "
            f"{option('count')} columns, or {option('by')} a column with two values."
        )
    if control is not None:
        name = tidy(f"{control:.15g}" if isinstance(control, float) else str(control))
        _require_group(dataset, name)
        return [name, *(other for other in known if other != name)]
    if groups is None:
        if len(known) > 2:
            raise UsageError(
                f"{dataset.source} has {len(known):,} groups: {listing(known, 12)}. "
                f"Choose two with {option('groups', 'A,B')}, or compare all with one {option('control')}."
            )
        return known
    names = _split_at_comma(groups, known) if isinstance(groups, str) else [tidy(str(name)) for name in groups]
    if len(names) != 2 or names[0] == names[1]:
        raise UsageError(f"{option('groups')} is {quote(','.join(names))}; name two different groups, as A,B.")
    for name in names:
        _require_group(dataset, name)
    return names


def _require_group(dataset: Dataset, name: str) -> None:
    if name not in dataset.groups:
        raise InputError(f"{dataset.source}: no cell is in group {quote(name)}. {_group_hint(dataset, name)}")


def _split_at_comma(text: str, known: list[str]) -> list[str]:
    """The names in `A,B`. A name may itself hold a comma, so a cut that gives two `known` groups is preferred."""
    for comma in re.finditer(",", text):
        names = [tidy(text[: comma.start()]), tidy(text[comma.end() :])]
        if set(names) <= set(known):
            return names
    return [tidy(name) for name in text.split(",")]


def _group_hint(dataset: Dataset, name: str) -> str:
    """A sentence on what the user may have meant by `name`, which is none of the table's groups."""
    lacks_count_column = len(dataset.stores) > 1 and any(group.endswith(f":{name}") for group in dataset.groups)
    if lacks_count_column:
        return (
            f"With several count columns, the groups are {listing(dataset.groups)}. "
            f"Name those, or give one {option('count')}."
        )
    return suggestion(name, dataset.groups, "groups")
