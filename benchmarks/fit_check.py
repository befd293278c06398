"""How often `fit_p` rejects the model that made the counts, and what the check costs.

python benchmarks/fit_check.py [GENES]
"""

import sys
import time
from typing import NamedTuple

import numpy as np

from burstfit.data.cells import Cells
from burstfit.inference import importance
from burstfit.inference.diagnostics.predictive import CHECK_DRAWS, check_fit
from burstfit.likelihood.gene import Likelihood
from burstfit.models import make_model

MODEL = make_model("telegraph")


class Case(NamedTuple):
    rates: tuple[float, float, float] | None
    """kon, koff and ksyn. None draws each gene's from the prior."""
    cells: int
    log_size_sd: float
    share_of_genes: float = 1.0
    """Large cases get fewer genes."""


CASES = {
    "from the prior": Case(None, 94, 0.4, 5),
    "from the prior, few cells": Case(None, 20, 0.4, 2),
    "from the prior, equal cells": Case(None, 500, 0.0, 2),
    "bimodal": Case((0.3, 0.3, 200), 5000, 0.4, 0.5),
    "bimodal, many cells": Case((0.3, 0.3, 200), 100_000, 0.4, 0.1),
    "faint": Case((0.5, 10, 2), 100_000, 0.6, 0.5),
    "very faint": Case((0.01, 10, 5), 100_000, 0.6, 0.5),
    "sizes over five decades": Case((4, 20, 30), 2000, 2.0, 0.25),
    "bright and nearly Poisson": Case((200, 1, 1000), 200, 0.1, 0.25),
}


def run(name: str, case: Case, genes: int, rng: np.random.Generator) -> None:
    checks = []
    fit_seconds = 0.0
    check_seconds = []
    for _ in range(round(genes * case.share_of_genes)):
        kon, size, koff = np.exp(MODEL.prior.sample(1, rng)[:, 0])
        kon, koff, ksyn = case.rates or (kon, koff, size * koff)
        sizes = rng.lognormal(0, case.log_size_sd, case.cells)
        sizes /= sizes.mean()
        cells = Cells(counts=rng.poisson(ksyn * sizes * rng.beta(kon, koff, case.cells)), sizes=sizes)
        if not cells.counts.any():
            continue
        start = time.process_time()
        x = importance.sample(Likelihood(MODEL, cells), 1000, rng).resample(CHECK_DRAWS, rng)
        fitted = time.process_time()
        checks.append(check_fit(MODEL, cells, x))
        check_seconds.append(time.process_time() - fitted)
        fit_seconds += fitted - start
    fit_p, fit_gap = np.transpose(checks)
    print(
        f"{name}, {len(checks)} genes in {case.cells:,} cells: fit_p under 0.05 for {(fit_p < 0.05).mean():.1%}, "
        f"least {fit_p.min():.2g}; median fit_gap {np.median(fit_gap):.2g}; "
        f"a check takes {1e3 * np.median(check_seconds):.2g} ms, {sum(check_seconds) / fit_seconds:.0%} of sampling",
        flush=True,
    )


if __name__ == "__main__":
    for seed, (name, case) in enumerate(CASES.items()):
        run(name, case, int(sys.argv[1]) if sys.argv[1:] else 200, np.random.default_rng(seed))
