"""Dialects that the round trip does not write, and text that cannot be read."""

import gzip
from pathlib import Path

import pytest

from burstfit import read_counts
from burstfit.io import limits
from tests.io.helpers import assert_refused, read, refusal, units, write


@pytest.mark.parametrize(
    "text",
    [
        "sep=;|Nanog;Sox2|3;1|1200;9",
        "Nanog,Sox2,|3,1,|1200,9,",
        "Nanog,Sox2|3,1,|1200,9,",
        'Nanog, Sox2|3, "1"| 1200 , 9',
        "Nanog   Sox2|    3      1| 1200      9",
        "Nanog,Sox2|3,1|# a bad slide, 4|1.2e3,9",
        "# Nanog Sox2|3.000000e+00 1.000000e+00|1.200000e+03 9.000000e+00",
        "```csv|Nanog,Sox2|3,1|1200,9|```",
        'Nanog,Sox2|3,1|"1,200",9',
        "Nanog;Sox2|3;1|1\u00a0200;9",
        "Nanog;Sox2|3,0;1|1.200,0;9",
        "Nanog\tSox2|3.000\t1.000|1200.000\t9.000",
        "Nanog,Sox2|３,1|1200,9",
    ],
)
def test_dialects(text):
    assert units(read(text)) == {"Nanog": [3, 1200], "Sox2": [1, 9]}


def test_titles_and_details_above_the_header(notes):
    text = "Slide 4,,,,|Cells,120,,,|,,,,|cell,Nanog,Sox2,Myc,Klf4|a,1,2,3,4|b,5,6,7,8"
    assert units(read(text))["Nanog"] == [1, 5]
    assert "skipped 2 lines above the table: 'Slide 4', 'Cells,120'" in notes()


def test_a_hash_can_start_a_name():
    assert list(read("cell,Myc|#1,3|#2,4").cells.index) == ["#1", "#2"]


def test_a_gene_called_gene_is_not_the_header():
    assert units(read("gene,count|gene,3|gene,4")) == {"gene": [3, 4]}


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("", ["is empty"]),
        ("# nothing", ["is empty"]),
        ("cell,gene,count", ["no rows of data"]),
        ("# x||Nanog,Sox2|3,1||2,-1", ["line 6", "column 'Sox2'", "'-1' is negative"]),
        ("Nanog,Sox2|3,1|2,1.5|4,2", ["line 3", "'1.5' is not a whole number", "raw counts"]),
        ("Nanog,Sox2|3,1|2,>100|4,2", ["line 3", "'>100' is not a number"]),
        ("Nanog,Sox2|3,1|2,200000000", ["line 3", "limit of 100,000,000"]),
        ("Nanog,Sox2|3,1|2,inf", ["line 3", "'inf'"]),
        ("Nanog,Sox2,Myc|0,0.69,1.1|0,1.39,0", ["'0.69' is not a whole number"]),
        ("gene,left,mid,right|X,0,0.69,1.1|Y,0,1.39,0", ["'0.69' is not a whole number"]),
        ("gene,c1,c2,c3|X,1,2,0.5|Y,0,1,1.5", ["column 'c3'", "'0.5'"]),
        ("gene,c1,c2,c3|X,1,2,oops", ["column 'c3'", "'oops'"]),
        ("cell,gene,a,b|p,X,1,2|q,X,3,4|p,Y,5,two|q,Y,7,8", ["column 'b'", "'two'"]),
        ("cell,gene,tpm|p,X,1.5|q,X,3.25|p,Y,0|q,Y,7.5", ["'1.5' is not a whole number"]),
        ('cell,Myc|"two\nlines",1|b,x|c,2', ["line 4", "'x'"]),
        ("Nanog;Sox2|3;1|1.000;9", ["line 3", "'1.000'", "thousands separator"]),
        ("Nanog\tSox2|3\t1|1.000\t9", ["line 3", "'1.000'", "thousands separator"]),
        ("Nanog\tSox2|3\t1|1,000\t9", ["line 3", "'1,000'", "thousands separator"]),
        ("Nanog\tSox2|3\t1.538|1\t1.204", ["line 2", "'1.538'", "thousands"]),
        ("gene,c1,c2|X,1,2|Y,3,4|Z,5", ["line 4", "'Z,5' has 2 fields", "cut short"]),
        ("gene,c1,c2|X,1,2|Y,3|Z,5,6", ["line 3", "'Y,3' has 2 fields", "Correct"]),
        ("gene,c1,c2|X,1,2|Y,1,200,4|Z,5,6", ["line 3", "has 4 fields"]),
        ("A,B|1,2|3|4,5", ["line 4"]),
        ('gene,c1,note|X,1,a|Y,2,"b|Z,5,c', ["line 3", "never closed"]),
    ],
)
def test_refusals(text, parts):
    assert_refused(text, {}, "t.csv", *parts)


def test_a_cut_anywhere_in_the_last_line_but_its_last_number_is_noticed():
    whole = "Nanog,Sox2,Myc\n" + "10,20,30\n" * 8
    for cut in range(len(whole) - 8, len(whole) - 2):
        Path("t.csv").write_text(whole[:cut])
        assert "cut short" in refusal("t.csv")


def test_files_that_cannot_be_opened():
    assert "nowhere.csv does not exist" in refusal("nowhere.csv")
    Path("cut.gz").write_bytes(gzip.compress(b"Myc\n" + b"1\n2\n" * 500)[:-12])
    assert "cut.gz is damaged or cut short" in refusal("cut.gz")
    for magic in (b"PAR1\0", b"PK\x03\x04", b"\x89HDF\r\n\x1a\n", b"\xd0\xcf\x11\xe0"):
        Path("cut").write_bytes(magic + bytes(100))
        assert "cut is damaged or cut short" in refusal("cut")
    Path("image.png").write_bytes(b"\x89PNG" + bytes(range(256)))
    assert "not a table in a known format" in refusal("image.png")


def test_size_limit_holds_after_decompression(monkeypatch):
    text = "Myc" + "|1|2" * 500
    Path("t.gz").write_bytes(gzip.compress(Path(write(text)).read_bytes()))
    assert len(read_counts("t.gz").cells) == 1000
    monkeypatch.setitem(limits.LIMITS, "bytes", 1000)
    assert "limit of 1,000 bytes" in refusal("t.csv")
    assert "limit of 1,000 bytes" in refusal("t.gz")
