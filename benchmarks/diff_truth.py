"""What the benchmarks of `diff` share: genes with known changes, and scoring calls against them."""

from typing import NamedTuple

import numpy as np
import pandas as pd

KINDS = ("frequency", "size")


class Experiment(NamedTuple):
    a: pd.DataFrame
    """Genes in rows."""
    b: pd.DataFrame
    truth: pd.DataFrame
    """By gene: log2 fold changes, in columns named as `diff` names them."""
    sizes: pd.DataFrame | None = None
    """The true size factors, for `cell_info`."""


def simulate(seed, genes=2000, cells=250, burst_size=4.0, spread=0.7, through="ksyn", upward=False, depth_b=0.7):
    """A tenth of the genes change 2- to 4-fold in frequency and a tenth in size. B is `depth_b` times as deep.

    Rates are log-normal about kon 1, `burst_size` and koff 10, and size factors about 1 with a log sd of 0.4.
    """
    rng = np.random.default_rng(seed)
    kon, size, koff = np.exp(rng.normal(np.log([[1.0], [burst_size], [10.0]]), spread, (3, genes)))
    folds = rng.uniform(1, 2, genes) * (1 if upward else rng.choice([-1, 1], genes))
    by_frequency, by_size = (folds * (np.arange(genes) % 10 == place) for place in (0, 1))
    before = kon, koff, size * koff
    shortening = 2.0**-by_size if through == "koff" else 1.0
    after = kon * 2**by_frequency, koff * shortening, size * koff * 2**by_size * shortening
    names, tables, sizes, means = pd.Index([f"g{gene}" for gene in range(genes)], name="gene"), [], [], []
    for side, depth, (on, off, ksyn) in (("a", 1.0, before), ("b", depth_b, after)):
        factors = pd.Series(depth * rng.lognormal(0, 0.4, cells), [f"cell_{side}{cell}" for cell in range(cells)])
        counts = rng.poisson(np.outer(ksyn, factors) * rng.beta(on[:, None], off[:, None], (genes, cells)))
        tables.append(pd.DataFrame(counts, names, factors.index))
        sizes.append(factors)
        means.append(ksyn * on / (on + off))
    truth = {"frequency_log2fc": by_frequency, "size_log2fc": by_size, "mean_log2fc": np.log2(means[1] / means[0])}
    info = pd.concat(sizes).rename_axis("cell").reset_index(name="size_factor")
    return Experiment(*tables, pd.DataFrame(truth, names), info)


def run(experiment, size_factor="total", **options):
    """`diff` on the sides as two groups of one table. Returns its rows, by gene."""
    import burstfit

    a, b, _, info = experiment
    sides = pd.DataFrame({"cell": [*a.columns, *b.columns], "side": ["a"] * a.shape[1] + ["b"] * b.shape[1]})
    table = pd.concat([a, b], axis=1).rename_axis("gene").reset_index()
    reading = {"genes_in": "rows", "by": "side", "cell_info": sides if info is None else sides.merge(info)}
    return burstfit.diff(table, size_factor=size_factor, jobs=1, **reading, **options).table.set_index("gene")


def tally(table, truth):
    """Counts, which add up over runs. A call of `both` counts as one of frequency and one of size."""
    call, changed = table["call"], {kind: truth[f"{kind}_log2fc"] != 0 for kind in KINDS}
    changed["any"] = changed["frequency"] | changed["size"]
    counts = {"genes": (table["status"] == "ok").sum(), "unconverged": (table["status"] == "unconverged").sum()}
    made = {kind: call.isin([kind, "both"]) for kind in KINDS} | {"any": ~call.isin(["none", ""])}
    made |= {"both": call == "both", "unresolved": call == "unresolved"}
    right = changed | {"both": changed["frequency"] & changed["size"], "unresolved": changed["any"]}
    for kind, called in made.items():
        counts |= {f"{kind} calls": called.sum(), f"{kind} false": (called & ~right[kind]).sum()}
        counts |= {f"{kind} changed": right[kind].sum(), f"{kind} wrong": (called & ~right[kind] & right["any"]).sum()}
    return pd.Series(counts)


def false_calls(counts, kinds=(*KINDS, "both", "unresolved", "any")):
    return ", ".join(f"{kind} {share(counts[f'{kind} false'], counts[f'{kind} calls'])}" for kind in kinds)


def power(counts):
    found = {kind: counts[f"{kind} calls"] - counts[f"{kind} false"] for kind in (*KINDS, "any")}
    return ", ".join(
        f"{kind} {number / counts[f'{kind} changed']:.3f}"
        for kind, number in found.items()
        if counts[f"{kind} changed"]
    )


def share(part, whole):
    return f"{part / max(whole, 1):.3f} ({part}/{whole})"
