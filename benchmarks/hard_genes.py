"""On three real matrices: how many genes converge, and whether the hardest agree with a much longer, exact run.

python benchmarks/hard_genes.py
"""

import numpy as np
import pandas as pd
from peers import DATA

import burstfit
from burstfit.commands.summaries import intervals
from burstfit.data.cells import Cells
from burstfit.inference import importance
from burstfit.likelihood.gene import Likelihood
from burstfit.models import make_model

CHECKED = {"larsson_mesc_matrix.csv": 90, "larsson_x_matrix.csv": 20, "k562_new_rna.csv.gz": 90}
MODEL = make_model("telegraph")


def hardest(table: pd.DataFrame, number: int) -> pd.Index:
    """In turn: the highest Pareto k and evidence error, the worst fit, the extremes of mean, Fano and cells; any."""
    keys = [-table.pareto_k, -table.log_evidence_se, table.fit_p, table.observed_mean, -table.observed_mean]
    keys += [table.observed_fano, -table.observed_fano, table.cells]
    orders = [*(key.sort_values(kind="stable").index for key in keys), table.sample(frac=1, random_state=0).index]
    return pd.Index(np.transpose(orders).ravel()).unique()[:number]


def check(row: pd.Series, cells: Cells, rng: np.random.Generator) -> dict[str, float]:
    """Errors as shares of what agreement allows: a tenth of the interval's width, and a quarter for koff's ends."""
    likelihood = Likelihood(MODEL, cells)
    long = importance.sample(likelihood, 30_000, rng)
    assert long.converged
    expected = intervals(MODEL.estimate_names, MODEL.log_estimates(long.x), long.weights, 0.89)
    errors = []
    for name in ("burst_frequency", "burst_size", "koff", "mean"):
        width = np.log(expected[name + "_upper"] / expected[name + "_lower"])
        for ending in ("", "_lower", "_upper"):
            allowed = 0.25 if name == "koff" and ending else 0.1
            errors.append(abs(np.log(row[name + ending] / expected[name + ending])) / width / allowed)

    usual, exact, x = Likelihood(MODEL, cells), Likelihood(MODEL, cells), long.resample(64, rng)
    importance.sample(usual, 1000, rng)
    exact.resolution = 40  # every distinct size is a level
    moved = np.abs(usual.log_likelihood(x) - exact.log_likelihood(x)).max()
    return {"estimates": max(errors), "evidence": abs(row.log_evidence - long.log_evidence), "interpolation": moved}


if __name__ == "__main__":
    generator, checks = np.random.default_rng(0), []
    for file, wanted in CHECKED.items():
        dataset = burstfit.read_counts(DATA / file)
        found = burstfit.fit(dataset, plain=True).table
        fittable = found[(found.cells >= 10) & (found.observed_mean > 0)]
        good = fittable[(fittable.status == "ok") & (fittable.ess >= 1000)]
        print(f"{file}: {len(found)} rows; {len(good)} of {len(fittable)} with ten cells and a molecule are ok")
        for index in hardest(good, wanted):
            checks.append(check(good.loc[index], dataset.block(np.array([index])).unit(0).cells, generator))
    results = pd.DataFrame(checks)
    print(
        f"{(results.estimates < 1).sum()} of {len(results)} agree with a run of 30,000 effective draws. Largest errors:"
    )
    print(results.max().round(3).to_string())
