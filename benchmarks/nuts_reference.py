"""NUTS on both back ends against the reference posteriors of Dync1h1.

python benchmarks/nuts_reference.py [numba|jax]

An error is that of a median or an interval's end, in widths of the reference interval on the log scale.
"""

import sys
import time

import numpy as np
import pandas as pd
from peers import DATA

import burstfit

ENDINGS = ("", "_lower", "_upper")


def check(reference: pd.Series, backend: str) -> None:
    size_factor, began = reference.options.split()[-1], time.process_time()
    options = {"gene": "Dync1h1", "count": "c57", "where": "phase=G1", "size_factor": size_factor, "draws": 3000}
    if reference.model == "poisson":
        options["prior"] = "mean=2.71828,1.5"
    result = burstfit.fit(DATA / reference.file, model=reference.model, sampler="nuts", backend=backend, **options)
    row, worst = result.table.iloc[0], 0.0
    for name in ("mean", "burst_frequency", "burst_size", "koff"):
        if pd.notna(reference[name]):
            found, expected = (np.log([one[name + ending] for ending in ENDINGS]) for one in (row, reference))
            allowed = np.array([0.1, 0.25, 0.25]) if name == "koff" else 0.1
            worst = np.max([worst, *abs(found - expected) / (expected[2] - expected[1]) / allowed])
    print(
        f"{backend} {reference.model}, size factor {size_factor}: {row.status}, worst error {worst:.0%} of that "
        f"allowed; ESS {row.ess}, R-hat {row.r_hat:.3f}, {row.divergences} divergences; "
        f"{time.process_time() - began:.0f} CPU seconds",
        flush=True,
    )


if __name__ == "__main__":
    references = pd.read_csv(DATA.parent / "reference" / "posteriors.tsv", sep="\t").query("gene == 'Dync1h1'")
    for chosen in sys.argv[1:] or ("numba", "jax"):
        for _, one_reference in references.iterrows():
            check(one_reference, chosen)
