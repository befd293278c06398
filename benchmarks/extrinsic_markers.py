"""Markers' burst frequencies in a mixture of blood cells, against those within each marker's own cell type.

python benchmarks/extrinsic_markers.py [pbmc_types.h5ad]
"""

import sys
import time

import numpy as np
import pandas as pd

import burstfit

MARKERS = {
    "B": ["CD79A", "CD79B", "MS4A1", "CD74", "HLA-DRA", "IGHM", "CD37"],
    "MNP": ["LYZ", "S100A8", "S100A9", "CST3", "FCN1", "LST1", "AIF1", "TYROBP"],
    "NK": ["GNLY", "NKG7", "GZMB", "PRF1"],
    "T_CD4": ["IL7R", "CD3D", "LTB"],
    "T_CD8": ["CD8A", "CD8B", "CCL5"],
}


def folds_off(path: str, **options: object) -> pd.DataFrame:
    """By marker: the pooled fit's row, and by what factor its frequency differs from that in the marker's type."""
    pairs = [(gene, kind) for kind, genes in MARKERS.items() for gene in genes]
    genes = [gene for gene, _ in pairs]
    within = burstfit.fit(path, gene=genes, by="cell_type", jobs=1, **options).table.set_index(["gene", "group"])
    counts = burstfit.read_counts(path, gene=genes)
    start = time.process_time()
    pooled = burstfit.fit(counts, jobs=1, **options).table.set_index("gene").loc[genes]
    print(f"The pooled fit took {time.process_time() - start:.1f} CPU seconds.")
    pooled["within"] = within.burst_frequency.loc[pairs].to_numpy()
    return pooled.assign(fold=np.exp(abs(np.log(pooled.burst_frequency / pooled.within))))


if __name__ == "__main__":
    path = sys.argv[1] if sys.argv[1:] else "../shared/data/pbmc_types.h5ad"
    for label, plain in (("default", False), ("plain", True)):
        rows = folds_off(path, plain=plain)
        shown = ["burst_frequency", "within", "fold", "extrinsic_share", "fit_gap", "identified", "caution"]
        print(rows[shown].to_string(float_format="{:.3g}".format))
        far = rows[rows.fold > 5]
        print(
            f"{label}: a median of {rows.fold.median():.2f}-fold off; {len(far)} over 5-fold, "
            f"of which {(far.identified.fillna('') != '').sum()} identified\n"
        )
