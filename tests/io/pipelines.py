"""Writing a table of genes by cells as each pipeline would. Each writer returns the path and the options to read it."""

import gzip
import io
import shutil
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
import scipy.io
import scipy.sparse


def save(path, data):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(gzip.compress(data) if path.endswith(".gz") else data)


def save_matrix(path, values):
    listed = io.BytesIO()
    scipy.io.mmwrite(listed, scipy.sparse.coo_array(np.asarray(values)), symmetry="general")
    save(path, listed.getvalue())


def save_list(path, *columns):
    rows = pd.DataFrame(dict(enumerate(map(list, columns))))
    save(path, rows.to_csv(sep="," if ".csv" in path else "\t", index=False, header=False).encode())


def ids(table):
    return [f"ENSG{number:011}" for number in range(len(table))]


def save_tenx(prefix, table, ending=".gz"):
    save_matrix(f"{prefix}matrix.mtx{ending}", table)
    save_list(f"{prefix}features.tsv{ending}", ids(table), table.index, ["Gene Expression"] * len(table))
    save_list(f"{prefix}barcodes.tsv{ending}", table.columns)


def save_tenx_file(path, table, positions=int, **features):
    matrix = scipy.sparse.csc_array(table.to_numpy())
    texts = {"id": ids(table), "name": table.index} | features
    with h5py.File(path, "w") as file:
        file["matrix/data"] = matrix.data
        for name in ("indices", "indptr", "shape"):
            file[f"matrix/{name}"] = np.array(getattr(matrix, name), dtype=positions)
        for name, values in texts.items():
            file[f"matrix/features/{name}"] = np.array([value.encode() for value in values])
        file["matrix/barcodes"] = np.array([value.encode() for value in table.columns])
    return path


def annotated(table, **parts):
    matrix = scipy.sparse.csr_array(table.T.to_numpy())
    return anndata.AnnData(matrix, pd.DataFrame(index=table.columns), pd.DataFrame(index=table.index), **parts)


def cell_ranger_outs(table):
    save_tenx("run/outs/filtered_feature_bc_matrix/", table)
    save_tenx("run/outs/raw_feature_bc_matrix/", table + 1)
    return "run", {}


def written_by_r(table):
    return save_tenx_file("t.h5", table, positions=float), {}


def geo_file(table):
    save_tenx("geo/GSM1_rep_1-", table)
    save_tenx("geo/GSM1_rep_10-", table[::-1] + 1)
    return "geo/GSM1_rep_1-matrix.mtx.gz", {}


def geo_series(table):
    for name, part in {"GSM1_T_cells": table.iloc[:, :3], "GSM2_B_cells": table.iloc[:, 3:]}.items():
        save_matrix(f"geo/{name}_counts.mtx.gz", part)
        save_list(f"geo/{name}_barcodes.tsv.gz", part.columns)
    save_list("geo/GSE9_genes.tsv.gz", ids(table), table.index)
    return "geo", {}


def geo_tenx_files(table):
    Path("geo").mkdir()
    save_tenx_file("geo/GSM1_filtered_feature_bc_matrix.h5", table.iloc[:, :3])
    save_tenx_file("geo/GSM1_raw_feature_bc_matrix.h5", table)
    save_tenx_file("geo/GSM2_filtered_feature_bc_matrix.h5", table.iloc[:, 3:])
    return "geo", {}


def starsolo_velocyto(table):
    save_tenx("Velocyto/filtered/", table, ending="")
    Path("Velocyto/filtered/matrix.mtx").rename("Velocyto/filtered/spliced.mtx")
    for name in ("unspliced", "ambiguous"):
        save_matrix(f"Velocyto/filtered/{name}.mtx", table + 1)
    return "Velocyto", {"layer": "spliced"}


def kallisto(table):
    prefix = "kb/counts_unfiltered/cells_x_genes"
    for name, values in {"mature": table, "nascent": table + 1, "cell": table + 2, "total": table + 3}.items():
        save_matrix(f"{prefix}.{name}.mtx", values.T)
    save_list(f"{prefix}.genes.txt", ids(table))
    save_list(f"{prefix}.genes.names.txt", table.index)
    save_list(f"{prefix}.barcodes.txt", table.columns)
    return "kb", {"layer": "mature"}


