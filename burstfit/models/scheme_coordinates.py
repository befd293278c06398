"""Coordinates `z` in which the posterior of any promoter's rates is nearly Gaussian.

Counts fix their mean and their variance far better than any one rate, so each gives a thin, curved ridge in the log
rates `x`. `z` makes them coordinates:

0. The log mean, in place of the first rate of synthesis. The others are taken relative to that one.
1. Where the scheme has `silence_rows`: log φ, in place of the first of those. The others are relative to it, so they
   give the silent periods' shape, and φ their length.
2. The remaining log rates, in their order.

Step 1 is one to one. With silent periods of mean T, φ + 1 = (1 + koff T) / (1 + koff h), where h is the chance that a
molecule decays within one. That is concave in T and rises more slowly than T, so φ rises from 0 to infinity.
"""

import numpy as np

from burstfit.arrays import Floats
from burstfit.models.scheme import Scheme

_NEWTON_STEPS = 5
"""log φ falls with the log speed of the silent periods at a slope between 1 and 2, so these few reach full accuracy."""
_DIFFERENCE_STEP = 1e-4
_SETTLED = 1e-6
"""A draw whose φ is missed by more than this factor is so extreme that rounding hides φ. It gets no prior mass."""


def _layout(scheme: Scheme) -> tuple[list[int], list[int]]:
    """The rows of `x` that the moments stand in for, and the others."""
    replaced = [scheme.molecule_rows[0], *scheme.silence_rows[:1]]
    return replaced, [row for row in range(len(scheme.parameters)) if row not in replaced]


def unconstrained(scheme: Scheme, x: Floats) -> Floats:
    """`z` at these draws of `x`, both (parameters, draws)."""
    replaced, others = _layout(scheme)
    moments = scheme.moments(x)
    relative = x.copy()
    for rows in filter(None, [scheme.molecule_rows, scheme.silence_rows]):
        relative[rows] -= x[rows[0]]
    log_moments = np.log([moments.mean, np.maximum(moments.phi, 1e-12)])
    return np.vstack([log_moments[: len(replaced)], relative[others]])


def constrained(scheme: Scheme, z: Floats) -> tuple[Floats, Floats]:
    """`x` at these draws of `z`, and the log Jacobian log |det dx/dz| of each."""
    replaced, others = _layout(scheme)
    x = np.zeros(z.shape)
    x[others] = z[len(replaced) :]
    log_jacobian = np.zeros(z.shape[1])
    with np.errstate(all="ignore"):  # far out in a proposal's tails; those draws end up impossible
        if scheme.silence_rows:
            log_jacobian = _match_phi(scheme, x, z[1])
        x = with_mean(scheme, x, z[0])
    impossible = ~np.isfinite(x.sum(axis=0) + log_jacobian)
    x[:, impossible] = 0.0
    return x, np.where(impossible, -np.inf, log_jacobian)


def with_mean(scheme: Scheme, x: Floats, log_mean: Floats | float) -> Floats:
    """`x` with all its rates of synthesis scaled alike, so that one copy has this log mean."""
    scaled = x.copy()
    scaled[scheme.molecule_rows] += log_mean - np.log(scheme.moments(x).mean)
    return scaled


def _match_phi(scheme: Scheme, x: Floats, log_phi: Floats) -> Floats:
    """Shift the `silence_rows` of `x` together until it has this log φ. Returns log |d shift / d log φ|."""
    offsets = np.zeros((len(x), 3, 1))
    offsets[scheme.silence_rows] = np.array([[0.0], [-_DIFFERENCE_STEP], [_DIFFERENCE_STEP]])
    for _ in range(_NEWTON_STEPS + 1):
        tried = (x[:, None] + offsets).reshape(len(x), -1)
        here, slower, faster = np.log(np.maximum(scheme.moments(tried).phi, 1e-14)).reshape(3, -1)
        steepness = np.clip((slower - faster) / (2 * _DIFFERENCE_STEP), 0.01, 3)
        x[scheme.silence_rows] += np.clip((here - log_phi) / steepness, -15, 15)
    return np.where(abs(here - log_phi) < _SETTLED, -np.log(steepness), np.nan)
