"""Memory and disk for a simulated h5ad of 50,000 cells: one gene, twenty, and 2,000 in 2 GB of address space.

uv run python benchmarks/many_cells.py
"""

import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import scipy.sparse
from anndata import AnnData
from peers import BURSTFIT, timed

CELLS = 50_000
GENES = 2_000
BRIGHT_GENES = 20
LIMITED = ["bash", "-c", 'ulimit -v 2000000 && exec "$@"', "bash"]


def write_tables(folder: Path) -> None:
    """`all.h5ad`, whose genes are mostly faint, and `bright.h5ad` with the first few."""
    rng = np.random.default_rng(0)
    sizes = rng.lognormal(0, 0.3, CELLS)
    means = np.where(np.arange(GENES) < BRIGHT_GENES, 5, rng.lognormal(-2, 0.8, GENES))
    rows = [scipy.sparse.csr_matrix(rng.poisson(rng.exponential(mean * sizes)), dtype=np.float32) for mean in means]
    data = AnnData(scipy.sparse.vstack(rows).T.tocsr())
    data.obs_names = [f"cell{cell}" for cell in range(CELLS)]
    data.var_names = [f"gene{gene}" for gene in range(GENES)]
    data.obs["size_factor"] = sizes
    data.write_h5ad(folder / "all.h5ad")
    data[:, :BRIGHT_GENES].copy().write_h5ad(folder / "bright.h5ad")


def main() -> None:
    fit = [*BURSTFIT, "fit", "--jobs", 1, "--out", "run", "--force"]
    cases = {
        "One gene": [*fit, "bright.h5ad", "--gene", "gene0"],
        "Twenty genes": [*fit, "bright.h5ad"],
        "2,000 genes, limited": [*LIMITED, *fit, "all.h5ad"],
    }
    with tempfile.TemporaryDirectory() as scratch:
        with ProcessPoolExecutor(1) as apart:  # or this process's memory would count towards its children's peaks
            apart.submit(write_tables, Path(scratch)).result()
        timed(cases["One gene"], scratch)  # compiles
        for name, command in cases.items():
            timing = timed(command, scratch)
            saved = sum(path.stat().st_size for path in Path(scratch, "run").iterdir()) / 1e6
            print(
                f"{name}: {timing.seconds:.1f} s, {timing.peak_mb:.0f} MB at the peak, {saved:.1f} MB saved", flush=True
            )


if __name__ == "__main__":
    main()
