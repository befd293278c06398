"""Are model probabilities calibrated? python benchmarks/compare_calibration.py [--genes 600] [--cells 100]

Genes are simulated from each model's prior in equal numbers, without burstfit's own simulator.
"""

import argparse

import numpy as np
import pandas as pd

import burstfit

EDGES = [0, 0.05, 0.2, 0.4, 0.6, 0.8, 0.85, 0.95, 1]


def simulate(model: str, sizes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    kon, size = rng.lognormal(0, 1.5, 2), rng.lognormal(np.log(4), 1.5, 2)
    if model == "poisson":
        rates = kon[0] * size[0]
    elif model == "telegraph":
        koff = rng.lognormal(np.log(10), 2)
        rates = size[0] * koff * rng.beta(kon[0], koff, len(sizes))
    else:
        kind = (rng.random(len(sizes)) < (rng.random() if model == "nb-mixture" else 0)).astype(int)
        rates = rng.gamma(kon[kind], size[kind])
    return rng.poisson(rates * sizes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", default="poisson,nb,telegraph,nb-mixture")
    parser.add_argument("--genes", type=int, default=600, help="from each model")
    parser.add_argument("--cells", type=int, default=100)
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    rng = np.random.default_rng(1)
    sizes = rng.lognormal(0, 0.3, arguments.cells)
    sizes /= sizes.mean()
    genes = [(model, f"{model}/{number}") for model in arguments.models.split(",") for number in range(arguments.genes)]
    counts = pd.concat(
        pd.DataFrame(
            {"cell": range(len(sizes)), "gene": gene, "count": simulate(model, sizes, rng), "size_factor": sizes}
        )
        for model, gene in genes
    )
    table = burstfit.compare(counts, models=arguments.models, jobs=arguments.jobs).table
    print(pd.crosstab(table.model, table.status))
    table = table.dropna(subset="probability")
    table["right"] = table.gene.str.partition("/")[0] == table.model
    bins = table.groupby(pd.cut(table.probability, EDGES, include_lowest=True))
    summary = bins.agg(cases=("right", "size"), given=("probability", "mean"), right=("right", "mean"))
    summary["standard_error"] = np.sqrt(summary.given * (1 - summary.given) / summary.cases)
    print(summary.round(3))


if __name__ == "__main__":
    main()
