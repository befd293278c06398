"""`fit --nascent` beside Monod 0.2.9: python benchmarks/nascent_monod.py MONOD_PYTHON accuracy|speed [GENES]

MONOD_PYTHON is that of an environment with `monod==0.2.9.0`, `numpy<2` and `numba>=0.60`.

- `accuracy`: error and coverage on simulated genes, in equal and in unequal cells. The capture ratio is 1, as Monod's
  model without technical noise takes it to be; burstfit is not told so.
- `speed`: CPU time on the GABA neurons, with compiled code cached. Monod's is estimated from genes that are evenly
  spaced by the size of their joint histogram, and leaves out its start-up and reading.
"""

import os
import resource
import sys
import tempfile
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from nascent_calibration import MODEL, coverage
from peers import BURSTFIT, DATA, timed

import burstfit

GABA = DATA / "allen_gaba.h5ad"
CELLS = 500
_LARGEST = 4
"""So many genes with the largest histograms are all timed, since a sample would miss them."""
_GRID_GENES = 10
"""The noise grid is timed on so few genes, since it is slow."""


def monod(python: str, layers: np.ndarray, lengths: np.ndarray, mode: str) -> dict[str, np.ndarray]:
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "counts.npz"), layers=layers, lengths=lengths)
        timed([python, Path(__file__).resolve().with_name("monod_fit.py"), "counts.npz", "result.npz", mode], folder)
        return dict(np.load(Path(folder, "result.npz")))


def accuracy(python: str, genes: int) -> None:
    rng = np.random.default_rng(0)
    truths = pd.DataFrame(np.exp(rng.normal(np.log([1, 3, 2]), 0.5, (genes, 3))), columns=MODEL.parameter_names[:3])
    for spread in (0.0, 0.35):
        sizes = rng.lognormal(0, spread, CELLS)
        sizes /= sizes.mean()
        all_rates = truths.assign(capture_ratio=1.0).to_dict("records")
        layers = np.stack([MODEL.simulate_pairs(rates, sizes, sizes, rng) for rates in all_rates], axis=1)
        data = anndata.AnnData(layers[1].T, obs={"size_factor": sizes}, layers={"u": layers[0].T, "s": layers[1].T})
        ours = burstfit.fit(data, layer="s", nascent="u", ci=0.95, jobs=1).table

        found = monod(python, layers, np.ones(genes), "point")
        (log_size, log_beta, log_gamma), errors = found["estimates"].T, 1.96 * found["errors"].T
        theirs = pd.DataFrame({"status": "ok", "maturation": 10 ** (log_beta - log_gamma)})
        for name, centre, reach in ("burst_frequency", -log_gamma, errors[2]), ("burst_size", log_size, errors[0]):
            theirs[[name, f"{name}_lower", f"{name}_upper"]] = 10 ** np.transpose(
                [centre, centre - reach, centre + reach]
            )
        print(f"Cells with a log sd of {spread}:")
        for tool, rows in {"burstfit": ours, "Monod": theirs}.items():
            log_errors = np.log(rows[truths.columns] / truths).abs().median().round(3).to_dict()
            print(f"  {tool}: 95% intervals hold {coverage(rows, truths, MODEL.parameter_names[:2])}")
            print(f"    median absolute log errors: {log_errors}", flush=True)


def cpu_seconds(command: list[object]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    timed(command, ".")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def speed(python: str, genes: int) -> None:
    data = anndata.read_h5ad(GABA)
    layers = np.array([data.to_df(name).to_numpy(int).T for name in ("unspliced", "spliced")])
    lengths = data.var["length"].to_numpy(float)
    by_size = np.argsort((layers.max(axis=2) + 1).prod(axis=0), kind="stable")
    command = [*BURSTFIT, "fit", GABA, "--layer", "spliced", "--nascent", "unspliced", "--jobs", 1, "--no-save"]
    ours = cpu_seconds(command) / data.n_vars
    print(f"burstfit, the whole command on all {data.n_vars} genes: {ours:.4f} CPU s a gene", flush=True)

    def seconds_a_gene(among: np.ndarray, number: int, mode: str) -> float:
        chosen = among[((np.arange(number) + 0.5) * len(among) / number).astype(int)]
        return float(monod(python, layers[:, chosen], lengths[chosen], mode)["seconds"]) / number

    def report(what: str, theirs: float) -> None:
        print(f"Monod's {what}: {theirs:.3f}, or {theirs / ours:.1f} times as long", flush=True)

    usual, largest = np.split(by_size, [-_LARGEST])
    by_stratum = [seconds_a_gene(usual, genes, "point"), seconds_a_gene(largest, _LARGEST, "point")]
    report("fit with standard errors", np.average(by_stratum, weights=[len(usual), _LARGEST]))
    report("noise grid", seconds_a_gene(by_size, _GRID_GENES, "grid"))


if __name__ == "__main__":
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    benchmark, default_genes = {"accuracy": (accuracy, 50), "speed": (speed, 24)}[sys.argv[2]]
    benchmark(str(Path(sys.argv[1]).absolute()), int(sys.argv[3]) if sys.argv[3:] else default_genes)
