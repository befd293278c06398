"""Coverage on simulated tables whose genes share variation, by default and with --plain.

python benchmarks/extrinsic.py [TABLES] [CASE...]
"""

import sys
from typing import NamedTuple

import numpy as np
import pandas as pd

import burstfit
from burstfit.models import make_model

MODEL = make_model("telegraph")


class Case(NamedTuple):
    shared: str
    """smooth, types, batch or nothing."""
    genes: int = 600
    cells: int = 400
    size_factor: str = "total"
    """`true_size` gives the fit the sizes that were simulated."""


CASES = {
    "smooth": Case("smooth"),
    "types": Case("types"),
    "batch": Case("batch"),
    "nothing": Case("nothing", size_factor="true_size"),
    "panel": Case("smooth", genes=120, cells=1000),
    "panel-types": Case("types", genes=120, cells=1000),
}


def log_factors(case: Case, rng: np.random.Generator) -> np.ndarray:
    """(genes, cells)."""
    if case.shared == "smooth":  # three factors, each of which moves the typical gene by 30%
        return rng.normal(0, 0.3, (case.genes, 3)) @ rng.normal(size=(3, case.cells))
    if case.shared == "types":  # four, in each of which three genes in ten differ, typically 3-fold
        effects = rng.normal(0, 1.2, (case.genes, 4)) * (rng.random((case.genes, 4)) < 0.3)
        return effects[:, rng.choice(4, case.cells, p=[0.4, 0.3, 0.2, 0.1])]
    if case.shared == "batch":  # two, between which the typical gene differs 2-fold
        return rng.normal(0, 0.7, (case.genes, 1)) * rng.integers(2, size=case.cells)
    return np.zeros((case.genes, case.cells))


def simulated(case: Case, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
    """A table with a row for each cell, and the true rates, (rates, genes), which come from the default prior."""
    truths = np.exp(MODEL.prior.sample(case.genes, rng))
    sizes = rng.lognormal(0, 0.3, case.cells)
    sizes /= sizes.mean()
    exposures = sizes * np.exp(log_factors(case, rng))
    exposures /= exposures.mean(axis=1, keepdims=True)
    kon, burst_size, koff = truths[:, :, None]
    counts = rng.poisson(burst_size * koff * exposures * rng.beta(kon, koff, exposures.shape))
    return pd.DataFrame(counts.T).add_prefix("Gene").assign(true_size=sizes), truths


def summary(rows: pd.DataFrame, truths: np.ndarray) -> str:
    """How often each rate's 89% interval holds its truth. An unconverged gene counts as a miss."""
    fitted = ~rows.status.isin(["all_zero", "too_large"])
    held = []
    widths = []
    for name, truth in zip(MODEL.parameter_names, truths, strict=True):
        lower, upper = rows[f"{name}_lower"], rows[f"{name}_upper"]
        held.append(f"{((lower < truth) & (truth < upper))[fitted].mean():.1%}")
        widths.append(f"{np.log(upper / lower).mean():.2f}")
    bias = np.log(rows.burst_frequency / truths[0]).median()
    cautioned = rows.caution.str.contains("extrinsic", na=False).mean()
    return (
        f"coverage {' / '.join(held)}, log width {' / '.join(widths)}, bias in log frequency {bias:+.2f}, "
        f"{cautioned:.0%} cautioned, {(rows.fit_p < 0.05).mean():.0%} with fit_p under 0.05"
    )


if __name__ == "__main__":
    repeats = int(sys.argv[1]) if sys.argv[1:] else 3
    print("Rates: " + " / ".join(MODEL.parameter_names))
    for name in sys.argv[2:] or CASES:
        case, rng = CASES[name], np.random.default_rng(1)
        tables, truths = zip(*(simulated(case, rng) for _ in range(repeats * 600 // case.genes)), strict=True)
        for label, plain in (("default", False), ("plain", True)):
            options = {"genes_in": "columns", "size_factor": case.size_factor, "plain": plain, "jobs": 1}
            rows = pd.concat([burstfit.fit(table, **options).table for table in tables], ignore_index=True)
            print(f"{name}, {label}: {summary(rows, np.hstack(truths))}", flush=True)
