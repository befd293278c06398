import numpy as np
import pytest

from burstfit.data.cells import Cells
from burstfit.models import make_model
from burstfit.plots.replicas import Bins, Prediction


def test_bins_hold_whole_counts_and_leave_a_stray_cell_out():
    counts = np.append(np.arange(300), 50_000)
    bins = Bins.of(counts)
    assert 300 <= bins.top < 1000
    assert len(set(np.diff(bins.edges))) == 1
    assert bins.histogram(bins.below(counts)).tolist() == np.histogram(counts, bins.edges - 0.5)[0].tolist()


@pytest.mark.parametrize("sites", [-1, 0, 1])
def test_replicas_vary_as_the_same_cells_simulated_directly(sites):
    """With both kinds of noise: two draws that differ, and the cells' own. Sizes must not vary between replicas."""
    rng, kon, koff, ksyn = np.random.default_rng(1), 8.0, 4.0, np.array([30.0, 33.0])
    sizes = rng.lognormal(0, 0.7, 200)
    activity = rng.beta(kon, koff, (4000, len(sizes)))
    counts = rng.poisson(np.tile(ksyn, 2000)[:, None] * sizes * activity)
    kept = (rng.random(activity.shape) < activity) == sites if sites >= 0 else True
    bins = Bins.of(counts[0])
    direct = np.array([((counts < step) & kept).sum(axis=1) for step in bins.steps]).T

    prediction = Prediction(make_model("telegraph"), np.log([[kon, kon], ksyn / koff, [koff, koff]]), 0.89)
    found = prediction.replicas(Cells(counts=counts[0], sizes=sizes), bins, sites)
    assert found.mean(axis=0) == pytest.approx(direct.mean(axis=0), abs=1)
    middle = np.isin(bins.steps, bins.edges[2:6])
    assert found.std(axis=0)[middle] == pytest.approx(direct.std(axis=0)[middle], rel=0.12)


def test_a_cells_count_by_its_size_has_the_models_quantiles():
    prediction = Prediction(make_model("poisson"), np.log([[10.0]]), 0.9)
    ends = prediction.counts_by_size(Cells(counts=np.array([9, 11]), sizes=np.ones(2)), np.array([1.0, 10.0]), 110)
    assert ends.T.tolist() == [[5, 10, 15], [84, 100, 111]]
