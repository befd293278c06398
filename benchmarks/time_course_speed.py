"""Effective draws per second for one time course: burstfit against PyMC's NUTS on a dense matrix exponential.

python benchmarks/time_course_speed.py [NUTS_DRAWS]

The baseline gets every advantage: the master equation cut just above the counts, one exponential that is squared to
reach the later times, and neither its compilation nor its tuning on the clock. Each side uses one core.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import sys
import time

import arviz as az
import numpy as np
import pymc as pm
import pytensor.tensor as pt

from burstfit.commands.simulate.experiment import Experiment
from burstfit.data.cells import Cells
from burstfit.inference import importance
from burstfit.kinetics import fsp
from burstfit.kinetics.telegraph.promoter import TelegraphPromoter
from burstfit.likelihood.gene import Likelihood
from burstfit.models import make_model

TIMES = np.array([0.125, 0.25, 0.5, 1.0])
RATES = {"burst_frequency": 1.5, "burst_size": 5.0, "koff": 3.0, "ksyn": 15.0}
MODEL = make_model("telegraph").starting("off")


def ours(cells: Cells, rng: np.random.Generator, repeats: int = 50) -> tuple[float, np.ndarray]:
    """Effective draws per second, and the posterior mean of the log rates."""
    importance.sample(Likelihood(MODEL, cells), 1000, rng)
    began = time.process_time()
    fits = [importance.sample(Likelihood(MODEL, cells), 1000, rng) for _ in range(repeats)]
    return sum(fit.diagnostics["ess"] for fit in fits) / (time.process_time() - began), fits[0].x @ fits[0].weights


def baseline(cells: Cells, draws: int) -> tuple[float, np.ndarray]:
    top = int(cells.counts.max()) + 10
    decay = fsp.generator(TelegraphPromoter(0, 0, 0), top)
    opening, closing, making = (fsp.generator(TelegraphPromoter(*unit), top) - decay for unit in np.eye(3))
    with pm.Model():
        x = pm.Normal("x", MODEL.prior.means, MODEL.prior.sds)
        matrix = decay + pt.exp(x[0]) * opening + pt.exp(x[2]) * closing + pt.exp(x[1] + x[2]) * making
        step, total = pt.linalg.expm(matrix * TIMES[0]), 0
        for moment in TIMES:
            total += pt.log((step[: top + 1, 0] + step[top + 1 :, 0])[cells.counts[cells.times == moment]]).sum()
            step = step @ step
        pm.Potential("counts", total)
        clock = []
        trace = pm.sample(
            draws,
            tune=draws,
            chains=1,
            cores=1,
            nuts_sampler="pymc",
            random_seed=0,
            progressbar=False,
            compute_convergence_checks=False,
            callback=lambda trace, draw: clock.append(time.process_time()),
        )
    ess, seconds = float(az.ess(trace)["x"].min()), clock[-1] - clock[draws - 1]
    print(f"NUTS on {2 * top + 2} states: ESS {ess:.0f} from {draws} draws in {seconds:.1f} s")
    return ess / seconds, trace.posterior["x"].mean(("chain", "draw")).values


if __name__ == "__main__":
    generator = np.random.default_rng(0)
    data = Experiment.of(MODEL, 160, generator, times=TIMES).observe(RATES, generator)
    results = {"burstfit": ours(data, generator), "NUTS": baseline(data, int(sys.argv[1]) if sys.argv[1:] else 500)}
    for name, (speed, means) in results.items():
        print(f"{name}: {speed:,.1f} effective draws a second; mean log rates {means.round(2)}")
    print(f"Ratio: {results['burstfit'][0] / results['NUTS'][0]:,.0f}")
