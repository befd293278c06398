"""The peer of `one_gene.py`: Dync1h1's telegraph posterior as a careful user would write it in PyMC, without burstfit.

python benchmarks/plain_pymc.py TABLE [DRAWS]

It prints one line of JSON. N is fixed at 90, and sizes are interpolated by cubics through 12 levels.
"""

import json
import sys

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor.variable import TensorVariable

N, LEVELS = 90, 12
RATES = ["burst_frequency", "burst_size", "koff"]


def read(path: str) -> tuple[np.ndarray, np.ndarray]:
    """Counts and size factors."""
    rows = pd.read_csv(path).query("gene == 'Dync1h1' and phase == 'G1'")
    rows = rows.assign(size=rows.allelic_umis / rows.allelic_umis.mean()).dropna(subset="c57")
    return rows["c57"].to_numpy(int), rows["size"].to_numpy()


def level_weights(counts: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The levels' sizes, and W such that the log-likelihood is Σ W[level, n] log P(n | level)."""
    levels = np.linspace(np.log(sizes.min()), np.log(sizes.max()), LEVELS)
    weights = np.zeros((LEVELS, N + 1))
    for count, log_size in zip(counts, np.log(sizes), strict=True):
        near = np.clip(np.searchsorted(levels, log_size) - 2, 0, LEVELS - 4) + np.arange(4)
        for level in near:
            others = levels[near[near != level]]
            weights[level, count] += np.prod((log_size - others) / (levels[level] - others))
    return np.exp(levels), weights


def log_pmf(kon: TensorVariable, koff: TensorVariable, ksyn: TensorVariable) -> TensorVariable:
    """(levels, N + 1), from P(0) = 1 and P(N + 1) = 0."""
    m, k, rows = np.arange(1.0, N + 1), ksyn[:, None], np.arange(N)
    below = k * (m - 1 + kon)
    matrix = pt.zeros((LEVELS, N, N))[:, rows, rows].set(-m * (m - 1 + kon + koff + k))
    matrix = matrix[:, rows[1:], rows[:-1]].set(below[:, 1:])[:, rows[:-1], rows[1:]].set((m * (m + 1))[:-1])
    right = pt.zeros((LEVELS, N))[:, 0].set(-below[:, 0])
    solved = pt.linalg.solve(matrix, right, assume_a="tridiagonal", b_ndim=1)
    relative = pt.concatenate([pt.ones((LEVELS, 1)), solved], axis=1)
    return pt.log(relative) - pt.log(relative.sum(axis=1, keepdims=True))


def main(path: str, draws: str = "1000") -> None:
    sizes, weights = level_weights(*read(path))
    with pm.Model():
        kon = pm.LogNormal("burst_frequency", 0, 1.5)
        size = pm.LogNormal("burst_size", np.log(4), 1.5)
        koff = pm.LogNormal("koff", np.log(10), 2)
        pm.Potential("counts", log_pmf(kon, koff, size * koff * sizes)[weights != 0] @ weights[weights != 0])
        trace = pm.sample(int(draws), tune=int(draws), chains=4, target_accept=0.95, random_seed=1, progressbar=False)
    ess = az.ess(trace)
    found = {"seconds": trace.posterior.attrs["sampling_time"], "ess": min(float(ess[name]) for name in RATES)}
    print(json.dumps(found | {name: float(trace.posterior[name].median()) for name in RATES}))


if __name__ == "__main__":
    main(*sys.argv[1:])
