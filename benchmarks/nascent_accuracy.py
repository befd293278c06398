"""Joint probabilities against a solve of the master equation, and the nascent margin against SciPy's.

python benchmarks/nascent_accuracy.py
"""

import sys
from itertools import product
from pathlib import Path

import numpy as np
from scipy import stats

import burstfit

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.oracles import master_equation_pairs

TOP = 40
CUT = 260
"""The most molecules in the master equation."""
BURSTS = [(0.05, 2.0, 1.0), (1.0, 1.0, 0.5), (10.0, 0.3, 3.0)]
"""Frequency, size and capture ratio."""
MATURATIONS = [0.3, 1 - 1e-6, 1.0, 4.0, 50.0]


def log_table(rates: tuple[float, float, float, float], top: int) -> np.ndarray:
    frequency, size, maturation, ratio = rates
    own = {"maturation": maturation, "capture_ratio": ratio}
    table = burstfit.pmf(model="nb", kon=frequency, burst_size=size, rate=own, max_count=top)
    return table.log_probability.to_numpy().reshape(top + 1, top + 1)


if __name__ == "__main__":
    print("frequency size maturation ratio: least probability, relative error of the pairs, and of the nascent margin")
    for (frequency, size, ratio), maturation in product(BURSTS, MATURATIONS):
        rates = frequency, size, maturation, ratio
        found = log_table(rates, 250)
        expected = np.log(master_equation_pairs(*rates, (TOP + 1, TOP + 1), CUT))
        margin = stats.nbinom.logpmf(np.arange(TOP + 1), frequency / maturation, 1 / (1 + size * ratio))
        errors = found[: TOP + 1, : TOP + 1] - expected, np.log(np.nansum(np.exp(found[: TOP + 1]), axis=1)) - margin
        print(*rates, f"{np.exp(expected.min()):.0e}", *(f"{np.abs(own).max():.1e}" for own in errors), flush=True)
