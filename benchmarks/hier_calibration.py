"""Coverage of hier's intervals over populations drawn from its prior: python benchmarks/hier_calibration.py"""

import argparse

import numpy as np
import pandas as pd
from hier_truth import draw_counts, draw_genes, from_hyperprior
from scipy import stats

import burstfit


def ranks(rng, model, genes, cells):
    """The posterior probability below each true value, and whether the chains converged."""
    population, effects, feature = from_hyperprior(rng, model), rng.normal(size=2), rng.normal(size=genes)
    feature = (feature - feature.mean()) / feature.std()
    log_rates = draw_genes(rng, population, genes, np.outer(effects, feature))
    info = pd.DataFrame({"gene": log_rates.index, "feature": feature})
    counts = draw_counts(rng, log_rates, cells)
    silent_share = rng.beta(0.5, 0.5)  # its prior in `hier`
    silent = log_rates.index[rng.random(genes) < silent_share]
    counts.loc[counts["gene"].isin(silent), "count"] = 0
    result = burstfit.hier(counts, model=model, gene_info=info, covariate="feature", jobs=1)
    truth = population | dict(zip(("beta_log_frequency", "beta_log_size"), effects, strict=True))
    # `hier` gives the means at the average feature of the genes that have a molecule.
    has_molecule = counts.groupby("gene")["count"].sum()[log_rates.index].to_numpy() > 0
    for name, effect in zip(("mu_log_frequency", "mu_log_size"), effects, strict=True):
        truth[name] += effect * feature[has_molecule].mean()
    found = {name: float((result.posterior["population"][name] < value).mean()) for name, value in truth.items()}
    first = result.posterior["posterior"].sel(gene=log_rates.index[0])
    for name, value in np.exp(log_rates.iloc[0]).items():
        if first[name].notnull().all():  # a gene without a molecule has no draws
            found[f"a gene's {name}"] = float((first[name] < value).mean())
    return found, result.tables["overall.tsv"].labels("status") == ["ok"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="telegraph")
    parser.add_argument("--replicates", type=int, default=100)
    parser.add_argument("--genes", type=int, default=12)
    parser.add_argument("--cells", type=int, default=40)
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    runs, refused = [], 0
    for seed in range(arguments.first_seed, arguments.first_seed + arguments.replicates):
        try:
            runs.append(ranks(np.random.default_rng(seed), arguments.model, arguments.genes, arguments.cells))
        except burstfit.InputError:  # too few genes with a molecule; a choice by the data alone keeps calibration
            refused += 1
    table = pd.DataFrame([found for found, _ in runs])
    summary = {f"in {share:.0%}": (abs(table - 0.5) < share / 2).sum() / table.count() for share in (0.5, 0.89)}
    summary["p of uniform ranks"] = table.apply(lambda column: stats.kstest(column.dropna(), "uniform").pvalue)
    summary = pd.DataFrame(summary)
    print(f"{len(runs)} populations, {sum(not ok for _, ok in runs)} of them unconverged; {refused} more refused")
    print(summary.round(3).to_string())
    print("mean coverage:", summary.iloc[:, :2].mean().round(3).to_dict())
    print(f"standard error of one coverage at 89%: {np.sqrt(0.89 * 0.11 / len(runs)):.3f}")


if __name__ == "__main__":
    main()
