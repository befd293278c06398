"""The part of a run that a reader asked to see: all of it, or one gene, or one group."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, Self

import pandas as pd

from burstfit.commands.statuses import OK
from burstfit.errors import InputError, UsageError
from burstfit.io.gene_names import find_genes
from burstfit.messages import option
from burstfit.quoting import quote, suggestion
from burstfit.readable.diff import comparison_of
from burstfit.readable.labels import percent
from burstfit.readable.saved import SavedArrays, model_of
from burstfit.runs.result import Result


@dataclass(frozen=True)
class Selection:
    """Some rows of a finished run, with the run that they belong to."""

    result: Result
    rows: pd.DataFrame
    """Of `result.table`."""
    is_one_gene: bool

    @classmethod
    def of(cls, result: Result, gene: str | None, group: str | None) -> Self:
        """The rows of this gene and this group, where None stands for all. A name that the run lacks is refused."""
        if not result.record["finished"]:
            raise InputError("This result is one shard of a run. Draw the whole run, after `burstfit merge`.")
        rows = result.table
        if gene is not None:
            rows = _matching(result, rows, "gene", gene)
        if group is not None and result.record["command"] == "diff":
            rows = _of_comparisons(result, rows, group)
        elif group is not None:
            rows = _matching(result, rows, "group", group)
        return cls(result, rows, is_one_gene="gene" in rows and rows["gene"].nunique() == 1)

    @property
    def gene(self) -> str:
        """Its name, where the selection `is_one_gene`."""
        return self.rows["gene"].iloc[0]

    @property
    def command(self) -> str:
        return self.result.record["command"]

    @property
    def settings(self) -> Mapping[str, Any]:
        return self.result.record["settings"]

    @property
    def reading_options(self) -> Mapping[str, Any]:
        """Those that the user gave for reading the table, such as `by` and `time_unit`."""
        return self.result.record["input"]["options"]

    @property
    def saved(self) -> SavedArrays:
        return SavedArrays(self.result)

    @property
    def level(self) -> str:
        """The probability of the table's intervals: `89%`."""
        return percent(self.settings["ci"])

    def assumptions(self) -> str:
        """Sentences on what a reader must know to interpret the rates: the gene copies and the size factor."""
        copies = model_of(self.result).copies
        per_copy = f"Rates are per copy, of {copies}. " if copies > 1 else ""
        if "copies" in self.reading_options:
            per_copy = "Rates and the mean are per copy, of each cell's own number. "
        size_factor = quote(self.settings["size_factor"])[1:-1]  # cut short and escaped, without the quotation marks
        return f"{per_copy}Size factor: {size_factor}."

    def left_out(self) -> list[str]:
        """A sentence that counts the genes that are not `ok`, by status. None if there are no such genes."""
        # `compare` has a row for each model, and a gene is to count once.
        units = self.rows[self.rows.columns.intersection(["gene", "group", "status"])].drop_duplicates()
        others = units.loc[units["status"] != OK, "status"].value_counts()
        tally = ", ".join(f"{genes:,} {status}" for status, genes in others.items())
        return [f"Not drawn: {tally}."] if tally else []


def _of_comparisons(result: Result, rows: pd.DataFrame, wanted: str) -> pd.DataFrame:
    """The rows of `diff` with this `group_b`, this `within`, or both as `within:group_b`."""
    names = rows.filter(["within", "group_b"]).assign(both=comparison_of(rows))
    matches = (names == wanted).any(axis=1)
    if not matches.any():
        advice = suggestion(wanted, names["both"], "comparisons")
        raise InputError(f"{result.folder or 'This result'} has no comparison {quote(wanted)}. {advice}")
    return rows[matches]


def _matching(result: Result, rows: pd.DataFrame, column: str, wanted: str) -> pd.DataFrame:
    """The rows with this name in the column `gene` or `group`, which is also what the option is called."""
    source = result.folder or "This result"
    if column not in rows:
        raise UsageError(f"{source} is a run of {result.record['command']}, so leave out {option(column)}.")
    matches = rows[column] == wanted
    if column == "gene" and not matches.any():
        matches = rows[column].isin(_genes_also_called(result, wanted))
    if not matches.any():
        advice = suggestion(wanted, rows[column], f"{column}s")
        raise InputError(f"{source} has no {column} {quote(wanted)}. {advice}")
    return rows[matches]


def _genes_also_called(result: Result, wanted: str) -> list[str]:
    """The genes that `fit` would have taken for this name: by their ID, say, or in another letter case."""
    genes = result.table["gene"].unique().tolist()
    names_by_gene = [[gene, *result.other_names.get(gene, ())] for gene in genes]
    kinds = [list(kind) for kind in zip_longest(*names_by_gene, fillvalue="")]
    positions, _ = find_genes(kinds, [wanted])
    return [genes[position] for position in positions]
