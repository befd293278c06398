"""Tables as pipelines write them: with rows that are no cells, columns that are no genes, and totals that mislead."""

import anndata
import numpy as np
import pandas as pd
import pytest

from burstfit import read_counts
from burstfit.io.files import read_sheet
from burstfit.io.layout import Kind, Role, infer_layout
from burstfit.io.request import make_request
from burstfit.settings.reading import ReadSettings
from tests.io.helpers import assert_refused, read, refusal, units, write

SYMBOLS = [f"{first}{second}x{number}" for first in "ABCDEFGHIJKL" for number, second in enumerate("abcdefghij")]


def cells_by_genes(cells=60, genes=120, depth=1.0, spread=0.4, seed=0):
    rng = np.random.default_rng(seed)
    means = depth * rng.lognormal(0, spread, (cells, 1)) * np.linspace(1, 12, genes)
    names = pd.Index([f"c{number}" for number in range(cells)], name="cell")
    return pd.DataFrame(rng.poisson(means), names, SYMBOLS[:genes])


def as_long(table):
    return table.reset_index().melt("cell", var_name="gene", value_name="count")


def test_every_column_gets_a_role_and_its_evidence():
    path = write("cell,Myc,roundness,Slide,who|a,3,0.5,1,me|b,0,0.7,1,me")
    layout = infer_layout(read_sheet(path), make_request(ReadSettings(path)))
    assert layout.kind is Kind.CELLS_IN_ROWS
    assert [column.name for column in layout.columns(Role.CELL_NAMES)] == ["cell"]
    assert [column.name for column in layout.columns(Role.COUNTS)] == ["Myc"]
    evidence = {column.name: reason for column, reason in layout.set_aside.items()}
    assert evidence == {"roundness": "fractions", "Slide": "by name", "who": "text"}


# Size factors


def stale_totals(table):
    totals = table.sum(axis=1)
    normalised = table.div(totals, axis=0) * 1e4
    return {
        "normalised": normalised.sum(axis=1),
        "sum of logs": np.log1p(normalised).sum(axis=1),
        "sum of raw logs": np.log1p(table).sum(axis=1),
        "logged": np.log(totals),
        "of other cells": totals.to_numpy()[::-1] * 50,
    }


@pytest.mark.parametrize("kind", stale_totals(cells_by_genes()))
def test_totals_that_do_not_follow_the_counts_are_no_size_factor(kind):
    table = cells_by_genes()
    dataset = read_counts(table.assign(n_counts=stale_totals(table)[kind]))
    assert dataset.size_factor == "total"
    assert dataset.cells.equals(read_counts(table).cells)


@pytest.mark.parametrize("kind", ["normalised", "sum of logs", "logged"])
def test_nor_are_they_beside_a_few_genes(kind):
    table = cells_by_genes()
    few = table.iloc[:, -3:].assign(n_counts=stale_totals(table)[kind])
    assert read_counts(few).size_factor == "none"
    assert read_counts(few, size_factor="n_counts").size_factor == "n_counts"


@pytest.mark.parametrize("genes", [1, 100])
def test_totals_over_more_genes_than_the_table_has_are_a_size_factor(genes):
    table = cells_by_genes()
    assert read_counts(table.iloc[:, :genes].assign(n_counts=table.sum(axis=1))).size_factor == "n_counts"


def test_a_cell_with_nothing_in_it_is_left_out_under_a_column_of_totals():
    table = cells_by_genes()
    table.loc["c7"] = 0
    dataset = read_counts(table.assign(total_counts=table.sum(axis=1)))
    assert (dataset.size_factor, len(dataset.cells), "c7" in dataset.cells.index) == ("total_counts", 59, False)


@pytest.mark.parametrize("rise", [lambda time: 1 + 0 * time, lambda time: 0.1 + 1 - np.exp(-time), np.exp])
@pytest.mark.parametrize("jitter", [0.001, 1])
def test_times_that_differ_for_each_cell_leave_the_sizes(rise, jitter):
    rng = np.random.default_rng(0)
    times = rng.integers(3, size=600) + rng.uniform(0, jitter, 600)
    sizes = rng.lognormal(0, 0.4, 600)
    table = pd.DataFrame({"time": times, "n_counts": np.rint(1e4 * sizes * rise(times)), "Myc": rng.poisson(5, 600)})
    found = read_counts(table, time="time", time_unit="lifetimes").cells["size"]
    assert np.log(found / sizes).std() < 0.1
    assert found.mean() == pytest.approx(1)


