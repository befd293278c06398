"""From all the genes' evidence to each one's probabilities, q-values and call.

A claim's local false-discovery rate (Efron et al. 2001), `local_fdr` below, is the posterior probability that it is
false for that gene. The mean of those over a list of genes is the list's expected share of false calls.
"""

from typing import NamedTuple

import numpy as np

from burstfit.arrays import Floats, Mask
from burstfit.commands.diff.hypotheses import LOG_FLOOR
from burstfit.runs.table import Columns

CALL_COLUMNS: Columns = {
    "frequency_q": "real",
    "size_q": "real",
    "change_q": "real",
    "call": "text",
    "frequency_probability": "real",
    "size_probability": "real",
    "change_probability": "real",
}

_PSEUDO_GENES_BY_HYPOTHESIS = 20 * np.array([0.5, 0.1, 0.1, 0.1, 0.1, 0.1])
"""Twenty imagined genes over `HYPOTHESES`, half of them unchanged. They set the shares where real genes are few."""
_PSEUDO_GENES_BY_SCALE = 10 * np.array([0.25, 0.4, 0.2, 0.09, 0.04, 0.02])
"""The ten changed ones over `EFFECT_SCALES`. Most have changes of about twofold."""
_MOST_EM_STEPS = 2000
_EM_TOLERANCE = 1e-6
"""The steps end once no hypothesis's share changes by this fraction of itself."""
_LOCAL_FDR_LIMIT = 0.5
"""A claim is made only if it is likelier true than false, however many sure genes would hide it in the average."""
_LEAST_BAYES_FACTOR = 3.0
"""For a change against none. Where most genes change, the shares alone would call a gene that shows nothing."""
_FEWEST_MOLECULES = 2
"""One molecule may have strayed from another cell, however few cells the condition has."""


class Mixture(NamedTuple):
    """How common each hypothesis and each size of change is among the genes, and what follows for each gene."""

    hypothesis_shares: Floats
    """The share of all genes under each of `HYPOTHESES`."""
    scale_shares: Floats
    """The share of the changed genes at each of `EFFECT_SCALES`."""
    probabilities: Floats
    """Each gene's posterior probability of each hypothesis, (genes, hypotheses), with those shares as its prior."""
    bayes_factors: Floats
    """Each gene's evidence for a change of any kind, weighted by those shares, over its evidence for none."""


class OwnEvidence(NamedTuple):
    """What each gene's own counts show, whatever the other genes do. Each array is (genes,)."""

    bayes_factors: Floats
    """As in `Mixture`."""
    molecules: Floats
    """In both conditions together."""
    silent_in_one: Mask
    """Whether one of the conditions has no molecule."""
    shows_frequency: Mask
    """Whether the 89% interval of the change in burst frequency excludes zero. The next two are alike."""
    shows_size: Mask
    shows_mean: Mask


def learn_mixture(log_evidence: Floats) -> Mixture:
    """Estimate the shares π of the hypotheses and ω of the effect scales, by expectation-maximisation.

    Gene g has hypothesis h and scale s with a probability proportional to π[h] ω[s] evidence[g, h, s]. The E step sums
    those probabilities over the genes. The M step makes the shares proportional to the sums plus the pseudo-genes.

    Args:
        log_evidence: log p(counts | hypothesis, scale), (genes, hypotheses, scales). There may be no gene.
    """
    genes, hypotheses, scales = log_evidence.shape
    against_best = log_evidence - log_evidence.max(axis=(1, 2), keepdims=True)
    evidence = np.exp(np.maximum(against_best, LOG_FLOOR))
    flat = evidence.reshape(genes, hypotheses * scales)
    hypothesis_shares = _normalised(_PSEUDO_GENES_BY_HYPOTHESIS)
    scale_shares = _normalised(_PSEUDO_GENES_BY_SCALE)
    for _ in range(_MOST_EM_STEPS):
        prior = np.outer(hypothesis_shares, scale_shares)
        marginals = flat @ prior.ravel()
        expected_genes = prior * ((1 / marginals) @ flat).reshape(prior.shape)

        previous_shares = hypothesis_shares
        hypothesis_shares = _normalised(expected_genes.sum(axis=1) + _PSEUDO_GENES_BY_HYPOTHESIS)
        changed_genes = expected_genes[1:]  # Those under `none` say nothing of the scales.
        scale_shares = _normalised(changed_genes.sum(axis=0) + _PSEUDO_GENES_BY_SCALE)
        if np.abs(hypothesis_shares / previous_shares - 1).max() < _EM_TOLERANCE:
            break
    by_hypothesis = evidence @ scale_shares
    of_change = by_hypothesis[:, 1:] @ _normalised(hypothesis_shares[1:])
    probabilities = _normalised(by_hypothesis * hypothesis_shares)
    return Mixture(hypothesis_shares, scale_shares, probabilities, of_change / by_hypothesis[:, 0])


