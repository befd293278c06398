"""The cost of reading: time beside a bare `pandas.read_csv`, and the memory of one gene's fit from a large h5ad.

    python benchmarks/reading.py [MATRIX.csv]

The matrix has genes in rows. By default it is simulated, with the shape of Larsson et al.'s mESC matrix.
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

from burstfit import read_counts

REPEATS = 5
GENES, CELLS, DENSITY = 20_000, 30_000, 0.1


def simulate_matrix(path: Path) -> None:
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.lognormal(-0.5, 1.3, (10_927, 1)), (10_927, 94))
    frame = pd.DataFrame(counts, dtype="Int64").mask(rng.random(counts.shape) < 0.06)
    frame.add_prefix("gene", axis=0).add_prefix("cell", axis=1).to_csv(path)


def repeat_genes(matrix: Path, path: Path, times: int) -> None:
    header, *lines = matrix.read_text().splitlines(keepends=True)
    path.write_text(header + "".join(line.replace(",", f".{copy},", 1) for copy in range(times) for line in lines))


def cpu_seconds(reader: str, path: Path, reads: int) -> float:
    """The best of some reads. burstfit's include the cells' totals and the checksum."""
    seconds = []
    for _ in range(reads):
        start = time.process_time()
        _ = pd.read_csv(path) if reader == "pandas" else read_counts(path).checksum
        seconds.append(time.process_time() - start)
    return min(seconds)


def compare(label: str, path: Path, reads: int) -> None:
    """Each reader in turn, in processes of its own, since memory that one has warmed halves the time of pandas."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        seconds = [
            pool.submit(cpu_seconds, reader, path, reads).result() for reader in ["pandas", "burstfit"] * REPEATS
        ]
    bare, ours = np.median(seconds[::2]), np.median(seconds[1::2])
    print(f"{label}: pandas {bare * 1000:.0f} ms, burstfit {ours * 1000:.0f} ms, ratio {ours / bare:.2f}")


def write_h5ad(path: Path) -> None:
    import anndata
    import scipy.sparse

    rng = np.random.default_rng(0)
    rows = [np.flatnonzero(rng.random(GENES, dtype=np.float32) < DENSITY).astype(np.int32) for _ in range(CELLS)]
    starts = np.cumsum([0, *map(len, rows)]).astype(np.int32)
    counts = rng.geometric(0.5, starts[-1]).astype(np.float32)
    data = anndata.AnnData(scipy.sparse.csr_matrix((counts, np.concatenate(rows), starts), shape=(CELLS, GENES)))
    data.var_names = [f"gene{number}" for number in range(GENES)]
    data.write_h5ad(path)


def fit_one_gene(path: Path) -> tuple[float, float]:
    """Peak resident gigabytes and wall seconds of the whole command."""
    command = ["burstfit", "fit", str(path), "--gene", "gene7", "--size-factor", "total", "--no-save"]
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
    if status:
        sys.exit("The fit failed.")
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9, time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("matrix", nargs="?", type=Path)
    parser.add_argument("--only", choices=["time", "memory"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if arguments.only != "time":
            # A child starts with its parent's peak, so this comes first and the file is written elsewhere.
            writer = multiprocessing.Process(target=write_h5ad, args=[folder / "large.h5ad"])
            writer.start()
            writer.join()
            peak, seconds = fit_one_gene(folder / "large.h5ad")
            print(f"One gene of {GENES:,} by {CELLS:,}, {DENSITY:.0%} non-zero: {peak:.2f} GB, {seconds:.1f} s")
        if arguments.only != "memory":
            if (matrix := arguments.matrix) is None:
                simulate_matrix(matrix := folder / "matrix.csv")
            repeat_genes(matrix, folder / "tenfold.csv", 10)
            compare("One read, as in a command", matrix, 1)
            compare("Ten times the genes", folder / "tenfold.csv", 1)
            compare("Best of ten reads in one process", matrix, 10)


if __name__ == "__main__":
    main()
