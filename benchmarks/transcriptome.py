"""burstfit beside txburst, on the same genes: the recovery of known rates. Also how its time scales; see speed.py too.

python benchmarks/transcriptome.py PATH/TO/txburst
"""

import argparse
import io
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from peers import BURSTFIT, DATA, timed, txburst_estimates, txburst_ml

MATRIX = DATA / "larsson_mesc_matrix.csv"
# txburstPL.py names a module that NumPy has since dropped.
PROFILE_LIKELIHOOD = (
    "import runpy, sys, numpy; numpy.linalg.linalg = numpy.linalg; "
    "sys.argv.pop(0); runpy.run_path(sys.argv[0], run_name='__main__')"
)


def fit_seconds(table: Path, jobs: int, folder: Path, repeats: int = 3) -> float:
    command = [*BURSTFIT, "fit", table, "--plain", "--jobs", jobs, "--out", "run", "--force"]
    return min(timed(command, folder).seconds for _ in range(repeats))


def scaling(arguments: argparse.Namespace, folder: Path) -> None:
    one, many = (fit_seconds(MATRIX, jobs, folder) for jobs in (1, arguments.jobs))
    print(f"1 core {one:.1f} s, {arguments.jobs} cores {many:.1f} s: {one / many:.2f} times as fast")
    tenth = pd.read_csv(MATRIX, index_col=0).iloc[::10]
    tenth.to_csv(folder / "tenth.csv")
    # Thinned a little, so that the copies of a cell differ in size as new cells would.
    rng = np.random.default_rng(0)
    copies = [(tenth * 0 + rng.binomial(tenth.fillna(0).astype(int), 0.95)).add_suffix(f"_{i}") for i in range(10)]
    pd.concat(copies, axis=1).to_csv(folder / "wide.csv")
    small, wide = (fit_seconds(folder / name, 1, folder) for name in ("tenth.csv", "wide.csv"))
    print(
        f"On 1 core, ten times the genes take {one / small:.1f} times as long; ten times the cells, {wide / small:.1f}"
    )


def truth(arguments: argparse.Namespace, folder: Path) -> None:
    """Genes from the prior, in 200 cells whose sizes vary as the fibroblasts' do."""
    sizes = pd.read_csv(DATA / "larsson_fibroblasts.csv").drop_duplicates("cell")["allelic_umis"]
    options = [
        "--genes",
        arguments.genes,
        "--cells",
        200,
        "--size-cv",
        sizes.std() / sizes.mean(),
        "--truth",
        "truth.tsv",
    ]
    (folder / "long.tsv").write_bytes(timed([*BURSTFIT, "simulate", *options], folder).out)
    true = pd.read_csv(folder / "truth.tsv", sep="\t", index_col="gene")
    fitted = timed([*BURSTFIT, "fit", "long.tsv", "--ci", 0.95, "--no-save"], folder).out
    ours = pd.read_csv(io.BytesIO(fitted), sep="\t", index_col="gene").query("status == 'ok'")

    matrix = pd.read_csv(folder / "long.tsv", sep="\t").pivot(index="gene", columns="cell", values="count")
    txburst_ml(arguments.txburst, matrix, folder, arguments.jobs)
    theirs = txburst_estimates(folder).query("kept")
    script = [sys.executable, "-c", PROFILE_LIKELIHOOD, arguments.txburst.resolve() / "txburstPL.py"]
    timed([*script, "--file", "counts.csv", "--MLFile", "counts_ML.pkl", "--njobs", 1], folder)
    profiles = pd.read_pickle(folder / "counts_PL.pkl")
    for column, rate in ((1, "burst_frequency"), (2, "burst_size")):
        for place, ending in ((1, "_lower"), (2, "_upper")):
            theirs[rate + ending] = profiles[column].str[place].astype(float)

    rows = {"burstfit": ours, "burstfit, on txburst's genes": ours.reindex(theirs.index), "txburst": theirs}
    print(f"{arguments.genes} simulated genes; median fold error, and coverage of the 95% intervals that were given")
    print(pd.DataFrame({name: _scores(found, true) for name, found in rows.items()}).T.round(2).to_string())


def _scores(found: pd.DataFrame, true: pd.DataFrame) -> dict[str, float]:
    scores = {"answered": len(found) / len(true)}
    for rate in ("burst_frequency", "burst_size"):
        given = found.dropna(subset=[rate + "_lower", rate + "_upper"])
        scores[f"{rate} error"] = np.exp(np.log(found[rate] / true[rate]).abs().median())
        scores[f"{rate} coverage"] = (
            true[rate][given.index].between(given[rate + "_lower"], given[rate + "_upper"]).mean()
        )
    return scores


if __name__ == "__main__":
    parts = {part.__name__: part for part in (scaling, truth)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("txburst", type=Path, help="a checkout of sandberg-lab/txburst")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--genes", type=int, default=150, help="simulated genes")
    parser.add_argument("--only", choices=parts)
    given = parser.parse_args()
    for name in [given.only] if given.only else parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](given, Path(scratch))
