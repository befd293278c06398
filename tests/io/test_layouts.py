"""What is taken for a gene, a cell or a count, and what is not."""

import numpy as np
import pandas as pd
import pytest

from burstfit import read_counts
from tests.io.helpers import assert_refused, missing, read, units

BOTH = {"Nanog": [3, 0, 7], "Sox2": [1, 9, 4]}


@pytest.mark.parametrize(
    "text",
    [
        ",c1,c2,c3|Nanog,3,0,7|Sox2,1,9,4",
        ",Nanog,Sox2|c1,3,1|c2,0,9|c3,7,4",
        "Nanog,Sox2|3,1|0,9|7,4",
        ",Nanog,Sox2|0,3,1|1,0,9|2,7,4",
        "Unnamed: 0,Time,Nanog,Sox2,Slide,Area|0,21,3,1,1,510|1,25,0,9,1,498|2,21,7,4,2,730",
        "Nanog,Sox2,roundness,who|3,1,0.91,me|0,9,0.5,me|7,4,0.77,me",
        "x,y,Nanog,Sox2|120,87,3,1|15,300,0,9|77,12,7,4",
        "gene,1,2,3|Nanog,3,0,7|Sox2,1,9,4",
        "id,1,2,3|Nanog,3,0,7|Sox2,1,9,4",
        ",WT,WT,KO|gene,1,2,3|Nanog,3,0,7|Sox2,1,9,4",
        "gene,wt,wt,wt|Nanog,3,0,7|Sox2,1,9,4",
        "gene,type a,type a,type a|Nanog,3,0,7|Sox2,1,9,4",
        ",gene,c1,c2,c3|0,Nanog,3,0,7|1,Sox2,1,9,4",
        "Geneid,Chr,Start,End,Strand,Length,a.bam,b.bam,c.bam|Nanog,6;6,1;9,5;12,+;+,90,3,0,7|Sox2,3,4,80,-,76,1,9,4",
        "Chr,Start,Name,c1,c2,c3|chr1,100,Nanog,3,0,7|chr1,900,Sox2,1,9,4",
        "gene,c1,c2,c3,Total|Nanog,3,0,7,10|Sox2,1,9,4,14",
        "gene,c1,c2,c3,tau|Nanog,3,0,7,0.25|Sox2,1,9,4,0.5",
        "gene,c1,c2,c3|Nanog,3,0,7|Sox2,1,9,4|Total,4,9,11",
        "gene,c1,c2,c3|Nanog,3,0,7|Sox2,1,9,4|Mean,2,4.5,5.5|SD,1.4,6.4,2.1|n,2,2,2",
        "gene,c1,c2,c3|batch,1,1,2|Nanog,3,0,7|Sox2,1,9,4",
        "gene,c1,c2,c3|Nanog,3,0,7|Sox2,1,9,4|__no_feature,900,800,700|__ambiguous,5,5,5",
        "gene,c1,c2,c3|N_unmapped,900,800,700|Nanog,3,0,7|Sox2,1,9,4",
        "Nanog,Sox2|3,1|0,9|7,4|Total,14",
        "cell,target,Nanog,Sox2|a,Klf4,3,1|b,Klf4,0,9|c,none,7,4",
        "cell,Nanog,Sox2,Remarks|a,3,1,good|b,0,9,average|c,7,4,good",
        "gene,n|Nanog,3|Nanog,0|Nanog,7|Sox2,1|Sox2,9|Sox2,4",
        "cell,variable,value|a,Nanog,3|b,Nanog,0|c,Nanog,7|a,Sox2,1|b,Sox2,9|c,Sox2,4",
        "Var2,gene,n,reads|a,Nanog,3,50|b,Nanog,0,60|c,Nanog,7,70|a,Sox2,1,50|b,Sox2,9,60|c,Sox2,4,70",
        ",cell,gene,n,bp|0,1,Nanog,3,90|1,2,Nanog,0,90|2,3,Nanog,7,90|3,1,Sox2,1,76|4,2,Sox2,9,76|5,3,Sox2,4,76",
    ],
)
def test_only_counts_are_read(text):
    assert units(read(text)) == BOTH


