"""Evidences and LOO scores against outside answers: python benchmarks/evidence.py [--seeds 5]"""

import argparse
import time

import numpy as np
import pandas as pd
from peers import DATA

import burstfit

# Under flat priors, from a dense grid (nb) and from importance sampling confirmed by tempered particles.
LOG_EVIDENCE = {
    ("Rex1", "nb"): -1649.39,
    ("Rex1", "nb-mixture"): -1605.75,
    ("Nanog", "nb"): -1535.56,
    ("Nanog", "nb-mixture"): -1528.85,
    ("Prdm14", "nb"): -721.89,
    ("Prdm14", "nb-mixture"): -722.58,
}
ELPD = {"telegraph": -454.2, "nb": -458.1, "telegraph:unsized": -500.7, "poisson": -554.3}


def evidences(sampler: str, seeds: int) -> None:
    counts = burstfit.read_counts(DATA / "singer_smfish.csv", gene=["Rex1", "Nanog", "Prdm14"])
    began = time.process_time()
    table = pd.concat(
        burstfit.compare(
            counts, models="nb,nb-mixture", flat_prior=True, plain=True, sampler=sampler, seed=seed, jobs=1
        ).table
        for seed in range(1, seeds + 1)
    )
    table["error"] = table.log_evidence - [LOG_EVIDENCE[key] for key in zip(table.gene, table.model, strict=True)]
    summary = table.groupby(["gene", "model"]).agg(
        ok=("error", "count"),
        mean_error=("error", "mean"),
        largest_error=("error", lambda errors: errors.abs().max()),
        spread=("error", "std"),
        reported_se=("log_evidence_se", lambda errors: np.sqrt(np.mean(errors**2))),
    )
    summary["ratio"] = summary.spread / summary.reported_se
    print(f"\n{sampler}, {seeds} seeds, {time.process_time() - began:.1f} s of CPU\n{summary.round(3)}")
    print(f"spread over reported error, pooled: {np.sqrt(np.mean(summary.ratio**2)):.2f}")


def scores(seeds: int) -> None:
    import arviz as az

    counts = burstfit.read_counts(DATA / "larsson_fibroblasts.csv", gene="Dync1h1", count="c57", where="phase=G1")
    runs = [
        burstfit.compare(counts, models=list(ELPD), prior="mean=2.71828,1.5", plain=True, seed=seed)
        for seed in range(1, seeds + 1)
    ]
    print(f"\nDync1h1, {seeds} seeds")
    for row, (model, reference) in enumerate(ELPD.items()):
        ours = np.array([run.table.elpd_loo[row] for run in runs])
        theirs = az.loo(runs[0].posterior, var_name=model).elpd
        print(
            f"{model:18} elpd {ours[0]:.2f}, largest error {abs(ours - reference).max():.2f}, "
            f"from arviz.loo {abs(ours[0] - theirs):.4f}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--samplers", nargs="+", default=["auto", "tempering"])
    arguments = parser.parse_args()
    for name in arguments.samplers:
        evidences(name, arguments.seeds)
    scores(arguments.seeds)
