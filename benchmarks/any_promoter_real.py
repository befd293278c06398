"""Which promoter describes IL1β, TFF1 and GAL10? python benchmarks/any_promoter_real.py [--every-dose]"""

import argparse
import time
from pathlib import Path

import pandas as pd

import burstfit

ROOT = Path(__file__).parents[1]
DATA = (ROOT.parent / "shared/data").resolve()
MODELS = ["telegraph", "leaky", "refractory", "three-state", str(ROOT / "examples/off_low_high.toml")]
SHOWN = ["gene", "model", "status", "log_evidence", "fit_p", "fit_gap", "burst_size", "identified"]


def show(title: str, fits: list[dict], columns: list[str] = SHOWN) -> None:
    tables = []
    for options in fits:
        start = time.process_time()
        table = burstfit.fit(**options, jobs=1).table
        tables.append(table.reindex(columns=columns).assign(cpu_seconds=time.process_time() - start))
    print(f"\n{title}\n{pd.concat(tables).to_string(index=False)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every-dose", action="store_true", help="all 18 columns of IL1β")
    dose = None if parser.parse_args().every_dose else "500ng/ml"
    sources = {
        "IL1β": {"table": DATA / "il1b_doses.xlsx", "gene": dose, "copies": 2},
        "TFF1": {"table": DATA / "tff1_histogram.txt", "histogram": True},
        "GAL10 in G1": {"table": DATA / "gal10_g1.txt", "copies": 1},
        "GAL10 in G2": {"table": DATA / "gal10_g2.txt", "copies": 2},
    }
    for title, options in sources.items():
        show(title, [options | {"model": model} for model in MODELS])

    phases = pd.DataFrame({"file": [str(DATA / "gal10_g1.txt"), str(DATA / "gal10_g2.txt")], "copies": [1, 2]})
    both = pd.concat(
        pd.DataFrame({"count": burstfit.read_counts(file).block(slice(None)).entries.counts, "copies": copies})
        for file, copies in phases.itertuples(index=False)
    ).reset_index(drop=True)
    ways = [{}, {"copies": "copies"}, {"copies": "copies", "compensation": True}]
    fits = [{"table": both if way else both[["count"]], **way} for way in ways]
    fold = ["replication_fold", "replication_fold_lower", "replication_fold_upper"]
    show("GAL10 in both phases: pooled, with each cell's copies, and with compensation", fits, SHOWN + fold)


if __name__ == "__main__":
    main()
