"""`fit` on Dync1h1 against plain PyMC: effective draws per second of inference, and the whole command.

python benchmarks/one_gene.py

Both are timed warm, after a first run has filled their caches. Inference leaves out imports, reading and compiling.
PyMC may use every core; burstfit uses one.
"""

import json
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from peers import BURSTFIT, DATA, timed

import burstfit
from burstfit.inference import importance
from burstfit.likelihood.gene import Likelihood
from burstfit.models import make_model
from burstfit.settings.sampling import DEFAULT_DRAWS

TABLE = DATA / "larsson_fibroblasts.csv"
FIT = [*BURSTFIT, "fit", TABLE, "--gene", "Dync1h1", "--count", "c57", "--where", "phase=G1", "--force"]
PLAIN = [sys.executable, Path(__file__).resolve().with_name("plain_pymc.py"), TABLE]


def inference(fits: int = 200) -> tuple[float, float]:
    """The mean seconds and effective draws of a default fit, from the counts to the weighted draws."""
    cells = burstfit.read_counts(TABLE, gene="Dync1h1", count="c57", where="phase=G1").block(slice(1)).unit(0).cells
    model = make_model("telegraph")

    def effective_draws(seed: int) -> float:
        posterior = importance.sample(Likelihood(model, cells), DEFAULT_DRAWS, np.random.default_rng(seed))
        return posterior.diagnostics["ess"] if posterior.converged else 0.0

    effective_draws(fits)
    began = time.perf_counter()
    ess = statistics.mean(map(effective_draws, range(fits)))
    return (time.perf_counter() - began) / fits, ess


def main() -> None:
    seconds, ess = inference()
    with tempfile.TemporaryDirectory() as scratch:
        timed([*PLAIN, 10], scratch)
        plain = timed(PLAIN, scratch)
        os.environ["BURSTFIT_CACHE_DIR"] = str(Path(scratch) / "cache")
        first = timed(FIT, scratch)
        warm = statistics.median(timed(FIT, scratch).seconds for _ in range(5))
    peer = json.loads(plain.out)
    row = dict(zip(*(line.split("\t") for line in first.out.decode().splitlines()), strict=True))
    for rate in ("burst_frequency", "burst_size", "koff"):
        print(f"Median {rate}: burstfit {float(row[rate]):.3g}, plain PyMC {peer[rate]:.3g}")
    print(f"burstfit:   ESS {ess:,.0f} in {seconds * 1000:.2f} ms; whole command {warm:.2f} s")
    print(f"Plain PyMC: ESS {peer['ess']:,.0f} in {peer['seconds']:.1f} s; whole command {plain.seconds:.1f} s")
    print(f"Effective draws per second: {ess / seconds / (peer['ess'] / peer['seconds']):,.0f} times (target 1,000)")
    print(f"Whole warm command: {plain.seconds / warm:.1f} times (target 10)")
    print(f"burstfit's first run, which compiles: {first.seconds:.1f} s")


if __name__ == "__main__":
    main()
