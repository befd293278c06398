"""Choosing genes and cells, and size factors, sites, times and half-lives."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from burstfit import InputError, UsageError, read_counts
from burstfit.io import read_gene_info
from tests.io.helpers import assert_refused, read, refusal, units, write

CELLS = "cell,phase,size_factor,Myc,Sox2|a,G1,1,3,1|b,S,9,0,9|c,G1,3,7,4"
MATRIX = "gene_id,symbol,c1,c2,c3|ENSG01.4,Myc,3,0,7|ENSG02.1,Sox2,1,9,4|ENSG03.1,Sox2,2,2,2"


def many_genes(genes=120, cells=8):
    counts = np.random.default_rng(0).poisson(4, (genes, cells))
    return pd.DataFrame(counts, [f"gene{i}" for i in range(genes)], [f"cell{j}" for j in range(cells)])


def test_genes_by_either_name_in_the_order_asked():
    assert read(MATRIX, gene=["ENSG02.1", "Myc", "ENSG01.4"]).genes == ["ENSG02.1", "ENSG01.4"]
    assert read(MATRIX, gene="Sox2").genes == ["ENSG02.1", "ENSG03.1"]
    assert read(MATRIX, gene=["MYC", "ENSG03"]).genes == ["ENSG01.4", "ENSG03.1"]


def test_genes_of_one_name_stay_apart(notes):
    text = ",c1,c2,c3|Myc,1,1,1|Myc#2,2,2,2|Myc,3,3,3|Sox2,4,4,4"
    assert units(read(text, gene="Myc")) == {"Myc": [1, 1, 1], "Myc#3": [3, 3, 3]}
    assert "kept apart, as 'Myc#3'" in notes()
    assert units(read("cell,gene,gene_id,count|a,Myc,E1,1|a,Myc,E2,2")) == {"Myc_E1": [1], "Myc_E2": [2]}


@pytest.mark.parametrize("names", ["Sox2|Myc", "# mine|gene| Sox2 ||Myc", "Sox2,Myc", 'rank,symbol|1,"Sox2"|2,"Myc"'])
def test_genes_file(names):
    assert read(CELLS, genes_file=write(names, "genes.txt")).genes == ["Sox2", "Myc"]


def test_where_and_by(notes):
    assert units(read(CELLS, where="phase=G1"), "sizes")["Myc"] == [0.5, 1.5]
    assert "pooled" not in notes()
    assert units(read(CELLS, where=["Phase = S", "Phase=G1"]))["Myc"] == [3, 0, 7]
    assert "phases are pooled ('G1', 'S')" in notes()
    assert units(read(CELLS, where={"phase": ["G1"], "size_factor": 3.0}))["Myc"] == [7]
    grouped = read(CELLS, by="phase", gene="Myc")
    assert units(grouped) == {("Myc", "G1"): [3, 7], ("Myc", "S"): [0]}
    assert units(grouped, "sizes")["Myc", "S"] == pytest.approx([27 / 13])


def test_groups_are_text_and_numbers_are_ordered(notes):
    assert read("k,Myc|=1+1,1|../x,2|NA,3|=1+1,4|,5", by="k").groups == ["=1+1", "../x", "NA"]
    assert "Left out 1 cell with nothing in column 'k'" in notes()
    assert read("k,Myc|10,1|2.0,2|2,3", by="k").groups == ["2", "10"]


def test_cell_info_is_joined_by_name():
    info = write('"","x","area"|"c3","S",2|"c9","S",5|"c1","G1",1|"c2","G1",3', "info.csv")
    dataset = read(MATRIX, cell_info=info, by="x", gene="Myc", size_factor="area")
    assert units(dataset) == {("ENSG01.4", "G1"): [3, 0], ("ENSG01.4", "S"): [7]}
    assert dataset.cells["raw_size"].tolist() == [1, 3, 2]
    assert_refused(MATRIX, {"cell_info": write("cell,x|d1,a|d3,b", "info.csv")}, "no row for any cell", "'c2'")
    assert_refused(MATRIX, {"cell_info": write("cell,x|c1,a|c2,a|c3,b|c1,b", "info.csv")}, "line 5", "another 'x'")


def test_totals_are_over_all_genes_whichever_are_selected():
    table = many_genes()
    whole, one = read_counts(table), read_counts(table, gene="gene7")
    assert whole.size_factor == "total"
    np.testing.assert_allclose(one.cells["size"], table.sum() / table.sum().mean())
    for field in ("counts", "sizes"):
        assert units(one, field)["gene7"] == units(whole, field)["gene7"]
    assert read_counts(table[:99]).size_factor == "none"


def test_genes_probed_in_cells_of_their_own_get_no_totals():
    screen = pd.DataFrame({"cell": range(600), "gene": [f"g{i // 5}" for i in range(600)], "count": [0, 1, 5] * 200})
    assert read_counts(screen).size_factor == "none"
    assert "one gene in each cell" in refusal(screen, size_factor="total")


def test_a_gene_too_large_to_fit_harms_no_other(notes):
    table = many_genes()
    spoilt = table.copy()
    spoilt.loc["huge"] = [99_000_000, *[5] * 7]
    assert read_counts(spoilt).cells.equals(read_counts(table).cells)
    assert units(read_counts(spoilt))["huge"][0] == 99_000_000
    assert "for a count above 100,000: 'huge'" in notes()


def test_empty_cells_are_left_out_under_totals(notes):
    table = many_genes().assign(cell3=0)
    assert "cell3" not in read_counts(table).cells.index
    assert "Left out 1 cell with a total of zero: 'cell3'" in notes()
    assert "cell3" in read_counts(table, size_factor="none").cells.index


def test_sites():
    long = read("cell,gene,count,site|a,X,1,0|b,X,2,|a,Y,3,2|b,Y,,1|c,Y,0,1", site="site")
    assert units(long, "sites") == {"X": [0, -1], "Y": [2, 1]}
    filled = read("cell,gene,count,site|a,X,1,0|b,Y,2,1", site="site", absent="zero")
    assert units(filled, "sites") == {"X": [0, -1], "Y": [-1, 1]}
    assert units(read("Myc,TS|3,1|,0|4,", site="ts"), "sites") == {"Myc": [1, -1]}
    assert (long.has_sites, long.has_times) == (True, False)


def test_times_follow_each_genes_half_life():
    text = "cell,gene,count,time,t_half|1,X,1,30,1|2,X,2,60,1|1,Y,3,30,2|2,Y,4,60,2"
    times = units(read(text, time="time", time_unit="min", half_life="t_half"), "times")
    assert times["X"] == pytest.approx(np.log(2) * np.array([0.5, 1]))
    assert times["Y"] == pytest.approx(np.log(2) * np.array([0.25, 0.5]))
    assert units(read(text, time="0.25", time_unit="lifetimes"), "times")["X"] == [0.25, 0.25]
    labelled = read("when,Myc|30 min,1|2h,2", time="when", time_unit="h", half_life=1)
    assert labelled.cells["time"].tolist() == [0.5, 2]


def test_only_totals_are_scaled_within_each_time():
    text = "time,area,n_counts,X,Y|1,1,100,1,0|1,3,300,1,2|2,10,1000,5,5|2,30,3000,10,20"
    options = {"time": "time", "time_unit": "lifetimes"}
    for total in ("total", "auto"):
        assert read(text, size_factor=total, **options).cells["size"].tolist() == pytest.approx([0.5, 1.5] * 2)
    assert read(text, size_factor="area", **options).cells["size"].tolist() == pytest.approx(
        np.array([1, 3, 10, 30]) / 11
    )


def test_half_lives(notes):
    def hours(choice):
        return read(MATRIX, half_life=choice).block(slice(None)).half_lives

    assert hours("2.5").tolist() == [2.5] * 3
    table = "Chr;Name;Half-life (h);stderror Half-life|1;Sox2;1,5;9|1;Sox2;2;9|1;Sox2;7;9|2;Other;-1;9"
    np.testing.assert_array_equal(hours(write(table, "h.csv")), [np.nan, 2, 2])
    assert "no half-life for 1 gene: 'ENSG01.4'" in notes()
    assert hours(write("Myc\t4|Sox2\t3", "h.tsv")).tolist() == [4, 3, 3]
    assert hours(write("gene,half_life_min|Myc,30|Sox2,90", "h.csv")).tolist() == [0.5, 1.5, 1.5]
    assert "names none of the genes" in refusal("t.csv", half_life=write("gene,half_life|MYC,3", "h.csv"))
    assert "clearly the half-life" in refusal("t.csv", half_life=write("gene,decay|Myc,3", "h.csv"))
    assert "line 2" in refusal("t.csv", half_life=write("gene,half_life|Myc,0", "h.csv"))
    lacking = refusal("t.csv", half_life=write("gene,half_life|Myc,3", "h.csv"), time=1, time_unit="h")
    assert "none for 'ENSG02.1', 'ENSG03.1'" in lacking


@pytest.mark.parametrize(
    ("text", "options", "parts"),
    [
        (CELLS, {"gene": ["Sox3", "Q"]}, ["no gene 'Sox3'", "Nearest: 'Sox2'", "1 other: 'Q'"]),
        (MATRIX, {"gene": "c1"}, ["taken for a cell, going by the header"]),
        (CELLS, {"where": "phase=G2"}, ["no cell has 'G2'", "'G1'"]),
        (CELLS, {"where": ["phase=S", "size_factor=1"]}, ["no cell has phase=S and size_factor=1"]),
        (CELLS, {"by": "phaes"}, ["no column 'phaes' for `by`", "Nearest: 'phase'"]),
        ("k,Myc|G1,1|G1,1|G1,1|g1,1", {"where": "k=G1"}, ["line 5", "'g1' is spelt 'G1'"]),
        ("size_factor,Myc|1,1|0,2", {}, ["line 3", "'0'", "positive", "`size_factor`"]),
        ("size_factor,Myc|1,1|-2,2", {}, ["line 3", "'-2'"]),
        ("size_factor,Myc|1,1|,2", {}, ["line 3", "an empty field"]),
        ("size_factor,Myc|1,1|1,1|9999,2", {}, ["line 4", "from the median"]),
        ("n_counts,Myc|1,1|1,1|1e6,2", {}, ["line 4", "from the median"]),
        ("cell,gene,count,size_factor|a,X,1,1|a,Y,1,2", {}, ["line 3", "'2' differs from '1' on line 2"]),
        ("cell,gene,count,size_factor|a,X,1,big|a,Y,1,2", {}, ["line 2", "'big' is not a number"]),
        ("Myc|1|2", {"size_factor": "total"}, ["one gene"]),
        ("Myc,site|1,0.5", {"site": "site"}, ["line 2", "active sites"]),
        ("Myc,site|1,-1", {"site": "site"}, ["line 2", "active sites"]),
        ("Myc,time|1,-1", {"time": "time", "time_unit": "lifetimes"}, ["line 2", "zero or more"]),
        ("Myc,time|1,2|1,", {"time": "time", "time_unit": "lifetimes"}, ["line 3"]),
        ("Myc,time_min|1,5", {"time": "time_min", "time_unit": "h", "half_life": 1}, ["seems to be in min"]),
        (CELLS, {"half_life": "nowhere"}, ["`half_life` is 'nowhere'"]),
    ],
)
def test_refusals(text, options, parts):
    assert_refused(text, options, "t.csv", *parts)


@pytest.mark.parametrize(
    "options",
    [
        {"time": 1},
        {"time_unit": "h"},
        {"time": -1, "time_unit": "lifetimes"},
        {"time": 1, "time_unit": "days"},
        {"where": "phase"},
        {"where": "phase>S"},
        {"genes_in": "row"},
        {"absent": "0"},
        {"half_life": 0},
    ],
)
def test_bad_usage(options):
    with pytest.raises(UsageError):
        read(CELLS, **options)


def test_checksum_follows_content_only():
    options = [{}, {"gene": "Myc"}, {"by": "phase"}, {"size_factor": "none"}, {"half_life": 1}, {"half_life": 2}]
    options += [{"time": time, "time_unit": "lifetimes"} for time in (1, 2)]
    sums = [read(CELLS, **given).checksum for given in options]
    sums += [read(CELLS.replace(*change)).checksum for change in [("7,4", "7,5"), ("Myc", "Max"), ("S,9", "S,8")]]
    assert len(set(sums)) == len(sums)
    assert read_counts(write(CELLS.replace(",", "\t"), "other.tsv")).checksum == sums[0]


def test_blocks_are_plain_arrays_in_the_order_asked():
    dataset = read_counts(many_genes())
    block = dataset.block(np.array([5, 2]))
    assert block.genes == ["gene5", "gene2"]
    assert block.unit(1).cells.counts.tolist() == many_genes().loc["gene2"].tolist()
    for array in (block.starts, block.cell_index, block.entries.counts):
        assert array.dtype == np.int64 and array.flags.c_contiguous
    assert len(dataset.block(slice(0, 0))) == 0


def test_gene_info():
    path = write("Table 1||length;Gene;TATA;gc|900;NA;yes;0,4|100;Myc;no;0,5|300;Myc;no;", "info.csv")
    expected = pd.DataFrame(
        {"length": [200, np.nan, 900], "TATA": pd.array(["no", None, "yes"], dtype="str"), "gc": [0.5, np.nan, 0.4]},
        index=pd.Index(["Myc", "Sox2", "NA"], name="gene"),
    )
    pd.testing.assert_frame_equal(read_gene_info(path, list(expected.index)), expected)
    pd.testing.assert_frame_equal(read_gene_info(expected, list(expected.index)), expected)


def test_a_fault_in_an_unused_column_of_gene_info_is_no_obstacle():
    Path("info.csv").write_text("gene,length,score\nA,10,1\nB,20,2\nC,30,see notes\nD,40,4\n")
    assert list(read_gene_info("info.csv", ["C", "A"], ["length"])["length"]) == [30, 10]
    with pytest.raises(InputError, match="see notes"):
        read_gene_info("info.csv", ["C", "A"], ["score"])


def test_a_total_that_is_mostly_the_counts_themselves_is_no_size_factor(notes):
    parts = "cell,nuclear,cytoplasmic,total_counts|a,3,9,12|b,1,2,3|c,5,20,25"
    assert read(parts).size_factor == read(parts, count="nuclear").size_factor == "none"
    assert read("cell,gene,n_counts|a,Myc,4|b,Myc,9", count="n_counts").size_factor == "none"
    assert "largely the counts themselves" in notes()
    assert read(parts, size_factor="total_counts").size_factor == "total_counts"
    assert read("cell,Myc,Sox2,total_counts|a,3,9,1200|b,1,2,300").size_factor == "total_counts"


@pytest.mark.parametrize(("header", "hours"), [("halflifemin", 2), ("Half-life (min)", 2), ("half_lifes", 120)])
def test_a_half_life_header_gives_its_unit(header, hours):
    assert read("Myc|1|2", half_life=write(f"gene,{header}|Myc,120", "h.csv")).half_lives.tolist() == [hours]


def test_none_is_a_level_of_a_covariate():
    info = read_gene_info(write("gene,motif|a,None|b,TATA|c,NA"), ["a", "b", "c"])
    assert info["motif"].fillna("?").tolist() == ["None", "TATA", "?"]


def test_one_group_is_a_data_set_of_its_own():
    text = "cell,phase,area,ts,c57,cast|a,G1,1,0,3,1|b,S,2,1,0,9|c,G1,3,2,7,4"
    dataset = read(text, count=["c57", "cast"], by="phase", size_factor="area", site="ts")
    assert dataset.cells_in_group("c57:G1").tolist() == dataset.cells_in_group("cast:G1").tolist() == [0, 2]
    group = dataset.select_group("cast:G1")
    assert group.cells.index.tolist() == ["a", "c"]
    assert units(group) == {("gene", "cast:G1"): [1, 4]}
    assert units(group, "sizes") == {("gene", "cast:G1"): [0.5, 1.5]}
    assert units(group, "sites") == {("gene", "cast:G1"): [0, 2]}


def test_one_group_of_a_long_table_keeps_each_genes_sites():
    text = "cell,gene,count,ts,phase|a,X,1,0,G1|b,X,2,1,S|a,Y,3,2,G1|b,Y,4,0,S"
    group = read(text, by="phase", site="ts").select_group("S")
    assert units(group) == {("X", "S"): [2], ("Y", "S"): [4]}
    assert units(group, "sites") == {("X", "S"): [1], ("Y", "S"): [0]}


@pytest.mark.parametrize(
    ("text", "keywords", "flags"),
    [
        ("cell,gene,count|a,X,1|b,X,2|a,Y,3", "Give absent='zero' if", "Give --absent zero if"),
        ("count,cells|0,40|1,31|2,9", "Give weight='cells' if", "Give --weight 'cells' if"),
        ("size_factor,Myc|1,1|0,2", "another `size_factor` (", "another --size-factor ("),
    ],
)
def test_a_remedy_names_options_as_the_caller_writes_them(cli, text, keywords, flags):
    assert keywords in refusal(write(text))
    assert flags in cli("fit", "t.csv").err
