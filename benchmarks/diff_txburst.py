"""`diff` beside txburstTEST.py, on one core each: python benchmarks/diff_txburst.py TXBURST_CHECKOUT

Both get the same two matrices and nothing else. The sides are equally deep, since txburst has no size factor.
"""

import argparse
import io
import resource
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from diff_truth import KINDS, share, simulate
from peers import BURSTFIT, timed, txburst_ml, txburst_script
from scipy.stats import false_discovery_control

FDR = 0.05


def cpu_timed(command, folder):
    """The command's CPU seconds, and its `Timing`."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    timing = timed(command, folder)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, timing


def report(tool, kind, called, doubts, changed):
    """Its own calls, and the most true ones that any cut of its ranking gives at a realised rate of `FDR`."""
    ranked = changed[doubts.dropna().sort_values().index].to_numpy()
    true = np.cumsum(ranked)
    best = true[true >= (1 - FDR) * np.arange(1, len(true) + 1)].max(initial=0)
    false = share((called & ~changed[called.index]).sum(), called.sum())
    print(f"{tool}, {kind}: false calls {false}; {best} of {changed.sum()} found at a realised rate of {FDR}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--genes", type=int, default=200)
    arguments = parser.parse_args()
    a, b, truth, _ = simulate(0, arguments.genes, depth_b=1.0)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name, matrix in (("a", a), ("b", b)):
            txburst_ml(arguments.checkout, matrix, folder, 1, name)
        command = [*BURSTFIT, "diff", "a.csv", "b.csv", "--jobs", 1]
        timed([*command, "--gene", a.index[0]], folder)  # compiles, if this is a first run
        our_cpu, ours = cpu_timed(command, folder)
        files = ["--file1", "a.csv", "--file2", "b.csv", "--ML1", "a_ML.pkl", "--ML2", "b_ML.pkl", "--njobs", 1]
        their_cpu, theirs = cpu_timed([*txburst_script(arguments.checkout, "txburstTEST.py"), *files], folder)
        tested = pd.read_pickle(folder / "a_vs_b_TEST.pkl")
    table = pd.read_csv(io.BytesIO(ours.out), sep="\t", index_col="gene")
    for kind, column in zip(KINDS, (2, 3), strict=True):
        changed, p = truth[f"{kind}_log2fc"] != 0, tested[column].astype(float).dropna()
        report("diff", kind, table["call"].isin([kind, "both"]), table[f"{kind}_q"], changed)
        report("txburstTEST", kind, pd.Series(false_discovery_control(p) <= FDR, p.index), p, changed)
    print(f"diff: {(table['status'] == 'ok').sum()} genes in {our_cpu:.1f} CPU s, {ours.seconds:.1f} s by the clock")
    print(f"txburstTEST, without txburstML: {len(p)} genes in {their_cpu:.0f} CPU s, {theirs.seconds:.0f} s")
    print(f"ratio: {their_cpu / our_cpu:.0f} by CPU, {theirs.seconds / ours.seconds:.0f} by the clock")


if __name__ == "__main__":
    main()
