"""Monod's bursty model on given counts. `nascent_monod.py` runs this with the Python of Monod's own environment.

python monod_fit.py COUNTS.npz RESULT.npz point|grid

The counts are `layers` (2, genes, cells), nascent first, and `lengths`. They are handed over as Monod's `extract_data`
would leave them, so that only its fitting is timed.
"""

import pickle
import sys
import time
from pathlib import Path

import numpy as np
from monod.cme_toolbox import CMEModel
from monod.extract_data import SearchData
from monod.inference import InferenceParameters

RATE_BOUNDS = [-1.0, -1.8, -1.8], [4.2, 2.5, 3.5]
"""Of log10 b, β and γ, as Monod's authors set them."""
SAMPLING_GRID = [-8, -3], [-5, 0], [6, 7]
"""The least and greatest log10 sampling rates, and how many of each layer are tried."""


def search_data(layers: np.ndarray, lengths: np.ndarray) -> SearchData:
    _, genes, cells = layers.shape
    by_gene = layers.transpose(1, 0, 2)
    tallies = [np.unique(own.T, axis=0, return_counts=True) for own in by_gene]
    fields = {
        "M": layers.max(axis=2) + 10,
        "hist": [(pairs, number / cells) for pairs, number in tallies],
        "moments": [{"U_mean": u.mean(), "U_var": u.var(), "S_mean": s.mean(), "S_var": s.var()} for u, s in by_gene],
        "gene_log_lengths": np.log10(lengths),
        "n_genes": genes,
        "gene_names": np.arange(genes).astype(str),
        "n_cells": cells,
        "layers": layers,
        "hist_type": "unique",
    }
    return SearchData(list(fields), *fields.values())


if __name__ == "__main__":
    source, target, mode = sys.argv[1:]
    data = search_data(**np.load(source))
    model = CMEModel("Bursty", "Poisson" if mode == "grid" else "None")
    began = time.process_time()
    search = InferenceParameters(*RATE_BOUNDS, *SAMPLING_GRID, ".", model, use_lengths=mode == "grid")
    with Path(search.fit_all_grid_points(1, data)).open("rb") as file:
        result = pickle.load(file)
    result.find_sampling_optimum()
    if mode == "point":
        result.compute_sigma(data)
    seconds = time.process_time() - began
    np.savez(target, seconds=seconds, estimates=result.phys_optimum, errors=getattr(result, "sigma", np.nan))
