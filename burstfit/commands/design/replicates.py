"""What `design` does in whichever process gets the work: simulate an experiment, fit it, and measure the posterior."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from burstfit.arrays import Floats
from burstfit.commands.design.settings import DESIGNS, DesignSettings
from burstfit.commands.simulate.experiment import Experiment
from burstfit.inference import named_rng, sample_posterior
from burstfit.inference.posterior import Posterior
from burstfit.inference.weights import quantiles
from burstfit.likelihood.pairs import likelihood_of
from burstfit.models.base import Model, RateValues
from burstfit.models.priors import LogNormal
from burstfit.runs.batch import Batch, Variable

MEASURES = ("estimate", "lower", "upper", "information_bits")
"""What is kept of each parameter's posterior. The first three are logarithms."""
_BIN_EDGES = np.array([NormalDist().cdf(score) for score in np.linspace(-2.5, 2.5, 21)])
"""The quantiles between which a posterior's density is taken to be even."""


class Plan(NamedTuple):
    """An experiment that might be done."""

    design: str
    """A key of `DESIGNS`."""
    cells: int


@dataclass(frozen=True, kw_only=True)
class Replicator:
    """Simulates and fits one gene again and again. It is sent to workers."""

    settings: DesignSettings
    model: Model
    """At steady state, unless it has a stimulus."""
    rates: RateValues
    """The true ones."""
    times: Floats
    """Those of the designs that have a start: in lifetimes, or in hours where the half-life is a parameter."""

    def __call__(self, task: tuple[Plan, range]) -> Batch:
        """For a plan's replicates with these numbers: `measures`, (replicates, `MEASURES`, parameters).

        A replicate whose fit did not converge has NaN.
        """
        plan, numbers = task
        values = np.array([self._replicate(plan, number) for number in numbers])
        return Batch(variables={"measures": Variable(("replicate", "measure", "parameter"), values)})

    def model_for(self, design: str) -> Model:
        """The model that both simulates and fits this design."""
        start = DESIGNS[design].start
        return self.model.starting(start, len(self.times)) if start else self.model

    def experiment(self, plan: Plan, rng: np.random.Generator) -> Experiment:
        """The cells of one replicate."""
        design = DESIGNS[plan.design]
        return Experiment.of(
            self.model_for(plan.design),
            plan.cells,
            rng,
            size_cv=self.settings.size_cv,
            times=self.times if design.start else None,
            sites=design.sites,
        )

    def _replicate(self, plan: Plan, number: int) -> Floats:
        rng = named_rng(self.settings.seed, f"{plan.design} {plan.cells} {number}")
        experiment = self.experiment(plan, rng)
        # An experiment that finds no molecule is fitted too: leaving it out would flatter the design.
        likelihood = likelihood_of(experiment.model, experiment.observe(self.rates, rng))
        posterior = sample_posterior("importance", likelihood, self.settings.draws, rng)
        if not posterior.converged:
            return np.full((len(MEASURES), len(self.model.parameters)), math.nan)
        levels = np.array([0.5, (1 - self.settings.ci) / 2, (1 + self.settings.ci) / 2])
        estimates = quantiles(np.ascontiguousarray(posterior.x), posterior.weights, levels)
        return np.vstack([estimates.T, information_bits(posterior, self.model.prior)])


def information_bits(posterior: Posterior, prior: LogNormal) -> Floats:
    """Each parameter's Kullback-Leibler divergence from its prior, E[log₂(posterior / prior)], (parameters,).

    The posterior's density in each bin between two quantiles is the bin's probability over its width.
    """
    edges = quantiles(np.ascontiguousarray(posterior.x), posterior.weights, _BIN_EDGES)
    means = np.array(prior.means)[:, None]
    sds = np.array(prior.sds)[:, None]
    prior_scores = ((edges[:, 1:] + edges[:, :-1]) / 2 - means) / sds
    # In a tail one heavy draw can span a bin, which is no spike of density.
    widths = np.maximum(np.diff(edges), np.median(np.diff(edges), axis=1, keepdims=True) / 10)
    log_ratios = np.log(np.diff(_BIN_EDGES) / widths * sds * math.sqrt(2 * math.pi)) + prior_scores**2 / 2
    # The outermost bins stand for the tails beyond them too.
    bin_weights = np.diff([0, *_BIN_EDGES[1:-1], 1])
    return np.maximum(log_ratios @ bin_weights, 0.0) / math.log(2)
