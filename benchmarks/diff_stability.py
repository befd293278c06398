"""Swapping the sides, and testing unchanged genes one at a time: python benchmarks/diff_stability.py"""

import numpy as np
from diff_truth import Experiment, run, share, simulate


def swap():
    experiment = simulate(0, genes=1000)
    forward, names = run(experiment), list(experiment.truth)
    widths = forward[[f"{name}_upper" for name in names]].to_numpy() - forward[[f"{name}_lower" for name in names]]
    for label, seed in (("the same seed", 1), ("another seed", 2)):
        back = run(experiment, groups="b,a", seed=seed)
        gaps = np.abs(forward[names] + back[names]).to_numpy() / widths.to_numpy()
        print(
            f"swapped, with {label}: {(forward['call'] != back['call']).sum()} of {len(back):,} calls differ; fold "
            f"changes miss their negatives by {np.median(gaps):.3f} of an interval's width, {gaps.max():.3f} at most"
        )


def alone(cells):
    a, b, truth, sizes = simulate(cells, genes=500, cells=cells, spread=1.3)
    unchanged = truth.index[truth["mean_log2fc"] == 0]
    calls = [run(Experiment(a.loc[[g]], b.loc[[g]], truth, sizes), "size_factor")["call"].item() for g in unchanged]
    called = sum(call not in ("none", "") for call in calls)
    print(f"unchanged genes alone, {cells} cells a side: called {share(called, len(calls))}")


if __name__ == "__main__":
    swap()
    alone(30)
    alone(250)
