"""Giving each gene a name of its own, and finding the genes asked for."""

from collections import Counter, defaultdict
from collections.abc import Callable

import numpy as np

from burstfit.arrays import Ints
from burstfit.errors import InputError
from burstfit.io.count_table import CountTable
from burstfit.io.names import key
from burstfit.io.vocabulary import DATE
from burstfit.messages import counted, note, option
from burstfit.quoting import listing, quote, quoted_option, spelling, suggestion

UNNAMED_GENE = "gene"


def unique_names(table: CountTable, asked: list[str]) -> list[str]:
    """A name that several genes share gets the gene's second name or, failing that, `#2`, `#3` added."""
    if not table.gene_names:
        return asked[:1] or [UNNAMED_GENE]
    names, *others = table.gene_names
    if dates := [name for name in names if "-" in name and DATE.fullmatch(name)]:
        note(f"Gene names that a spreadsheet may have turned into dates are kept as they are: {listing(dates, 3)}.")
    if len(set(names)) == len(names) and all(names):
        return names
    second = others[0] if others else [""] * len(names)
    names = [name or other or "unnamed" for name, other in zip(names, second, strict=True)]
    shared, pairs = Counter(names), Counter(zip(names, second, strict=True))
    taken, seen, unique = set(names), Counter[str](), []
    for name, other in zip(names, second, strict=True):
        seen[name] += 1
        own = name
        if shared[name] > 1 and other and pairs[name, other] == 1 and f"{name}_{other}" not in taken:
            own = f"{name}_{other}"
        elif seen[name] > 1:
            while (own := f"{name}#{seen[name]}") in taken:
                seen[name] += 1
        taken.add(own)
        unique.append(own)
    if renamed := [own for own, name in zip(unique, names, strict=True) if own != name]:
        note(f"Genes that share a name are kept apart, as {listing(renamed, 4)}.")
    return unique


def select_genes(table: CountTable, names: list[str], asked: list[str]) -> Ints:
    """Positions of the genes asked for, by any of their names. A shared name selects all who have it."""
    if not asked:
        return np.arange(len(names))
    exact = _index([names, *table.gene_names], str)
    loose = _index([names, *table.gene_names], _loosely) if any(name not in exact for name in asked) else {}
    chosen: dict[int, None] = {}
    unknown = []
    for name in asked:
        found = exact.get(name) or loose.get(_loosely(name), [])
        if name not in exact and len(found) != 1:
            unknown.append(name)
        chosen |= dict.fromkeys(found)
    if unknown:
        raise _unknown_genes(table, unknown, list(exact))
    return np.array(list(chosen))


def _loosely(name: str) -> str:
    """Without letter case, or the version of an Ensembl ID."""
    return spelling(name.partition(".")[0] if name.startswith("ENS") else name)


def _index(kinds: list[list[str]], form: Callable[[str], str]) -> dict[str, list[int]]:
    index: dict[str, set[int]] = defaultdict(set)
    for names in kinds:
        for position, name in enumerate(names):
            if name:
                index[form(name)].add(position)
    return {name: sorted(positions) for name, positions in index.items()}


def _unknown_genes(table: CountTable, unknown: list[str], known: list[str]) -> InputError:
    name = unknown[0]
    if table.row_cells is None and any(key(column.name) == key(name) for column in table.set_aside):
        return InputError(
            f"{table.source}: column {quote(name)} was set aside, as its name or values are not those of a gene's "
            f"counts. If it does hold raw counts, give {quoted_option('count', quote(name))} in place of "
            f"{option('gene')}."
        )
    hint = suggestion(name, known, "genes")
    if name in table.cell_names:
        hint = f"That is the name of a cell; if the matrix is the other way round, say so with {option('genes_in')}."
    if len(unknown) > 1:
        hint += f" It also lacks {counted(len(unknown) - 1, 'other')}: {listing(unknown[1:], 4)}."
    return InputError(f"{table.source} has no gene {quote(name)}. {hint}")