def test_a_row_counter_under_any_name_is_no_gene():
    counts = [5, 1, 8, 2, 2, 9, 0, 4]
    rows = "|".join(f"{row + 1},{count},{count + 2}" for row, count in enumerate(counts))
    assert read("obj,T,Sox2|" + rows).genes == ["T", "Sox2"]


def test_unlabelled_sums_are_left_out(notes):
    counts = pd.DataFrame(np.random.default_rng(0).poisson(9, (12, 4)), columns=["Nanog", "Sox2", "Klf4", "Myc"])
    expected = counts.to_dict("list")
    assert units(read_counts(pd.concat([counts, counts.sum().to_frame().T], ignore_index=True))) == expected
    assert units(read_counts(counts.assign(all=counts.sum(axis=1)))) == expected
    assert "the last row adds up the others" in notes()
    assert "'all' (adds up the others)" in notes()


def test_a_word_beside_numbered_cells_is_no_cell(notes):
    dataset = read("gene,bp,s1,s2,s3,s4,s5|Nanog,2100,3,0,7,1,1|Sox2,950,1,9,4,0,0")
    assert list(dataset.cells.index) == ["s1", "s2", "s3", "s4", "s5"]
    assert "set aside: 'bp'" in notes()


def test_among_many_genes_a_short_name_is_a_gene():
    genes = [f"CG{number}" for number in range(100, 160)]
    genes[20:22] = ["y", "run"]
    frame = pd.DataFrame(np.random.default_rng(0).poisson(3, (12, 60)), [f"cell{i}" for i in range(12)], genes)
    frame.insert(30, "batch", 1)
    assert read_counts(frame.assign(age=7, roundness=0.25, kind="neuron")).genes == genes


def test_columns_that_options_name_are_never_genes():
    text = "Nanog,foci,when,bulk,pot,ok|3,1,2,10,1,1|0,0,2,30,1,1"
    dataset = read(text, site="foci", time="when", time_unit="lifetimes", size_factor="bulk", by="pot", where="ok=1")
    assert dataset.genes == ["Nanog"]


def test_counts_headers():
    text = "Time,Counts Nr1d1,Counts Cry1,Slide|21,3,1,4|21,0,9,2"
    assert read(text).genes == ["Counts Nr1d1", "Counts Cry1"]
    assert units(read(text, gene="Cry1")) == {"Counts Cry1": [1, 9]}
    assert units(read(text, count="Slide")) == {"Slide": [4, 2]}


def test_orientation_by_options(notes):
    text = ",left,right|up,1,2|down,3,4"
    assert_refused(text, {}, "genes_in='rows' or genes_in='columns'", "'up'", "'left'")
    assert units(read(text, genes_in="rows")) == {"up": [1, 2], "down": [3, 4]}
    assert units(read(text, genes_in="columns")) == {"left": [1, 3], "right": [2, 4]}
    assert units(read(text, gene="down")) == {"down": [3, 4]}
    assert units(read(text, gene="right")) == {"right": [2, 4]}
    info = pd.DataFrame({"name": ["left", "right"], "kind": ["x", "y"]})
    assert read(text, cell_info=info).genes == ["up", "down"]


