"""Whether fits of transcription sites and time courses are calibrated, on genes drawn from the prior.

python benchmarks/duration_calibration.py [GENES]
"""

import sys

import numpy as np
from scipy import stats

from burstfit.commands.design.settings import DESIGNS
from burstfit.commands.rates import complete_rates
from burstfit.commands.simulate.experiment import Experiment
from burstfit.inference import importance
from burstfit.likelihood.gene import Likelihood
from burstfit.models import make_model

TIMES, CELLS = np.array([0.125, 0.25, 0.5, 1.0]), 160
SIZE_CV = {"site": 0.3, "time-course": 0.3, "labelling": 0.0}


def calibrate(design: str, genes: int, rng: np.random.Generator) -> None:
    start, steady = DESIGNS[design].start, make_model("telegraph")
    model, ranks = steady.starting(start) if start else steady, []
    for truth in model.prior.sample(genes, rng).T:
        times = TIMES if start else None
        experiment = Experiment.of(model, CELLS, rng, size_cv=SIZE_CV[design], times=times, sites=not start)
        rates = complete_rates(model, dict(zip(model.parameter_names, np.exp(truth), strict=True)))
        cells = experiment.observe(rates, rng)
        if cells.counts.max() <= model.max_count:
            posterior = importance.sample(Likelihood(model, cells), 1000, rng)
            if posterior.converged:
                ranks.append((posterior.x < truth[:, None]) @ posterior.weights)
    print(f"{design}, {CELLS} cells with a size CV of {SIZE_CV[design]}: {len(ranks)} of {genes} genes converged")
    for rate, rank in zip(model.parameter_names, np.transpose(ranks), strict=True):
        held, histogram = np.mean(abs(rank - 0.5) < 0.445), np.histogram(rank, 10, (0, 1))[0]
        print(f"  {rate}: {held:.1%} in the 89% interval; ranks {histogram}, p = {stats.chisquare(histogram)[1]:.2f}")


if __name__ == "__main__":
    for seed, name in enumerate(SIZE_CV):
        calibrate(name, int(sys.argv[1]) if len(sys.argv) > 1 else 2000, np.random.default_rng(seed))
