"""Whole commands beside txburst and beside an earlier build: a ratio of wall times, and one of CPU times.

python benchmarks/speed.py mesc --txburst CHECKOUT      the mESC matrix, plain and with defaults, against txburstML.py
python benchmarks/speed.py one-gene --before PYTHON     Dync1h1
python benchmarks/speed.py first-run --before PYTHON    Dync1h1 and the mESC matrix, with no compiled code
python benchmarks/speed.py pbmc --before PYTHON         pbmc_types.h5ad, plain
python benchmarks/speed.py sparse --before PYTHON       50,000 cells × 2,000 genes, plain and with defaults
python benchmarks/speed.py compare --before PYTHON      three models on the mESC matrix, plain
python benchmarks/speed.py hier --before PYTHON         the population of the mESC matrix, plain
python benchmarks/speed.py atlas                        100,000 cells × 20,000 genes, and a tenth of the cells

PYTHON is that of an environment with the earlier build, which has no --plain since it is always so. CHECKOUT is one of
sandberg-lab/txburst, and its own .venv is used if it has one. Compiled code is cached before anything is timed.
"""

import argparse
import contextlib
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import anndata
import numpy as np
import pandas as pd
import psutil
from peers import BURSTFIT, DATA, txburst_script
from scipy import sparse

MESC = DATA / "larsson_mesc_matrix.csv"
ONE_GENE = ["fit", DATA / "larsson_fibroblasts.csv", "--gene", "Dync1h1", "--count", "c57", "--where", "phase=G1"]
_DISTINCT_CELLS = 10_000
"""A larger table repeats its cells' counts, which is quicker than simulating them and costs as much to fit."""


class Cost(NamedTuple):
    wall: float
    cpu: float
    """Of all the command's processes, as is `peak_gb`."""
    peak_gb: float = 0.0

    def __str__(self) -> str:
        memory = f", {self.peak_gb:.2f} GB" if self.peak_gb else ""
        return f"{self.wall:.2f} s ({self.cpu:.2f} s of CPU{memory})"


