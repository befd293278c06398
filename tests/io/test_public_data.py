"""Published files, unedited, against the facts that come with them."""

import numpy as np
import pandas as pd
import pytest

from burstfit import read_counts
from burstfit.io import read_gene_info
from tests.io.helpers import refusal, units


@pytest.fixture
def data(shared):
    return shared / "data"


def test_fibroblasts(data):
    path = data / "larsson_fibroblasts.csv"
    whole = read_counts(path)
    assert (len(whole.genes), len(whole.cells), whole.groups) == (24, 224, ["c57", "cast"])
    dataset = read_counts(path, gene="Dync1h1", count="c57", where="phase=G1")
    counts = units(dataset)["Dync1h1"]
    assert (len(dataset.cells), len(counts), round(np.mean(counts), 2), max(counts)) == (165, 164, 7.69, 31)
    assert dataset.size_factor == "allelic_umis"


@pytest.mark.parametrize(
    ("name", "shape", "silent", "largest"),
    [
        ("larsson_mesc_matrix.csv", (10_927, 94), 195, 327),
        ("larsson_x_matrix.csv", (337, 224), None, 852),
        ("k562_new_rna.csv.gz", (31_192, 613), 4177, None),
    ],
)
def test_matrices(data, name, shape, silent, largest):
    dataset = read_counts(data / name)
    assert (len(dataset.genes), len(dataset.cells)) == shape
    blocks = (dataset.block(slice(start, start + 500)) for start in range(0, shape[0], 500))
    maxima = [block.unit(unit).cells.counts.max(initial=0) for block in blocks for unit in range(len(block))]
    assert silent in (None, maxima.count(0))
    assert largest in (None, max(maxima))


def test_side_tables(data):
    dataset = read_counts(data / "larsson_x_matrix.csv", cell_info=data / "cell_cycle_annotation.csv", by="x")
    assert dataset.cells["group"].value_counts().to_dict() == {"G1": 165, "S": 28, "G2M": 31}
    dataset = read_counts(data / "larsson_fibroblasts.csv", half_life=data / "slam_seq.csv")
    medians = pd.read_csv(data / "slam_seq.csv", sep=";").groupby("Name")["Half-life (h)"].median()
    np.testing.assert_allclose(dataset.half_lives, medians[dataset.genes])
    estimates = read_gene_info(data / "k562_published_estimates.csv", ["ENSG00000000457"])
    assert estimates["ll"].iloc[0] == pytest.approx(379.295, abs=1e-3)


def sums(path, **options):
    return {gene: (len(counts), sum(counts)) for gene, counts in units(read_counts(path, **options)).items()}


def test_smfish(data):
    totals = {"Rex1": 38_604, "Rest": 20_906, "Nanog": 24_479, "Prdm14": 1265}
    assert sums(data / "singer_smfish.csv") == {gene: (279, total) for gene, total in totals.items()}
    circadian = sums(data / "circadian_smfish.csv")
    assert list(circadian) == ["Counts Nr1d1", "Counts Cry1"]
    assert circadian["Counts Nr1d1"] == (2753, 66_312)
    assert len(read_counts(data / "circadian_smfish.csv", where="Time=21").cells) == 449
    yeast = sums(data / "yeast_time_course.csv")
    assert (yeast["0min"], yeast["10min"]) == ((1930, 1129), (542, 11_678))
    assert "weight='1'" in refusal(data / "myc_histogram.txt")
    assert sums(data / "myc_histogram.txt", weight="1") == {"gene": (6836, 59_741)}


def test_pbmc(data):
    text, folder = sums(data / "pbmc_raw.txt"), sums(data / "pbmc_10x")
    assert (len(text), text["LYZ"]) == (230, (80, 1181))
    assert (len(folder), sum(name.endswith("#2") for name in folder)) == (240, 10)
    assert np.sum(list(folder.values()), axis=0).tolist() == [240 * 80, 23_110]


def test_what_is_not_counts_is_refused(data):
    assert "'228.3' is not a whole number" in refusal(data / "not_counts_rpkm.csv")
    assert "No other layer holds counts" in refusal(data / "not_counts_scaled.h5ad")
    assert "not a whole number" in refusal(data / "not_counts_scaled.h5ad", layer="raw")


@pytest.mark.parametrize(
    ("name", "layer", "shape", "total"),
    [
        ("rnamix_counts.csv.gz", None, (15_571, 296), 11_219_124),
        ("pbmc_types.h5ad", None, (33_694, 2170), 9_436_596),
        ("kang_donors.h5ad", None, (1287, 2770), 5_295_193),
        ("allen_gaba.h5ad", "unspliced", (250, 728), 347_292),
        ("allen_gaba.h5ad", "spliced", (250, 728), 407_987),
        ("u2os_merfish.h5ad", "nuclear", (500, 225), 484_594),
        ("u2os_merfish.h5ad", "cytoplasmic", (500, 225), 1_607_528),
    ],
)
def test_totals_of_matrices(data, name, layer, shape, total):
    dataset = read_counts(data / name, layer=layer)
    assert (len(dataset.genes), len(dataset.cells)) == shape
    assert dataset.stores[0].totals(np.ones(shape[0], dtype=bool)).sum() == total


def test_groups_of_an_experiment(data):
    dataset = read_counts(data / "kang_interferon.h5ad", by=["donor", "condition", "cell_type"])
    assert (len(dataset.genes), dataset.cells["group"].value_counts().tolist()) == (1267, [100] * 8)
    assert len(read_counts(data / "kang_donors.h5ad", by="donor").groups) == 8
    wells = read_counts(data / "rnamix_counts.csv.gz", cell_info=data / "rnamix_wells.csv.gz")
    assert (len(wells.cells), sum(gene.startswith("ERCC-") for gene in wells.genes)) == (296, 44)


def test_inductions(data):
    sheets = {"T00": (137, 2411), "T05": (135, 4747), "T15": (38, 2331), "T25": (66, 9153)}
    for sheet, facts in sheets.items():
        assert sums(data / "npas4_induction.xlsx", sheet=sheet) == {"mRNA": facts}
    assert "'T00', 'T05', 'T15', 'T25'" in refusal(data / "npas4_induction.xlsx")
    assert sums(data / "stl1_pulse.csv") == {"STL1": (60_424, 362_510)}
    dusp1 = sums(data / "dusp1_induction.csv")
    assert (list(dusp1), dusp1["RNA_total"]) == (["RNA_nuc", "RNA_cyto", "RNA_total"], (9639, 1_301_784))
    assert sums(data / "il1b_doses.xlsx")["500ng/ml"] == (718, 150_682)


def test_single_columns(data):
    assert sums(data / "gal10_g1.txt") == {"gene": (2133, 18_049)}
    assert sums(data / "gal10_g2.txt") == {"gene": (2082, 28_970)}
    assert "histogram=True" in refusal(data / "tff1_histogram.txt")
    cells, total = sums(data / "tff1_histogram.txt", histogram=True)["gene"]
    assert (cells, round(total / cells, 1)) == (4110, 93.6)