def kallisto_with_lists_for_each_layer(table):
    for name, values in {"spliced": table, "unspliced": table.iloc[::-1, 1:]}.items():
        save_matrix(f"kb/{name}.mtx", values.T)
        save_list(f"kb/{name}.genes.txt", values.index)
        save_list(f"kb/{name}.barcodes.txt", values.columns)
    return "kb", {"layer": "spliced"}


def alevin_fry(table):
    save_matrix("fry/alevin/quants_mat.mtx", table.T)
    save_list("fry/alevin/quants_mat_cols.txt", table.index)
    save_list("fry/alevin/quants_mat_rows.txt", table.columns)
    return "fry", {}


def alevin_fry_with_splicing(table):
    ambiguous = table // 3
    unspliced = table + 1
    return alevin_fry(pd.concat([table - ambiguous, unspliced.add_suffix("-U", 0), ambiguous.add_suffix("-A", 0)]))


def parse(table):
    save_matrix("parse/count_matrix.mtx", table.T)
    save_list("parse/all_genes.csv", ["gene_id", *ids(table)], ["gene_name", *table.index])
    save_list("parse/cell_metadata.csv", ["bc_wells", *table.columns], ["sample", *["s1"] * table.shape[1]])
    return "parse", {"where": "sample=s1"}


def exported_by_hand(table):
    save_matrix("out/counts.mtx", table.T)
    pd.DataFrame({"gene_ids": ids(table)}, table.index).to_csv("out/var.csv")
    save("out/cell_names.txt", "\n".join(['"x"', *(f'"{n + 1}" "{cell}"' for n, cell in enumerate(table))]).encode())
    return "out", {"genes_in": "columns"} if len(table) == table.shape[1] else {}


def loom(table):
    with h5py.File("t.loom", "w") as file:
        file["matrix"] = table.to_numpy(np.float32) / 2
        file.create_dataset("layers/spliced", data=table.to_numpy(np.uint16), chunks=(2, 4))
        file["layers/ambiguous"] = table.to_numpy(np.uint16) // 9
        file["row_attrs/Accession"] = np.array(ids(table), dtype="S")
        file["row_attrs/Gene"] = np.array([gene.encode("ascii", "xmlcharrefreplace") for gene in table.index])
        file["col_attrs/CellID"] = list(table.columns)
        file["col_attrs/umap"] = np.zeros((table.shape[1], 2))
    return "t.loom", {"layer": "spliced"}


def zarr_folder(table):
    annotated(table / 2, layers={"counts": table.T.to_numpy()}).write_zarr("t.zarr")
    return "t.zarr", {"layer": "counts"}


def zarr_archive(table):
    annotated(table).write_zarr("t.zarr")
    return shutil.make_archive("t.zarr", "zip", ".", "t.zarr"), {}


def seurat_disk(table):
    data = annotated(table / 2)
    data.raw = annotated(table)
    data.write_h5ad("t.h5ad")
    with h5py.File("t.h5ad", "r+") as file:
        del file["raw/var"]
        file["raw/var/_index"] = list(table.index)
        file["obs/__categories/kind"] = ["T", "B"]
        file["obs/kind"] = np.ones(table.shape[1], dtype=np.int32)
        file["obs/kind"].attrs["categories"] = file["obs/__categories/kind"].ref
        file["obs"].attrs["column-order"] = ["kind"]
    return "t.h5ad", {"layer": "raw", "where": "kind=B"}


def parquet_in_parts(table):
    long = table.rename_axis("gene").reset_index().melt("gene", var_name="cell", value_name="count")
    long["day"] = np.where(long["cell"].isin(table.columns[:3]), "01", "02")
    long.to_parquet("parts", partition_cols=["day"])
    Path("parts/_SUCCESS").touch()
    return "parts", {"where": "day<3"}


def sample_sheet(table):
    table.iloc[:, :3].to_csv("a.csv", index_label="gene")
    annotated(table.iloc[::-1, 3:]).write_h5ad("b.h5ad")
    return None, {"samples": pd.DataFrame({"file": ["a.csv", "b.h5ad"]})}


WRITERS = [
    cell_ranger_outs,
    written_by_r,
    geo_file,
    geo_series,
    geo_tenx_files,
    starsolo_velocyto,
    kallisto,
    kallisto_with_lists_for_each_layer,
    alevin_fry,
    alevin_fry_with_splicing,
    parse,
    exported_by_hand,
    loom,
    zarr_folder,
    zarr_archive,
    seurat_disk,
    parquet_in_parts,
    sample_sheet,
]
