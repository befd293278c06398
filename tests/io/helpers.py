"""Writing small tables, and looking at what was read from them."""

from pathlib import Path

import pytest

from burstfit import BurstfitError, read_counts
from tests.io.remedies import dead_ends


def write(text, name="t.csv"):
    """A file of the text, in which `|` ends a line."""
    Path(name).write_bytes(text.replace("|", "\n").encode() + b"\n")
    return name


def read(text, **options):
    return read_counts(write(text), **options)


def units(dataset, field="counts"):
    """One field of `Cells`, by gene or by (gene, group)."""
    by_gene = dataset.block(slice(None)).by_gene()
    return {
        unit.gene if dataset.groups == [""] else (unit.gene, unit.group): getattr(unit.cells, field).tolist()
        for gene_units in by_gene
        for unit in gene_units
    }


def missing(dataset):
    return dataset.block(slice(None)).missing.tolist()


def refusal(table, **options):
    """The message with which the table is refused. Every option that it advises is tried, and must work."""
    with pytest.raises(BurstfitError) as caught:
        read_counts(table, **options)
    assert "\n" not in str(caught.value)
    unhelpful = dead_ends(table, options, str(caught.value))
    assert not unhelpful, unhelpful
    return str(caught.value)


def assert_refused(text, options, *parts):
    message = refusal(write(text), **options)
    assert all(part in message for part in parts), message