def test_an_area_is_pointed_out_only_where_it_would_serve(notes):
    read("Area,Myc|120,3|0,4")
    read("Area,Myc|120,3|90,4", size_factor="none")
    assert "Area'." not in notes()
    read("cell_volume,Myc|120,3|90,4")
    assert "give size_factor='cell_volume'" in notes()


# Rows that are no cells


@pytest.mark.parametrize("droplets", [[(600, 0.01)], [(2000, 0.0002), (400, 0.02)], [(25, 0.004)]])
def test_empty_droplets_are_refused_with_a_threshold_that_leaves_the_cells(droplets):
    cells = cells_by_genes(depth=5)
    empty = [cells_by_genes(number, depth=5 * depth).add_prefix(f"{depth}", axis=0) for number, depth in droplets]
    table = pd.concat([cells, *empty])
    message = refusal(table)
    assert "empty droplets" in message
    threshold = int(message.partition("min_total=")[2].split()[0])
    assert read_counts(table, min_total=threshold).cells.equals(read_counts(cells).cells)


def test_cells_of_very_different_sizes_are_no_droplets():
    assert len(read_counts(cells_by_genes(500, spread=1.1)).cells) == 500
    with_failed_wells = pd.concat([cells_by_genes(90), cells_by_genes(6, depth=0.01).add_prefix("failed", axis=0)])
    assert len(read_counts(with_failed_wells).cells) == 96


def test_min_total():
    text = "cell,Myc,Sox2|a,3,1|b,0,9|c,7,4"
    assert units(read(text, min_total=9, gene="Myc")) == {"Myc": [0, 7]}
    assert_refused(text, {"min_total": 12}, "the most is 11")
    assert_refused("Myc|3|0|7", {"min_total": 1}, "one gene in each cell")


@pytest.mark.parametrize("reshape", [lambda table: table, as_long])
@pytest.mark.parametrize(("name", "fold", "cells"), [("0", 40, 59), ("0", 1, 60), ("UNASSIGNED", 1, 59)])
def test_molecules_outside_the_cells_are_no_cell(reshape, name, fold, cells):
    table = cells_by_genes().set_axis(pd.Index([name, *map(str, range(1, 60))], name="cell"))
    table.iloc[0] *= fold
    assert len(read_counts(reshape(table)).cells) == cells


# Columns that are no genes


@pytest.mark.parametrize("reshape", [lambda table: table, lambda table: table.T, as_long, anndata.AnnData])
def test_antibodies_controls_and_peaks_are_neither_genes_nor_in_the_totals(reshape):
    genes = cells_by_genes()
    others = ["Blank-3", "NegPrb12", "NegControlProbe_00042", "CD4|CD4|AHS0032|pAbO", "CD3_TotalSeqB", "chr1:100-900"]
    table = genes.copy()
    for position, name in enumerate(others):
        table.insert(20 * position + 1, name, np.arange(60) % 7 * 100)
    clean = read_counts(genes)
    assert units(read_counts(reshape(table))) == units(clean)
    asked = read_counts(reshape(table), gene="Blank-3")
    assert units(asked) == {"Blank-3": table["Blank-3"].tolist()}
    assert asked.cells.equals(clean.cells)


def test_genes_with_like_names_stay():
    genes = ["Negr1", "Chrm1", "Cited2", "Adtrp", "ABO", "blanks", "Htr1a"]
    assert read_counts(cells_by_genes(genes=7).set_axis(genes, axis=1)).genes == genes


