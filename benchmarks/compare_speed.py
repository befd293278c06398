"""The speed of `compare` beside its peers.

python benchmarks/compare_speed.py textbook           Rex1's two evidences, against tempering on SciPy's likelihood
python benchmarks/compare_speed.py txburst CHECKOUT   the mESC matrix, against txburstML.py
"""

import argparse
import io
import os
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from peers import BURSTFIT, DATA, timed, txburst_ml_seconds
from scipy.stats import nbinom

TEXTBOOK_EVALUATIONS = 20 * 100 * 11_000
"""Temperatures × walkers × steps, for each model."""


def textbook_seconds(counts: np.ndarray, evaluations: int = 3000) -> float:
    """The likelihoods alone, one call for each walker: the sampler's own work is left out, in the textbook's favour."""
    rng, began = np.random.default_rng(1), time.process_time()
    for r1, r2, p1, p2, share in rng.random((evaluations, 5)) * [20, 20, 1, 1, 1]:
        nbinom.logpmf(counts, r1, p1).sum()
        first, second = nbinom.logpmf(counts, r1, p1), nbinom.logpmf(counts, r2, p2)
        np.logaddexp(np.log(share) + first, np.log1p(-share) + second).sum()
    return (time.process_time() - began) * TEXTBOOK_EVALUATIONS / evaluations


def against_textbook(folder: str) -> None:
    table = DATA / "singer_smfish.csv"
    peer = textbook_seconds(pd.read_csv(table, comment="#").Rex1.to_numpy())
    print(f"textbook tempering, scaled from a slice: {peer:,.0f} s")
    for sampler in ("auto", "tempering"):
        command = [*BURSTFIT, "compare", table, "--gene", "Rex1", "--models", "nb,nb-mixture", "--flat-prior"]
        timed([*command, "--sampler", sampler, "--draws", 100], folder)  # compiles
        seconds = timed([*command, "--sampler", sampler], folder).seconds
        print(f"the whole command, --sampler {sampler}: {seconds:.1f} s, {peer / seconds:,.0f} times faster")


def against_txburst(folder: str, checkout: Path, jobs: int, every: int) -> None:
    table = DATA / "larsson_mesc_matrix.csv"
    timed([*BURSTFIT, "compare", table, "--gene", "Txnrd1"], folder)  # compiles
    before = os.times()
    ours = timed([*BURSTFIT, "compare", table, "--jobs", jobs, "--out", "run"], folder)
    after = os.times()
    print(f"CPU: {after.children_user + after.children_system - before.children_user - before.children_system:.0f} s")
    rows = pd.read_csv(io.BytesIO(ours.out), sep="\t")
    saved = (Path(folder) / "run" / "posterior.nc").stat().st_size / 1e6
    print(pd.crosstab(rows.model, rows.status))
    print(f"compare: {ours.seconds:.1f} s on {jobs} cores, {ours.peak_mb:.0f} MB; posterior.nc has {saved:.0f} MB")
    peer = txburst_ml_seconds(checkout, pd.read_csv(table, index_col=0), jobs, every)
    print(
        f"txburstML.py, scaled from one gene in {every}: {peer:.0f} s; compare takes {ours.seconds / peer:.2f} of that"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    peers = parser.add_subparsers(dest="peer", required=True)
    peers.add_parser("textbook")
    txburst = peers.add_parser("txburst")
    txburst.add_argument("checkout", type=Path)
    txburst.add_argument("--jobs", type=int, default=2)
    txburst.add_argument("--every", type=int, default=40, help="txburst runs on every so-many-th gene")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.peer == "textbook":
            against_textbook(scratch)
        else:
            against_txburst(scratch, arguments.checkout, arguments.jobs, arguments.every)