@pytest.mark.parametrize(
    ("text", "options", "parts"),
    [
        ("cell_1,cell_2|1,2|3,4", {}, ["genes_in='rows'"]),
        (",".join(f"V{j}" for j in range(12)) + "|" + ",".join("1" * 12), {}, ["genes_in='rows'"]),
        (",a,b|11287,1,2|53422,3,4", {}, ["genes_in='rows'"]),
        ("5,1|0,9|7,4", {}, ["no header", "genes_in='rows'"]),
        (",left,right|up,1,2|down,3,4", {"gene": "dwon"}, ["'dwon'", "Nearest: 'down'"]),
        ("gene,chr,c1,c2|Nanog,6,1,2|Sox2,3,3,4", {"where": "chr=6"}, ["no column 'chr'", "`cell_info`"]),
        ("cell,name,count|a,X,1|a,Y,2|b,X,3|b,Y,4", {}, ["by='name'"]),
        ("Time,Nanog|21,1|25,2", {"gene": "Time"}, ["set aside", "count='Time'"]),
        ("name,count|X,1|X,2|Y,3|Y,4", {"gene": "X"}, ["no gene 'X'"]),
        ("Nanog,Sox2|1,ND|2,ND|0,ND|1,ND|1,4|2,7|3,1", {}, ["line 2", "'ND' is not a number"]),
        ("cell,phase|a,G1|b,S", {}, ["no column of counts"]),
        ("cell,gene,count|a,X,1|b,X,2|a,X,3", {}, ["line 4", "'a' has a second row for the gene 'X'"]),
        ("cell,gene,count,day|a,X,1,1|a,X,3,2", {}, ["'day' tells them apart", "`by`"]),
        ("cell,gene,count|a,X,1|b,,2", {}, ["line 3", "gene's name"]),
        ("cell,gene,count|a,Myc,1|b,Myc,2|c,Myc,0|d,MYC,3", {}, ["line 5", "'MYC' is spelt 'Myc'"]),
        ("cell,gene,count|a,X,1|b,X,2|a,Y,3", {}, ["absent='zero'", "absent='missing'"]),
        ("gene,count|X,1|X,2|Y,3", {"absent": "zero"}, ["no column of cell names"]),
        ("cell,gene,count,Count|a,X,1,2|b,X,2,3", {"count": "COUNT"}, ["several columns"]),
        ("cell,gene,count|a,X,1", {"count": "cuont"}, ["no column 'cuont' for `count`", "Nearest: 'count'"]),
        ("cell,gene,n,site|a,X,1,0", {"count": "site", "site": "site"}, ["both name 'site'"]),
        ("count,cells|0,40|1,31|2,9", {}, ["histogram", "weight='cells'"]),
        ("gene,count,freq|X,0,40|X,1,31|X,2,9", {}, ["histogram", "weight='freq'"]),
        ("40,0|31,1|9,2|8,3|4,4|1,5|1,7", {}, ["histogram", "weight='1'"]),
        ("count,p|0,0.7|1,0.3", {"weight": "p"}, ["line 2", "'0.7'", "not shares"]),
        ("count,n|0,1e12", {"weight": "n"}, ["limit of 10,000,000 cells"]),
    ],
)
def test_refusals(text, options, parts):
    assert_refused(text, options, "t.csv", *parts)


def test_absent_pairs():
    text = "cell,gene,count|a,X,1|b,X,2|b,Y,3|c,Y,"
    zero, left_out = read(text, absent="zero"), read(text, absent="missing")
    assert units(zero) == {"X": [1, 2, 0], "Y": [0, 3]}
    assert missing(zero) == pytest.approx([0, 1 / 3])
    assert units(left_out) == {"X": [1, 2], "Y": [3]}
    assert missing(left_out) == pytest.approx([1 / 3, 2 / 3])
    assert zero.checksum != left_out.checksum
    assert units(read("cell,gene,count|a,X,0|b,X,2|b,Y,0")) == {"X": [0, 2], "Y": [0]}


def test_count_columns_share_their_cells():
    text = "cell,gene,c57,cast,phase|a,X,1,5,G1|b,X,,6,S|c,X,3,7,G1|a,Y,0,1,G1|b,Y,2,2,S|c,Y,4,,G1"
    dataset = read(text)
    assert dataset.groups == ["c57", "cast"]
    assert dataset.block(np.array([0])).cell_index.tolist() == [0, 2, 0, 1, 2]
    assert dataset.cells["total"].tolist() == [7, 10, 14]
    assert read(text, count="cast").groups == [""]
    grouped = read(text, by="phase", gene="X")
    assert units(grouped) == {
        ("X", "c57:G1"): [1, 3],
        ("X", "c57:S"): [],
        ("X", "cast:G1"): [5, 7],
        ("X", "cast:S"): [6],
    }
    assert missing(grouped) == [0, 1, 0, 0]


def test_cell_names_may_start_again_in_each_group():
    text = "cell,gene,count,day|1,X,1,0|2,X,2,0|1,X,3,5|2,X,4,5"
    assert units(read(text, by="day")) == {("X", "0"): [1, 2], ("X", "5"): [3, 4]}
    assert units(read(text, where="day=5")) == {"X": [3, 4]}


def test_names_that_look_like_numbers_stay_apart():
    dataset = read("cell,gene,count|1.1,7,1|1.10,7,2|1.1,007,3|1.10,007,4")
    assert units(dataset) == {"7": [1, 2], "007": [3, 4]}
    assert list(dataset.cells.index) == ["1.1", "1.10"]


