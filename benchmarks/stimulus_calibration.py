"""Simulated experiments with a stimulus: how often intervals hold the truth, and how often `compare` names the rate.

python benchmarks/stimulus_calibration.py coverage [EXPERIMENTS]
python benchmarks/stimulus_calibration.py compare [EXPERIMENTS]
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import math
import sys
import time

import numpy as np
from scipy.stats import kstest

import burstfit
from burstfit.commands.rates import drawn_rates
from burstfit.commands.simulate.experiment import Experiment
from burstfit.inference import named_rng, sample_posterior
from burstfit.likelihood.gene import Likelihood
from burstfit.models import make_model
from burstfit.models.course import course_model
from burstfit.models.stimulus import EFFECTS, Stimulus

TIMES = np.array([0, 0.25, 0.5, 1, 1.5, 2, 3, 5])
LARGEST_COUNT = 200
"""Experiments with a larger count are passed over, to save time. A choice by the counts alone keeps calibration."""


def coverage(experiments: int) -> None:
    """Pulses on each rate in turn, with 100 cells at each time in hours. Truths come from the prior that is fitted."""
    ranks = []
    seconds = []
    for number in range(experiments):
        rate = list(EFFECTS)[number % len(EFFECTS)]
        priors = {"fold": (1 / 8 if rate == "koff" else 8, 1.0), "half_life_h": (0.7, 0.7)}
        model = course_model(make_model("telegraph"), "basal", Stimulus("pulse", (rate,)), True, priors)
        rng = named_rng(1, str(number))
        while True:
            rates = drawn_rates(model, rng)
            cells = Experiment.of(model, 800, rng, times=TIMES).observe(rates, rng)
            if 0 < cells.counts.max() <= LARGEST_COUNT:
                break
        began = time.process_time()
        posterior = sample_posterior("importance", Likelihood(model, cells), 300, rng)
        seconds.append(time.process_time() - began)
        if posterior.converged:
            ranks.append((posterior.x < model.x_from(rates)) @ posterior.weights)
        else:
            print(f"experiment {number} did not converge: {posterior.diagnostics}")
        if (number + 1) % 20 == 0 or number + 1 == experiments:
            held = (abs(np.array(ranks) - 0.5) < 0.89 / 2).mean(axis=0)
            shares = ", ".join(f"{name} {share:.1%}" for name, share in zip(model.parameter_names, held, strict=True))
            error = math.sqrt(0.89 * 0.11 / len(ranks))
            print(f"{len(ranks)} of {number + 1} converged: {shares} (standard error {error:.1%})", flush=True)
    print(f"CPU seconds: median {np.median(seconds):.1f}, mean {np.mean(seconds):.1f}, longest {max(seconds):.0f}")
    for name, own in zip(model.parameter_names, np.transpose(ranks), strict=True):
        tenths, _ = np.histogram(own, 10, (0, 1))
        print(f"ranks of {name}, by tenths: {tenths}; uniform at p = {kstest(own, 'uniform').pvalue:.2f}")


def compare(experiments: int) -> None:
    """A tenfold step on each rate, with 250 cells at each time in lifetimes, against steps on the other two."""
    basal = {"kon": 0.25, "koff": 9, "ksyn": 110}
    for rate in EFFECTS:
        stimulus = {"start": "basal", "acts_on": rate, "rate": {"fold": 0.1 if rate == "koff" else 10, "delay": 0.2}}
        counts = burstfit.simulate(**basal, **stimulus, times=TIMES, cells=2000, genes=experiments)
        course = {"time": "time", "time_unit": "lifetimes", "start": "basal", "stimulus": "step"}
        began = time.process_time()
        table = burstfit.compare(counts, **course, draws=200, jobs=1, save=False).table
        seconds = (time.process_time() - began) / len(table)
        shares = table.pivot(index="gene", columns="model", values="probability").astype(float)
        named = (shares >= 0.9).sum().to_dict()
        print(f"truly {rate}: named at a probability of 0.9 or more in {named}, of {experiments};", end=" ")
        print(f"{(table['status'] != 'ok').sum()} fits failed; {seconds:.1f} CPU s a fit")
        print(f"  the true rate's least probability: {shares[f'telegraph:{rate}:step'].min():.3f}", flush=True)


if __name__ == "__main__":
    {"coverage": coverage, "compare": compare}[sys.argv[1]](int(sys.argv[2]) if len(sys.argv) > 2 else 200)
