"""`simulate` adds each kind of noise as its options say, and leaves the rest as it was."""

import numpy as np
import pytest

import burstfit
from burstfit.errors import UsageError


def counts(**options):
    """(genes, cells), of genes with a mean of 20 and a Fano factor of 3."""
    table = burstfit.simulate(model="nb", kon=10, burst_size=2, **{"cells": 20_000} | options)
    return table["count"].to_numpy().reshape(table["gene"].nunique(), -1)


def test_overcounting_keeps_the_mean_and_adds_to_the_fano_factor_of_genes_and_spike_ins():
    found = counts(overcounting=1.5, spike_ins=2)
    assert found.mean(axis=1) == pytest.approx([20, 0.5, 50], rel=0.04)
    assert found.var(axis=1) / found.mean(axis=1) == pytest.approx([4.5, 2.5, 2.5], rel=0.06)


def test_extrinsic_factors_keep_the_means_and_make_genes_vary_together():
    found = counts(genes=40, extrinsic=2, extrinsic_sd=0.3, cells=3000)
    assert found.mean(axis=1) == pytest.approx(20, rel=0.03)
    shared_variance = np.log1p((found.var(axis=1) - 20) / 400) - np.log1p(0.1)
    assert np.sqrt(shared_variance.mean()) == pytest.approx(0.3, rel=0.2)
    eigenvalues = np.linalg.eigvalsh(np.corrcoef(np.log1p(found)))
    assert (eigenvalues > 2).sum() == 2


def test_outliers_replace_some_counts_and_leave_the_others():
    clean, found = counts(), counts(outliers=0.01, outlier_fold=4)
    assert set(found[found != clean]) == {4 * clean.max()}
    assert (found != clean).mean() == pytest.approx(0.01, rel=0.25)


@pytest.mark.parametrize("options", [{"extrinsic_sd": 1}, {"outlier_fold": 2}, {"overcounting": 1, "trajectory": 5}])
def test_an_option_that_would_do_nothing_is_refused(options):
    with pytest.raises(UsageError, match=next(iter(options))):
        burstfit.simulate(kon=1, koff=1, ksyn=5, **options)
