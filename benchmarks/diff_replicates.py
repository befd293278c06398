"""`diff` on simulated replicates: python benchmarks/diff_replicates.py [DESIGN…] [--deseq PYTHON]

unpaired: three replicates against three. paired: three pairs, which share half of the replicates' variance. partly: two
pairs and one more replicate a side. one-three: one against three. identical: replicates that do not differ, compared
with and without the option. PYTHON is an interpreter that has PyDESeq2, which tests each replicate's summed counts.
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from diff_simulated import coverage
from diff_truth import KINDS, Experiment, run, share, tally

DESIGNS = {
    "unpaired": ("abc", "def"),
    "paired": ("abc", "abc"),
    "partly": ("abc", "abd"),
    "one-three": ("a", "def"),
    "identical": ("abc", "def"),
}
"""The donors of each side."""
SIGMAS = np.array([0.15, 0.25])
"""The median gene's sd between replicates, of its log mean and of its log squared coefficient of variation."""
CORRELATION = -0.6

DESEQ = """
import sys
import pandas as pd
from pydeseq2.dds import DeseqDataSet
from pydeseq2.ds import DeseqStats
folder, design = sys.argv[1:]
counts, samples = (pd.read_csv(f"{folder}/{name}.csv", index_col=0) for name in ("counts", "samples"))
fitted = DeseqDataSet(counts=counts, metadata=samples, design=design, quiet=True, n_cpus=1)
fitted.deseq2()
tests = DeseqStats(fitted, contrast=["side", "b", "a"], quiet=True, n_cpus=1)
tests.summary()
tests.results_df.to_csv(f"{folder}/results.csv")
"""


def simulate(seed, design, genes=1000):
    """A tenth of the genes change 1.5- to 4-fold in frequency, and a tenth in size. A replicate has 75 to 300 cells.

    Rates are log-normal about kon 1, burst size 1.5 and koff 10, with a log sd of 0.9. Each gene's `SIGMAS` have a log
    sd of 0.5, which gives the effects heavy tails. Replicates differ in depth too.
    """
    rng = np.random.default_rng(seed)
    kon, size, koff = np.exp(rng.normal(np.log([[1.0], [1.5], [10.0]]), 0.9, (3, genes)))
    folds = rng.uniform(np.log2(1.5), 2, genes) * rng.choice([-1, 1], genes)
    by_frequency, by_size = (folds * (np.arange(genes) % 10 == place) for place in (0, 1))
    sigmas = SIGMAS[:, None] * rng.lognormal(0, 0.5, (2, genes)) * (design != "identical")

    def half_effects():
        return sigmas * rng.multivariate_normal([0, 0], [[1, CORRELATION], [CORRELATION, 1]], genes).T / np.sqrt(2)

    of_donors = {donor: half_effects() for donor in "abcdef"}
    names = pd.Index([f"g{gene}" for gene in range(genes)], name="gene")
    rates = {"a": (kon, size), "b": (kon * 2**by_frequency, size * 2**by_size)}
    tables, info = {"a": [], "b": []}, []
    for side, donors in zip("ab", DESIGNS[design], strict=True):
        for donor in donors:
            of_mean, of_cv2 = of_donors[donor] + half_effects()
            on = rates[side][0] * np.exp(-of_cv2)
            ksyn = rates[side][1] * koff * np.exp(of_mean + of_cv2)
            cells = [f"cell_{side}{donor}{cell}" for cell in range(rng.integers(75, 301))]
            sizes = rng.lognormal(rng.normal(0, 0.2), 0.4, len(cells))
            activity = rng.beta(on[:, None], koff[:, None], (genes, len(cells)))
            tables[side].append(pd.DataFrame(rng.poisson(np.outer(ksyn, sizes) * activity), names, cells))
            info.append(pd.DataFrame({"cell": cells, "donor": donor}))
    mean_a, mean_b = (on * burst / (on + koff) for on, burst in rates.values())
    truth = {"frequency_log2fc": by_frequency, "size_log2fc": by_size, "mean_log2fc": np.log2(mean_b / mean_a)}
    a, b = (pd.concat(parts, axis=1) for parts in tables.values())
    return Experiment(a, b, pd.DataFrame(truth, names), pd.concat(info))


def pseudobulk_calls(experiment, python, paired):
    """Whether PyDESeq2 calls each gene, at an adjusted p of 0.05."""
    donors = experiment.sizes.set_index("cell")["donor"]
    sums = {side: table.T.groupby(donors).sum() for side, table in (("a", experiment.a), ("b", experiment.b))}
    counts = pd.concat(sums, names=["side", "donor"])
    samples = counts.index.to_frame(index=False).rename(lambda number: f"s{number}")
    with tempfile.TemporaryDirectory() as folder:
        counts.set_axis(samples.index).to_csv(Path(folder, "counts.csv"))
        samples.to_csv(Path(folder, "samples.csv"))
        subprocess.run(
            [python, "-W", "ignore", "-c", DESEQ, folder, "~donor + side" if paired else "~side"], check=True
        )
        return pd.read_csv(Path(folder, "results.csv"), index_col=0)["padj"] <= 0.05


def summary(counts):
    named = sum(counts[f"{kind} calls"] for kind in KINDS)
    wrong = sum(counts[f"{kind} wrong"] for kind in KINDS)
    found = counts["any calls"] - counts["any false"]
    return (
        f"false calls {share(counts['any false'], counts['any calls'])}, wrong cause {share(wrong, named)}, "
        f"power {found / counts['any changed']:.3f}, {counts['unconverged']} unconverged"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("designs", nargs="*", choices=DESIGNS)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--genes", type=int, default=1000)
    parser.add_argument("--deseq", metavar="PYTHON")
    arguments = parser.parse_args()
    for design in arguments.designs or DESIGNS:
        choices = ("auto", "none") if design == "identical" else ("auto",)
        counts, held, seconds = (dict.fromkeys(choices, 0) for _ in range(3))
        peer = np.zeros(3, int)
        for seed in range(arguments.seeds):
            experiment = simulate([seed, list(DESIGNS).index(design)], design, arguments.genes)
            for choice in choices:
                began = time.process_time()
                table = run(experiment, replicate=choice)
                seconds[choice] += time.process_time() - began
                counts[choice] += tally(table, experiment.truth)
                held[choice] += coverage(table, experiment.truth) / arguments.seeds
            if arguments.deseq:
                called = pseudobulk_calls(experiment, arguments.deseq, design == "paired")
                changed = experiment.truth["mean_log2fc"] != 0
                peer += called.sum(), (called & changed).sum(), changed.sum()
        for choice in choices:
            print(f"{design}, replicate {choice}: {summary(counts[choice])}; {seconds[choice]:.0f} CPU s")
            covered = ", ".join(f"{name} {a:.3f} {b:.3f}" for name, (a, b) in held[choice].items())
            print(f"  coverage, unchanged and changed: {covered}", flush=True)
        if arguments.deseq:
            calls, found, changes = peer
            print(f"  PyDESeq2: false calls {share(calls - found, calls)}, power {found / changes:.3f}", flush=True)


if __name__ == "__main__":
    main()
