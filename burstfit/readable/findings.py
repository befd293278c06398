"""What a whole run found, and what to doubt in it, in plain sentences. A report leads with these."""

from collections.abc import Iterator

import pandas as pd

from burstfit.commands.hier.population_summary import OVERALL, POPULATION, unidentified
from burstfit.commands.statuses import OK, POOR_FIT_P
from burstfit.messages import counted
from burstfit.models.population import SILENT_SHARE
from burstfit.quoting import listing, quote
from burstfit.readable import compare, design, diff, fit, hier
from burstfit.readable.cautions import CAUTIONS
from burstfit.readable.labels import Estimate, interval, listed, number, reason, with_meaning
from burstfit.readable.rows import rows_of
from burstfit.readable.saved import model_of
from burstfit.runs.result import Result

_MOST_GROUPS_TOLD = 2
"""A run of one gene gets a paragraph for each group, if it has no more than this."""


def found(result: Result) -> Iterator[str]:
    """Paragraphs on how many genes have estimates, and on what those say."""
    table = result.table
    if "gene" in table and table["gene"].nunique() > 1:
        yield from _statuses(table)
    match result.record["command"]:
        case "compare":
            yield from compare.explain(result)
        case "design":
            yield from design.explain(result)
        case "diff":
            yield from _calls(result)
        case "hier":
            yield from _population(result)
            yield from _determined(result)
        case "fit" if table["gene"].nunique() == 1 and len(table) <= _MOST_GROUPS_TOLD:
            yield from fit.explain(result)
        case "fit":
            yield from _determined(result)


def doubts(result: Result) -> Iterator[str]:
    """Sentences on poor fits, cautions and whatever else should temper a conclusion."""
    table = result.table
    noun = _noun(table)
    if OVERALL in result.tables:
        yield from _population_doubts(result)
    if "fit_p" in table and table["fit_p"].count():
        poor = int((table["fit_p"] < POOR_FIT_P).sum())
        checked = counted(table["fit_p"].count(), noun)
        if poor:
            yield (
                f"The model fits {poor:,} of {checked} poorly (fit_p under {POOR_FIT_P}). "
                "Those estimates hold only as far as the model does."
            )
        else:
            yield f"No {noun} fits poorly (fit_p under {POOR_FIT_P})."
    if "call" in table:
        yield from _doubts_of_calls(table)
    for name, caution in CAUTIONS.items():
        rows = _listing(table, "caution", name)
        if rows:
            yield f"In {counted(rows, noun)}, no rate counts as measured, since {caution.reason}."
    if "misleading_medians" in table and (table["misleading_medians"] != "").any():
        rows = int((table["misleading_medians"] != "").sum())
        yield f"In {counted(rows, noun)}, the counts can be explained in more than one way, and some medians mislead."
    if result.record["settings"].get("size_factor") == "none":
        yield "There is no size factor, so any differences in cell size or depth pass for bursts."


def how_read(result: Result) -> list[str]:
    """What the run said of its table. One that saved no notes gets what its record shows."""
    if "notes" in result.record:
        return result.record["notes"].get("reading", [])
    read = result.record["input"]
    if not read["checksum"]:
        return []
    sources = listed([quote(source) for source in dict.fromkeys([read["source"], read.get("source_b", "")]) if source])
    size_factor = quote(result.record["settings"]["size_factor"])
    return [f"Read {sources}. Size factor: {size_factor}.", "This run saved no notes on how its table was read."]


def other_variation(result: Result) -> Iterator[str]:
    """Sentences on what besides bursting was found to make the counts vary."""
    table = result.table
    settings = result.record["settings"]
    if "size_factor" not in settings:
        return
    if "outliers" not in settings:
        yield "This release made no allowance for factors that genes share or for technical noise."
        return
    yield from result.record.get("notes", {}).get("noise", [])
    noun = _noun(table)
    if settings.get("extrinsic") is None:
        yield "Factors that genes share, such as cell type or state, were not sought, so they would pass for bursts."
    if "extrinsic_share" in table and (table["extrinsic_share"] > 0).any():
        shares = table["extrinsic_share"].dropna()
        yield (
            f"Shared factors and covariates explain {shares.mean():.0%} of the variance beyond Poisson noise and cell "
            f"size in the average {noun}, and {shares.max():.0%} at most. The rates describe the rest."
        )
    if "technical_fano" in table and table["technical_fano"].count():
        added = number(table["technical_fano"].median(), 2)
        yield f"In the median {noun}, technical noise adds {added} to the Fano factor, which the rates allow for."
    if not settings["outliers"]:
        yield "No allowance was made for outlying cells."
    elif "outliers" in table:
        rows = int((table["outliers"] >= fit.FEWEST_OUTLIERS_TOLD).sum())
        outcome = f"some were set aside in {counted(rows, noun)}" if rows else "none was set aside"
        yield f"Outlying cells were allowed for, and {outcome}."
    else:
        yield "Outlying cells were allowed for."


