"""What a `design` table advises, in plain sentences."""

from collections.abc import Iterator, Mapping
from typing import Any

from burstfit.report.terminal import short
from burstfit.runs.result import Result

ESSENTIAL = ("design", "cells", "parameter", "fold_width", "target", "coverage", "information_bits")
_WORDS = {
    "snapshot": "a snapshot",
    "site": "transcription sites",
    "time-course": "an induction time course",
    "labelling": "metabolic labelling",
}
_USEFUL_FOLD = 10.0
_POOR_COVERAGE = 0.2
"""This far under the intervals' probability, the prior is pulling them off the truth."""

type Row = Mapping[str, Any]


def explain(result: Result) -> Iterator[str]:
    settings = result.record["settings"]
    rows = result.table.dropna(subset="fold_width").to_dict("records")
    if not rows:
        return
    chosen, sentences = _for_target(rows, settings["target"]) if settings["target"] else _for_koff(rows)
    for row in rows:
        same = chosen and (row["design"], row["cells"]) == (chosen["design"], chosen["cells"])
        if same and row["coverage"] < settings["ci"] - _POOR_COVERAGE:
            sentences.append(
                f"With {_WORDS[row['design']]}, the interval for {row['parameter']} held the truth only "
                f"{row['coverage']:.0%} of the time: the prior still outweighs the data there."
            )
    yield "\nRecommendation: " + " ".join(sentences)


def _for_target(rows: list[Row], targets: Mapping[str, float]) -> tuple[Row | None, list[str]]:
    goal = " and ".join(f"{name} to within {fold:g}-fold" for name, fold in targets.items())
    answers = sorted(
        {row["design"]: row for row in rows if row["target"] == "fewest"}.values(), key=lambda r: r["cells"]
    )
    hopeless = {_WORDS[row["design"]]: row["cells"] for row in rows if row["target"] == "out_of_reach"}
    sentences = [f"no design tried measures {goal}."]
    if answers:
        sentences = [f"to measure {goal}, use {_WORDS[answers[0]['design']]} with about {answers[0]['cells']:,} cells."]
        sentences += [f"With {_WORDS[row['design']]} it takes about {row['cells']:,}." for row in answers[1:]]
    if hopeless:
        sentences.append(f"With {' or '.join(hopeless)}, more cells will not do it: {max(hopeless.values()):,} fail.")
    return answers[0] if answers else None, sentences


def _for_koff(rows: list[Row]) -> tuple[Row, list[str]]:
    """The designs differ most in koff, so they are ranked by that, at the most cells."""
    most = max(row["cells"] for row in rows)
    best, *others = sorted(
        (row for row in rows if row["parameter"] == "koff" and row["cells"] == most), key=lambda row: row["fold_width"]
    )
    name, fold = _WORDS[best["design"]], short(best["fold_width"])
    if best["fold_width"] <= _USEFUL_FOLD:
        sentences = [f"use {name}. With {most:,} cells that fixes koff, and so burst duration, to within {fold}-fold."]
    else:
        sentences = [f"{most:,} cells hardly measure burst duration. The best, {name}, fixes koff to {fold}-fold."]
    if others:
        listed = ", ".join(f"{short(row['fold_width'])}-fold with {_WORDS[row['design']]}" for row in others)
        sentences.append(f"That compares with {listed}.")
    return best, [*sentences, "--target koff=2 finds the fewest cells for a width."]
