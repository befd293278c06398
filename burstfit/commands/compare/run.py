"""`compare` from its settings to its result."""

from burstfit.commands.compare.gene import GeneComparison
from burstfit.commands.compare.settings import UNSIZED, CompareSettings
from burstfit.commands.driver import Task
from burstfit.commands.inputs import dataset_from, note_copies, require_snapshot
from burstfit.commands.saving import SaveOptions, saved_draws
from burstfit.commands.statuses import note_statuses
from burstfit.data.dataset import Dataset
from burstfit.errors import UsageError
from burstfit.inference import choose_sampler, sampler_named
from burstfit.messages import option
from burstfit.models import make_model, model_class
from burstfit.models.base import Model
from burstfit.models.priors import parse_priors
from burstfit.noise.learn import learn_noise
from burstfit.runs.chunks import gene_chunks
from burstfit.runs.record import new_record
from burstfit.runs.result import Result
from burstfit.runs.run import run_chunks
from burstfit.settings import python_function

_DRAWS_FOR_FIGURES = 48
"""What a transcriptome's run keeps of each model: enough for a predictive distribution."""
_LOO_SECONDS = 1e-8
"""The rough cost of cross-validation, for one cell and one draw."""


def run_compare(settings: CompareSettings) -> Result:
    """Read the counts, and score each model on each gene in each group."""
    models = _chosen_models(settings)
    (sampler,) = {choose_sampler(settings.sampler, model) for model in models.values()}
    dataset = dataset_from(settings)
    note_copies(settings.copies)
    require_snapshot(dataset, "compare")
    _require_distinct(settings.labels, dataset)

    noise = learn_noise(dataset, settings)
    genes = len(dataset.genes)
    draws_to_save = saved_draws(settings.draws, genes, _DRAWS_FOR_FIGURES)
    analysis = GeneComparison(
        settings=settings.for_workers(),
        models=models,
        sampler=sampler,
        draws_to_save=draws_to_save,
        saving=SaveOptions.all_of(dataset, draws_to_save),
    )
    cost = sum(model.relative_cost for model in models.values())
    sampling = sampler_named(sampler).SECONDS_PER_DRAW * cost * genes * len(dataset.groups)
    scoring = _LOO_SECONDS * len(models) * dataset.entries
    seconds = settings.draws * (sampling + scoring)
    chunks = gene_chunks(genes, dataset.entries, lambda span: Task.of(dataset.block(span), noise), seconds)
    resolved = noise.describe() | {
        "models": [{"label": label} | model.describe() for label, model in models.items()],  # in the rows' order
        "prior": parse_priors(settings.prior),
        "copies": settings.copies or 1,
        "sampler": sampler,
        "size_factor": dataset.size_factor,
    }
    record = new_record("compare", settings, dataset.source, dataset.checksum, resolved)
    result = run_chunks(record, settings, analysis, chunks)
    return note_statuses(result)


compare = python_function("compare", CompareSettings, run_compare)


def _chosen_models(settings: CompareSettings) -> dict[str, Model]:
    """The models by their labels. Each takes the user's priors for those parameters that it has."""
    priors = parse_priors(settings.prior)
    models = {}
    known: dict[str, None] = {}
    for label in settings.labels:
        name = label.removesuffix(UNSIZED)
        parameters = model_class(name).default_prior().names
        known |= dict.fromkeys(parameters)
        own = {parameter: prior for parameter, prior in priors.items() if parameter in parameters}
        models[label] = make_model(name, own, settings.copies, settings.backend, settings.flat_prior, settings.r_max)
    for name in priors:
        if name not in known:
            raise UsageError(
                f"{option('prior')} names {name!r}, which these models lack; choose from {', '.join(known)}."
            )
    return models


def _require_distinct(labels: list[str], dataset: Dataset) -> None:
    """Refuse a model with and without the size factor, where there is none."""
    for label in labels:
        if label + UNSIZED in labels and dataset.size_factor == "none":
            raise UsageError(
                f"There is no size factor, so {label} and {label}{UNSIZED} are one model, which would be counted "
                f"twice. Give {option('size_factor')} a column or total, or drop one from {option('models')}."
            )
