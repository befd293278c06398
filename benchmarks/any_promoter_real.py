"""Which promoter describes these genes? python benchmarks/any_promoter_real.py il1b tff1 gal10 gal10-phases"""

import argparse
import tempfile
from pathlib import Path

import pandas as pd

import burstfit

ROOT = Path(__file__).parents[1]
DATA = (ROOT.parent / "shared/data").resolve()
MODELS = ["telegraph", "leaky", "refractory", "three-state", str(ROOT / "examples/off_low_high.toml")]
SOURCES = {
    "il1b": {"table": DATA / "il1b_doses.xlsx", "gene": "500ng/ml", "copies": 2},
    "il1b-every-dose": {"table": DATA / "il1b_doses.xlsx", "copies": 2},
    "tff1": {"table": DATA / "tff1_histogram.txt", "histogram": True},
    "gal10": {"table": DATA / "gal10_g1.txt", "copies": 1},
}
SHOWN = ["gene", "model", "status", "log_evidence", "fit_p", "fit_gap", "burst_size", "identified", "replication_fold"]


def show(title: str, fits: list[dict]) -> None:
    tables = [burstfit.fit(**options, draws=300, jobs=1).table.reindex(columns=SHOWN) for options in fits]
    print(f"\n{title}\n{pd.concat(tables).to_string(index=False)}", flush=True)


def gal10_phases() -> None:
    with tempfile.TemporaryDirectory() as folder:
        samples = Path(folder) / "phases.csv"
        pd.DataFrame({"file": [DATA / "gal10_g1.txt", DATA / "gal10_g2.txt"], "copies": [1, 2]}).to_csv(
            samples, index=False
        )
        ways = [{}, {"copies": "copies"}, {"copies": "copies", "compensation": True}]
        show(
            "GAL10: pooled, with each cell's copies, and with compensation",
            [{"samples": samples} | way for way in ways],
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+", choices=[*SOURCES, "gal10-phases"])
    for name in parser.parse_args().sources:
        if name in SOURCES:
            show(name, [SOURCES[name] | {"model": model} for model in MODELS])
        else:
            gal10_phases()


if __name__ == "__main__":
    main()
