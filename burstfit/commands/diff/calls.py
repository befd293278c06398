"""From all the genes' evidence to each one's probabilities, q-values and call."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from burstfit.arrays import Floats
from burstfit.runs.table import Kind

COLUMNS: dict[str, Kind] = {
    **dict.fromkeys(("frequency_q", "size_q", "change_q"), "real"),
    "call": "text",
    **dict.fromkeys(("frequency_probability", "size_probability", "change_probability"), "real"),
}
# Pseudo-genes, in the order of `contrast.HYPOTHESES` and `contrast.SCALES`.
_PSEUDO_SHARES = 20 * np.array([0.5, 0.1, 0.1, 0.1, 0.1, 0.1])
_PSEUDO_SCALES = 10 * np.array([0.25, 0.4, 0.2, 0.09, 0.04, 0.02])
_MOST_STEPS = 2000
_LARGEST_DOUBT = 0.5


class Mixture(NamedTuple):
    shares: Floats
    """Of the genes, by hypothesis."""
    scales: Floats
    """Of the changed genes, by τ."""
    probabilities: Floats
    """(genes, hypotheses)."""


def learn_mixture(log_evidence: Floats) -> Mixture:
    """By expectation-maximisation, from `log_evidence` (genes, hypotheses, scales)."""
    evidence = np.exp(np.maximum(log_evidence - log_evidence.max(axis=(1, 2), keepdims=True), -300.0))
    flat = evidence.reshape(len(evidence), len(_PSEUDO_SHARES) * len(_PSEUDO_SCALES))
    shares, scales = _normalised(_PSEUDO_SHARES), _normalised(_PSEUDO_SCALES)
    for _ in range(_MOST_STEPS):
        prior, before = np.outer(shares, scales), shares
        genes = prior * ((1 / (flat @ prior.ravel())) @ flat).reshape(prior.shape)
        shares = _normalised(genes.sum(axis=1) + _PSEUDO_SHARES)
        scales = _normalised(genes[1:].sum(axis=0) + _PSEUDO_SCALES)
        if np.abs(shares / before - 1).max() < 1e-6:
            break
    return Mixture(shares, scales, _normalised(evidence @ scales * shares))


def _normalised(values: Floats) -> Floats:
    return values / values.sum(axis=-1, keepdims=True)


def q_values(doubts: Floats) -> Floats:
    """The expected share of false calls if a gene is called along with all that are in no more doubt."""
    ordered = np.sort(doubts)
    called = np.searchsorted(ordered, doubts, side="right")
    return np.cumsum(ordered)[called - 1] / called


def _accepted(doubts: Floats, among: NDArray[np.bool_], fdr: float) -> NDArray[np.bool_]:
    accepted = among.copy()
    accepted[among] = (q_values(doubts[among]) <= fdr) & (doubts[among] < _LARGEST_DOUBT)
    return accepted


def decide(probabilities: Floats, silent: NDArray[np.bool_], fdr: float) -> dict[str, np.ndarray]:
    """The `COLUMNS`, from the probabilities of the hypotheses and whether a side has no molecule.

    `both` and `unresolved` must each meet the rate by themselves. They are where the least certain genes would
    otherwise gather, carried in by sure genes with other calls.
    """
    none, kon, all_rates, ksyn, koff, both = probabilities.T
    least = silent * _LARGEST_DOUBT  # a silent side shows no bursts, so only the prior could name a cause
    doubts = {"frequency": np.maximum(none + ksyn + koff, least), "size": np.maximum(none + kon + all_rates, least)}
    doubts["change"] = none
    every = np.ones(len(none), bool)
    by_frequency, by_size = _accepted(doubts["frequency"], every, fdr), _accepted(doubts["size"], every, fdr)
    named = {
        "both": _accepted(1 - both, by_frequency & by_size, fdr),
        "frequency": by_frequency & ~(by_size & (doubts["size"] < doubts["frequency"])),
        "size": by_size,
        "unresolved": _accepted(none, ~(by_frequency | by_size), fdr),
    }
    columns = {"call": np.select(list(named.values()), list(named), "none")}
    for name, doubt in doubts.items():
        columns |= {f"{name}_q": q_values(doubt), f"{name}_probability": np.maximum(1 - doubt, 0.0)}
    return columns
