"""Rows that describe the cells of a matrix with genes in rows, as many of GEO's tables have above the genes.

    ,tissue,cortex,cortex
    ,cell_id,c1,c2
    ,age,21,25
    Myc,1,3,7

Each becomes a column about cells. Here their labels stand in a second column, which holds no cell.
"""

import re
from dataclasses import replace
from itertools import filterfalse
from typing import NamedTuple

import numpy as np
import pandas as pd

from burstfit.io import vocabulary
from burstfit.io.layout.columns import SHORTEST_TELLING_NAME
from burstfit.io.names import key, sample
from burstfit.io.numerals import is_number, is_number_or_missing
from burstfit.io.sheet import Column, Sheet, frame_sheet
from burstfit.messages import note
from burstfit.quoting import listing

_MOST_HEADER_ROWS = 30
_MOST_DOUBTFUL_ROWS = 3
"""Rows of numbers under a plain word, such as `tumor`, are header rows if they stand so close above a sure one."""
_SAMPLED_COLUMNS = 10
_PLAIN_WORDS = re.compile(r"([^\W\d]+ )?[^\W\d]+")
"""One word or two, without digits. More may be a gene's description."""
_KEY_TO_CODES = re.compile(r"\w\s*\(\s*-?\d+\s*=")
"""As in `malignant (1=no, 2=yes)`."""


class Split(NamedTuple):
    """A matrix, and the rows about cells that were taken from it."""

    body: Sheet
    rows: dict[str, dict[int, str]]
    """By each row's label, its fields by their column's position in the file."""
    label_position: int | None = None
    """That of the column in which their labels stood, if it is not the first."""


def split_header_rows(sheet: Sheet) -> Split | None:
    """The sheet without its first rows, if they would be further headers over cells, were the genes in rows.

    A row of cell names among them gives the columns their names, and the first header becomes a row like the others.
    """
    if len(sheet.columns) < 3 or sheet.height < 2 or sheet.columns[0].is_numeric or not sheet.has_header:
        return None
    first, second = sheet.columns[:2]
    is_indented = _is_indented(first, second)
    label_column = second if is_indented else first
    cells = sheet.without(first, label_column)
    height = _count_header_rows(sheet, label_column, cells)
    if not height:
        return None

    top = range(height)
    fields = {column.position: column.peek(top) for column in cells}
    rows = {
        label: {position: own[row] for position, own in fields.items()}
        for row, label in enumerate(label_column.peek(top))
    }
    # Under a header of several rows, pandas writes the name of the index in a row of its own.
    corner = next((label for label in rows if vocabulary.names_genes(label)), first.name)
    rows = {label: row for label, row in rows.items() if any(row.values())}
    cell_names = next((label for label in rows if vocabulary.names_cells(label)), None)
    if cell_names is not None:
        if label_column.name and not vocabulary.names_genes(label_column.name):
            rows = {label_column.name: {column.position: column.name for column in cells}} | rows
        names = rows.pop(cell_names)
        cells = [replace(column, name=names[column.position]) for column in cells]

    # A corner such as `cell` labels the first header, and not the genes below it.
    leading = [replace(first, name=corner if vocabulary.names_genes(corner) else "")]
    if is_indented:
        leading.append(replace(second, name=""))
    body = Sheet(sheet.source, leading + cells).take(np.arange(height, sheet.height))
    return Split(body, rows, label_position=second.position if is_indented else None)


def split_labelled_rows(split: Split, name_column: Column) -> Split:
    """Take further rows from a matrix with genes in rows: those such as `batch` that stand above or below the genes."""
    sheet = split.body
    codes, levels = name_column.labels

    def is_gene(row: int) -> bool:
        """Whether the row's label is anything but a telling word that describes cells."""
        label = levels[codes[row]]
        is_telling_word = len(key(label)) >= SHORTEST_TELLING_NAME and _PLAIN_WORDS.fullmatch(label)
        return not (is_telling_word and vocabulary.describes_cells(label))

    every_row = range(sheet.height)
    first_gene = next(filter(is_gene, every_row), every_row[0])
    last_gene = next(filter(is_gene, reversed(every_row)), every_row[-1])
    rows = {
        levels[codes[row]]: {column.position: column.peek([row])[0] for column in sheet}
        for row in (*every_row[:first_gene], *every_row[last_gene + 1 :])
    }
    if not rows:
        return split
    return split._replace(body=sheet.take(np.arange(first_gene, last_gene + 1)), rows=split.rows | rows)


def columns_about_cells(split: Split, cells: list[Column]) -> Sheet:
    """The rows that were taken, turned round to have a row for each of the columns of `cells`.

    Headers that repeat, such as `ctl`, `ctl`, `drug`, give the column `label`.
    """
    source = split.body.source
    columns = {label: [row.get(column.position, "") for column in cells] for label, row in split.rows.items()}
    if columns:
        note(f"{source}: header rows that describe cells are read as columns about them: {listing(columns, 12)}.")
    labels = _repeated_labels([column.name for column in cells])
    if labels and "label" not in columns:
        columns["label"] = labels
        note(f"{source}: its headers repeat ({listing(dict.fromkeys(labels))}), and make the cell column 'label'.")
    return frame_sheet(pd.DataFrame(columns), source) if columns else Sheet(source, [])


def _is_indented(first: Column, second: Column) -> bool:
    """Whether the first row has its label in the second column. A gene that lacks its first name is not such a row."""
    (name,) = first.peek([0])
    (label,) = second.peek([0])
    if first.name or name or is_number_or_missing(label):
        return False
    return second.is_numeric or _could_label_cells(label)


def _could_label_cells(label: str) -> bool:
    """Whether the label could be that of a fact about cells: `tissue`, `Cell type`, but not `Myc`."""
    return label.islower() or " " in label or vocabulary.describes_cells(label)


def _count_header_rows(sheet: Sheet, label_column: Column, cells: list[Column]) -> int:
    """How many of the first rows describe cells: all down to the last that surely does, with no gene above it."""
    top = range(min(_MOST_HEADER_ROWS, sheet.height - 1))
    names = (sheet.columns[0].peek([row])[0] for row in top)
    if label_column is not sheet.columns[0]:
        return next((row for row, name in enumerate(names) if name), 0)

    sampled = [column for column in sample(cells, _SAMPLED_COLUMNS) if column.is_numeric]
    height = 0
    for row, label in enumerate(names):
        fields = [column.peek([row])[0] for column in sampled]
        texts = set() if any(map(is_number, fields)) else set(filterfalse(is_number_or_missing, fields))
        # One word all along a row may be a gene's `ND`, so it must not make header rows of those above it.
        is_text = len(texts) > 1 or (bool(texts) and row == height and _could_label_cells(label))
        names_index = vocabulary.names_genes(label) and not any(fields)
        if is_text or names_index or _KEY_TO_CODES.search(label):
            height = row + 1
        elif not _could_label_cells(label) or row - height >= _MOST_DOUBTFUL_ROWS:
            break
    return height if sampled else 0


def _repeated_labels(headers: list[str]) -> list[str]:
    """The headers, if most repeat another; empty otherwise. R and pandas write repeats as `ctl`, `ctl.1`, `ctl.2`."""
    known = set(headers)
    stems = [header.rpartition(".") for header in headers]
    labels = [
        stem if number.isdigit() and stem in known and stem else header
        for header, (stem, _, number) in zip(headers, stems, strict=True)
    ]
    return labels if len(set(labels)) <= len(labels) * 2 / 3 else []
