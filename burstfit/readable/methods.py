"""A paragraph for a paper's methods, from a run's record."""

from collections.abc import Iterator, Mapping
from typing import Any

from burstfit.messages import counted
from burstfit.models import MODELS
from burstfit.models.stimulus import BASAL
from burstfit.readable.labels import listed, number, percent
from burstfit.runs.record import RunRecord, build_of

type _Settings = Mapping[str, Any]

_SAMPLERS = {
    "importance": "importance sampling",
    "nuts": "the No-U-Turn sampler",
    "tempering": "tempering",
    "gibbs": "Gibbs sampling",
}
_TECHNICAL_SOURCES = {"spike_ins": "spike-ins", "blanks": "the blanks of allele counts"}


def methods(record: RunRecord) -> str:
    """The version, the model, the priors and the settings, as plain text.

    Example:
        methods(burstfit.load("kinetics").record)
    """
    settings = record["settings"]
    sentences = [f"The analysis used the command {record['command']} of {build_of(record)}."]
    for described in settings.get("models", [settings]):
        sentences += _model(described)
    sentences += _of_command(record["command"], settings)
    sentences += _observations(record["input"]["options"], settings)
    sentences += _noise(settings)
    sampler = _SAMPLERS.get(settings.get("sampler", "importance"), settings.get("sampler"))
    sentences.append(
        f"Posteriors were drawn by {sampler}, with a target of {settings['draws']:,} effective draws and the seed "
        f"{record['seed']}."
    )
    if "ci" in settings:
        sentences.append(f"Estimates are posterior medians with {percent(settings['ci'])} equal-tailed intervals.")
    return " ".join(sentences)


def _model(described: _Settings) -> Iterator[str]:
    """Sentences on one model and its prior."""
    name = described["model"]
    summary = f" ({MODELS[name].summary})" if name in MODELS else ""
    subject = "One model compared" if "label" in described else "The model"
    copies = f", with {described['copies']} independent gene copies" if described["copies"] > 1 else ""
    yield f"{subject} was {described.get('label', name)}{summary}{copies}."
    prior = dict(described.get("prior") or {})
    correlation = prior.pop("correlation", None)
    if "flat" in prior:
        yield f"Its prior was uniform in p and in the shape, up to {prior['flat']['r_max']:g}."
    elif prior:
        each = [
            f"{own} (median {number(given['median'])}, log sd {number(given['log_sd'])})"
            for own, given in prior.items()
        ]
        joint = f" The first two had a correlation of {number(correlation)}." if correlation else ""
        yield f"With time in mRNA lifetimes, it had log-normal priors on {listed(each)}.{joint}"


def _of_command(command: str, settings: _Settings) -> Iterator[str]:
    match command:
        case "compare":
            yield "Models were weighed by their marginal likelihoods, and by leave-one-out cross-validation."
        case "hier":
            covariates = f", with effects of {listed(settings['covariates'])}" if settings["covariates"] else ""
            yield f"The genes' rates had a log-normal population as their prior, learned with them{covariates}."
        case "diff":
            yield "Priors that were not given were then learned from the table's genes, where there were enough."
            if settings.get("replicate", "none") == "none":
                yield "Cells were pooled within each condition, with no replicates."
            else:
                yield f"Differences between replicates ({settings['replicate']}) were allowed for."
            yield f"Changes were called at a false-discovery rate of {settings['fdr']:g} in each comparison."
        case "design":
            yield f"Each design was simulated and fitted {counted(settings['replicates'], 'time')}."


def _observations(options: _Settings, settings: _Settings) -> Iterator[str]:
    """Sentences on what was known of the cells besides their counts."""
    if "copies" in options:
        yield "Each cell had its own number of gene copies, and rates are per copy."
    if "nascent_layer" in settings:
        layer = settings["nascent_layer"]
        factors = f" and {counted(layer['extrinsic'], 'shared factor')}" if layer["extrinsic"] else ""
        yield (
            "Nascent and mature counts were fitted together, with molecules maturing at a constant rate. The nascent "
            f"counts had their own size factor ({layer['size_factor']}){factors}."
        )
    if isinstance(options.get("half_life"), int | float):
        yield f"The mRNA's half-life was taken to be {number(options['half_life'])} h."
    elif "half_life" in options:
        yield "Each gene's mRNA half-life was taken as given."
    if "site" in options:
        yield "Each cell's number of active transcription sites was fitted together with its count."
    if "time" in options and "start" in settings:
        yield f"The cells were fitted as a time course, with the start {settings['start']}."
    if settings.get("start") == BASAL and "models" not in settings:
        yield f"After a delay, a {settings['stimulus']} multiplied {listed(settings['acts_on'])} by a fold."
    match settings.get("size_factor"):
        case None:
            pass
        case "none":
            yield "No size factor was used."
        case "total":
            yield "Each cell's total count scaled its rate of synthesis."
        case column:
            yield f"The column {column} scaled each cell's rate of synthesis."


def _noise(settings: _Settings) -> Iterator[str]:
    allowed = []
    if settings.get("extrinsic"):
        allowed.append(f"{counted(settings['extrinsic'], 'factor')} shared between genes")
    if settings.get("adjust"):
        allowed.append(f"the effects of {listed(settings['adjust'])}")
    if settings.get("technical"):
        sources = [_TECHNICAL_SOURCES[source] for source in settings["technical"]]
        allowed.append(f"technical noise as shown by {listed(sources)}")
    if allowed:
        yield f"The likelihood allowed for {listed(allowed)}."
    if settings.get("outliers"):
        yield f"Outlying cells were allowed for, at an expected share of up to {settings['outliers']:g}."
