import numpy as np
import pytest
from scipy import stats

from burstfit.data.cells import Cells
from burstfit.errors import UsageError
from burstfit.inference import importance
from burstfit.kinetics.grid import table_grid
from burstfit.likelihood.gene import Likelihood
from burstfit.models import make_model
from burstfit.models.priors import LogNormal, parse_priors
from tests.oracles import simulated_cells


def cell_by_cell(model, cells, x):
    pairs = zip(cells.counts, cells.sizes, strict=True)
    return np.array([model.log_pmf(x, table_grid(count, np.array([size])))[count] for count, size in pairs])


@pytest.mark.parametrize(
    ("name", "copies", "rates"),
    [
        ("telegraph", 1, (1.2, 1.9, 18)),
        ("telegraph", 1, (0.4, 0.4, 400)),
        ("telegraph", 1, (30, 1, 300)),
        ("telegraph", 2, (0.5, 3, 40)),
        ("nb", 2, (3, 100, 5000)),
        ("poisson", 1, (30, 1, 300)),
    ],
)
def test_size_levels_barely_move_the_likelihood(name, copies, rates):
    model, cells = make_model(name, copies=copies), simulated_cells(1, 150, *rates, size_sd=0.45, copies=copies)
    likelihood, rng = Likelihood(model, cells), np.random.default_rng(2)
    x = importance.sample(likelihood, 1000, rng).resample(64, rng)
    exact = cell_by_cell(model, cells, x)
    assert np.abs(likelihood.log_likelihood(x) - exact.sum(axis=0)).max() < 0.02
    assert np.abs(likelihood.pointwise(x) - exact).max() < 0.02


@pytest.mark.parametrize("jitter", [0, 1e-14, 1e-9, 1e-4])
def test_sizes_in_tight_clusters(jitter):
    rng = np.random.default_rng(3)
    sizes = rng.choice([0.5, 2.0], 80) * (1 + jitter * rng.normal(size=80))
    model, cells, x = (
        make_model("telegraph"),
        Cells(counts=rng.poisson(6 * sizes), sizes=sizes),
        np.log([[2.0], [4.0], [3.0]]),
    )
    likelihood = Likelihood(model, cells)
    likelihood.refine(x)
    assert likelihood.log_likelihood(x)[0] == pytest.approx(cell_by_cell(model, cells, x).sum(), abs=0.02)


def test_the_cost_does_not_grow_with_the_cells():
    likelihood = Likelihood(make_model("telegraph"), simulated_cells(4, 20_000, 1, 5, 15, size_sd=0.3))
    likelihood.refine(np.log([[1.0], [3.0], [5.0]]))
    assert len(likelihood.grid.counts) < 1000


@pytest.mark.parametrize("name", ["telegraph", "nb"])
def test_straightened_coordinates_carry_their_jacobian(name):
    model = make_model(name, copies=2)
    size = len(model.parameters)
    for z in np.random.default_rng(5).normal(0, 2, (10, size, 1)):
        x, log_jacobian = model.constrain(z)
        slopes = (model.constrain(z + 1e-5 * np.eye(size))[0] - model.constrain(z - 1e-5 * np.eye(size))[0]) / 2e-5
        assert np.linalg.slogdet(slopes)[1] == pytest.approx(np.ravel(log_jacobian)[0], abs=1e-7)
        assert model.log_estimates(x)[-1, 0] == pytest.approx(z[0, 0] + np.log(2))


def test_the_prior_is_the_stated_one():
    x = np.random.default_rng(6).normal(0, 3, (3, 21))
    stated = stats.norm.logpdf(x.T, np.log([1, 4, 10]), [1.5, 1.5, 2]).sum(axis=1)
    np.testing.assert_allclose(make_model("telegraph").prior.log_density(x), stated)
    correlated = LogNormal(("a", "b"), (1.0, 2.0), (0.5, 2.0), -0.6)
    expected = stats.multivariate_normal([1, 2], [[0.25, -0.6], [-0.6, 4]]).logpdf(x[:2].T)
    np.testing.assert_allclose(correlated.log_density(x[:2]), expected)


@pytest.mark.parametrize("text", ["koff", "koff=1", "koff=a,b", "koff=-1,1", "koff=1,0", "koff=nan,1", "ksyn=1,1"])
def test_bad_priors_are_refused(text):
    with pytest.raises(UsageError, match="`prior`"):
        make_model("telegraph", parse_priors(text))


def test_counts_may_be_read_only_as_pandas_gives_them():
    model, cells = make_model("telegraph"), simulated_cells(1, 50, 1.2, 1.9, 18, size_sd=0.45)
    counts = cells.counts.copy()
    counts.flags.writeable = False
    x = np.log([[2.0], [4.0], [3.0]])
    read_only = Likelihood(model, Cells(counts=counts, sizes=cells.sizes))
    assert read_only.log_likelihood(x) == Likelihood(model, cells).log_likelihood(x)
