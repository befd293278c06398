"""What the defaults cost beside --plain: CPU time in one process, and peak memory.

python benchmarks/extrinsic_speed.py TABLE [FITTED_GENES]
python benchmarks/extrinsic_speed.py CELLSxGENES [FITTED_GENES]

The second form simulates sparse counts of eight cell types with three smooth factors. With FITTED_GENES, only so many
genes are fitted, drawn at random, and their time is scaled up to all. Factors always come from the whole table.
"""

import re
import resource
import sys
import time
from dataclasses import replace

import anndata
import numpy as np
from scipy import sparse

import burstfit
from burstfit.data.dataset import Dataset
from burstfit.noise.learn import learn_noise
from burstfit.settings.noise import NoiseSettings

_DISTINCT_CELLS = 10_000
"""A larger table repeats its cells, which is quicker than simulating them and costs as much to fit."""


def simulated(cells: int, genes: int, rng: np.random.Generator) -> anndata.AnnData:
    """About 2,000 molecules a cell."""
    distinct = min(cells, _DISTINCT_CELLS)
    scores = np.vstack([rng.normal(size=(3, distinct)), rng.integers(8, size=distinct) == np.arange(8)[:, None]])
    sizes = rng.lognormal(0, 0.4, distinct)
    parts = []
    for _ in range(genes // 100):
        loadings = np.hstack(
            [rng.normal(0, 0.2, (100, 3)), rng.normal(0, 1.2, (100, 8)) * (rng.random((100, 8)) < 0.2)]
        )
        means = rng.lognormal(np.log(500 / genes), 1.5, (100, 1)) * sizes * np.exp(loadings @ scores)
        parts.append(sparse.csr_array(rng.poisson(means * rng.gamma(2, 0.5, means.shape)).astype(np.float32)))
    return anndata.AnnData(sparse.vstack(parts).T.tocsr()[np.arange(cells) % distinct])


def some_genes(dataset: Dataset, genes: np.ndarray) -> Dataset:
    """As `gene=` would have read it."""
    stores = [store.select(genes, np.arange(len(dataset.cells))) for store in dataset.stores]
    return replace(dataset, genes=[dataset.genes[gene] for gene in genes], stores=stores, whole=dataset)


def seconds(function, *arguments, **options) -> float:
    start = time.process_time()
    function(*arguments, **options)
    return time.process_time() - start


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    shape = re.fullmatch(r"(\d+)x(\d+)", sys.argv[1])
    dataset = burstfit.read_counts(simulated(*map(int, shape.groups()), rng) if shape else sys.argv[1])
    genes = len(dataset.genes)
    chosen = some_genes(dataset, np.sort(rng.permutation(genes)[: int(sys.argv[2]) if sys.argv[2:] else genes]))
    warm_up = burstfit.simulate(kon=1, koff=10, burst_size=5, cells=50, genes=100, size_cv=0.3)
    burstfit.fit(warm_up, extrinsic=1, jobs=1)

    scale = genes / len(chosen.genes)
    learning = seconds(learn_noise, dataset, NoiseSettings(dataset))
    default = learning + scale * (seconds(burstfit.fit, chosen, jobs=1) - learning)
    plain = scale * seconds(burstfit.fit, chosen, jobs=1, plain=True)
    print(
        f"Default {default:.1f} s, of which learning {learning:.1f}; plain {plain:.1f} s; ratio {default / plain:.2f}"
    )
    print(f"Peak memory, with the table itself: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB")