def _noun(table: pd.DataFrame) -> str:
    return "gene" if "gene" in table and table["gene"].is_unique else "row"


def _listing(table: pd.DataFrame, column: str, name: str) -> int:
    """How many rows have this name in a column that lists some."""
    return sum(name in names.split(",") for names in table.get(column, ()))


def _statuses(table: pd.DataFrame) -> Iterator[str]:
    noun = _noun(table)
    whole = counted(table["gene"].nunique(), "gene") + ("" if noun == "gene" else f" in {counted(len(table), noun)}")
    others = table.loc[table["status"] != OK, "status"].value_counts()
    if others.empty:
        yield f"The run has {whole}, all with results."
        return
    reasons = listed([f"{rows:,} since {reason(str(status))}" for status, rows in others.items()])
    yield f"The run has {whole}. There are results for {len(table) - others.sum():,}, and none for {reasons}."


def _determined(result: Result) -> Iterator[str]:
    """How often the data determine each rate."""
    table = result.table
    tallies = [
        f"{with_meaning(parameter)} in {_listing(table, 'identified', parameter.name):,}"
        for parameter in model_of(result).kinetic_parameters
    ]
    if tallies:
        fitted = counted(int((table["status"] == OK).sum()), _noun(table))
        yield f"Of {fitted} with results, the data determine {listed(tallies)}. Any other rate is no measurement."


def _calls(result: Result) -> Iterator[str]:
    table = result.table
    yield " ".join(diff.preamble(table, result.record["settings"], quote))
    if len(table) > 1:
        called = table[diff.is_called(table)]
        kinds = listed([f"{rows:,} {call}" for call, rows in called["call"].value_counts().items()])
        strongest = listing(dict.fromkeys(called["gene"].iloc[diff.strongest_first(called)[:5]]))
        yield f"{counted(len(called), 'call')}: {kinds}. Strongest: {strongest}." if kinds else "No change is called."
    if len(table) == 1 or diff.is_called(table).any():
        yield from diff.explain(result)


def _doubts_of_calls(table: pd.DataFrame) -> Iterator[str]:
    if not diff.has_replicates(table):
        yield "There are no replicates, so a call may reflect the samples rather than the conditions."
    unresolved = int((table["call"] == "unresolved").sum())
    if unresolved:
        yield f"Unresolved, in {counted(unresolved, _noun(table))}: {diff.MEANINGS['unresolved']}"
    if table["call"].isin(["frequency", "both"]).any():
        yield "A change of an mRNA's half-life would look the same as one of burst frequency."


def _population(result: Result) -> Iterator[str]:
    population = hier.population(result)
    rho = Estimate(*(population[column]["rho"] for column in ("estimate", "lower", "upper")))
    if "rho" in unidentified(result.tables[POPULATION]):
        yield "The data do not determine how burst frequency and burst size correlate across genes."
    else:
        yield f"Across genes, log burst frequency and log burst size have a correlation of {interval(rho)}."
    if SILENT_SHARE in population.index:
        yield f"About {population['estimate'][SILENT_SHARE]:.0%} of the genes are silent."


def _population_doubts(result: Result) -> Iterator[str]:
    (overall,) = rows_of(result.tables[OVERALL].frame())
    if not overall.is_ok:
        yield "The population has NOT converged, so its estimates cannot be trusted."
    names = unidentified(result.tables[POPULATION])
    if names:
        yield f"These are not identified in the population, so draw no conclusion from them: {listing(names, 12)}."
