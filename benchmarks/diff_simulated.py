"""False calls, power and coverage of `diff` on simulated genes: python benchmarks/diff_simulated.py [SCENARIO…]"""

import argparse
import time

import pandas as pd
from diff_truth import false_calls, power, run, simulate, tally

SCENARIOS = {
    "plain": {},
    "koff": {"through": "koff"},
    "shallow": {"burst_size": 0.4},
    "upward": {"upward": True},
    "diverse": {"spread": 1.3},
}


def coverage(table, truth):
    """The share of 89% intervals that hold the truth, among unchanged and among changed genes."""
    held = {name: truth[name].between(table[f"{name}_lower"], table[f"{name}_upper"]) for name in truth}
    return pd.DataFrame(held)[table["status"] == "ok"].groupby(truth["mean_log2fc"] != 0).mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", choices=SCENARIOS)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    for name in arguments.scenarios or SCENARIOS:
        counts, held, began = 0, 0, time.process_time()
        for seed in range(arguments.seeds):
            experiment = simulate([seed, list(SCENARIOS).index(name)], **SCENARIOS[name])
            table = run(experiment, "total" if name == "upward" else "size_factor")
            counts += tally(table, experiment.truth)
            held += coverage(table, experiment.truth) / arguments.seeds
        each = 1000 * (time.process_time() - began) / counts["genes"]
        print(f"{name}: {counts['genes']:,} genes, {counts['unconverged']} unconverged, {each:.1f} CPU ms a gene")
        print(f"  false calls: {false_calls(counts)}\n  power: {power(counts)}")
        print("  coverage, unchanged and changed: " + ", ".join(f"{k} {a:.2f} {b:.2f}" for k, (a, b) in held.items()))


if __name__ == "__main__":
    main()
