"""The solver of courses with a stimulus against dense matrix exponentials: its errors, and its speed.

python benchmarks/stimulus_solver.py [CASES]
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import itertools
import math
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from burstfit.commands.rates import rates_at
from burstfit.commands.simulate.experiment import Experiment
from burstfit.data.cells import NO_SITE_CALL
from burstfit.kinetics.grid import table_grid
from burstfit.likelihood.gene import Likelihood
from burstfit.models import make_model
from burstfit.models.course import CourseModel, course_model
from burstfit.models.stimulus import EFFECTS, SHAPES, Stimulus

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.oracles import dense_course

TIMES = np.array([0, 0.25, 0.5, 1, 1.5, 2, 3, 5])


def dense(model: CourseModel, rates: dict[str, float], cut: int) -> np.ndarray:
    """P(count, state) at each time."""
    course = model.promoter(rates)
    return dense_course(course.basal, course.stimulated, course.onset, course.end, TIMES, cut)


def accuracy(cases: int, rng: np.random.Generator) -> None:
    """Of a table of probabilities, and of the log-likelihood of 2,000 cells, each with sites and without."""
    kinds = itertools.cycle(itertools.product(("telegraph", "refractory", "three-state"), SHAPES, EFFECTS))
    errors = []
    while len(errors) < cases:
        name, shape, rate = next(kinds)
        model = course_model(make_model(name), "basal", Stimulus(shape, (rate,)))
        cut = math.inf
        while cut > 150:
            x = model.prior.sample(1, rng)
            x[2] = math.log(1000 if len(errors) % 4 == 0 else 10 ** rng.uniform(-1, 3))
            (rates,) = rates_at(model, x)
            is_too_fast = rate == "koff" and rates["fold"] > 1
            cut = math.inf if is_too_fast else max(model.count_bound(rates, 1e-17, own) for own in TIMES)
        exact = dense(model, rates, cut)
        by_sites = np.array([exact[..., model.shows_site == sites].sum(axis=2) for sites in (0, 1)])
        by_sites = np.array([*by_sites, by_sites.sum(axis=0)])
        grids = [table_grid(cut, np.ones(len(TIMES)), TIMES, sites) for sites in (0, 1, NO_SITE_CALL)]
        found = np.exp([model.log_pmf(x, grid) for grid in grids]).reshape(by_sites.shape)
        cells = Experiment.of(model, 2000, rng, times=TIMES, sites=True).observe(rates, rng)
        at_cells = TIMES.searchsorted(cells.times), cells.counts
        exact_totals = np.log([by_sites[cells.sites, *at_cells], by_sites[-1, *at_cells]]).sum(axis=1)
        totals = [Likelihood(model, own).log_likelihood(x)[0] for own in (cells, replace(cells, sites=None))]
        shown = by_sites > 1e-8
        errors.append((abs(found[shown] / by_sites[shown] - 1).max(), abs(totals - exact_totals).max()))
    in_table, in_total = np.max(errors, axis=0)
    print(f"{cases} cases: relative error above 1e-8 at most {in_table:.1e}; log-likelihoods, {in_total:.1e}")


def speed(rng: np.random.Generator) -> None:
    """For counts up to 300. The dense solver is cut there, and takes one exponential for each stretch of time."""
    model = course_model(make_model("telegraph"), "basal", Stimulus("pulse"))
    for koff, size in ((9, 60), (1000, 30)):
        x = np.log([[0.25], [size], [koff], [10], [0.2], [2]])
        (rates,) = rates_at(model, x)
        cells = Experiment.of(model, 2000, rng, times=TIMES).observe(rates, rng)
        likelihood = Likelihood(model, cells.subset(cells.counts <= 300))
        draws = x + 0.1 * rng.normal(size=(len(x), 1024))
        began = time.process_time()
        likelihood.log_likelihood(draws)
        ours = (time.process_time() - began) / draws.shape[1]
        began = time.process_time()
        dense(model, rates, 300)
        ratio = (time.process_time() - began) / ours
        print(f"koff {koff}, counts to {likelihood.cells.counts.max()}: {ours * 1e6:.0f} µs; {ratio:,.0f}-fold")


if __name__ == "__main__":
    accuracy(int(sys.argv[1]) if len(sys.argv) > 1 else 72, np.random.default_rng(1))
    speed(np.random.default_rng(2))
