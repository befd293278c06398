"""Giving each gene a name of its own, and finding the genes asked for."""

from collections import Counter, defaultdict
from collections.abc import Callable

import numpy as np

from burstfit.arrays import Ints
from burstfit.errors import InputError
from burstfit.io.count_table import CountTable
from burstfit.io.layout.values import holds_counts
from burstfit.io.names import key
from burstfit.io.vocabulary import DATE
from burstfit.messages import counted, note, option
from burstfit.quoting import listing, quote, quoted_option, spelling, suggestion

UNNAMED_GENE = "gene"
"""The name of a table's one gene, where neither the table nor the user gives it one."""


def unique_names(table: CountTable, asked: list[str]) -> list[str]:
    """A name for each of the table's genes that no other has.

    These are the table's first kind of name, with something added where genes share one. If the table has one gene and
    no name for it, the gene takes the first name that the user `asked` for.
    """
    if not table.gene_names:
        return asked[:1] or [UNNAMED_GENE]
    names, *other_kinds = table.gene_names
    dates = [name for name in names if "-" in name and DATE.fullmatch(name)]
    if dates:
        note(f"Gene names that a spreadsheet may have turned into dates are kept as they are: {listing(dates, 3)}.")
    if len(set(names)) == len(names) and all(names):
        return names

    second_names = other_kinds[0] if other_kinds else [""] * len(names)
    names = [name or second or "unnamed" for name, second in zip(names, second_names, strict=True)]
    unique = _tell_apart(names, second_names)
    renamed = [new for new, old in zip(unique, names, strict=True) if new != old]
    if renamed:
        note(f"Genes that share a name are kept apart, as {listing(renamed, 4)}.")
    return unique


def select_genes(table: CountTable, names: list[str], asked: list[str]) -> Ints:
    """The positions of the genes `asked` for, in that order; of all genes if none was.

    A gene answers to its name among the unique `names`, and to any that the table gives it. A shared name selects all
    who have it. A name in another letter case, or an Ensembl ID of another version, is accepted if it fits one gene.
    """
    if not asked:
        return np.arange(len(names))
    chosen, unknown = find_genes([names, *table.gene_names], asked)
    if unknown:
        raise _unknown_genes(table, unknown, known=[name for kind in (names, *table.gene_names) for name in kind])
    return np.array(chosen)


def find_genes(kinds: list[list[str]], asked: list[str]) -> tuple[list[int], list[str]]:
    """The positions of the genes that answer to the names `asked` for, and the names that none answers to.

    `kinds` has a list for each kind of name, with an entry for each gene, which may be empty.
    """
    by_exact_name = _positions_by_name(kinds, str)
    all_are_exact = all(name in by_exact_name for name in asked)
    by_loose_name = {} if all_are_exact else _positions_by_name(kinds, _loose_name)

    chosen = []
    unknown = []
    for name in asked:
        if name in by_exact_name:
            chosen += by_exact_name[name]
        elif len(by_loose_name.get(_loose_name(name), [])) == 1:
            chosen += by_loose_name[_loose_name(name)]
        else:
            unknown.append(name)
    return list(dict.fromkeys(chosen)), unknown


def _tell_apart(names: list[str], second_names: list[str]) -> list[str]:
    """The names made unique: by the gene's second name (`Myc_ENSG01`) if that does it, else by number (`Myc#2`)."""
    genes_by_name = Counter(names)
    genes_by_both_names = Counter(zip(names, second_names, strict=True))
    taken = set(names)
    occurrence = Counter[str]()
    unique = []
    for name, second in zip(names, second_names, strict=True):
        occurrence[name] += 1
        second_tells_apart = genes_by_name[name] > 1 and second and genes_by_both_names[name, second] == 1
        if second_tells_apart and f"{name}_{second}" not in taken:
            new_name = f"{name}_{second}"
        elif occurrence[name] == 1:
            new_name = name
        else:
            while f"{name}#{occurrence[name]}" in taken:
                occurrence[name] += 1
            new_name = f"{name}#{occurrence[name]}"
        taken.add(new_name)
        unique.append(new_name)
    return unique


def _loose_name(name: str) -> str:
    """A gene's name without letter case, and an Ensembl ID without its version."""
    if name.startswith("ENS"):
        name = name.partition(".")[0]
    return spelling(name)


def _positions_by_name(kinds: list[list[str]], form: Callable[[str], str]) -> dict[str, list[int]]:
    """For each name of any kind, put in some `form`, the positions of the genes that have it, ascending."""
    positions: dict[str, set[int]] = defaultdict(set)
    for names in kinds:
        for position, name in enumerate(names):
            if name:
                positions[form(name)].add(position)
    return {name: sorted(own) for name, own in positions.items()}


def _unknown_genes(table: CountTable, unknown: list[str], known: list[str]) -> InputError:
    """The error for genes that the table lacks, with the likeliest reason for the first of them."""
    name, *others = unknown
    is_wide = table.row_cells is None
    for column, evidence in table.set_aside.items():
        if is_wide and key(column.name) == key(name):
            remedy = "Choose another gene."
            if column in table.cell_columns.columns and holds_counts(column):
                count = quoted_option("count", column.title)
                remedy = f"If it does hold raw counts, give {count} in place of {option('gene')}."
            return InputError(f"{table.source}: column {column.title} was set aside as no gene ({evidence}). {remedy}")
    if name in table.cell_names:
        hint = table.if_turned_round or "That is the name of a cell."
    else:
        hint = suggestion(name, known, "genes")
    if others:
        hint += f" It also lacks {counted(len(others), 'other')}: {listing(others, 4)}."
    return InputError(f"{table.source} has no gene {quote(name)}. {hint}")
