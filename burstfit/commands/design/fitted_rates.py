"""The rates of a gene in a saved run, for `design --from`."""

import math

from burstfit.commands.rates import GivenRates
from burstfit.errors import InputError, UsageError
from burstfit.kinetics.telegraph.rates import Rates
from burstfit.messages import note
from burstfit.quoting import listing, quote, suggestion
from burstfit.runs.result import Result, load
from burstfit.settings import FilePath


def fitted_rates(run: FilePath | Result, gene: str | None, group: str | None, given: GivenRates) -> tuple[Rates, int]:
    """The gene's posterior medians, but for the rates that are given; and the number of copies that they assume."""
    result = run if isinstance(run, Result) else load(run)
    source, command, rows = str(result.folder or "The run"), result.record["command"], result.table
    if command not in ("fit", "hier"):
        raise InputError(f"{source} is a run of `{command}`, which has no rates. Give --from a run of `fit` or `hier`.")
    for column, wanted in (("gene", gene), ("group", group)):
        names = rows[column].unique().tolist()
        if wanted is None and len(names) > 1:
            raise UsageError(f"{source} has several {column}s: {listing(names, 3)}. Choose one with --{column}.")
        if wanted is not None and wanted not in names:
            raise InputError(f"{source} has no {column} {quote(wanted)}. {suggestion(wanted, names, column + 's')}")
        rows = rows if wanted is None else rows[rows[column] == wanted]
    row = rows.iloc[0]
    name = quote(row["gene"])
    if row["status"] != "ok":
        raise InputError(f"{source}: gene {name} is {row['status']}, so it has no rates. Choose another --gene.")
    koff = given.checked().koff or row["koff"]
    if math.isnan(row["burst_size"]) or math.isnan(koff):
        remedy = "Fit it with --model telegraph" if math.isnan(row["burst_size"]) else "Give one with --koff"
        raise InputError(f"{source}: gene {name} was fitted by {row['model']}, which has no koff. {remedy}.")
    rates = given.filled_from(Rates(row["burst_frequency"], koff, row["burst_size"] * koff))
    note(f"Rates for {name}: kon {rates.kon:.3g}, koff {rates.koff:.3g}, burst size {rates.ksyn / rates.koff:.3g}.")
    if given.koff is None and "koff" not in row["identified"].split(","):
        note(
            f"That fit left koff largely to the prior, at {row['koff_lower']:.3g} to {row['koff_upper']:.3g}. "
            "Try those ends with --koff before you settle on a design."
        )
    return rates, int(row["copies"])
