"""What a reader is shown of `fit`: the columns that matter most, and a single gene's estimates in sentences."""

import math
from collections.abc import Iterator

from burstfit.commands.cautions import FAILED_FIT_GAP
from burstfit.commands.summaries import REAL
from burstfit.messages import counted, option
from burstfit.models.base import Model
from burstfit.models.hours import converted
from burstfit.models.quantities import BURST_FREQUENCY, BURST_RATE, BURST_SIZE, MEAN, ON_FRACTION, Parameter, Quantity
from burstfit.readable.course import on_the_clock
from burstfit.readable.hours import as_shown
from burstfit.readable.labels import interval, listed, number, p_value, percent, reason_in_full, with_meaning
from burstfit.readable.rows import SummaryRow, rows_of
from burstfit.readable.saved import model_of
from burstfit.runs.result import Result
from burstfit.settings.rates import DEFAULT_MODEL

_OFTEN_ON = 0.2
"""From this share of time ON, burst frequency and burst rate differ enough to be told apart."""
FEWEST_OUTLIERS_TOLD = 0.5


def essential_columns(result: Result) -> list[str]:
    """The columns of `fit` or `hier` to keep on a narrow terminal, the most important first."""
    model = model_of(result)
    headline = [as_shown(quantity, result.table).name for quantity in model.headline]
    parameters = [as_shown(parameter, result.table).name for parameter in model.parameters]
    others = [name for name in parameters if name not in headline]
    doubts = ["misleading_medians", "caution", "identified"]
    return ["gene", "group", "status", "fit_p", *headline, *doubts, *others, "fit_gap", "cells"]


def explain(result: Result) -> Iterator[str]:
    """A paragraph for each group of a run of one gene. A run of several genes gets none."""
    if result.table["gene"].nunique() != 1:
        return
    model = model_of(result)
    for row in rows_of(result.table):
        yield f"{row.title}: {describe(row, model, result.record['settings']['ci'])}"


def describe(row: SummaryRow, model: Model, ci: float) -> str:
    """What one row of a fit says, as a paragraph of plain text.

    Args:
        row: One gene in one group.
        model: The model that was fitted.
        ci: The probability that each interval holds.

    Example:
        result = burstfit.fit("examples/counts.csv")
        describe(rows_of(result.table)[0], model_of(result), 0.89)
    """
    if not row.is_ok:
        return reason_in_full(row.status)
    sentences = [
        *_misfit(row),
        *_correlation(row),
        f"The {MEAN.label} is {interval(row.estimate(MEAN.name))}; ranges are {percent(ci)} intervals.",
        *_beside_kinetics(row, model),
        *(_withheld(row, model) if row.cautions else _kinetics(row, model)),
        *on_the_clock(row, model),
        *_time_on(row),
        *_in_real_molecules(row),
        *_other_noise(row),
        *_under_other_priors(row, model),
        *_reminders(row, model),
    ]
    return " ".join(sentences)


def _misfit(row: SummaryRow) -> Iterator[str]:
    """That the fit is poor, if it is, and by how much where the run has `fit_gap`."""
    if not row.fits_poorly:
        return
    yield f"The model describes these counts poorly ({p_value('fit_p', row.number('fit_p'))})."
    if row.has("fit_gap"):
        gap = row.number("fit_gap")
        points = f"{number(100 * gap, 2)} percentage points"
        if gap <= FAILED_FIT_GAP and not row.has("predicted_correlation"):
            yield f"The misfit is small, though: the cumulative share of cells is off by at most {points} (fit_gap)."
        else:
            yield f"The cumulative share of cells is off by up to {points} (fit_gap)."
    remedy = "" if row.has("predicted_correlation") else "; `burstfit compare` tries others"
    yield f"What follows holds only as far as the model does{remedy}."


def _correlation(row: SummaryRow) -> Iterator[str]:
    """With nascent counts: how closely they go with the mature ones."""
    if row.has("observed_correlation"):
        yield (
            f"Nascent and mature counts correlate at {row.number('observed_correlation'):.2f}, where the model "
            f"predicts {row.number('predicted_correlation'):.2f}."
        )


def _measured(row: SummaryRow, parameter: Quantity) -> str:
    """`0.52 (0.41 to 0.66) per mRNA lifetime`, or in hours where the row has a half-life."""
    shown = row.shown(parameter)
    return f"{interval(row.estimate(shown.name))} {shown.unit}".rstrip()


def _beside_kinetics(row: SummaryRow, model: Model) -> Iterator[str]:
    """The model's own sentence, and one for each parameter that neither that nor `_kinetics` tells of."""
    if model.interpretation:
        yield model.interpretation.format_map({name: interval(row.estimate(name)) for name in model.estimate_names})
    for parameter in model.parameters:
        is_told = parameter.is_kinetic or parameter == MEAN or f"{{{parameter.name}}}" in model.interpretation
        if not is_told:
            yield f"The estimate of {with_meaning(row.shown(parameter))} is {_measured(row, parameter)}."