DESIGNS = {
    "blocks": np.repeat([1, 2, 1, 2], 15),
    "sorted times": np.repeat([0, 60, 120], [10, 35, 15]),
    "shuffled times": np.random.default_rng(0).permutation(np.repeat([0, 60, 120], 20)),
    "shuffled replicates": np.random.default_rng(0).permutation(np.repeat([1, 2, 3], 20)),
    "turns": np.tile([0, 1], 30),
    "doses": np.tile([0, 0.001, 1, 100], 15),
    "doses with units": np.repeat(["0", "1", "10 nM"], 20),
    "constant": np.full(60, 200),
}


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("genes", [1, 120])
def test_a_factor_of_the_design_is_no_gene_under_any_name(design, genes):
    table = cells_by_genes(genes=genes)
    assert read_counts(table.assign(NaCl=DESIGNS[design])).genes == list(table)


def test_doses_in_a_small_table():
    assert read("Myc,Dex|3,0|0,0|7,0|2,0.1|9,0.1|4,0.1|8,10|5,10|6,10").genes == ["Myc"]


def test_an_option_overrides_the_values():
    table = cells_by_genes(genes=1).assign(NaCl=DESIGNS["blocks"])
    assert units(read_counts(table, gene="NaCl")) == {"NaCl": DESIGNS["blocks"].tolist()}


@pytest.mark.parametrize("mean", [0.02, 0.3, 2, 40])
@pytest.mark.parametrize("cells", [25, 2000])
def test_counts_are_no_factor_of_the_design_even_when_sorted(mean, cells):
    counts = np.random.default_rng(0).poisson(mean, (cells, 20))
    counts[:, :10].sort(axis=0)
    assert len(read_counts(pd.DataFrame(counts, columns=SYMBOLS[::6]), genes_in="columns").genes) == 20


@pytest.mark.parametrize("header", ["TIMES", "Time (s)", "hours", "t"])
def test_pooled_times_are_pointed_out(notes, header):
    assert read(f"{header},Myc|0,3|60,9").genes == ["Myc"]
    assert "Times are pooled ('0', '60')" in notes()


# Layouts


def test_a_corner_that_names_its_own_row_does_not_turn_the_matrix_round():
    table = cells_by_genes(cells=12).T.rename_axis(index="Cell")
    assert "the header and the names disagree" in refusal(table)
    assert units(read_counts(table, gene="Abx1")) == {"Abx1": table.loc["Abx1"].tolist()}
    assert "disagree" in refusal(cells_by_genes().add_prefix("cell_", axis=0).rename_axis(index="gene"))


@pytest.mark.parametrize("cells", [300, 5000])
@pytest.mark.parametrize(("shape", "mean"), [(0.4, 20), (1, 1.5), (3, 6), (2, 90), (50, 15)])
def test_a_single_column_of_numbers_of_cells(cells, shape, mean):
    counts = np.random.default_rng(0).negative_binomial(shape, shape / (shape + mean), cells)
    text = "|".join(map(str, np.bincount(counts)))
    assert_refused(text, {}, "histogram=True")
    assert units(read(text, histogram=True, gene="Myc")) == {"Myc": sorted(counts)}
    for order in (counts, np.sort(counts), np.sort(counts)[::-1]):
        assert units(read("|".join(map(str, order)))) == {"gene": order.tolist()}


def test_a_histograms_header():
    assert_refused("frequency|2|0|1", {}, "histogram=True")
    assert units(read("frequency|2|0|1", histogram=True)) == {"gene": [0, 0, 2]}
    assert units(read("Myc|2|0|1", histogram=True)) == {"Myc": [0, 0, 2]}
    assert_refused("Myc|0.7|0.3", {"histogram": True}, "line 2", "not shares")
    assert_refused("count,cells|0,2|4,3", {"histogram": True}, "single column")
    assert_refused(",Myc|0,120|1,300|2,150|3,70|4,8|5,2", {}, "histogram=True")
    assert units(read(",Myc|0,2|1,0|2,1", histogram=True)) == {"Myc": [0, 0, 2]}