def _normalised(values: Floats) -> Floats:
    """`values` scaled to sum to 1 along their last axis."""
    return values / values.sum(axis=-1, keepdims=True)


def q_values(local_fdr: Floats) -> Floats:
    """Each gene's q-value, (genes,): the mean of the local false-discovery rates that are no larger than its own.

    That is the expected share of false calls if the gene is called together with all that are at least as sure.
    """
    ascending = np.sort(local_fdr)
    number_called = np.searchsorted(ascending, local_fdr, side="right")
    return np.cumsum(ascending)[number_called - 1] / number_called


def _discoveries(local_fdr: Floats, among: Mask, fdr: float) -> Mask:
    """For which genes a claim is made, (genes,), if its false-discovery rate is held at `fdr` within those `among`.

    A gene's claim must also be more probably true than false, so a small q-value alone is not enough.
    """
    candidates = local_fdr[among]
    discovered = among.copy()
    discovered[among] = (q_values(candidates) <= fdr) & (candidates < _LOCAL_FDR_LIMIT)
    return discovered


def call_genes(probabilities: Floats, own: OwnEvidence, fdr: float) -> dict[str, np.ndarray]:
    """Each gene's call, q-values and probabilities: an array (genes,) for each of `CALL_COLUMNS`.

    Three claims are tested: that frequency changed, that size changed, and that anything changed. The call is

    - `both`, if the first two claims are made, and so is the claim that both changed;
    - otherwise `frequency` or `size`, if the surer of those two claims is made;
    - otherwise `unresolved`, if the claim that anything changed is made;
    - otherwise `none`.

    A call must also stand on the gene's own counts. It needs more than one molecule, a Bayes factor of 3 for a change,
    and an interval that excludes zero for whatever it names, which for `unresolved` is the mean. One cause may also be
    named where only the mean's interval excludes zero. Each kind of call must meet `fdr` among the genes that could get
    it. The least certain genes would otherwise gather in `both` and `unresolved`, carried in by sure genes with other
    calls.

    A gene that is silent in one condition shows no bursts there, so only the prior could name a cause, and none is
    named: its probabilities of the first two claims are capped at one half, and its q-values follow from those.

    Args:
        probabilities: Each gene's posterior probability of each of `HYPOTHESES`, (genes, hypotheses).
        own: What each gene's own counts show.
        fdr: The false-discovery rate to hold.
    """
    none, kon, all_rates, ksyn, koff, both = probabilities.T
    floor = own.silent_in_one * _LOCAL_FDR_LIMIT
    local_fdr = {
        "frequency": np.maximum(none + ksyn + koff, floor),
        "size": np.maximum(none + kon + all_rates, floor),
        "change": none,
    }
    q = {claim: q_values(values) for claim, values in local_fdr.items()}
    has_evidence = (own.bayes_factors >= _LEAST_BAYES_FACTOR) & (own.molecules >= _FEWEST_MOLECULES)

    def claimed(claim: str, among: Mask) -> Mask:
        return _discoveries(local_fdr[claim], among & has_evidence & (q[claim] <= fdr), fdr)

    # A cause can be clear while neither interval is, as the errors of frequency and size run in opposite directions.
    shows_only_mean = own.shows_mean & ~own.shows_frequency & ~own.shows_size
    frequency_changed = claimed("frequency", own.shows_frequency | shows_only_mean)
    size_changed = claimed("size", own.shows_size | shows_only_mean)
    size_is_surer = local_fdr["size"] < local_fdr["frequency"]
    frequency_leads = frequency_changed & ~size_is_surer
    size_leads = size_changed & size_is_surer
    qualifies = {
        "both": _discoveries(1 - both, frequency_changed & size_changed & ~shows_only_mean, fdr),
        "frequency": frequency_leads,
        "size": size_leads,
        "unresolved": claimed("change", own.shows_mean & ~(frequency_leads | size_leads)),
    }
    columns = {"call": np.select(list(qualifies.values()), list(qualifies), "none")}  # The first that applies.
    for claim, values in local_fdr.items():
        columns[f"{claim}_q"] = q[claim]
        columns[f"{claim}_probability"] = np.maximum(1 - values, 0.0)  # A rounded sum can pass 1.
    return columns
