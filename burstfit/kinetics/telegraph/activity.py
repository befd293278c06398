"""The distribution of a promoter's activity x = ∫ on(u) e^(u - t) du at time t, as weighted nodes.

With ξ = x e^t and ζ = e^t - 1 - ξ, a promoter moves along ξ while it is ON and along ζ while it is OFF. Riemann's
method then gives the density of ξ by first and last state, with F = 2F1(kon, koff; 1; w), w = ξζ / ((1 + ξ)(1 + ζ)),
and the common factor (1 + ζ)^-kon (1 + ξ)^-koff:

    OFF to OFF:  w F' / ξ                       ON to OFF:  (koff F + w F') / (1 + ξ)
    OFF to ON:   (kon F + w F') / (1 + ζ)       ON to ON:   w F' / ζ

A promoter that never switches adds an atom at either end. Nodes lie on the axis log((a + ξ) / (b + ζ)), which is
linear in x for short times and logistic for long ones. The offsets a and b are the lengths of a few stays ON and OFF,
or 1 if that is less: the finest scales that the density has at either end.
"""

import math

import numpy as np

from burstfit.arrays import Floats
from burstfit.kinetics.copies import OFF, ON
from burstfit.kinetics.telegraph.hypergeometric import LOG_SCALE, SLOPE, VALUE, evaluate
from burstfit.simd.compiler import kernel, part
from burstfit.simd.elementary import exp, log, log1p
from burstfit.simd.lanes import WIDTH, Lanes, fma, load, splat, store, where

KON, KOFF, KSYN, TIME, FIRST_OFF, FIRST_ON, SPAN = range(7)
"""Rows of a *setting*, (7, WIDTH): rates, time, the promoter's probabilities at time 0, and where the axis is cut."""
LOG_WEIGHT, SHARE, LOG_SHARE = 2, 3, 4
"""Rows of *nodes* after `OFF` and `ON`. `SHARE` is x over its largest value, 1 - e^-t."""
ATOMS = 2
_STAYS = 16.0
_EXPM1_SERIES = tuple(1 / math.factorial(power) for power in range(9, 0, -1))


@kernel
def weighted_nodes(setting: Floats, places: Floats, tolerance: float) -> Floats:
    """(5, places + ATOMS, WIDTH), for places between 0 and 1 along the cut axis.

    A state's row times exp(`LOG_WEIGHT`) is its density per unit of place; for the atoms, which come last, its mass.
    """
    kon, koff, time = load(setting, KON, 0), load(setting, KOFF, 0), load(setting, TIME, 0)
    first_off, first_on, span = load(setting, FIRST_OFF, 0), load(setting, FIRST_ON, 0), load(setting, SPAN, 0)
    a, b, grown, decayed = _offset(koff), _offset(kon), expm1(time), exp(0.0 - time)
    whole, lowest = axis_to(setting, grown), a / (b + grown)
    out = np.empty((5, len(places) + ATOMS, WIDTH))
    xis, zetas, odds = np.empty((len(places), WIDTH)), np.empty((len(places), WIDTH)), np.empty((len(places), WIDTH))
    for node in range(len(places)):
        rise = expm1(span * places[node])
        ratio = (rise + 1.0) * lowest
        xi, zeta = a * rise / (ratio + 1.0), b * expm1(whole - span * places[node]) * ratio / (ratio + 1.0)
        store(xis, node, 0, xi)
        store(zetas, node, 0, zeta)
        store(odds, node, 0, xi * zeta * decayed)
    series = evaluate(setting[KON], setting[KOFF], odds, tolerance)
    for node in range(len(places)):
        xi, zeta = load(xis, node, 0), load(zetas, node, 0)
        # dξ / dplace, over (1 + ξ)(1 + ζ)
        measure = span * (a + xi) * (b + zeta) / ((a + b + grown) * (xi + 1.0) * (zeta + 1.0))
        value, slope = load(series[VALUE], node, 0) * measure, load(series[SLOPE], node, 0) * measure
        moment = slope * xi * zeta / ((xi + 1.0) * (zeta + 1.0))
        off = fma(first_off, slope * zeta, first_on * fma(koff, value, moment) * (zeta + 1.0))
        on = fma(first_on, slope * xi, first_off * fma(kon, value, moment) * (xi + 1.0))
        log_weight = load(series[LOG_SCALE], node, 0) - kon * log1p(zeta) - koff * log1p(xi)
        _put(out, node, off, on, log_weight, xi / grown)
    _put(out, len(places), first_off, splat(0.0), 0.0 - kon * time, splat(0.0))
    _put(out, len(places) + 1, splat(0.0), first_on, 0.0 - koff * time, splat(1.0))
    return out


@part
def axis_to(setting: Floats, xi: Lanes) -> Lanes:
    """The length of the axis from 0 to this ξ, which is at most e^t - 1."""
    a, b = _offset(load(setting, KOFF, 0)), _offset(load(setting, KON, 0))
    return log1p(xi / a) + log1p(xi / (b + (expm1(load(setting, TIME, 0)) - xi)))


@part
def _offset(rate: Lanes) -> Lanes:
    return _STAYS / (rate + _STAYS)


@part
def _put(out: Floats, node: int, off: Lanes, on: Lanes, log_weight: Lanes, share: Lanes) -> None:
    """The states' rows are made to sum to 1, so that `LOG_WEIGHT` alone says which nodes matter."""
    total = where(off + on > 1e-300, off + on, 1.0)
    store(out[OFF], node, 0, off / total)
    store(out[ON], node, 0, on / total)
    store(out[LOG_WEIGHT], node, 0, where(off + on > 1e-300, log_weight + log(total), -1e300))
    store(out[SHARE], node, 0, share)
    store(out[LOG_SHARE], node, 0, where(share > 0.0, log(share), -1e100))


@part
def expm1(x: Lanes) -> Lanes:
    """For x ≥ 0."""
    series = splat(0.0)
    for coefficient in _EXPM1_SERIES:
        series = fma(series, x, coefficient)
    return where(x < 0.1, series * x, exp(x) - 1.0)
