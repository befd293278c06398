"""Are the promoter models calibrated? python benchmarks/any_promoter_calibration.py coverage|odds|tempering

Genes come from each model's default prior, and are simulated by following the promoter, which uses no solver.

- `coverage`: how often 89% intervals hold each true rate, and how many fits converge.
- `odds`: of the models given a probability in each range, how many are the true one.
- `tempering`: the default sampler's log evidence less that of parallel tempering.
"""

import argparse
import math
from pathlib import Path

import numpy as np
import pandas as pd

from burstfit.commands.rates import rates_at
from burstfit.commands.summaries import interval_probabilities
from burstfit.data.cells import Cells
from burstfit.inference import named_rng, sample_posterior
from burstfit.inference.weights import quantiles
from burstfit.kinetics.grid import STEADY
from burstfit.likelihood.gene import Likelihood
from burstfit.models import make_model
from burstfit.models.base import Model

EXAMPLE = str(Path(__file__).parents[1] / "examples/off_low_high.toml")
NEW_MODELS = f"refractory,three-state,lingering,{EXAMPLE}"
RIVALS = "telegraph,leaky,refractory,three-state"
EDGES = [0, 0.05, 0.2, 0.4, 0.6, 0.8, 0.97, 1]
DRAWS = 1000


def gene(model: Model, number: int, cells: int) -> tuple[np.ndarray, Cells]:
    """True log rates and cells of one size. Sites are counted for `lingering`, which differs only in those.

    Genes that `fit` would call too large are drawn again. That choice rests on the counts alone, so it biases nothing.
    """
    rng = named_rng(number, model.name)
    while True:
        x = model.prior.sample(1, rng)
        counts, sites = model.simulate(rates_at(model, x)[0], np.ones(cells), np.full(cells, STEADY), rng)
        if counts.max() <= 2000:
            return x[:, 0], Cells(
                counts=counts, sizes=np.ones(cells), sites=sites if model.name == "lingering" else None
            )


def posterior_of(model: Model, cells: Cells, sampler: str = "importance", draws: int = DRAWS):
    return sample_posterior(sampler, Likelihood(model, cells), draws, np.random.default_rng(int(cells.counts.sum())))


def coverage(models: list[Model], genes: int, cells: int) -> None:
    for model in models:
        held = []
        for number in range(genes):
            truth, own = gene(model, number, cells)
            posterior = posterior_of(model, own)
            if posterior.converged:
                x = np.ascontiguousarray(posterior.x)
                _, lower, upper = quantiles(x, posterior.weights, interval_probabilities(0.89)).T
                held.append((lower <= truth) & (truth <= upper))
        shares = zip(model.parameter_names, np.mean(held, axis=0), strict=True)
        listed = ", ".join(f"{name} {share:.1%}" for name, share in shares)
        error = math.sqrt(0.89 * 0.11 / len(held))
        print(f"{model.name}: {len(held)} of {genes} converged; {listed}; standard error {error:.1%}", flush=True)


def odds(models: list[Model], genes: int, cells: int) -> None:
    rows = []
    for source in models:
        for number in range(genes):
            _, own = gene(source, number, cells)
            posteriors = [posterior_of(model, own) for model in models]
            if all(posterior.converged for posterior in posteriors):
                evidences = np.array([posterior.log_evidence for posterior in posteriors])
                given = np.exp(evidences - np.logaddexp.reduce(evidences))
                rows += [(share, model is source) for share, model in zip(given, models, strict=True)]
    table = pd.DataFrame(rows, columns=["given", "right"])
    bins = table.groupby(pd.cut(table.given, EDGES, include_lowest=True))
    summary = bins.agg(cases=("right", "size"), given=("given", "mean"), right=("right", "mean"))
    summary["standard_error"] = np.sqrt(summary.given * (1 - summary.given) / summary.cases)
    print(f"{len(rows) // len(models)} of {genes * len(models)} genes converged under every model\n{summary.round(3)}")


def tempering(models: list[Model], genes: int, cells: int) -> None:
    for number in range(genes):
        for model in models:
            _, own = gene(model, number, cells)
            tempered = posterior_of(model, own, "tempering", draws=300)
            difference = posterior_of(model, own).log_evidence - tempered.log_evidence
            outcome = "" if tempered.converged else ", unconverged"
            print(f"{model.name} {number}: {difference:+.3f} ± {tempered.log_evidence_se:.3f}{outcome}", flush=True)


def main() -> None:
    checks = {check.__name__: check for check in (coverage, odds, tempering)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=checks)
    parser.add_argument("--models")
    parser.add_argument("--genes", type=int, default=500, help="from each model")
    parser.add_argument("--cells", type=int, default=300)
    arguments = parser.parse_args()
    names = arguments.models or (RIVALS if arguments.check == "odds" else NEW_MODELS)
    checks[arguments.check]([make_model(name) for name in names.split(",")], arguments.genes, arguments.cells)


if __name__ == "__main__":
    main()
