"""Joining a side table about cells."""

import pytest

from burstfit import read_counts
from tests.io.helpers import assert_refused, read, units, write

A, C, G = "AAACCCAAGAAACACT", "CAACCCAAGAAACCAT", "GAACCCAAGAAACTGT"
MATRIX = f"gene,{A}-1,{C}-1,{G}-1|Myc,3,0,7|Sox2,1,9,4"


def test_names_that_start_again_are_joined_on_a_second_column(notes):
    table = "fov,cell_ID,slide,Myc|1,1,s,3|1,2,s,0|2,1,s,7|2,2,s,5"
    info = write("cell_ID,slide,FOV,area|2,s,2,40|1,s,2,30|2,s,1,20|1,s,1,10|1,s,3,50", "info.csv")
    assert read(table, cell_info=info, size_factor="area").cells["raw_size"].tolist() == [10, 20, 30, 40]
    assert "joined on the cells' names and 'FOV'" in notes()


def test_a_barcode_of_another_sample_is_another_cell():
    write(MATRIX, "m.csv")
    write(MATRIX.replace("3,0,7", "2,8,6"), "n.csv")
    info = write(f"barcode,sample,kind|{A}-1,ko,T|{G}-1,wt,T", "info.csv")
    dataset = read_counts(samples=write("file,sample|m.csv,wt|n.csv,ko"), cell_info=info, where="kind=T")
    assert units(dataset)["Myc"] == [7, 2]


@pytest.mark.parametrize("form", ["{}.1", "{}", "pbmc_{}-1", "{}-1_2"])
def test_barcodes_that_r_has_rewritten(form, notes):
    rows = [f"{form.format(barcode)},{area}" for barcode, area in [(G, 3), (A, 1), (C, 2)]]
    info = write("|".join([",area", *rows]), "info.csv")
    assert read(MATRIX, cell_info=info, size_factor="area").cells["raw_size"].tolist() == [1, 2, 3]
    assert f"its '{form.format(A)}' is taken for '{A}-1'" in notes()


def test_r_may_have_rewritten_the_counts_instead():
    info = write("cell,kind|1-a,T|2-b,B", "info.csv")
    assert units(read("gene,X2.b,X1.a|Myc,3,0|Sox2,1,9", cell_info=info, where="kind=T"))["Myc"] == [0]


def test_barcodes_of_several_samples_are_not_matched_loosely():
    info = write(f"cell,kind|wt_{A},T|ko_{C},B|ko_{G},B", "info.csv")
    assert_refused(MATRIX, {"cell_info": info}, "no row for any cell")


def test_cells_without_a_row_are_left_out(notes):
    info = write(f"cell,kind,area|{G}-1,007,6|{A}-1,7,2", "info.csv")
    dataset = read(MATRIX, cell_info=info, size_factor="area", by="kind", gene="Myc")
    assert units(dataset) == {("Myc", "7"): [3], ("Myc", "007"): [7]}
    assert dataset.table_mean_size == 4
    assert f"Left out 1 cell that info.csv has no row for: '{C}-1'" in notes()
