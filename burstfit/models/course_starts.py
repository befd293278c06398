"""Where the search for a time course's modes sets out from: many points that its means roughly suggest."""

import math
from dataclasses import replace

import numpy as np

from burstfit.arrays import Floats
from burstfit.data.cells import Cells
from burstfit.models.base import Model
from burstfit.models.course_parameters import HALF_LIFE
from burstfit.models.priors import LogNormal
from burstfit.models.stimulus import PULSE, Stimulus

_STARTS = 24
_LIFETIMES_PER_RISE = (0.3, 8.0)
"""The range tried for the time that the mean takes to its extreme, where the half-life is unknown."""


def starting_points(basal: Model, stimulus: Stimulus | None, prior: LogNormal, cells: Cells) -> Floats:
    """Points in the `z` of a `CourseModel`, (starts, d). The same cells always give the same ones.

    The promoter's rates suit the first time where there is a stimulus, and otherwise the last. A fold is about the
    ratio of the most changed mean to the first. The stimulus begins before that time, and a pulse ends near it or
    later.

    Args:
        basal: The promoter's model at steady state.
        stimulus: That of the course, if any.
        prior: The course's, over all its parameters.
        cells: The gene's, with their times.
    """
    assert cells.times is not None
    rng = np.random.default_rng(0)
    times, time_of_cell = np.unique(cells.times, return_inverse=True)
    steady = replace(cells, times=None)
    molecules = np.bincount(time_of_cell, cells.counts) + 0.5
    log_means = np.log(molecules / np.bincount(time_of_cell, steady.steady_exposures))
    changes = log_means - log_means[0]
    # A change counts for little at a time with few molecules.
    extreme = np.argmax(abs(changes) - 2 / np.sqrt(np.minimum(molecules, molecules[0]))) if stimulus else -1
    rise = times[extreme] or times[-1] or 1.0

    centres, covariances = basal.guess(steady.subset(time_of_cell == (0 if stimulus else len(times) - 1)))
    centres = np.atleast_2d(centres)
    covariances = covariances.reshape(*centres.shape, -1)
    chosen = np.arange(_STARTS) % len(centres)
    columns = list(np.array([rng.multivariate_normal(centres[own], covariances[own]) for own in chosen]).T)

    log_half_lives = []
    if HALF_LIFE.name in prior.names:
        fewest, most = np.log(_LIFETIMES_PER_RISE)
        tried = math.log(rise * math.log(2)) - rng.uniform(fewest, most, _STARTS)
        log_half_lives = [tried.clip(prior.means[-1] - 3 * prior.sds[-1], prior.means[-1] + 3 * prior.sds[-1])]
        rise = rise * math.log(2) / np.exp(log_half_lives[0])
    if stimulus is not None:
        for rate in stimulus.acts_on:
            log_fold = changes[extreme] * rng.uniform(0.9, 1.5, _STARTS) / len(stimulus.acts_on)
            columns.append(-log_fold if rate == "koff" else log_fold)
        delays = rng.uniform(0.02, 0.7, _STARTS)
        columns.append(np.log(rise * delays))
        if stimulus.shape == PULSE:
            ends = np.exp(rng.uniform(math.log(0.75), math.log(2.5), _STARTS))
            columns.append(np.log(rise * (ends - delays)))
    return np.column_stack(columns + log_half_lives)
