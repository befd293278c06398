"""Layers, samples, genomes and features that are no genes, in the files that pipelines write."""

import re
import shutil

import h5py
import numpy as np
import pandas as pd
import pytest

from burstfit import read_counts
from tests.io import pipelines
from tests.io.helpers import refusal, units

TABLE = pd.DataFrame([[3, 0, 7, 5, 1], [1, 9, 4, 0, 2]], ["Myc", "Sox2"], list("abcde"))
COUNTS = {gene: row.tolist() for gene, row in TABLE.iterrows()}


def following_the_advice(path):
    """What is read with the option that the refusal ends with."""
    keyword, value = re.search(r"(\w+)='(\w+)'\.$", refusal(path)).groups()
    return read_counts(path, **{keyword: value})


@pytest.mark.parametrize("name", ["starsolo_velocyto", "kallisto", "loom", "zarr_folder", "seurat_disk"])
def test_the_layer_that_is_advised_holds_the_mature_counts(name):
    path, _ = getattr(pipelines, name)(TABLE)
    assert units(following_the_advice(path)) == COUNTS


def test_no_advice_leads_to_counts_that_are_not_of_mrna():
    data = pipelines.annotated(TABLE / 2, layers={"ambiguous": TABLE.T.to_numpy(), "unspliced": TABLE.T.to_numpy()})
    assert refusal(data).endswith("No other layer holds counts of mature mRNA.")


def test_every_layer_has_the_same_genes_and_cells():
    path, _ = pipelines.alevin_fry_with_splicing(TABLE)
    assert units(read_counts(path, layer="unspliced")) == {"Myc": [4, 1, 8, 6, 2], "Sox2": [2, 10, 5, 1, 3]}
    assert units(read_counts(path, layer="spliced"))["Myc"] == [2, 0, 5, 4, 1]


def test_the_file_of_a_layer_stands_for_it():
    pipelines.starsolo_velocyto(TABLE)
    assert units(read_counts("Velocyto/filtered/spliced.mtx")) == COUNTS
    assert units(read_counts("Velocyto/filtered/spliced.mtx", layer="unspliced"))["Myc"] == [4, 1, 8, 6, 2]


def test_a_folder_of_samples_gives_the_column_sample(notes):
    pipelines.save_tenx("geo/GSM1_wt-1_", TABLE)
    pipelines.save_tenx("geo/GSM2_ko-1_", TABLE.iloc[:, :2])
    found = units(read_counts("geo", by="sample", gene="Myc"))
    assert found == {("Myc", "GSM1_wt-1"): COUNTS["Myc"], ("Myc", "GSM2_ko-1"): [3, 0]}
    assert "holds the samples 'GSM1_wt-1', 'GSM2_ko-1'" in notes()


def test_a_sample_may_be_called_as_kinds_of_file_are():
    for name in ("ALL", "Col-0", "T_cells"):
        pipelines.save_tenx(f"geo/{name}_", TABLE)
    assert read_counts("geo", by="sample").groups == ["ALL", "Col-0", "T_cells"]


def test_a_square_matrix_of_no_known_pipeline_is_asked_about():
    path, _ = pipelines.exported_by_hand(TABLE.iloc[:, :2])
    assert units(following_the_advice(path)) == {"Myc": [3, 0], "Sox2": [1, 9]}


def test_an_archive_is_read_once_it_is_unpacked():
    pipelines.save_tenx("geo/GSM1_", TABLE)
    archive = shutil.make_archive("GSE1_RAW", "gztar", "geo")
    assert "Unpack it into a folder" in refusal(archive)
    shutil.unpack_archive(archive, "unpacked", filter="data")
    assert units(read_counts("unpacked")) == COUNTS


def test_parquet_files_of_different_tables_are_not_joined():
    path, _ = pipelines.parquet_in_parts(TABLE)
    assert read_counts(path, by="day").groups == ["01", "02"]
    TABLE.to_parquet("parts/other.parquet")
    assert "different columns" in refusal(path)


