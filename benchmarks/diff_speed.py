"""What replicates and a shared control cost in `diff`, as ratios of CPU time: python benchmarks/diff_speed.py

A control of 600 cells and twenty groups of 150, each from three donors, in one h5ad. Every run is a call in this
process, so a separate comparison is not charged for starting Python.
"""

import argparse
import tempfile
import time
from pathlib import Path

import anndata
import numpy as np
import pandas as pd

import burstfit

GROUPS = [f"guide{number}" for number in range(20)]


def write_screen(path, genes):
    rng = np.random.default_rng(0)
    arms = np.repeat(["control", *GROUPS], [600] + [150] * len(GROUPS))
    cells = pd.DataFrame({"arm": arms, "donor": np.resize(["x", "y", "z"], len(arms))}).rename(str)
    kon, size = np.exp(rng.normal(np.log([[1.0], [1.5]]), 0.9, (2, genes)))
    counts = rng.poisson(rng.lognormal(0, 0.4, (len(arms), 1)) * rng.gamma(kon, size, (len(arms), genes)))
    anndata.AnnData(pd.DataFrame(counts, cells.index).add_prefix("g"), obs=cells).write_h5ad(path)


def cpu_seconds(path, **options):
    began = time.process_time()
    burstfit.diff(path, by="arm", jobs=1, **options)
    return time.process_time() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--genes", type=int, default=1000)
    parser.add_argument("--separate", type=int, default=3, help="how many of the separate comparisons to time")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "screen.h5ad")
        write_screen(path, arguments.genes)
        for replicate in ("auto", "none"):  # loads the compiled code
            cpu_seconds(path, groups=["control", GROUPS[0]], gene="g0", replicate=replicate)
        separate = {"auto": [], "none": []}
        for group in GROUPS[: arguments.separate]:
            for replicate, seconds in separate.items():
                seconds.append(cpu_seconds(path, groups=["control", group], replicate=replicate))
        print(f"With replicates, a run costs {sum(separate['auto']) / sum(separate['none']):.2f} of one without")
        for replicate, seconds in separate.items():
            ratio = cpu_seconds(path, control="control", replicate=replicate) / (len(GROUPS) * np.mean(seconds))
            print(f"Replicate {replicate}: one control costs {ratio:.2f} of separate comparisons", flush=True)


if __name__ == "__main__":
    main()
