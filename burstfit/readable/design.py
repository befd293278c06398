"""What a `design` table advises, in plain sentences."""

from collections.abc import Iterator, Mapping
from typing import Any

from burstfit.commands.design.settings import DESIGNS
from burstfit.messages import option
from burstfit.models import model_from
from burstfit.models.quantities import Parameter
from burstfit.readable.labels import number
from burstfit.runs.result import Result

ESSENTIAL = ("design", "cells", "parameter", "fold_width", "target", "coverage", "information_bits")
"""The columns to keep on a narrow terminal."""
_USEFUL_FOLD = 10.0
"""A wider interval hardly counts as a measurement."""
_POOR_COVERAGE = 0.2
"""This far under the intervals' probability, the prior is pulling them off the truth."""

type Row = Mapping[Any, Any]


def explain(result: Result) -> Iterator[str]:
    """The recommendation, with a warning for each of the recommended plan's intervals that often misses the truth."""
    settings = result.record["settings"]
    rows: list[Row] = list(result.table.dropna(subset="fold_width").to_dict("records"))
    if not rows:
        return
    if settings["target"]:
        chosen, sentences = _fewest_cells(rows, settings["target"])
    else:
        chosen, sentences = _narrowest(rows, model_from(settings).parameters)
    for row in rows:
        is_chosen = chosen and (row["design"], row["cells"]) == (chosen["design"], chosen["cells"])
        if is_chosen and row["coverage"] < settings["ci"] - _POOR_COVERAGE:
            sentences.append(
                f"With {_design(row)}, the interval for {row['parameter']} held the truth only "
                f"{row['coverage']:.0%} of the time: the prior still outweighs the data there."
            )
    yield "Recommendation: " + " ".join(sentences)


def _fewest_cells(rows: list[Row], targets: Mapping[str, float]) -> tuple[Row | None, list[str]]:
    """A row of the plan that meets the targets with the fewest cells, if any does, and the sentences that say so."""
    goal = " and ".join(f"{name} to within {fold:g}-fold" for name, fold in targets.items())
    by_design = {row["design"]: row for row in rows if row["target"] == "fewest"}
    answers = sorted(by_design.values(), key=lambda row: row["cells"])
    if answers:
        sentences = [f"to measure {goal}, use {_design(answers[0])} with about {answers[0]['cells']:,} cells."]
        sentences += [f"With {_design(row)} it takes about {row['cells']:,}." for row in answers[1:]]
    else:
        sentences = [f"no design tried measures {goal}."]
    hopeless = {_design(row): row["cells"] for row in rows if row["target"] == "out_of_reach"}
    if hopeless:
        sentences.append(f"With {' or '.join(hopeless)}, more cells will not do it: {max(hopeless.values()):,} fail.")
    return answers[0] if answers else None, sentences


def _narrowest(rows: list[Row], parameters: tuple[Parameter, ...]) -> tuple[Row, list[str]]:
    """The row of the design that measures best at the most cells, and the sentences that say so.

    Designs differ most in how well they fix a burst's duration, so they are ranked by the rate that sets it, or
    another wait. In a model without one, they are ranked by the parameter with the widest interval.
    """
    cells = max(row["cells"] for row in rows)
    rows = sorted((row for row in rows if row["cells"] == cells), key=lambda row: row["fold_width"])
    waits = {own.name: own.in_hours.wait for own in parameters if own.in_hours and own.in_hours.wait}
    name = next(iter(waits), rows[-1]["parameter"])
    best, *others = (row for row in rows if row["parameter"] == name)
    fold = number(best["fold_width"])
    if best["fold_width"] <= _USEFUL_FOLD:
        fixed = f"{name}, and so {waits[name]}," if waits else name
        sentences = [f"use {_design(best)}. With {cells:,} cells that fixes {fixed} to within {fold}-fold."]
    else:
        wanted = waits.get(name, name)
        sentences = [
            f"{cells:,} cells hardly measure {wanted}. The best, {_design(best)}, fixes {name} to {fold}-fold."
        ]
    if others:
        widths = ", ".join(f"{number(row['fold_width'])}-fold with {_design(row)}" for row in others)
        sentences.append(f"That compares with {widths}.")
    return best, [*sentences, f"{option('target', f'{name}=2')} finds the fewest cells for a width."]


def _design(row: Row) -> str:
    return DESIGNS[row["design"]].in_words
