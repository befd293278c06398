"""The 24 fibroblast genes against the reference answer, by each sampler: python benchmarks/hier_reference.py"""

import argparse
import re
import time

import pandas as pd
from peers import DATA

import burstfit


def reference(model):
    """The mean and the interval's ends for each parameter, from the table in the reference's README."""
    text = (DATA.parent / "reference" / "README.md").read_text().replace("−", "-")
    rows = re.findall(r"^\| `(mu_log_\w+|sd_log_\w+|rho)` \|(.*)\|(.*)\|$", text, re.MULTILINE)
    cells = {name: re.findall(r"-?[\d.]+", both[model == "nb"]) for name, *both in rows}
    return pd.DataFrame({name: own for name, own in cells.items() if own}, ["mean", "lower", "upper"], dtype=float).T


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samplers", nargs="+", default=["gibbs:numba", "nuts:jax"], metavar="SAMPLER:BACKEND")
    counts = burstfit.read_counts(DATA / "larsson_fibroblasts.csv", count="c57", where="phase=G1")
    for sampler, backend in (choice.split(":") for choice in parser.parse_args().samplers):
        for model in ("telegraph", "nb"):
            began, wanted = time.process_time(), reference(model)
            tables = burstfit.hier(counts, model=model, sampler=sampler, backend=backend, plain=True).tables
            found, overall = (
                tables["population.tsv"].frame().set_index("parameter"),
                tables["overall.tsv"].frame().iloc[0],
            )
            gaps = (found[wanted.columns] - wanted).abs().max(axis=1) / (wanted["upper"] - wanted["lower"])
            print(
                f"{model}, {sampler} on {backend}: largest gap {gaps.max():.2f} of an interval ({gaps.idxmax()}; 0.25 "
                f"is allowed), R-hat {overall['r_hat']:.4f}, ESS {overall['ess']}, elpd {overall['elpd_loo']:.1f}, "
                f"divergences {overall['divergences']}, {time.process_time() - began:.0f} CPU s",
                flush=True,
            )


if __name__ == "__main__":
    main()