def _kinetics(row: SummaryRow, model: Model) -> Iterator[str]:
    """The rates that the data determine, those that they do not, and what would measure the latter."""
    left_open = [parameter for parameter in model.kinetic_parameters if row.leaves_open(parameter)]
    determined = [parameter for parameter in model.kinetic_parameters if parameter not in left_open]
    for parameter in determined:
        yield f"The data determine {with_meaning(row.shown(parameter))}: {_measured(row, parameter)}."
    if left_open:
        subject = "They" if determined else "The data"
        names = listed([with_meaning(row.shown(parameter)) for parameter in left_open])
        yield f"{subject} leave {names} largely to the prior, which is no measurement."
        yield from dict.fromkeys(parameter.advice for parameter in left_open if parameter.advice)


def _withheld(row: SummaryRow, model: Model) -> Iterator[str]:
    """In place of `_kinetics`, for a row with a caution."""
    yield f"No rate counts as measured, since {listed([caution.reason for caution in row.cautions])}."
    rates = [f"{row.shown(parameter).label} is {_measured(row, parameter)}" for parameter in model.kinetic_parameters]
    yield f"At face value, {listed(rates)}."


def _time_on(row: SummaryRow) -> Iterator[str]:
    """Where a measured burst frequency would be mistaken for the number of bursts, that number."""
    is_often_on = row.has(ON_FRACTION.name) and row.estimate(ON_FRACTION.name).lower > _OFTEN_ON
    if is_often_on and not row.leaves_open(BURST_FREQUENCY):
        yield (
            f"The promoter is ON for {interval(row.estimate(ON_FRACTION.name))} of the time, so fewer bursts begin "
            f"than that frequency suggests: {_measured(row, BURST_RATE)}."
        )


def _in_real_molecules(row: SummaryRow) -> Iterator[str]:
    """With `capture`: the burst size if the data determine it, and otherwise the mean."""
    if row.has("capture"):
        quantity = MEAN if row.leaves_open(BURST_SIZE) else BURST_SIZE
        yield (
            f"If {percent(row.number('capture'))} of molecules are detected, the {quantity.label} is "
            f"{interval(row.estimate(quantity.name + REAL))} real molecules."
        )


def _other_noise(row: SummaryRow) -> Iterator[str]:
    """What besides bursting was found to make the counts vary, and was allowed for."""
    if row.has("extrinsic_share") and row.number("extrinsic_share") > 0:
        yield (
            f"Shared factors and covariates explain {100 * row.number('extrinsic_share'):.0f}% of the variance beyond "
            "Poisson noise and cell size; the rates describe the rest."
        )
    if row.has("technical_fano"):
        added = number(row.number("technical_fano"), 2)
        yield f"Technical noise adds {added} to the Fano factor, which the rates allow for."
    if row.has("outliers") and row.number("outliers") >= FEWEST_OUTLIERS_TOLD:
        cells = counted(math.floor(row.number("outliers") + 0.5), "cell")
        yield f"The fit sets aside about {cells} as outlying."


def _under_other_priors(row: SummaryRow, model: Model) -> Iterator[str]:
    """A sentence for each prior of `sensitivity`, on the rates whose own prior it leaves alone."""
    endings = dict.fromkeys(ending for parameter in model.parameters for ending in parameter.sensitivity_priors)
    for ending in endings:
        varied = [parameter for parameter in model.parameters if ending in parameter.sensitivity_priors]
        findings = [
            _under_prior(row, parameter, ending)
            for parameter in model.kinetic_parameters
            if parameter not in varied and row.has(f"{parameter.name}_{ending}")
        ]
        if findings:
            yield f"If {listed([_assumption(parameter, ending) for parameter in varied])}, {listed(findings)}."


def _under_prior(row: SummaryRow, parameter: Parameter, ending: str) -> str:
    """`burst size is 6`, in the unit that the other sentences give it."""
    value = row.number(f"{parameter.name}_{ending}")
    shown = row.shown(parameter)
    if shown is parameter or row.has("half_life_h_lower"):  # An estimated half-life is another under this prior.
        return f"{parameter.label} is {number(value)}"
    return f"{shown.label} is {number(converted(value, parameter, row.number('half_life_h')))} {shown.unit}"


def _assumption(parameter: Parameter, ending: str) -> str:
    """What one of a parameter's `sensitivity_priors` assumes: `bursts are taken to be short`."""
    if parameter.sensitivity_wording:
        return parameter.sensitivity_wording.format(ending)
    return f"{parameter.label} is taken to be {ending}"


def _reminders(row: SummaryRow, model: Model) -> Iterator[str]:
    """What the choice of model and of copies means for the estimates."""
    misleading = row.names("misleading_medians")
    if misleading:
        yield (
            "The posterior is multimodal or far from even: the counts can be explained in more than one way, and the "
            f"medians of {listed(misleading)} mislead. Go by the intervals or the draws."
        )
    if model.nested is not None:
        rivals = ",".join(dict.fromkeys([model.nested.name, DEFAULT_MODEL, model.name]))
        yield f"`burstfit compare` with {option('models', rivals)} says whether a simpler model would do."
    if not row.has("copies"):
        yield "Cells differ in their gene copies; rates and the mean count are those of one copy."
    elif model.kinetic_parameters and model.copies == 1:
        yield (
            f"Rates treat the count as coming from one gene copy; for two alleles together, give {option('copies', 2)}."
        )
