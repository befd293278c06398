"""Technical noise: coverage on simulated allele counts, and what the defaults say of real blanks and spike-ins.

python benchmarks/technical.py simulated [GENES CELLS]
python benchmarks/technical.py mesc ../shared/data/larsson_mesc_matrix.csv
python benchmarks/technical.py rnamix ../shared/data/rnamix_counts.csv.gz [STEP]
    python benchmarks/technical.py speed ../shared/data/larsson_mesc_matrix.csv [STEP]
"""

import sys
import time

import numpy as np
import pandas as pd

import burstfit

BLANK_BINS = [-1, 0, 0.05, 0.1, 0.2, 0.35, 0.5]
MEAN_BINS = [1, 2, 3, 6, 12, np.inf]


def apportioned_table(genes: int, cells: int, rng: np.random.Generator) -> tuple[pd.DataFrame, pd.DataFrame]:
    """One allele's counts, shared out as Larsson et al. (2019) did, with NaN for a blank; and each gene's truth."""
    sizes = rng.lognormal(0, 0.3, cells)
    sizes /= sizes.mean()
    kon = rng.lognormal(0, 0.8, (genes, 1))
    koff = rng.lognormal(np.log(20), 1, (genes, 1))
    mean = rng.lognormal(np.log(3), 0.8, (genes, 1))
    ksyn = mean * (kon + koff) / kon
    molecules = rng.poisson(ksyn * sizes * rng.beta(kon, koff, (2, genes, cells)))
    assigned = rng.binomial(molecules, np.exp(rng.uniform(np.log(0.05), 0, (genes, 1))))
    counts = np.round(molecules.sum(axis=0) * assigned[0] / np.maximum(assigned.sum(axis=0), 1))
    counts[(assigned.sum(axis=0) == 0) & (molecules.sum(axis=0) > 0)] = np.nan
    names = [f"gene{number}" for number in range(genes)]
    truth = pd.DataFrame(
        np.hstack([kon, ksyn / koff, koff, mean]), names, ["burst_frequency", "burst_size", "koff", "mean"]
    )
    return pd.DataFrame(counts.T, [f"cell{number}" for number in range(cells)], names), truth


def timed_fit(table: object, **options: object) -> tuple[pd.DataFrame, float]:
    """The rows that are `ok`, by gene, and the CPU seconds that they took."""
    start = time.process_time()
    fitted = burstfit.fit(table, jobs=1, **options).table
    return fitted[fitted["status"] == "ok"].set_index("gene"), time.process_time() - start


def well_expressed(path: str) -> list[str]:
    """The genes with a mean over 1, in a matrix that has genes in rows."""
    means = pd.read_csv(path, index_col=0).mean(axis=1)
    return [gene for gene in means.index[means > 1] if not gene.startswith("ERCC-")]


def simulated(genes: str = "1000", cells: str = "200") -> None:
    """How often 89% intervals hold the truth, by the gene's share of blanks."""
    table, truth = apportioned_table(int(genes), int(cells), np.random.default_rng(0))
    for technical in ("auto", "none"):
        fitted, _ = timed_fit(table, technical=technical)
        known = truth.loc[fitted.index]
        found = pd.DataFrame(
            {name: known[name].between(fitted[f"{name}_lower"], fitted[f"{name}_upper"]) for name in known}
        )
        found["log_frequency_bias"] = np.log(fitted["burst_frequency"] / known["burst_frequency"])
        found["fit_p_under_0.05"] = fitted["fit_p"] < 0.05
        by_blanks = found.groupby(pd.cut(fitted["missing"], BLANK_BINS))
        print(f"technical={technical}\n{by_blanks.mean().assign(genes=by_blanks.size()).round(2).to_string()}")


def mesc(path: str) -> None:
    """Frequency against blanks at equal means, and the share that is identified, in genes with a mean over 1."""
    genes = well_expressed(path)
    for label, options in {"default": {}, "plain": {"plain": True}}.items():
        fitted, _ = timed_fit(path, gene=genes, **options)
        means = pd.cut(fitted["observed_mean"], MEAN_BINS)
        log_frequency = np.log(fitted["burst_frequency"])
        blanks = pd.cut(fitted["missing"], [-1, 0, 0.05, 0.2, 0.5], labels=["none", "to 5%", "5-20%", "20-50%"])
        medians = log_frequency.groupby([means, blanks]).median().unstack()
        numbers = log_frequency.groupby([means, blanks]).size().unstack()
        log_ratios = medians.sub(medians["none"], axis=0)
        overall = np.exp((log_ratios * numbers).sum() / numbers.sum())
        print(f"{label}. Median frequency over that with no blanks, by mean:")
        print(pd.concat([np.exp(log_ratios), overall.to_frame("all").T]).round(2).to_string())
        complete = fitted[(fitted["observed_mean"] > 1) & (fitted["missing"] == 0)]
        share = (complete["identified"] != "").mean()
        print(f"Identified: {share:.1%} of {len(complete)} with a mean over 1 and no blank")


def rnamix(path: str, step: str = "1") -> None:
    """The share of genes with a mean over 1, or of every `step`th of those, that have an identified rate."""
    genes = well_expressed(path)[:: int(step)]
    burstfit.fit(path, gene=genes[0])  # loads the compiled code
    for label, options in {"default": {}, "plain": {"plain": True}}.items():
        fitted, seconds = timed_fit(path, gene=genes, **options)
        print(f"{label}: {seconds:.0f} s. Identified: {(fitted['identified'] != '').mean():.1%} of {len(fitted):,}")


def speed(path: str, step: str = "1") -> None:
    """CPU time with the defaults over that with `plain`, for every `step`th gene. Reading the table is left out."""
    genes = list(pd.read_csv(path, index_col=0).index[:: int(step)])
    burstfit.fit(path, gene=genes[:20], jobs=1)  # loads the compiled code
    table = burstfit.read_counts(path, gene=genes)
    _, plain = timed_fit(table, plain=True)
    for options in ({}, {"technical": "none"}):
        print(f"{options or 'default'}: {timed_fit(table, **options)[1] / plain:.2f} times the {plain:.1f} s of plain")


if __name__ == "__main__":
    {"simulated": simulated, "mesc": mesc, "rnamix": rnamix, "speed": speed}[sys.argv[1]](*sys.argv[2:])
