"""`diff` on real cells, with no change and with known ones: python benchmarks/diff_real.py [TRIAL…]

null: random halves, one thinned to 40%. thinned: a tenth of the genes thinned 3-fold in one half, which is a change of
burst size. Two more trials thin one tenth and change another in frequency by the same factor. added: each cell gets
the counts of another of the same depth, which doubles the frequency. split: beta-binomial thinning, which keeps a
third of the bursts where counts are negative binomial.
"""

import argparse

import numpy as np
import pandas as pd
from diff_truth import KINDS, Experiment, false_calls, power, run, share, tally
from peers import DATA
from scipy.special import gammaln

FILES = {"mESC": "larsson_mesc_matrix.csv", "K562": "k562_new_rna.csv.gz"}
TRIALS = ("null", "thinned", "added", "split")


def thinned(counts, kept, rng):
    return np.where(np.isnan(counts), np.nan, rng.binomial(np.nan_to_num(counts).astype(int), kept))


def shapes(counts, sizes):
    """Each gene's negative binomial shape, by maximum likelihood on a grid."""
    sizes = np.where(np.isnan(counts), np.nan, sizes)
    means = sizes * (np.nansum(counts, axis=1) / np.maximum(np.nansum(sizes, axis=1), 1e-9))[:, None]
    grid = np.geomspace(0.02, 50, 60)
    fits = [gammaln(counts + r) - gammaln(r) + r * np.log(r) - (counts + r) * np.log(r + means) for r in grid]
    return grid[np.nansum(fits, axis=2).argmax(axis=0)][:, None]


def spiked(matrix, trial, rng):
    counts, depths = matrix.to_numpy(float), matrix.sum().to_numpy()
    if trial == "added":
        triples = np.argsort(depths)[len(depths) % 3 :].reshape(-1, 3)
        in_a, in_b, donors = rng.permuted(triples, axis=1).T
    else:
        in_a, in_b = np.array_split(rng.permutation(len(depths)), 2)
    a, b, tenth = counts[:, in_a], counts[:, in_b], rng.permutation(len(counts)) % 10
    truth = pd.DataFrame(0.0, matrix.index, [f"{kind}_log2fc" for kind in KINDS])
    fold = 2 if trial == "added" else 3
    if trial == "null":
        b = thinned(b, 0.4, rng)
    else:
        b[tenth == 0] = thinned(b[tenth == 0], 1 / fold, rng)
        truth.loc[tenth == 0, "size_log2fc"] = -np.log2(fold)
    if trial == "added":
        b[tenth == 1] += counts[tenth == 1][:, donors]
        truth.loc[tenth == 1, "frequency_log2fc"] = np.log2(fold)
    elif trial == "split":
        shape = shapes(counts[tenth == 1], depths) * np.ones(len(in_b))
        b[tenth == 1] = thinned(b[tenth == 1], rng.beta(shape / fold, shape * (1 - 1 / fold)), rng)
        truth.loc[tenth == 1, "frequency_log2fc"] = -np.log2(fold)
    a, b = (pd.DataFrame(side, matrix.index, matrix.columns[cells]) for side, cells in ((a, in_a), (b, in_b)))
    return Experiment(a, b, truth)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", nargs="*", choices=TRIALS)
    parser.add_argument("--data", choices=FILES, action="append")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--genes", type=int, default=4000, help="a new random sample of genes for each seed")
    arguments = parser.parse_args()
    for name in arguments.data or FILES:
        matrix = pd.read_csv(DATA / FILES[name], index_col=0)
        for trial in arguments.trials or TRIALS:
            counts = abundant = 0
            for seed in range(arguments.seeds):
                rng = np.random.default_rng([seed, TRIALS.index(trial)])
                experiment = spiked(matrix, trial, rng)
                table = run(experiment, gene=list(rng.permutation(matrix.index)[: arguments.genes]))
                truth, high = experiment.truth.loc[table.index], matrix.mean(axis=1)[table.index] >= 3
                counts, abundant = counts + tally(table, truth), abundant + tally(table[high], truth[high])
            print(f"{name}, {trial}: {counts['genes']:,} genes, {counts['unconverged']} unconverged")
            print(f"  false calls: {false_calls(counts)}", flush=True)
            if trial != "null":
                wrong = (f"{kind} {share(counts[f'{kind} wrong'], counts[f'{kind} calls'])}" for kind in KINDS)
                print(f"  wrong cause: {', '.join(wrong)}\n  power at a mean of 3 or more: {power(abundant)}")


if __name__ == "__main__":
    main()
