"""Coverage with one stray cell, and of real rare bursts, by default and with --plain.

python benchmarks/outliers.py [GENES]
"""

import sys

import numpy as np
import pandas as pd

import burstfit
from burstfit.models import make_model

MODEL = make_model("telegraph")


def coverage(counts: np.ndarray, sizes: np.ndarray, truths: np.ndarray, plain: bool) -> str:
    """How often each rate's 89% interval holds its truth, (rates, genes). An unconverged gene counts as a miss."""
    table = pd.DataFrame(counts.T).add_prefix("Gene").assign(size_factor=sizes)
    options = {"plain": True} if plain else {}
    rows = burstfit.fit(table, genes_in="columns", jobs=1, **options).table
    fitted = rows.status != "all_zero"
    held = [
        ((rows[f"{name}_lower"] < truth) & (truth < rows[f"{name}_upper"]))[fitted].mean()
        for name, truth in zip(MODEL.parameter_names, truths, strict=True)
    ]
    return " / ".join(f"{share:.1%}" for share in held) + f" ({(rows.status == 'unconverged').sum()} unconverged)"


def simulated(rng: np.random.Generator, truths: np.ndarray, cells: int) -> tuple[np.ndarray, np.ndarray]:
    sizes = rng.lognormal(0, 0.3, cells)
    sizes /= sizes.mean()
    kon, size, koff = truths[:, :, None]
    return rng.poisson(size * koff * sizes * rng.beta(kon, koff, (truths.shape[1], cells))), sizes


def report(name: str, counts: np.ndarray, sizes: np.ndarray, truths: np.ndarray) -> None:
    print(
        f"{name}: {coverage(counts, sizes, truths, False)}; plain {coverage(counts, sizes, truths, True)}", flush=True
    )


if __name__ == "__main__":
    genes, rng = int(sys.argv[1]) if sys.argv[1:] else 1000, np.random.default_rng(0)
    print("Coverage of " + " / ".join(MODEL.parameter_names))
    truths = np.exp(MODEL.prior.sample(genes, rng))
    clean, sizes = simulated(rng, truths, 400)
    report("400 cells, no stray", clean, sizes, truths)
    for factor in (2, 3, 10):
        counts = clean.copy()
        counts[np.arange(genes), rng.integers(400, size=genes)] = factor * clean.max(axis=1)
        report(f"one stray at {factor} times the largest count", counts, sizes, truths)
    rare = np.tile([[0.0005], [20.0], [10.0]], genes // 4)
    report("frequency 0.0005 and size 20 in 20,000 cells", *simulated(rng, rare, 20_000), rare)