@pytest.mark.parametrize(
    "columns",
    [
        ["CB", "UB", "GX", "reads"],
        ["cell", "gene", "UB", "reads"],
        ["cell", "GX", "reads"],
        ["cell", "gene"],
        ["CB", "GN", "reads"],
        ["transcript_id", "cell", "feature_name", "x_local_px", "y_local_px", "reads"],
        ["cell", "x_local_px", "y_local_px", "reads"],
        ["gene", "x_local_px", "y_local_px"],
        ["fov", "cell", "x_local_px", "y_local_px", "gene"],
    ],
)
def test_a_row_for_each_molecule_is_refused(columns):
    rng = np.random.default_rng(0)

    def sequences(number):
        return ["".join(rng.choice(list("ACGT"), 12)) for _ in range(number)]

    cells = np.repeat(sequences(8), 10)
    genes = rng.integers(5, size=80)
    table = pd.DataFrame({"CB": cells, "cell": cells, "UB": sequences(80), "reads": rng.poisson(4, 80), "fov": 1})
    table = table.assign(gene=np.take(SYMBOLS, genes), GX=[f"ENSG0000000{gene}" for gene in genes])
    table[["x_local_px", "y_local_px"]] = rng.integers(4000, size=(80, 2))
    table = table.assign(GN=table["gene"], feature_name=table["gene"], transcript_id=rng.integers(10**9, size=80))
    assert "molecule" in refusal(table[columns])


def test_cells_with_positions_whose_names_start_again_are_no_molecules():
    text = "cell,center_x,center_y,Myc|1,12,80,3|2,510,33,0|1,77,91,7|2,8,400,2"
    assert units(read(text)) == {"Myc": [3, 0, 7, 2]}


@pytest.mark.parametrize(
    "top",
    [
        "gene,c1,c2,c3,c4|kind,a,b,a,b|",
        "gene,c1,c2,c3,c4|kind,a,b,a,b|cell type,1,2,2,1|",
        "Cell,c1,c2,c3,c4|tumor,7,7,9,9|kind,a,b,a,b|malignant (1=no),1,2,1,1|",
        "cell,c1,c2,c3,c4|kind,a,b,a,b|gene,,,,|",
    ],
)
def test_several_header_rows(top):
    dataset = read(top + "Myc,3,0,7,1|Sox2,1,9,4,2|Klf4,0,0,1,5", where="kind=a")
    assert units(dataset) == {"Myc": [3, 7], "Sox2": [1, 4], "Klf4": [0, 1]}
    assert list(dataset.cells.index) == ["c1", "c3"]


def test_header_rows_with_labels_in_a_column_of_their_own():
    top = ",tissue,x,x,y,y|,age,21,25,21,25|,cell_id,c1,c2,c3,c4|"
    genes = "|".join(f"{gene},1,3,0,7,{count}" for count, gene in enumerate(SYMBOLS[:60:6]))
    dataset = read(top + genes, where=["tissue=y", "age=25"])
    assert units(dataset) == {gene: [count] for count, gene in enumerate(SYMBOLS[:60:6])}
    assert list(dataset.cells.index) == ["c4"]


@pytest.mark.parametrize(
    ("text", "genes"),
    [
        ("symbol,id,c1,c2|,E1,3,0|Sox2,E2,1,9", ["E1", "Sox2"]),
        (",gene,c1,c2|,Myc,3,0|E2,Sox2,1,9", ["Myc", "E2"]),
        ("gene,c1,c2|=1+1,3,0|wg,1,9|Myc,2,2", ["=1+1", "wg", "Myc"]),
    ],
)
def test_genes_with_odd_names_are_no_header_rows(text, genes):
    assert read(text).genes == genes


def test_a_gene_with_a_word_for_its_counts_is_a_fault_and_no_header_row():
    assert_refused("gene,c1,c2|wg,3,0|hh,ND,ND|dpp,1,9|en,2,2", {}, "line 3", "'ND' is not a number")


@pytest.mark.parametrize("header", ["ctl,ctl,drug,drug", "ctl,ctl.1,drug,drug.1"])
def test_headers_that_repeat_are_a_column_about_cells(header):
    assert units(read(f"gene,{header}|Myc,3,0,7,1", by="label")) == {("Myc", "ctl"): [3, 0], ("Myc", "drug"): [7, 1]}
