"""`diff` with its defaults on real donors (Kang et al. 2018): python benchmarks/diff_donors.py [TRIAL…]

null: eight untreated donors, split four against four. thinned: the same, with a tenth of the genes thinned twofold on
one side, which is a change of burst size. interferon: monocytes of two donors, each with and without it.
"""

import argparse
import itertools

import anndata
import numpy as np
from diff_truth import share
from peers import DATA

import burstfit

TRIALS = ("null", "thinned", "interferon")
WELL_EXPRESSED = 1.0
"""The least mean count."""


def splits(donors, number):
    """The donors of side B, in so many different splits."""
    halves = list(itertools.combinations(sorted(donors)[1:], len(donors) // 2))
    return [halves[place] for place in np.random.default_rng(0).permutation(len(halves))[:number]]


def compare_split(data, side_b, thinned, rng):
    in_b = data.obs["donor"].isin(side_b).to_numpy()
    counts = data.to_df().astype(int)
    counts.loc[in_b, thinned] = rng.binomial(counts.loc[in_b, thinned], 0.5)
    cells = anndata.AnnData(counts, obs=data.obs.assign(side=np.where(in_b, "b", "a")))
    return burstfit.diff(cells, by="side", groups="a,b", jobs=1).table.set_index("gene")


def is_called(table):
    return ~table["call"].isin(["none", ""])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", nargs="*", choices=TRIALS)
    parser.add_argument("--splits", type=int, default=10)
    arguments = parser.parse_args()
    trials = arguments.trials or TRIALS
    data = anndata.read_h5ad(DATA / "kang_donors.h5ad")
    sides = splits(data.obs["donor"].unique(), arguments.splits)
    rng = np.random.default_rng(1)
    if "null" in trials:
        calls = []
        for side_b in sides:
            table = compare_split(data, side_b, [], rng)
            calls.append(is_called(table).sum())
            print(f"  {' '.join(side_b)}: {', '.join(table.index[is_called(table)]) or 'no call'}", flush=True)
        print(f"null: {np.mean(calls):.1f} calls a split, of {len(table):,} genes")
    if "thinned" in trials:
        counts = np.zeros(6, int)
        for side_b in sides:
            thinned = rng.permutation(data.n_vars) % 10 == 0
            table = compare_split(data, side_b, data.var_names[thinned], rng)
            called = is_called(table).to_numpy()
            wanted = thinned & (data.to_df().mean().to_numpy() >= WELL_EXPRESSED)
            named = thinned & table["call"].isin(["frequency", "size", "both"]).to_numpy()
            wrong = named & (table["call"] != "size").to_numpy()
            counts += [own.sum() for own in (called & wanted, wanted, called & ~thinned, called, wrong, named)]
        found, false, wrong = (share(*pair) for pair in counts.reshape(3, 2))
        print(f"thinned: well-expressed genes found {found}, false calls {false}, wrong cause {wrong}")
    if "interferon" in trials:
        result = burstfit.diff(DATA / "kang_interferon.h5ad", by="condition", where="cell_type=mono", jobs=1)
        table = result.table.set_index("gene")
        print(f"interferon: {is_called(table).sum()} calls; {table['call'][['ISG15', 'IFIT1', 'MX1']].to_dict()}")


if __name__ == "__main__":
    main()
