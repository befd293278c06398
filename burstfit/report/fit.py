"""What a reader is shown of `fit`: the columns that matter most, and a single gene's estimates in sentences."""

from collections.abc import Iterator

from burstfit.commands.fit.settings import FitSettings
from burstfit.messages import option
from burstfit.models.base import Model
from burstfit.models.quantities import MEAN, Parameter
from burstfit.report.labels import interval, listed, number, percent, reason_in_full, with_meaning
from burstfit.report.rows import SummaryRow, rows_of
from burstfit.report.saved import model_of
from burstfit.runs.result import Result

POOR_FIT = 0.01
"""A `fit_p` under this gets a warning."""


def essential_columns(result: Result) -> list[str]:
    """The columns of `fit` or `hier` to keep on a narrow terminal, the most important first."""
    model = model_of(result)
    headline = [quantity.name for quantity in model.headline]
    others = [name for name in model.parameter_names if name not in headline]
    return ["gene", "group", "status", *headline, "misleading_medians", "identified", *others, "fit_p", "cells"]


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
        f"The {MEAN.label} is {interval(row.estimate(MEAN.name))}; ranges are {percent(ci)} intervals.",
        *_beside_kinetics(row, model),
        *_kinetics(row, model),
        *_under_other_priors(row, model),
        *_cautions(row, model),
    ]
    return " ".join(sentences)


def _measured(row: SummaryRow, parameter: Parameter) -> str:
    """`0.52 (0.41 to 0.66) per mRNA lifetime`."""
    return f"{interval(row.estimate(parameter.name))} {parameter.unit}".rstrip()


def _beside_kinetics(row: SummaryRow, model: Model) -> Iterator[str]:
    """The model's own sentence, and one for each parameter that neither that nor `_kinetics` tells of."""
    if model.interpretation:
        yield model.interpretation.format_map({name: interval(row.estimate(name)) for name in model.estimate_names})
    for parameter in model.parameters:
        is_told = parameter.is_kinetic or parameter == MEAN or f"{{{parameter.name}}}" in model.interpretation
        if not is_told:
            yield f"The estimate of {with_meaning(parameter)} is {_measured(row, parameter)}."


def _kinetics(row: SummaryRow, model: Model) -> Iterator[str]:
    """The rates that the data determine, those that they do not, and what would measure the latter."""
    left_open = [parameter for parameter in model.kinetic_parameters if row.leaves_open(parameter)]
    determined = [parameter for parameter in model.kinetic_parameters if parameter not in left_open]
    for parameter in determined:
        yield f"The data determine {with_meaning(parameter)}: {_measured(row, parameter)}."
    if left_open:
        subject = "They" if determined else "The data"
        names = listed([with_meaning(parameter) for parameter in left_open])
        yield f"{subject} leave {names} largely to the prior, which is no measurement."
        yield from dict.fromkeys(parameter.advice for parameter in left_open if parameter.advice)


def _under_other_priors(row: SummaryRow, model: Model) -> Iterator[str]:
    """A sentence for each prior of `sensitivity`, on the rates whose own prior it leaves alone."""
    endings = dict.fromkeys(ending for parameter in model.parameters for ending in parameter.sensitivity_priors)
    for ending in endings:
        varied = [parameter for parameter in model.parameters if ending in parameter.sensitivity_priors]
        findings = [
            f"{parameter.label} is {number(row.number(f'{parameter.name}_{ending}'))}"
            for parameter in model.kinetic_parameters
            if parameter not in varied and row.has(f"{parameter.name}_{ending}")
        ]
        if findings:
            yield f"If {listed([_assumption(parameter, ending) for parameter in varied])}, {listed(findings)}."


def _assumption(parameter: Parameter, ending: str) -> str:
    """What one of a parameter's `sensitivity_priors` assumes: `bursts are taken to be short`."""
    if parameter.sensitivity_wording:
        return parameter.sensitivity_wording.format(ending)
    return f"{parameter.label} is taken to be {ending}"


def _cautions(row: SummaryRow, model: Model) -> Iterator[str]:
    """Reasons not to take the estimates at face value."""
    misleading = row.names("misleading_medians")
    if misleading:
        yield (
            "The posterior is multimodal or far from even: the counts can be explained in more than one way, and the "
            f"medians of {listed(misleading)} mislead. Go by the intervals or the draws."
        )
    if model.nested is not None:
        rivals = ",".join(dict.fromkeys([model.nested.name, FitSettings.model, model.name]))
        yield f"`burstfit compare` with {option('models', rivals)} says whether a simpler model would do."
    if row.number("fit_p") < POOR_FIT:
        yield f"The model describes these counts poorly (fit_p {row.number('fit_p'):.1g}); try `burstfit compare`."
    if model.kinetic_parameters and model.copies == 1:
        yield (
            f"Rates treat the count as coming from one gene copy; for two alleles together, give {option('copies', 2)}."
        )
