"""New RNA in K562 cells, against the maximum-likelihood rates that NASC-seq2 publishes (sandberg-lab/NASC-seq2).

python benchmarks/labelling.py FOLDER_WITH_THE_K562_FILES
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

import burstfit
from burstfit.data.cells import Cells
from burstfit.kinetics.telegraph import transient
from burstfit.kinetics.telegraph.rates import Rates
from burstfit.likelihood.size_nodes import size_grid

DECAY = 0.258
"""Per hour. The published rates are per hour too, and assume the OFF start."""
TIME = 1.23 * DECAY


def minus_log_likelihood(counts: np.ndarray, rates: Rates) -> float:
    cells = Cells(counts=counts, sizes=np.ones(len(counts)), sites=None, times=np.full(len(counts), TIME))
    return -transient.log_pmf(rates.logs, size_grid(cells, 0), 1, "off").item()


def main(folder: Path) -> None:
    published = pd.read_csv(folder / "k562_published_estimates.csv", index_col=0)
    counts = pd.read_csv(folder / "k562_new_rna.csv.gz", index_col=0).loc[published.index]
    rates = published[["kon", "koff", "ksyn"]] / DECAY
    ours = pd.Series({g: minus_log_likelihood(counts.loc[g].to_numpy(int), Rates(*rates.loc[g])) for g in rates.index})
    print(f"ENSG00000000457: minus the log-likelihood is {ours['ENSG00000000457']:.3f}")
    print(f"It is within 0.01 of the published one for {(abs(ours - published.ll) < 0.01).sum()} of {len(ours)} genes")

    options = {"time": TIME, "time_unit": "lifetimes", "start": "off", "size_factor": "none", "jobs": 1}
    burstfit.fit(counts[:4], genes_in="rows", **options)  # loads the compiled code
    began = time.perf_counter()
    table = burstfit.fit(counts, genes_in="rows", **options).table.set_index("gene")
    print(f"{table.status.value_counts().to_dict()} in {time.perf_counter() - began:.1f} s on one core")

    points = {"burst_frequency": rates.kon, "burst_size": rates.ksyn / rates.koff, "koff": rates.koff}
    table = table[table.status == "ok"]
    for name, point in points.items():
        for label, rows in (("all", table), ("identified", table[table.identified.str.contains(name)])):
            if len(rows) > 1:
                theirs = point[rows.index]
                inside = theirs.between(rows[name + "_lower"], rows[name + "_upper"]).mean()
                print(
                    f"{name}, {label} ({len(rows)}): the point is in the 89% interval for {inside:.0%}; median ratio "
                    f"{(rows[name] / theirs).median():.2f}; Spearman {rows[name].corr(theirs, 'spearman'):.2f}"
                )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
