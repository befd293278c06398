"""A single gene's fit, in plain sentences."""

from collections.abc import Iterator, Mapping
from typing import Any

from burstfit.report.terminal import short
from burstfit.runs.result import Result

ESSENTIAL = (
    "gene",
    "group",
    "status",
    "burst_frequency",
    "burst_size",
    "mean",
    "mean_1",
    "mean_2",
    "fraction_1",
    "misleading_medians",
    "identified",
    "koff",
    "fit_p",
    "cells",
)
POOR_FIT = 0.01
_NAMES = {"burst_frequency": "burst frequency", "burst_size": "burst size", "koff": "koff (how soon a burst ends)"}
_UNITS = {"burst_frequency": "per mRNA lifetime", "burst_size": "detected molecules", "koff": "per mRNA lifetime"}
NOT_FITTED = {
    "all_zero": "No cell has a molecule, so there is nothing to say about bursts.",
    "too_few_cells": "Too few cells have a count; --min-cells sets the limit.",
    "too_large": "A count is above the largest that this model is solved for.",
    "unconverged": "The sampler did not converge, so no estimate is given. Try another --sampler, or more --draws.",
}


def explain(result: Result) -> Iterator[str]:
    if result.table["gene"].nunique() == 1:
        for row in result.table.to_dict("records"):
            sentences = [NOT_FITTED[row["status"]]] if row["status"] != "ok" else _sentences(row, result.record)
            yield f"\n{unit_name(row)}: " + " ".join(sentences)


def unit_name(row: Mapping[str, Any]) -> str:
    return f"{row['gene']} in {row['group']}" if row["group"] else row["gene"]


def _sentences(row: Mapping[str, Any], record: Mapping[str, Any]) -> Iterator[str]:
    rates = [rate for rate in _NAMES if row[rate] > 0]
    fixed = [rate for rate in rates if rate in row["identified"].split(",")]
    share = f"{record['settings']['ci'] * 100:g}%"
    yield f"The mean count is {_estimate(row, 'mean')}; ranges are {share} intervals."
    if "fraction_1" in row:
        yield from _two_kinds(row)
    for rate in fixed:
        yield f"The data determine {_NAMES[rate]}: {_estimate(row, rate)} {_UNITS[rate]}."
    if loose := [_NAMES[rate] for rate in rates if rate not in fixed]:
        listed = " and ".join(filter(None, [", ".join(loose[:-1]), loose[-1]]))
        yield f"They leave {listed} largely to the prior, which is no measurement."
    if "koff" in rates and "koff" not in fixed:
        yield "Transcription sites or a time course can measure koff; `burstfit design` says with how many cells."
    if row.get("burst_size_short", 0) > 0 and row.get("burst_size_long", 0) > 0:
        yield (
            f"Burst size is {short(row['burst_size_short'])} if bursts are taken to be short, "
            f"and {short(row['burst_size_long'])} if long."
        )
    if row["fit_p"] < POOR_FIT:
        yield f"The model describes these counts poorly (fit_p {row['fit_p']:.1g}); try `burstfit compare`."
    if row["model"] != "poisson" and row["copies"] == 1:
        yield "Rates treat the count as coming from one gene copy; for two alleles together, give --copies 2."


def _two_kinds(row: Mapping[str, Any]) -> Iterator[str]:
    yield (
        f"A fraction {_estimate(row, 'fraction_1')} of the cells have the mean {_estimate(row, 'mean_1')}, "
        f"and the rest {_estimate(row, 'mean_2')}."
    )
    if row["misleading_medians"]:
        yield (
            "The posterior is multimodal or far from even: the cells can be divided in more than one way, and the "
            f"medians of {row['misleading_medians'].replace(',', ', ')} mislead. Go by the intervals or the draws."
        )
    yield f"The data determine {row['identified'].replace(',', ', ') or 'no rate of either kind'}."
    yield "`burstfit compare --models nb,telegraph,nb-mixture` says whether two kinds are needed."


def _estimate(row: Mapping[str, Any], name: str) -> str:
    return f"{short(row[name])} ({short(row[name + '_lower'])} to {short(row[name + '_upper'])})"
