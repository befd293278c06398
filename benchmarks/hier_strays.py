"""hier's population with one stray cell in every gene, beside the clean one: python benchmarks/hier_strays.py"""

import argparse

import numpy as np
import pandas as pd
from hier_truth import TYPICAL, draw_counts, draw_genes, population_of, with_a_stray_cell

import burstfit


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--genes", type=int, default=40)
    parser.add_argument("--cells", type=int, default=400)
    parser.add_argument("--every", type=int, default=1, help="every so-many-th gene gets the stray count")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rng = np.random.default_rng(arguments.seed)
    counts = draw_counts(rng, draw_genes(rng, TYPICAL, arguments.genes), arguments.cells)
    clean = population_of(burstfit.hier(counts, jobs=1))
    table = clean[["lower", "estimate", "upper"]]
    for times, plain in [(2, False), (3, False), (10, False), (3, True)]:
        spoilt = with_a_stray_cell(counts, times, arguments.every)
        estimates = population_of(burstfit.hier(spoilt, plain=plain, jobs=1))["estimate"]
        name = f"{times} times{', plain' * plain}"
        table = pd.concat([table, estimates.rename(name)], axis=1)
        inside = estimates.between(clean["lower"], clean["upper"])
        print(f"{name}: {inside.sum()} of {len(inside)} estimates within the clean intervals", flush=True)
    print(table.round(2).to_string())


if __name__ == "__main__":
    main()
