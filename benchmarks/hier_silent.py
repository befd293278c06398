"""hier with silent genes and freaks, and on B cells beside Poisson counts: python benchmarks/hier_silent.py PART"""

import argparse
import time

import anndata
import numpy as np
import pandas as pd
from hier_truth import TYPICAL, draw_counts, draw_genes, population_of, with_genes
from peers import DATA

import burstfit


def simulated(arguments):
    """One set of expressed genes, among ever more silent ones, and then with a constant gene and a one-cell gene."""
    rng = np.random.default_rng(arguments.seed)
    counts = draw_counts(rng, draw_genes(rng, TYPICAL, arguments.genes), arguments.cells)
    tables = {}
    for share in (0.0, 0.4, 0.6):
        silent = round(arguments.genes * share / (1 - share))
        tables[f"{share:.0%} silent"] = with_genes(counts, np.zeros((silent, arguments.cells), int))
    one_cell = 200 * np.eye(1, arguments.cells, dtype=int)[0]
    tables["freaks"] = with_genes(counts, [np.full(arguments.cells, 50), one_cell])
    estimates = {"truth": pd.Series(TYPICAL)}
    for name, table in tables.items():
        result = burstfit.hier(table, jobs=1)
        found = population_of(result)
        estimates[name] = found["estimate"]
        distances = ((found["mean"] - estimates["truth"]) / found["sd"]).abs()
        (status,) = result.tables["overall.tsv"].labels("status")
        print(f"{name}: {status}; at most {distances.max():.1f} sd from the truth", flush=True)
    print(pd.DataFrame(estimates).round(2).to_string())


def b_cells(arguments):
    """The covariate follows expression: it is the gene's log total in the other cell types."""
    everything = anndata.read_h5ad(DATA / "pbmc_types.h5ad")
    is_b = (everything.obs["cell_type"] == "B").to_numpy()
    real = everything[is_b].copy()
    real.var["elsewhere"] = np.log1p(np.asarray(everything.X[~is_b].sum(axis=0)).ravel())
    poisson = real.copy()
    counts = real.X.toarray()
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0) / counts.sum())
    poisson.X = np.random.default_rng(arguments.seed).poisson(expected)
    genes = real.var_names[:: arguments.every].tolist() if arguments.every > 1 else None
    for name, table in [("B cells", real), ("Poisson counts of the same means", poisson)]:
        began = time.process_time()
        result = burstfit.hier(table, gene=genes, covariate="elsewhere", jobs=1)
        overall = result.tables["overall.tsv"].frame().iloc[0]
        print(f"{name}: {overall['status']} after {overall['draws']} draws and {time.process_time() - began:.0f} CPU s")
        print(population_of(result).round(3).to_string())
        unconverged = result.table.query("status == 'unconverged'")
        shown = unconverged[["gene", "observed_mean", "observed_fano", "in_population", "r_hat"]]
        print(f"Unconverged genes:\n{shown.to_string()}", flush=True)


def main():
    parts = {"simulated": simulated, "b-cells": b_cells}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--genes", type=int, default=200, help="that are expressed, in the simulation")
    parser.add_argument("--cells", type=int, default=100)
    parser.add_argument("--every", type=int, default=1, help="of the B cells' genes, take every so-many-th")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    parts[arguments.part](arguments)


if __name__ == "__main__":
    main()
