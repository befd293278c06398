"""What is concluded about a sheet."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from burstfit.arrays import Ints
from burstfit.io.sheet import Column, Sheet

type Reasons = dict[Column, str]
"""Some columns, each with the evidence that it holds no counts."""

BY_OPTION = "named by an option"
NOT_ASKED_FOR = "not asked for"
NOTHING_AGAINST = "nothing speaks against counts"


class Kind(Enum):
    """How a sheet holds its counts."""

    LONG = auto()
    """A row for each gene in each cell."""
    GENES_IN_ROWS = auto()
    CELLS_IN_ROWS = auto()
    RAGGED = auto()
    """A column for each condition or time, each with cells of its own."""


class Role(Enum):
    """What a column holds."""

    GENE_NAMES = auto()
    CELL_NAMES = auto()
    COUNTS = auto()
    FACTS = auto()
    """Anything else. It is set aside, and options may name it."""


class Finding(NamedTuple):
    """A column's role, and why."""

    role: Role
    evidence: str
    """A few words for the user: `fractions`."""


@dataclass(frozen=True)
class Layout:
    """A sheet, and what its rows and columns mean. Reading the counts from it takes no further guess."""

    kind: Kind
    evidence: str
    """What the kind was told by, for the user: `the header over the names`."""
    sheet: Sheet
    """Without the rows that hold no counts of a gene or a cell."""
    findings: dict[Column, Finding]
    """For each of the sheet's columns. Of the columns of gene names, the one for results comes first."""
    header_rows: Sheet | None = None
    """With genes in rows: the rows that describe cells, turned round to have a row for each column of counts."""
    row_genes: Ints | None = None
    """In a long table: each row's gene, numbered in order of appearance."""
    row_cells: Ints | None = None
    """In a long table: each row's cell, likewise."""

    def columns(self, role: Role) -> list[Column]:
        """The columns that have this role."""
        return [column for column, finding in self.findings.items() if finding.role is role]

    @property
    def set_aside(self) -> Reasons:
        """The columns that hold neither counts nor names, in the sheet's order."""
        facts = sorted(self.columns(Role.FACTS), key=lambda column: column.position)
        return {column: self.findings[column].evidence for column in facts}


def found(columns: Iterable[Column], role: Role, evidence: str) -> dict[Column, Finding]:
    """The same finding for each of the columns."""
    return dict.fromkeys(columns, Finding(role, evidence))


def facts(reasons: Reasons) -> dict[Column, Finding]:
    """The findings for columns that are set aside."""
    return {column: Finding(Role.FACTS, reason) for column, reason in reasons.items()}
