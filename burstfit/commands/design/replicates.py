"""What `design` does in whichever process gets the work: simulate an experiment, fit it, and measure the posterior."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from burstfit.arrays import Floats
from burstfit.commands.simulate.experiment import Experiment
from burstfit.inference import importance, named_rng
from burstfit.inference.posterior import Posterior
from burstfit.inference.weights import quantiles
from burstfit.kinetics.telegraph.rates import Rates
from burstfit.likelihood.gene import Likelihood
from burstfit.models.base import Model
from burstfit.models.priors import LogNormal
from burstfit.runs.batch import Batch, Variable

STARTS = {"snapshot": None, "site": None, "time-course": "off", "labelling": "stationary"}
"""By design; None is the steady state."""
MEASURES = ("estimate", "lower", "upper", "information_bits")
_EDGES = np.array([NormalDist().cdf(score) for score in np.linspace(-2.5, 2.5, 21)])


class Plan(NamedTuple):
    design: str
    cells: int


@dataclass(frozen=True)
class Replicator:
    rates: Rates
    models: dict[str, Model]
    """By design."""
    times: Floats
    size_cv: float
    draws: int
    ci: float
    seed: int

    def __call__(self, task: tuple[Plan, range]) -> Batch:
        """The variable `measures`: (replicates, `MEASURES`, parameters), estimates in logs. NaN where a fit failed."""
        plan, numbers = task
        values = np.array([self._replicate(plan, number) for number in numbers])
        return Batch(variables={"measures": Variable(("replicate", "measure", "parameter"), values)})

    def experiment(self, plan: Plan, rng: np.random.Generator) -> Experiment:
        start, copies = STARTS[plan.design], self.models[plan.design].copies
        times = self.times if start else None
        return Experiment.of(plan.cells, self.size_cv, times, start or "stationary", copies, plan.design == "site", rng)

    def _replicate(self, plan: Plan, number: int) -> Floats:
        model, rng = self.models[plan.design], named_rng(self.seed, f"{plan.design} {plan.cells} {number}")
        # An experiment that finds no molecule is fitted too: leaving it out would flatter the design.
        cells = self.experiment(plan, rng).observe(self.rates, rng)
        posterior = importance.sample(Likelihood(model, cells), self.draws, rng)
        if not posterior.converged:
            return np.full((len(MEASURES), len(model.parameters)), math.nan)
        levels = np.array([0.5, (1 - self.ci) / 2, (1 + self.ci) / 2])
        estimates = quantiles(np.ascontiguousarray(posterior.x), posterior.weights, levels)
        return np.vstack([estimates.T, information_bits(posterior, model.prior)])


def information_bits(posterior: Posterior, prior: LogNormal) -> Floats:
    """Each parameter's Kullback-Leibler divergence from its prior, with the posterior's density from its quantiles."""
    edges = quantiles(np.ascontiguousarray(posterior.x), posterior.weights, _EDGES)
    means, sds = np.array([prior.means, prior.sds])[:, :, None]
    scores = ((edges[:, 1:] + edges[:, :-1]) / 2 - means) / sds
    # In a tail one heavy draw can span a bin, which is no spike of density.
    widths = np.maximum(np.diff(edges), np.median(np.diff(edges), axis=1, keepdims=True) / 10)
    log_ratios = np.log(np.diff(_EDGES) / widths * sds * math.sqrt(2 * math.pi)) + scores**2 / 2
    # The outermost bins stand for the tails beyond them too.
    return np.maximum(log_ratios @ np.diff([0, *_EDGES[1:-1], 1]), 0.0) / math.log(2)
