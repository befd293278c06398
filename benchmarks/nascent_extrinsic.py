"""Coverage of `fit --nascent` where genes share three factors, by default and with --plain.

python benchmarks/nascent_extrinsic.py [GENES]
"""

import sys

import numpy as np
import pandas as pd
from nascent_calibration import MODEL, coverage, unequal_cells

import burstfit

CELLS = 400
FACTORS = 3
LOG_SD = 0.5
"""Of a typical gene's extrinsic factor, which multiplies its synthesis and so both of its counts."""

if __name__ == "__main__":
    genes = int(sys.argv[1]) if sys.argv[1:] else 300
    rng = np.random.default_rng(0)
    cells = unequal_cells(CELLS, rng)
    truths = pd.DataFrame(np.exp(rng.normal(np.log([1.5, 1.5, 2, 1]), 0.6, (genes, 4))), columns=MODEL.parameter_names)
    scores = rng.standard_normal((FACTORS, CELLS))
    tables = []
    for gene, rates in enumerate(truths.to_dict("records")):
        factors = np.exp(rng.normal(0, LOG_SD / FACTORS**0.5, FACTORS) @ scores)
        exposures = [factors * sizes.to_numpy() for sizes in (cells.nascent_size, cells.size_factor)]
        nascent, mature = MODEL.simulate_pairs(rates, *(own / own.mean() for own in exposures), rng)
        tables.append(cells.assign(gene=f"gene{gene}", count=mature, nascent=nascent))
    for plain in (True, False):
        options = {"nascent": "nascent", "nascent_size_factor": "nascent_size", "plain": plain, "jobs": 1}
        rows = burstfit.fit(pd.concat(tables, ignore_index=True), **options).table
        print("--plain:" if plain else "Default:", coverage(rows, truths, MODEL.parameter_names))
        print(f"  fail the check: {(rows.fit_p < 0.01).mean():.1%}")
        print("  median log error:", np.log(rows[truths.columns] / truths).median().round(2).to_dict(), flush=True)
