"""hier's time and memory on the mESC matrix and parts of it: python benchmarks/hier_transcriptome.py TXBURST"""

import argparse
import resource
import tempfile
from pathlib import Path

import pandas as pd
from peers import BURSTFIT, DATA, timed, txburst_ml_seconds

MATRIX = DATA / "larsson_mesc_matrix.csv"


def children_cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(genes, jobs):
    """Print the figures for these genes, and return the wall time."""
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "genes.txt").write_text("\n".join(genes))
        before = children_cpu()
        timing = timed(
            [*BURSTFIT, "hier", MATRIX, "--genes-file", "genes.txt", "--jobs", jobs, "--out", "run"], scratch
        )
        overall = pd.read_csv(Path(scratch, "run", "overall.tsv"), sep="\t").iloc[0]
        statuses = pd.read_csv(Path(scratch, "run", "summary.tsv"), sep="\t")["status"].value_counts().to_dict()
    print(
        f"{len(genes):,} genes: {timing.seconds:.0f} s ({1000 * timing.seconds / len(genes):.1f} ms a gene), "
        f"{children_cpu() - before:.0f} CPU s, {timing.peak_mb:.0f} MB; {overall['draws']} draws a chain, "
        f"R-hat {overall['r_hat']:.4f}, ESS {overall['ess']}; {statuses}",
        flush=True,
    )
    return timing.seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("txburst", type=Path, help="a checkout of sandberg-lab/txburst")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--every", type=int, nargs="+", default=[16, 4, 1], help="hier takes every so-many-th gene")
    parser.add_argument("--peer-every", type=int, default=40, help="txburst does, and its time is scaled up")
    arguments = parser.parse_args()
    matrix = pd.read_csv(MATRIX, index_col=0)
    seconds = {every: run(matrix.index[::every], arguments.jobs) for every in arguments.every}
    peer = txburst_ml_seconds(arguments.txburst, matrix, arguments.jobs, arguments.peer_every)
    print(
        f"txburstML.py, all genes: {peer:.0f} s"
        + (f"; hier takes {seconds[1] / peer:.2f} of it" if 1 in seconds else "")
    )


if __name__ == "__main__":
    main()