def test_a_fraction_among_the_indices_is_damage():
    path, _ = pipelines.written_by_r(TABLE)
    with h5py.File(path, "r+") as file:
        file["matrix/indices"][0] = 0.5
    assert "damaged" in refusal(path)


def test_a_column_in_an_unknown_encoding_is_skipped(notes):
    data = pipelines.annotated(TABLE)
    data.obs = data.obs.assign(kind=list("TTBBB"), odd=1)
    data.write_h5ad("t.h5ad")
    with h5py.File("t.h5ad", "r+") as file:
        file["obs/odd"].attrs["encoding-type"] = "from-the-future"
    assert units(read_counts("t.h5ad", where="kind=T"))["Myc"] == [3, 0]
    assert "skipped the column 'odd'" in notes()


@pytest.mark.parametrize("genes", ["Gene Expression", "protein_coding"])
@pytest.mark.parametrize("other", ["Antibody Capture", "Peaks", "Negative Control Probe", "Blank Codeword"])
def test_features_of_other_types_are_no_genes(genes, other):
    assert read_counts(pipelines.save_tenx_file("t.h5", TABLE, feature_type=[other, genes])).genes == ["Sox2"]
    assert f"only features of the type '{other}'" in refusal(
        pipelines.save_tenx_file("t.h5", TABLE, feature_type=[other] * 2)
    )


MIXTURE = pd.DataFrame(
    [[30, 12, 1], [8, 0, 0], [1, 0, 25], [0, 2, 9]],
    ["GRCh38_MYC", "GRCh38_SOX2", "mm10___Myc", "mm10___Sox2"],
    ["h1", "h2", "m1"],
)


def marked_by_column():
    return pipelines.save_tenx_file("t.h5", MIXTURE, genome=["GRCh38"] * 2 + ["mm10"] * 2)


def marked_by_names():
    MIXTURE.to_csv("t.csv", index_label="gene")
    return "t.csv"


def in_a_folder_each():
    pipelines.save_tenx("outs/filtered_gene_bc_matrices/GRCh38/", MIXTURE.iloc[:2, :2])
    pipelines.save_tenx("outs/filtered_gene_bc_matrices/mm10/", MIXTURE.iloc[2:, 2:])
    return "outs"


@pytest.mark.parametrize("writer", [marked_by_column, marked_by_names, in_a_folder_each])
def test_one_genome_is_read_with_its_own_cells(writer):
    path = writer()
    human = following_the_advice(path)
    assert units(human) == {"GRCh38_MYC": [30, 12], "GRCh38_SOX2": [8, 0]}
    assert human.cells["total"].tolist() == [38, 12]
    assert units(read_counts(path, genome="MM10")) == {"mm10___Myc": [25], "mm10___Sox2": [9]}
    assert "no genome 'rn6'" in refusal(path, genome="rn6")


def test_a_gene_answers_to_its_name_without_the_genome():
    assert read_counts(marked_by_column(), genome="mm10", gene="Myc").genes == ["mm10___Myc"]


def test_a_virus_has_no_cells_of_its_own():
    table = pd.DataFrame(np.ones((20, 2), dtype=int), [f"g{number}" for number in range(20)], ["a", "b"])
    table.iloc[-1] = [0, 500]
    path = pipelines.save_tenx_file("t.h5", table, genome=["host"] * 19 + ["virus"])
    assert read_counts(path, genome="host").cells["total"].tolist() == [19, 19]
    assert units(read_counts(path, genome="virus")) == {"g19": [0, 500]}


def test_symbols_before_ids_are_no_genomes():
    table = TABLE.set_axis(["Myc_ENSG01", "Sox2_ENSG02"]).rename_axis("gene")
    assert len(read_counts(table).genes) == 2
    assert "Leave out `genome`" in refusal(table, genome="Myc")
