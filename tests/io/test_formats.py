"""What is particular to workbooks, AnnData and 10x."""

import datetime
import subprocess
import sys
from pathlib import Path

import anndata
import h5py
import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.sparse

from burstfit import read_counts
from burstfit.data import stores
from tests.io.helpers import refusal, units, write

COUNTS = np.array([[3, 1], [0, 9], [7, 4]], dtype=np.float32)


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save("book.xlsx")
    return "book.xlsx"


def test_sheets():
    first, second = [["Myc"], [1], [2]], [["Myc"], [5], [6]]
    assert units(read_counts(workbook(notes=[["Read me"]], wt=first))) == {"Myc": [1, 2]}
    book = workbook(wt=first, ko=second)
    assert "'wt', 'ko'. Choose one with `sheet`" in refusal(book)
    assert units(read_counts(book, sheet="KO")) == {"Myc": [5, 6]}
    assert "no sheet 'het'" in refusal(book, sheet="het")


def test_a_workbook_fault_names_the_row_as_the_spreadsheet_does():
    rows = [[], [], [None, "Myc", "Sox2"], [None, 1, 2], [None, 2.5, 3], [None, 4, 4]]
    assert "book.xlsx, row 5, column 'Myc': '2.5'" in refusal(workbook(data=rows))


def test_genes_turned_into_dates_are_pointed_out_and_kept_apart(notes):
    date = datetime.datetime(2024, 3, 1)
    rows = [["gene", "c1", "c2"], [date, 1, 2], [date, 3, 4], ["Myc", 0, 0], ["Sox2", 0, 0], ["Klf4", 0, 0]]
    assert read_counts(workbook(data=rows)).genes[:2] == ["2024-03-01", "2024-03-01#2"]
    assert "turned into dates" in notes()


def annotated(matrix=COUNTS, **parts):
    obs = pd.DataFrame(
        {"kind": pd.Categorical(["T", "B", "T"]), "n_counts": [400, 900, 1100], "ok": True}, ["a", "b", "c"]
    )
    var = pd.DataFrame({"gene_ids": ["ENSG01", "ENSG02"], "half_life": [2.0, 4.0]}, ["Myc", "Sox2"])
    return anndata.AnnData(matrix, obs, var, **parts)


def test_obs_and_var_are_information():
    annotated(scipy.sparse.csr_array(COUNTS)).write_h5ad("t.h5ad")
    dataset = read_counts("t.h5ad", gene="ENSG02", by="kind", where="ok=true", half_life="half_life")
    assert units(dataset) == {("Sox2", "T"): [1, 4], ("Sox2", "B"): [9]}
    assert dataset.size_factor == "n_counts"
    assert dataset.block(slice(None)).half_lives.tolist() == [4]


@pytest.mark.parametrize("kind", [np.asarray, scipy.sparse.csr_array, scipy.sparse.csc_array])
def test_normalised_values_name_the_layers_that_hold_counts(kind):
    data = annotated(kind(COUNTS / [1, 2]), layers={"log": kind(np.log1p(COUNTS)), "counts": kind(COUNTS)})
    data.raw = annotated()
    data.write_h5ad("t.h5ad")
    for table in (data, "t.h5ad"):
        message = refusal(table)
        assert "X, gene 'Sox2', cell 'a': 0.5 is not a whole number" in message
        assert "Counts are in 'counts', 'raw': give layer='counts'" in message
        for layer in ("counts", "raw"):
            assert units(read_counts(table, layer=layer)) == {"Myc": [3, 0, 7], "Sox2": [1, 9, 4]}
        assert "Nearest: 'counts'" in refusal(table, layer="count")


@pytest.mark.parametrize("kind", [scipy.sparse.csr_array, scipy.sparse.csc_array])
def test_sparse_totals_in_pieces(kind, monkeypatch):
    monkeypatch.setattr(stores, "PIECE", 7)
    counts = np.random.default_rng(0).poisson(0.7, (15, 12))
    counts[4, 5] = 100_001
    dataset = read_counts(anndata.AnnData(kind(counts)))
    assert dataset.cells["total"].tolist() == np.delete(counts, 5, axis=1).sum(axis=1).tolist()
    assert isinstance(dataset.stores[0], stores.Sparse)


def test_an_index_out_of_range_is_damage():
    annotated(scipy.sparse.csr_array(COUNTS)).write_h5ad("t.h5ad")
    with h5py.File("t.h5ad", "r+") as file:
        file["X/indices"][0] = 10**9
    assert "damaged" in refusal("t.h5ad")


def tenx(entries, header="3 2 3", barcodes="a|b", prefix=""):
    Path("x").mkdir(exist_ok=True)
    write(f"%%MatrixMarket matrix coordinate integer general|{header}|{entries}", f"x/{prefix}matrix.mtx")
    write("E1\tMyc\tGene Expression|E2\tMyc\tGene Expression|A1\tCD3\tAntibody Capture", f"x/{prefix}features.tsv")
    write(barcodes, f"x/{prefix}barcodes.tsv")
    return "x"


def test_antibodies_are_not_genes(notes):
    dataset = read_counts(tenx("1 1 4|2 2 5|3 1 900", prefix="GSM1_"))
    assert units(dataset) == {"Myc_E1": [4, 0], "Myc_E2": [0, 5]}
    assert dataset.cells["total"].tolist() == [4, 5]
    assert "'Antibody Capture'" in notes()


def test_faulty_tenx_folders():
    assert "cut short" in refusal(tenx("1 1 4|2 2 5"))
    assert "row 1, column 1 twice" in refusal(tenx("1 1 4|2 2 5|1 1 1"))
    assert "4.5 is not a whole number" in refusal(tenx("1 1 4.5|2 2 5|3 1 1"))
    assert "3 by 2, but names 3 genes and 1 cell" in refusal(tenx("1 1 4|2 2 5|3 1 1", barcodes="a"))
    assert "limit of 10,000,000 cells" in refusal(tenx("1 1 4", header="3 90000000000 1"))
    assert "several values in each entry" in refusal(tenx("1 1 4 0 1|2 2 5 1 1|3 1 1 0 0"))
    Path("x/barcodes.tsv").unlink()
    assert "needs a list of its cells" in refusal("x")
    Path("empty").mkdir()
    assert "folder without matrix.mtx" in refusal("empty")


def test_options_of_other_formats_are_refused():
    assert "`layer`" in refusal(write("Myc|1"), layer="counts")
    assert "`sheet`" in refusal(write("Myc|1"), sheet="a")
    assert "`count`" in refusal(annotated(), count="a")


def test_text_needs_no_heavy_library():
    script = (
        "import sys, burstfit; burstfit.read_counts(sys.argv[1]).block(slice(None));"
        "print(*{'anndata', 'h5py', 'scipy.sparse', 'python_calamine'} & set(sys.modules))"
    )
    table = Path(write("cell,gene,count|a,X,1|b,X,2")).resolve()
    root = Path(__file__).parents[2]
    assert subprocess.check_output([sys.executable, "-c", script, table], cwd=root, text=True).strip() == ""
