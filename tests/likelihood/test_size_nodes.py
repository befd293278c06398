import numpy as np
import pytest
from scipy.interpolate import BarycentricInterpolator

from burstfit.data.cells import Cells
from burstfit.likelihood.outliers import _highest
from burstfit.likelihood.size_nodes import likely_resolution, size_grid

RNG = np.random.default_rng(0)
SIZES = {
    "spread": RNG.lognormal(0, 0.5, 301),
    "two tight clusters": RNG.choice([0.2, 5.0], 301) * RNG.lognormal(0, 1e-4, 301),
    "six values": RNG.choice(np.geomspace(0.3, 3, 6), 301),
}


@pytest.mark.parametrize("resolution", [0, 3, 7])
@pytest.mark.parametrize("name", SIZES)
def test_a_count_has_the_summed_lagrange_weights_of_its_cells(name, resolution):
    cells = Cells(counts=np.random.default_rng(1).poisson(0.7, 301), sizes=SIZES[name])
    grid = size_grid(cells, resolution)
    levels = np.repeat(np.arange(len(grid.sizes)), np.diff(grid.starts))
    found = np.zeros((cells.counts.max() + 1, len(grid.sizes)))
    np.add.at(found, (grid.counts, levels), grid.weights)
    expected = np.zeros_like(found)
    lagrange = BarycentricInterpolator(np.log(grid.sizes), np.eye(len(grid.sizes)))
    np.add.at(expected, cells.counts, lagrange(np.log(cells.sizes)))
    np.testing.assert_allclose(found, expected, atol=1e-7)


@pytest.mark.parametrize("resolution", [2, 9, 40])
def test_each_cell_keeps_its_count_sites_time_and_size(resolution):
    rng = np.random.default_rng(2)
    counts, sites = rng.integers(0, 5, 301), rng.integers(-1, 3, 301)
    cells = Cells(counts=counts, sizes=SIZES["spread"], sites=sites, times=rng.choice([0.5, 1.0, 2.0], 301))
    grid = size_grid(cells, resolution, pointwise=True)
    levels = np.repeat(np.arange(len(grid.sizes)), np.diff(grid.starts))
    np.testing.assert_array_equal([grid.counts, grid.sites], [counts[grid.rows], sites[grid.rows]])
    np.testing.assert_array_equal(grid.times[levels], cells.times[grid.rows])
    interpolated = np.bincount(grid.rows, grid.weights * np.log(grid.sizes[levels]))
    np.testing.assert_allclose(interpolated, np.log(cells.sizes), atol=1e-9)
    order = np.lexsort((grid.counts, grid.sizes[levels], grid.times[levels]))
    np.testing.assert_array_equal(order, np.arange(len(order)))


def test_bright_genes_in_unequal_cells_start_with_more_nodes():
    def start(mean, sizes):
        return likely_resolution(Cells(counts=np.random.default_rng(3).poisson(mean * sizes), sizes=sizes))

    assert start(0, SIZES["spread"]) == start(50, np.ones(301)) == 0 < start(0.5, SIZES["spread"])
    assert start(0.5, SIZES["spread"]) < start(5000, SIZES["spread"]) == 7


def test_the_highest_cells_are_those_of_a_stable_sort():
    heights = np.random.default_rng(4).integers(0, 30, 500).astype(float)
    for number in (0, 1, 40):
        np.testing.assert_array_equal(_highest(heights, number), np.argsort(-heights, kind="stable")[:number])