@pytest.mark.parametrize(
    "text",
    ["control,treatment|1,4|2,5|3,|9,", "control,treatment|1,4|2,5|3|9", ",control,treatment|0,1,4|1,2,5|2,3,|3,9,"],
)
def test_ragged_columns(text):
    apart = read(text)
    assert units(apart) == {"control": [1, 2, 3, 9], "treatment": [4, 5]}
    assert missing(apart) == [0, 0]
    assert len(apart.cells) == 6
    paired = read(text, count=["control", "treatment"], gene="Myc")
    assert units(paired) == {("Myc", "control"): [1, 2, 3, 9], ("Myc", "treatment"): [4, 5]}


def test_conditions_named_like_annotations():
    assert read("Day 1,Day 2,Group B|1,4,2|2,5,0").genes == ["Day 1", "Day 2", "Group B"]


def test_times_in_headers():
    text = "0min,30min,1h,NaNmin|0,4,8,NaN|1,5,NaN,NaN"
    assert read(text).genes == ["0min", "30min", "1h"]
    course = read(text, time="columns", time_unit="min", half_life=0.5)
    assert units(course) == {"gene": [0, 1, 4, 5, 8]}
    assert units(course, "times")["gene"] == pytest.approx(np.log(2) * np.array([0, 0, 1, 1, 2]))
    bare = read("0,0.5,1|0,4,8|1,5,", time="columns", time_unit="lifetimes")
    assert (units(bare), units(bare, "times")) == (units(course), {"gene": [0, 0, 0.5, 0.5, 1]})
    for wrong in ("time", "header"):
        assert_refused(text, {"time": wrong, "time_unit": "h", "half_life": 1}, "time='columns'")
    assert_refused(text, {"time": "columns", "time_unit": "lifetimes"}, "'0min' is not a time in lifetimes")


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ('"","x"|"1",3|"2",0|"3",7', {}, {"x": [3, 0, 7]}),
        ("3|0|7", {}, {"gene": [3, 0, 7]}),
        ("3|0|7", {"gene": "Myc"}, {"Myc": [3, 0, 7]}),
        ("Counts Myc|3|NA|7", {}, {"Counts Myc": [3, 7]}),
        ("Myc|3,0|0,0|7,0", {}, {"Myc": [3, 0, 7]}),
        ("# Myc|3|0|7", {}, {"Myc": [3, 0, 7]}),
        ("My best slide|Myc|3|0|7", {}, {"Myc": [3, 0, 7]}),
        ("2\t0|0\t1|1\t4", {"weight": "1"}, {"gene": [0, 0, 4]}),
        ("count,cells|0,2|4,1", {"weight": "cells", "gene": "Myc"}, {"Myc": [0, 0, 4]}),
        ("mRNA,cells|0,2|1,0|4,1", {"weight": "cells"}, {"mRNA": [0, 0, 4]}),
    ],
)
def test_one_gene(text, options, expected):
    assert units(read(text, **options)) == expected


@pytest.mark.parametrize(
    ("header", "genes"),
    [
        ("Myc,Sox2,transcript_counts,control_probe_counts", ["Myc", "Sox2"]),
        ("Myc_count,Sox2_count,Rex1,Area", ["Myc_count", "Sox2_count", "Rex1"]),
        ("Myc_total,Myc_nuclear,area_total,total_spots", ["Myc_total", "Myc_nuclear"]),
    ],
)
def test_tallies_beside_the_genes_displace_none_of_them(header, genes):
    assert read(f"cell,{header}|a,3,9,7,5|b,1,2,8,0").genes == genes


def test_a_list_of_molecules_is_not_a_table_of_counts():
    assert_refused("gene,x,y|Myc,120,18|Myc,13,181|Sox2,7,99|Sox2,640,3", {}, "If each row is a molecule")


@pytest.mark.parametrize("short", ["    103|    105", " 103| 105"])
def test_short_lines_among_columns_lined_up_with_spaces_are_not_guessed_at(short):
    assert_refused(f"WT  KO|2   102|21  105|4   111|{short}", {}, "line 5", "lined up with spaces")


def test_cell_names_that_recur_are_pointed_out(notes):
    assert units(read("cell,Myc|a,1|b,2|a,3")) == {"Myc": [1, 2, 3]}
    assert "recurs in 1 row" in notes()
