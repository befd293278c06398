"""The solver for any promoter: python benchmarks/any_promoter_solver.py accuracy|speed

- `accuracy`: log probabilities against a solve in many digits, over each model's prior and over random schemes.
- `speed`: a likelihood against SciPy's sparse solve, and a three-state posterior against the telegraph's, in CPU time.
"""

import argparse
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from any_promoter_calibration import NEW_MODELS, gene, posterior_of
from scipy import sparse
from scipy.sparse.linalg import spsolve

from burstfit.commands.rates import rates_at
from burstfit.data.cells import Cells
from burstfit.kinetics.grid import STEADY, table_grid
from burstfit.likelihood.gene import Likelihood
from burstfit.models import make_model

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.kinetics.test_steady_state import random_scheme, solved
from tests.oracles import eliminated_promoter_log_pmf

TOP = 200


def accuracy(draws: int) -> None:
    rng = np.random.default_rng(0)
    cases = {"random schemes": [random_scheme(seed, (3, 6)[seed % 2])[:2] for seed in range(draws)]}
    for model in map(make_model, NEW_MODELS.split(",")):
        x = np.array(model.prior.means) + np.array(model.prior.sds) * rng.uniform(-3, 3, (draws, len(model.parameters)))
        switching, synthesis = model.scheme.rate_arrays(x.T)
        cases[model.name] = list(zip(switching.transpose(2, 0, 1), synthesis.T, strict=True))
    for name, promoters in cases.items():
        errors = []
        for switching, synthesis in promoters:
            exact = eliminated_promoter_log_pmf(switching, synthesis, 30)
            errors.append(abs(solved(switching, synthesis, synthesis > 0, table_grid(30)) - exact).max())
        print(f"{name}: largest error {max(errors):.1e} in {draws} draws", flush=True)


def sparse_log_likelihood(switching: np.ndarray, synthesis: np.ndarray, counts: np.ndarray, cut: int) -> tuple:
    """The log-likelihood from the master equation up to the count `cut`, and the CPU time of the solve alone."""
    states = len(synthesis)
    levels = np.arange(cut + 1.0)
    flows = (
        sparse.kron(sparse.eye(cut + 1), switching)
        + sparse.kron(sparse.eye(cut + 1, k=-1), np.diag(synthesis))
        + sparse.kron(sparse.diags(levels[1:], 1), np.eye(states))
    )
    generator = (flows - sparse.diags(np.ravel(flows.sum(axis=0)))).tocsc()
    # Fixing the first probability keeps the matrix banded.
    matrix = generator[1:, 1:]
    inflow = -generator[1:, [0]].toarray().ravel()
    seconds = cpu_seconds(lambda: spsolve(matrix, inflow), 20)
    pmf = np.append(1, spsolve(matrix, inflow)).reshape(-1, states).sum(axis=1)
    return np.log(pmf[counts] / pmf.sum()).sum(), seconds


def cpu_seconds(work: Callable[[], object], repeats: int = 1) -> float:
    start = time.process_time()
    for _ in range(repeats):
        work()
    return (time.process_time() - start) / repeats


def speed(genes: int) -> None:
    model = make_model("three-state")
    rng = np.random.default_rng(0)
    x = np.log([[2.0], [36.0], [10.0], [0.3], [0.5]])
    counts, _ = model.simulate(rates_at(model, x)[0], np.ones(500), np.full(500, STEADY), rng)
    counts = np.minimum(counts, TOP)
    likelihood = Likelihood(model, Cells(counts=counts, sizes=np.ones(500)))
    ours = likelihood.log_likelihood(x)[0]
    switching, synthesis = (own[..., 0] for own in model.scheme.rate_arrays(x))
    for cut in range(TOP + 10, 10 * TOP, 10):  # SciPy is given the lowest cut that is accurate enough
        theirs, their_seconds = sparse_log_likelihood(switching, synthesis, counts, cut)
        if abs(theirs - ours) < 0.002:
            break
    draws = x + rng.normal(0, 0.1, (len(x), 512))
    our_seconds = cpu_seconds(lambda: likelihood.log_likelihood(draws), 20) / 512
    print(f"Counts up to {counts.max()}: log-likelihoods {ours:.4f} and {theirs:.4f}")
    print(f"{our_seconds * 1e6:.2f} µs against {their_seconds * 1e6:.0f}: {their_seconds / our_seconds:.0f}-fold")

    telegraph = make_model("telegraph")
    for size_sd in (0.0, 0.3):
        seconds = []
        for number in range(genes + 1):
            truth, _ = gene(model, number, 300)
            sizes = rng.lognormal(0, size_sd, 300)
            counts, _ = model.simulate(rates_at(model, truth[:, None])[0], sizes, np.full(300, STEADY), rng)
            cells = Cells(counts=counts, sizes=sizes)
            seconds.append([cpu_seconds(partial(posterior_of, own, cells)) for own in (model, telegraph)])
        three, two = np.array(seconds[1:]).T  # the first gene loads the compiled code
        ratios = three / two
        print(
            f"Three states against two, log sizes of sd {size_sd}: {three.sum() / two.sum():.1f} times in all, "
            f"median {np.median(ratios):.1f}, largest {ratios.max():.0f}, {np.mean(ratios > 30):.0%} of genes over 30"
        )


def main() -> None:
    checks = {check.__name__: check for check in (accuracy, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=checks)
    parser.add_argument("--cases", type=int, default=50, help="draws from each prior, or genes")
    arguments = parser.parse_args()
    checks[arguments.check](arguments.cases)


if __name__ == "__main__":
    main()
