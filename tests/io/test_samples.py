"""Several files or sheets as one data set."""

import itertools
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
import scipy.sparse

from burstfit import read_counts
from tests.io.helpers import missing, refusal, units, write

FIRST = pd.DataFrame({"Myc": [3, 0], "Sox2": [0, 9], "Klf4": [4, 1]}, pd.Index(["a", "b"], name="cell"))
SECOND = pd.DataFrame({"Sox2": [5, 0, 2], "Actb": [0, 8, 6], "Myc": [7, 1, 0]}, pd.Index(["a", "c", "d"], name="cell"))


def as_long(frame):
    return frame.reset_index().melt("cell", var_name="gene", value_name="count")


def as_sparse(frame, path):
    matrix = scipy.sparse.csr_array(frame.to_numpy())
    anndata.AnnData(matrix, frame[[]], pd.DataFrame(index=frame.columns)).write_h5ad(path)


WRITERS = {
    "wide": lambda frame, path: frame.to_csv(path),
    "long": lambda frame, path: as_long(frame).to_csv(path, index=False),
    "sparse": as_sparse,
}


@pytest.mark.parametrize(("first", "second"), list(itertools.product(WRITERS, repeat=2)))
def test_genes_are_matched_by_name_and_one_that_a_sample_lacks_is_missing(first, second):
    Path("lab").mkdir()
    WRITERS[first](FIRST, "lab/one")
    WRITERS[second](SECOND, "lab/two")
    sheet = write("file,mouse|one,m1|two,m2", "lab/samples.csv")
    dataset = read_counts(samples=sheet)
    assert units(dataset) == {"Myc": [3, 0, 7, 1, 0], "Sox2": [0, 9, 5, 0, 2], "Klf4": [4, 1], "Actb": [0, 8, 6]}
    assert missing(dataset) == [0, 0, 0.6, 0.4]
    assert dataset.cells["total"].tolist() == [7, 10, 12, 9, 8]
    assert units(read_counts(samples=sheet, absent="zero"))["Klf4"] == [4, 1, 0, 0, 0]
    assert units(read_counts(samples=sheet, by="mouse", gene="Myc")) == {
        ("Myc", "m1"): [3, 0],
        ("Myc", "m2"): [7, 1, 0],
    }


@pytest.mark.parametrize("second", WRITERS)
def test_a_pair_without_a_row_stays_missing(second):
    as_long(FIRST).iloc[1:].to_csv("one", index=False)
    WRITERS[second](SECOND, "two")
    assert units(read_counts(samples=write("file|one|two")))["Myc"] == [0, 7, 1, 0]


def test_sheets_give_times_and_the_files_own_columns_stay(notes):
    with pd.ExcelWriter("book.xlsx") as book:
        FIRST.assign(area=[1.5, 2.5]).to_excel(book, sheet_name="T00")
        SECOND.assign(Area=[2.0, 1.5, 2.5]).to_excel(book, sheet_name="T25")
    listed = pd.DataFrame({"File": "book.xlsx", "Sheet": ["T00", "T25"], "time": [0, 25]})
    dataset = read_counts(samples=listed, time="time", time_unit="min", half_life=1, size_factor="area")
    assert dataset.cells["time"].tolist() == [0, 0, 25, 25, 25]
    assert dataset.cells["raw_size"].tolist() == [1.5, 2.5, 2, 1.5, 2.5]
    assert read_counts(samples=listed, by="sheet").groups == ["T00", "T25"]
    assert "pooled" not in notes()
    assert "Leave out `sheet`" in refusal(None, samples=listed, sheet="T00")


def test_bare_columns_are_one_gene():
    write("3|0|5", "g1.txt")
    write("8|2", "g2.txt")
    dataset = read_counts(samples=write("file,phase|g1.txt,G1|.\\g2.txt,G2"), by="phase", gene="GAL10")
    assert units(dataset) == {("GAL10", "G1"): [3, 0, 5], ("GAL10", "G2"): [8, 2]}


def test_sites_and_half_lives_of_long_tables_follow_their_genes():
    write("cell,gene,count,lit,hl|a,Myc,3,1,2|a,Sox2,0,0,4|b,Myc,5,2,2|b,Sox2,1,0,4", "one")
    write("cell,gene,count,lit,hl|a,Sox2,9,1,4|a,Myc,0,0,2", "two")
    dataset = read_counts(samples=write("file|one|two"), site="lit", half_life="hl")
    assert units(dataset, "sites") == {"Myc": [1, 2, 0], "Sox2": [0, 0, 1]}
    np.testing.assert_array_equal(dataset.half_lives, [2, 4])


def test_faulty_sample_sheets():
    write("cell,area,Myc,Sox2|a,1.5,3,0|b,2,0,4", "one")
    write("cell,area,Myc,Sox2|a,1.5,3,0|b,-2,0,4", "two")
    write("cell,Actb,Klf4|a,3,0|b,0,4", "other")
    assert "no column 'file'" in refusal(None, samples=write("path,day|one,1"))
    assert "line 3, column 'file': 'three' does not exist" in refusal(None, samples=write("file,day|one,1|three,2"))
    assert "'./one' is listed twice" in refusal(None, samples=write("file,day|one,1|./one,2"))
    assert "names no file" in refusal(None, samples=write("file,day|one,1|,2"))
    assert "no gene in common" in refusal(None, samples=write("file|one|other"))
    assert "(two, line 3), column 'area': '-2'" in refusal(None, samples=write("file|one|two"), size_factor="area")
    assert "'WT' is spelt 'wt'" in refusal(None, samples=write("file,kind|one,wt|two,WT"), by="kind")
    assert "only one of the two" in refusal("one", samples=write("file|one"))
    assert "Give a table" in refusal(None)


def test_the_sheets_of_a_public_workbook(shared):
    listed = pd.DataFrame({"file": str(shared / "data/npas4_induction.xlsx"), "sheet": ["T00", "T05", "T15", "T25"]})
    counts = units(read_counts(samples=listed, by="sheet")).values()
    assert [(len(own), sum(own)) for own in counts] == [(137, 2411), (135, 4747), (38, 2331), (66, 9153)]