def cost(command: list[object], watch_memory: bool = False, **variables: str) -> Cost:
    """Run a command in the current folder, with bytecode caching on and these further environment variables."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"} | variables
    if command[0] != BURSTFIT[0]:
        environment.pop("PYTHONPATH", None)
    before = os.times()
    began = time.perf_counter()
    with Path("errors.txt").open("w") as errors:
        process = psutil.Popen(list(map(str, command)), env=environment, stdout=subprocess.DEVNULL, stderr=errors)
    peak = 0
    while watch_memory and process.poll() is None:
        try:
            peak = max(peak, sum(own.memory_info().rss for own in [process, *process.children(recursive=True)]))
        except psutil.NoSuchProcess:
            continue
        time.sleep(0.1)
    _, status = os.waitpid(process.pid, 0) if process.returncode is None else (0, process.returncode)
    wall = time.perf_counter() - began
    after = os.times()
    if status:
        raise SystemExit(f"{command} failed:\n{Path('errors.txt').read_text()}")
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return Cost(wall, cpu, peak / 1e9)


def median(costs: list[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def report(name: str, ours: Cost, other_name: str, other: Cost, target: str) -> None:
    print(f"{name}: {ours}; {other_name}: {other}")
    print(
        f"  {other.wall / ours.wall:.3g} times as fast, {other.cpu / ours.cpu:.3g} by CPU. Target: {target}", flush=True
    )


class Builds:
    """This build and the earlier one."""

    def __init__(self, given: argparse.Namespace) -> None:
        self.given = given

    def now(self, *arguments: object, watch_memory: bool = False, **variables: str) -> Cost:
        return cost([*BURSTFIT, *arguments, *self._saving("now")], watch_memory, **variables)

    def before(self, *arguments: object, **variables: str) -> Cost:
        if self.given.before is None:
            raise SystemExit("Give --before.")
        return cost([self.given.before, "-m", "burstfit", *arguments, *self._saving("before")], **variables)

    def warm_up(self, command: str, earlier_too: bool = True) -> None:
        """Run on a table of few cells that needs the same compiled code as a large one, and starts workers."""
        droplets(300, 6000).write_h5ad("small.h5ad")
        self.now(command, "small.h5ad")
        self.now(command, "small.h5ad", "--plain")
        if earlier_too:
            self.before(command, "small.h5ad")

    def _saving(self, folder: str) -> list[object]:
        return ["--jobs", self.given.jobs, "--out", folder, "--force"]


def droplets(cells: int, genes: int) -> anndata.AnnData:
    """Counts of which about 7% are not zero, in eight cell types with three smooth factors."""
    rng = np.random.default_rng(0)
    distinct = min(cells, _DISTINCT_CELLS)
    scores = np.vstack([rng.normal(size=(3, distinct)), rng.integers(8, size=distinct) == np.arange(8)[:, None]])
    sizes = rng.lognormal(0, 0.4, distinct)
    parts = []
    for _ in range(genes // 100):
        by_type = rng.normal(0, 1.2, (100, 8)) * (rng.random((100, 8)) < 0.2)
        loadings = np.hstack([rng.normal(0, 0.2, (100, 3)), by_type])
        means = rng.lognormal(np.log(0.025), 1.5, (100, 1)) * sizes * np.exp(loadings @ scores)
        counts = rng.negative_binomial(2, 2 / (2 + means))
        parts.append(sparse.csr_array(counts.astype(np.float32)))
    return anndata.AnnData(sparse.vstack(parts).T.tocsr()[np.arange(cells) % distinct])


def txburst(given: argparse.Namespace) -> Cost:
    """txburstML.py on the mESC matrix, from every so-many-th gene. Its start-up, timed on two, is not scaled."""
    if given.txburst is None:
        raise SystemExit("Give --txburst.")
    matrix = pd.read_csv(MESC, index_col=0)
    part = matrix.iloc[:: given.every]
    costs = []
    for genes in (part.iloc[:2], part.iloc[:2], part):  # The first fills the caches.
        genes.to_csv("genes.csv", float_format="%g")
        costs.append(cost([*txburst_script(given.txburst, "txburstML.py"), "genes.csv", "--njobs", given.jobs]))
    _, start, timed = np.array(costs)
    return Cost(*(start + (timed - start) * (len(matrix) - 2) / (len(part) - 2)))


def mesc(builds: Builds) -> None:
    builds.now("fit", MESC)
    peak_gb = builds.now("fit", MESC, "--plain", watch_memory=True).peak_gb
    print(f"Peak memory {peak_gb:.2f} GB; posterior.nc {Path('now/posterior.nc').stat().st_size / 1e6:.0f} MB")
    plain = median([builds.now("fit", MESC, "--plain") for _ in range(builds.given.repeats)])
    defaults = median([builds.now("fit", MESC) for _ in range(builds.given.repeats)])
    peer = txburst(builds.given)
    report("mESC, plain", plain, "txburstML.py", peer, "100")
    report("mESC, defaults", defaults, "txburstML.py", peer, "50")


def one_gene(builds: Builds) -> None:
    pairs = [(builds.now(*ONE_GENE), builds.before(*ONE_GENE)) for _ in range(2 * builds.given.repeats)]
    now, before = (median(list(own)) for own in zip(*pairs[1:], strict=True))
    report("Dync1h1", now, "before", before, "1.43, which is 0.7 of the time")


def first_run(builds: Builds) -> None:
    for name, command in {"Dync1h1": ONE_GENE, "mESC": ["fit", MESC]}.items():
        now = builds.now(*command, BURSTFIT_CACHE_DIR=f"cache-now-{name}")
        before = builds.before(*command, BURSTFIT_CACHE_DIR=f"cache-before-{name}")
        report(f"The first run, {name}", now, "before", before, "0.5")


def pbmc(builds: Builds) -> None:
    builds.warm_up("fit")
    table = DATA / "pbmc_types.h5ad"
    report("PBMC, plain", builds.now("fit", table, "--plain"), "before", builds.before("fit", table), "2.5")


def sparse_table(builds: Builds) -> None:
    builds.warm_up("fit")
    droplets(50_000, 2_000).write_h5ad("sparse.h5ad")
    plain = builds.now("fit", "sparse.h5ad", "--plain")
    report("50,000 × 2,000, plain", plain, "before", builds.before("fit", "sparse.h5ad"), "4")
    report("50,000 × 2,000, plain", plain, "defaults", builds.now("fit", "sparse.h5ad"), "at most 4")


def compare(builds: Builds) -> None:
    builds.warm_up("compare")
    report("compare, plain", builds.now("compare", MESC, "--plain"), "before", builds.before("compare", MESC), "2")


def hier(builds: Builds) -> None:
    pd.read_csv(MESC, index_col=0).iloc[::50].to_csv("some.csv", float_format="%g")  # enough genes for every move
    builds.now("hier", "some.csv", "--plain")
    builds.before("hier", "some.csv")
    report("hier, plain", builds.now("hier", MESC, "--plain"), "before", builds.before("hier", MESC), "2")
    for build in ("now", "before"):
        print(build, Path(build, "overall.tsv").read_text(), Path(build, "population.tsv").read_text(), sep="\n")


def atlas(builds: Builds) -> None:
    builds.warm_up("fit", earlier_too=False)
    table = droplets(100_000, 20_000)
    print(f"{table.X.nnz / np.prod(table.shape):.1%} of the counts are not zero")
    table.write_h5ad("atlas.h5ad")
    table[:10_000].copy().write_h5ad("tenth.h5ad")
    del table
    tenth = builds.now("fit", "tenth.h5ad", watch_memory=True)
    print(f"A tenth of the cells: {tenth}", flush=True)
    whole = builds.now("fit", "atlas.h5ad", watch_memory=True)
    report("10,000 × 20,000, defaults", tenth, "100,000 × 20,000", whole, "the whole in under 6 GB")


ROWS = {"mesc": mesc, "one-gene": one_gene, "first-run": first_run, "pbmc": pbmc}
ROWS |= {"sparse": sparse_table, "compare": compare, "hier": hier, "atlas": atlas}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", nargs="+", choices=ROWS)
    parser.add_argument("--before", type=lambda text: Path(text).absolute(), metavar="PYTHON")
    parser.add_argument("--txburst", type=lambda text: Path(text).absolute(), metavar="CHECKOUT")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--every", type=int, default=20, help="time txburst on every so-many-th gene")
    parser.add_argument("--repeats", type=int, default=3, help="of the short commands, whose median counts")
    given = parser.parse_args()
    for row in given.rows:
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            ROWS[row](Builds(given))
