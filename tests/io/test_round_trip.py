"""One random table, written in every layout, format and dialect, reads back the same."""

import bz2
import csv
import gzip
import io
import itertools
import lzma
import zipfile
from pathlib import Path

import anndata
import h5py
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
import scipy.io
import scipy.sparse

from burstfit import read_counts
from tests.io import pipelines
from tests.io.helpers import units

ODD_GENES = ["NA", "nan", "1-Mar", "c#1", "=1+1", "a/b", "../x", "[red]x", "5 µM", "a,b;c", 'say "x"', "007", "TRUE"]
SEEDS = range(3)


def random_table(seed, *, complete=False):
    """Genes by cells, with NaN for a missing count."""
    rng = np.random.default_rng(seed)
    genes = list(rng.permutation([*ODD_GENES, "Nanog", "Rex1", "Sox2", "Klf4", "Actb", "Myc"]).tolist())
    cells = [f"cell_{number}" for number in rng.permutation(rng.integers(8, 30))]
    counts = rng.poisson(np.exp(rng.uniform(-1, 8, (len(genes), 1))), (len(genes), len(cells))).astype(float)
    if not complete:
        counts[rng.random(counts.shape) < 0.1] = np.nan
    return pd.DataFrame(counts, genes, cells)


def assert_same(dataset, table):
    assert dataset.genes == list(table.index)
    assert list(dataset.cells.index) == list(table.columns)
    block = dataset.block(slice(None))
    found = np.full(table.shape, np.nan)
    found[np.repeat(np.arange(len(table)), np.diff(block.starts)), block.cell_index] = block.entries.counts
    np.testing.assert_array_equal(found, table)
    np.testing.assert_allclose(block.missing, table.isna().mean(axis=1))
    np.testing.assert_array_equal(dataset.cells["total"], table.sum())
    assert dataset.entries == table.count().sum()


def long_rows(table):
    pairs = itertools.product(table.index, table.columns)
    return [["cell", "gene", "count"], *([cell, gene, table.at[gene, cell]] for gene, cell in pairs)]


def gene_rows(table):
    return [["", *table.columns], *map(list, table.itertuples())]


def annotated_gene_rows(table):
    rows = [[gene, f"ENSG{i:011}", 1000 + 37 * i, "+", *row] for i, (gene, *row) in enumerate(table.itertuples())]
    return [["symbol", "gene_id", "Length", "Strand", *table.columns], *rows]


def cell_rows(table):
    rows = [[cell, 20 + i % 3, *row, 0.5 + i / 7] for i, (cell, *row) in enumerate(table.T.itertuples())]
    return [["cell", "Time", *table.index, "AreaNormed"], *rows]


LAYOUTS = [long_rows, gene_rows, annotated_gene_rows, cell_rows]

DIALECTS = {
    "separator": [",", "\t", ";", " "],
    "newline": ["\n", "\r\n", "\r"],
    "encoding": ["utf-8", "utf-8-sig", "utf-16", "windows-1252"],
    "blank": ["", "NA", "NaN"],
    "above": [[], ["# made by hand, in 2024", "#"], ["Counts of May", ""]],
    "whole": ["{:.0f}", "{:.1f}"],
    "quoting": [csv.QUOTE_MINIMAL, csv.QUOTE_ALL],
    "empty_rows": [False, True],
    "short_header": [False, True],
    "shout": [False, True],
    "final_newline": [True, False],
}


def as_text(rows, **dialect):
    dialect = {name: dialect.get(name, choices[0]) for name, choices in DIALECTS.items()}
    separator, header = dialect["separator"], list(rows[0])
    # An empty field is invisible between spaces, and looks like a cut at the very end.
    blank = dialect["blank"] or ("NA" if separator == " " or not dialect["final_newline"] else "")

    def field(value):
        if not isinstance(value, float):
            return value
        text = blank if np.isnan(value) else dialect["whole"].format(value) if value.is_integer() else str(value)
        return text.replace(".", ",") if separator == ";" else text

    if dialect["shout"]:
        header = [f" {name.upper()} " if name in ("cell", "gene", "count", "Length") else name for name in header]
    if not header[0] and (dialect["short_header"] or separator == " "):
        header = header[1:]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=dialect["quoting"], lineterminator="\n")
    writer.writerows([header, *([field(value) for value in row] for row in rows[1:])])
    lines = text.getvalue().splitlines()
    if dialect["empty_rows"]:
        lines[3:3] = ["", separator * (len(rows[0]) - 1)]
    lines = dialect["above"] + lines + [""] * dialect["final_newline"]
    return dialect["newline"].join(lines).encode(dialect["encoding"])


def as_frame(rows):
    frame = pd.DataFrame(rows[1:], columns=rows[0])
    return frame if rows[0][0] else frame.set_index("").rename_axis(None)


def as_workbook(rows):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append([None if value != value else value for value in row])
    for cell in itertools.chain.from_iterable(book.active.rows):
        cell.data_type = "s" if cell.data_type == "f" else cell.data_type
    book.save(file)
    return file.getvalue()


