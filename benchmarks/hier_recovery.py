"""A known population from 2,000 simulated genes, and their errors beside fit's: python benchmarks/hier_recovery.py"""

import argparse
import time

import numpy as np
import pandas as pd
from hier_truth import TYPICAL, draw_counts, draw_genes

import burstfit

EFFECTS = {
    "beta_log_frequency[enhancers]": 0.15,
    "beta_log_frequency[promoter=tata]": 0.0,
    "beta_log_size[enhancers]": 0.0,
    "beta_log_size[promoter=tata]": 0.5,
}


def gene_errors(table, log_rates):
    """The root mean square error of each log rate, and the share of intervals that hold the truth."""
    found = {}
    for name, truth in log_rates.items():
        found[f"{name} error"] = np.sqrt(np.mean((np.log(table[name]) - truth) ** 2))
        found[f"{name} coverage"] = np.exp(truth).between(table[f"{name}_lower"], table[f"{name}_upper"]).mean()
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--genes", type=int, default=2000)
    parser.add_argument("--cells", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rng = np.random.default_rng(arguments.seed)
    terms = np.array([rng.poisson(3, arguments.genes), rng.random(arguments.genes) < 0.25])
    shifts = np.reshape(list(EFFECTS.values()), (2, 2)) @ (terms - terms.mean(axis=1, keepdims=True))
    log_rates = draw_genes(rng, TYPICAL, arguments.genes, shifts)
    info = pd.DataFrame({"gene": log_rates.index, "enhancers": terms[0], "promoter": np.where(terms[1], "tata", "cpg")})
    counts = burstfit.read_counts(draw_counts(rng, log_rates, arguments.cells))

    began = time.process_time()
    result = burstfit.hier(counts, gene_info=info, covariate=["enhancers", "promoter"], jobs=1)
    print(f"{time.process_time() - began:.0f} CPU seconds; {result.table['status'].value_counts().to_dict()}")
    population = result.tables["population.tsv"].frame().set_index("parameter")
    population.insert(0, "truth", pd.Series(TYPICAL | EFFECTS))
    print(population.assign(z=(population["mean"] - population["truth"]) / population["sd"]).round(3).to_string())

    alone = burstfit.fit(counts, jobs=1).table.set_index("gene").query("status == 'ok'")
    tables = {"hier": result.table.set_index("gene").loc[alone.index], "fit": alone}
    errors = {name: gene_errors(table, log_rates.loc[alone.index]) for name, table in tables.items()}
    print(pd.DataFrame(errors).round(3).to_string())


if __name__ == "__main__":
    main()
