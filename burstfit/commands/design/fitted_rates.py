"""The model and rates of a gene in a saved run, for `design --from`."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from burstfit.commands.design.settings import DesignSettings
from burstfit.commands.rates import complete_rates, rate_option, under_keywords
from burstfit.commands.statuses import OK
from burstfit.errors import InputError, UsageError
from burstfit.messages import note, option
from burstfit.models import described_class, model_class
from burstfit.models.base import Model, RateValues
from burstfit.models.course_parameters import course_parameters
from burstfit.models.stimulus import BASAL, Stimulus
from burstfit.quoting import listing, quote, suggestion
from burstfit.runs.result import Result, load
from burstfit.settings.rates import DEFAULT_MODEL
from burstfit.settings.running import SavedRun

type FittedGene = Mapping[str, Any]
"""A row of the table of `fit` or `hier`, with the fit's `stimulus`, or None, and whether it was `with_half_life`."""


def fitted_gene(run: SavedRun, gene: str | None, group: str | None) -> tuple[FittedGene, type[Model]]:
    """The one row of a saved run that `gene` and `group` choose, and its model. Where there is no choice, give None."""
    result = run if isinstance(run, Result) else load(run)
    source = str(result.folder or "The run")
    command = result.record["command"]
    if command not in ("fit", "hier"):
        raise InputError(
            f"{source} is a run of `{command}`, which has no rates. Give {option('from_run')} a run of `fit` or `hier`."
        )
    rows = result.table
    for column, wanted in (("gene", gene), ("group", group)):
        names = rows[column].unique().tolist()
        if wanted is None:
            if len(names) > 1:
                raise UsageError(
                    f"{source} has several {column}s: {listing(names, 3)}. Choose one with {option(column)}."
                )
        elif wanted in names:
            rows = rows[rows[column] == wanted]
        else:
            raise InputError(f"{source} has no {column} {quote(wanted)}. {suggestion(wanted, names, column + 's')}")
    row = {str(column): value for column, value in rows.iloc[0].items()}
    row["copies"] = None if pd.isna(row["copies"]) else int(row["copies"])  # None where each cell had its own
    settings = result.record["settings"]
    row["stimulus"] = Stimulus.of(settings["stimulus"], settings["acts_on"]) if settings.get("start") == BASAL else None
    row["with_half_life"] = settings.get("with_half_life", False)
    if row["status"] != OK:
        raise InputError(
            f"{source}: gene {quote(row['gene'])} is {row['status']}, so it has no rates. "
            f"Choose another {option('gene')}."
        )
    return row, described_class(settings)


def model_to_plan_for(
    fitted: FittedGene, kind: type[Model], given: RateValues, settings: DesignSettings
) -> type[Model]:
    """The model to simulate: the fit's own `kind`, unless the user extends it.

    Rates that the fit's model lacks extend it to the default model, as koff does for instant bursts. A model that
    would drop a fitted rate is refused, and so is another number of copies, unless each cell had its own.
    """
    if fitted["copies"] and settings.copies not in (None, fitted["copies"]):
        raise UsageError(
            f"{option('from_run')} has rates for {option('copies', fitted['copies'])}; with {settings.copies} "
            f"they would describe another gene. Leave {option('copies')} out, or repeat that fit with it."
        )
    own = _parameters_of(kind)
    if settings.model is None:
        default = model_class(DEFAULT_MODEL)
        extends = own < _parameters_of(default) and given.keys() - own
        return default if extends else kind
    wanted = kind if settings.model == kind.name else model_class(settings.model)
    dropped = sorted(own - _parameters_of(wanted))
    if dropped:
        raise UsageError(
            f"Gene {quote(fitted['gene'])} was fitted by {fitted['model']}, whose {dropped[0]} {settings.model} lacks. "
            f"Leave {option('model')} out, or repeat that fit with it."
        )
    return wanted


def stimulus_to_plan_for(fitted: FittedGene, settings: DesignSettings) -> Stimulus:
    """The fit's own stimulus, whose fold and timing would not suit another; or if it had none, the user's."""
    if fitted["stimulus"] is None:
        return Stimulus.of(settings.stimulus, settings.acts_on)
    if settings.stimulus is not None or settings.acts_on is not None:
        raise UsageError(
            f"{option('from_run')} has its own stimulus. Leave out {option('stimulus')} and {option('acts_on')}."
        )
    if settings.start is None:
        note(f"That fit's rates are basal. To plan for its stimulus too, add {option('start', BASAL)}.")
    return fitted["stimulus"]


def fitted_rates(model: Model, fitted: FittedGene, kind: type[Model], given: RateValues) -> RateValues:
    """The gene's posterior medians, but for the rates that are given. Notes say what they are and how far they hold."""
    names = _parameters_of(kind) | {own.name for own in course_parameters(fitted["stimulus"], fitted["with_half_life"])}
    medians = {name: float(fitted[name]) for name in names}
    rates = complete_rates(model, given, medians, f"; a fit of {fitted['model']} supplies only its own")
    listed = ", ".join(f"{name} {value:.3g}" for name, value in under_keywords(rates).items())
    note(f"Rates of {model.name} for {quote(fitted['gene'])}: {listed}.")
    settled = {*given, *fitted["identified"].split(",")}
    for name in (own.name for own in model.parameters if own.is_kinetic and own.name not in settled):
        note(
            f"That fit left {name} largely to the prior, at {fitted[name + '_lower']:.3g} to "
            f"{fitted[name + '_upper']:.3g}. Try those ends with {rate_option(name)} before you settle on a design."
        )
    return rates


def _parameters_of(kind: type[Model]) -> set[str]:
    return {parameter.name for parameter in kind.parameters}