def as_zip(rows):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("counts.csv", as_text(rows))
    return file.getvalue()


FORMATS = {
    "gzip": lambda rows: gzip.compress(as_text(rows)),
    "bzip2": lambda rows: bz2.compress(as_text(rows)),
    "xz": lambda rows: lzma.compress(as_text(rows)),
    "zstd": lambda rows: pa.compress(as_text(rows), "zstd", asbytes=True),
    "zip": as_zip,
    "parquet": lambda rows: as_frame(rows).to_parquet(),
    "xlsx": as_workbook,
}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_dialect(layout, seed):
    table, rng = random_table(seed), np.random.default_rng(seed)
    one_at_a_time = [{name: choice} for name, choices in DIALECTS.items() for choice in choices[1:]]
    mixed = [{name: choices[rng.integers(len(choices))] for name, choices in DIALECTS.items()} for _ in range(25)]
    rows, checksums = layout(table), set()
    for dialect in one_at_a_time + mixed:
        print(dialect)
        Path("table").write_bytes(as_text(rows, **dialect))
        dataset = read_counts("table")
        assert_same(dataset, table)
        checksums.add(dataset.checksum)
    assert checksums == {read_counts(as_frame(rows)).checksum}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", FORMATS)
def test_every_format_from_a_file_and_a_pipe(name, layout, seed, monkeypatch):
    table = random_table(seed)
    data = FORMATS[name](layout(table))
    Path("table").write_bytes(data)
    assert_same(read_counts(Path("table")), table)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))
    piped = read_counts("-")
    assert_same(piped, table)
    assert piped.source == "stdin"


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", [np.asarray, scipy.sparse.csr_matrix, scipy.sparse.csc_array])
def test_anndata(kind, seed):
    table = random_table(seed)
    matrix = kind(table.T.to_numpy(np.float32))
    data = anndata.AnnData(matrix, pd.DataFrame(index=table.columns), pd.DataFrame(index=table.index))
    data.write_h5ad("table.h5ad")
    assert_same(read_counts(data), table)
    assert_same(read_counts("table.h5ad"), table)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("is_new", [False, True])
def test_tenx(is_new, seed):
    table = random_table(seed, complete=True)
    matrix = scipy.sparse.csc_array(table.to_numpy(int))
    ids = [f"ENSG{i:011}" for i in range(len(table))]
    listed = io.BytesIO()
    scipy.io.mmwrite(listed, matrix)
    kind = "\tGene Expression" * is_new
    parts = {
        "matrix.mtx": listed.getvalue(),
        "features.tsv" if is_new else "genes.tsv": "".join(
            f"{id_}\t{gene}{kind}\n" for id_, gene in zip(ids, table.index, strict=True)
        ).encode(),
        "barcodes.tsv": "\n".join(table.columns).encode(),
    }
    Path("folder").mkdir()
    for name, data in parts.items():
        Path("folder", name + ".gz" * is_new).write_bytes(gzip.compress(data) if is_new else data)
    assert_same(read_counts("folder"), table)

    with h5py.File("table.h5", "w") as file:
        group = file.create_group("matrix" if is_new else "GRCh38")
        group.update(data=matrix.data, indices=matrix.indices, indptr=matrix.indptr, shape=matrix.shape)
        texts = ("features/id", "features/name") if is_new else ("genes", "gene_names")
        for name, values in zip((*texts, "barcodes"), (ids, table.index, table.columns), strict=True):
            group[name] = np.array([value.encode() for value in values])
    assert_same(read_counts("table.h5"), table)
    assert read_counts("table.h5", gene=ids[3]).genes == [table.index[3]]


@pytest.mark.parametrize("is_square", [False, True])
@pytest.mark.parametrize("writer", pipelines.WRITERS)
def test_what_pipelines_write(writer, is_square):
    table = random_table(int(is_square), complete=True).astype(int)
    if is_square:
        table = table.iloc[: min(table.shape), : min(table.shape)]
    path, options = writer(table)
    assert_same(read_counts(path, **options), table)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("separator", DIALECTS["separator"])
def test_layouts_without_cell_names(separator, seed):
    table = random_table(seed)
    expected = {gene: row.dropna().astype(int).tolist() for gene, row in table.iterrows()}

    def back(rows, **options):
        Path("table").write_bytes(as_text(rows, separator=separator))
        return units(read_counts("table", **options))

    columns = [[float(count) for count in counts] for counts in expected.values()]
    assert back([list(expected), *itertools.zip_longest(*columns, fillvalue=np.nan)]) == expected
    assert back([["gene", "count"], *([gene, n] for gene, counts in expected.items() for n in counts)]) == expected
    assert back([["Nanog"], *([count] for count in expected["Nanog"])]) == {"Nanog": expected["Nanog"]}
    bins = [[gene, *pair] for gene, counts in expected.items() for pair in zip(*np.unique_counts(counts), strict=True)]
    ordered = {gene: sorted(counts) for gene, counts in expected.items()}
    assert back([["gene", "count", "cells"], *bins], weight="cells") == ordered
