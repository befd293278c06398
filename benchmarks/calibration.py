"""Whether `fit` is calibrated and honest, on simulated genes.

python benchmarks/calibration.py [GENES]
"""

import sys

import numpy as np
import pandas as pd
from scipy import stats

import burstfit
from burstfit.data.cells import Cells
from burstfit.inference import importance
from burstfit.likelihood.gene import Likelihood
from burstfit.models import make_model

RATES = make_model("telegraph").parameter_names


def from_the_prior(rng: np.random.Generator, genes: int, cells: int = 150) -> None:
    """Coverage is that of the printed table; ranks come from the sampler's weighted draws."""
    model, sizes = make_model("telegraph"), rng.lognormal(0, 0.4, cells)
    sizes /= sizes.mean()
    truths = model.prior.sample(genes, rng)
    kon, size, koff = np.exp(truths)[:, :, None]
    counts = rng.poisson(size * koff * sizes * rng.beta(kon, koff, (genes, cells)))
    ranks = np.empty((3, genes))
    for gene in range(genes):
        posterior = importance.sample(Likelihood(model, Cells(counts=counts[gene], sizes=sizes)), 1000, rng)
        ranks[:, gene] = (posterior.x < truths[:, [gene]]) @ posterior.weights
    table = fit(counts, sizes)
    print(f"{genes} genes from the prior, {cells} unequal cells: {table.status.value_counts().to_dict()}")
    for rate, truth, rank in zip(RATES, np.exp(truths), ranks, strict=True):
        held = ((table[rate + "_lower"] < truth) & (truth < table[rate + "_upper"]))[table.status == "ok"].mean()
        histogram = np.histogram(rank, 10, (0, 1))[0]
        flat = stats.chisquare(histogram).pvalue
        print(f"  {rate}: 89% intervals hold {held:.1%}; ranks {histogram}, flat at p = {flat:.2f}")


def identified(rng: np.random.Generator, replicates: int = 200) -> None:
    cases = {
        "bursty, 160 cells": rng.poisson(105 * rng.beta(0.5, 10, (replicates, 160))),
        "negative binomial, 160 cells": rng.negative_binomial(0.5, 1 / 11, (replicates, 160)),
        "slow, 1,000 cells": rng.poisson(10 * rng.beta(0.3, 0.3, (replicates, 1000))),
        "Poisson, 160 cells": rng.poisson(5, (replicates, 160)),
        "zero-inflated Poisson, 300 cells": rng.poisson(10 * rng.integers(0, 2, (replicates, 300))),
        "three molecules in 100 cells": rng.multinomial(3, np.full(100, 0.01), replicates),
    }
    print(f"Listed as identified, of {replicates}: {', '.join(RATES)}")
    for name, counts in cases.items():
        listed = fit(counts, np.ones(counts.shape[1])).identified
        print(f"  {name}: {[int(listed.str.contains(rate).sum()) for rate in RATES]}")


def fit(counts: np.ndarray, sizes: np.ndarray) -> pd.DataFrame:
    genes, cells = np.indices(counts.shape).reshape(2, -1)
    columns = {"gene": np.char.add("g", genes.astype(str)), "cell": cells, "count": counts.ravel()}
    return burstfit.fit(pd.DataFrame(columns | {"size_factor": sizes[cells]}), jobs=1).table


if __name__ == "__main__":
    from_the_prior(np.random.default_rng(0), int(sys.argv[1]) if sys.argv[1:] else 2000)
    identified(np.random.default_rng(1))
