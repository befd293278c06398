"""`compare` from its settings to its result."""

from itertools import product

from burstfit.commands.compare.gene import GeneComparison
from burstfit.commands.compare.settings import UNSIZED, CompareSettings
from burstfit.commands.copies import check_copies, model_copies, with_compensation
from burstfit.commands.courses import refuse_course_priors
from burstfit.commands.fit.observations import check_sites, check_start, for_times
from burstfit.commands.inputs import dataset_from, require_one_count, table_chunks
from burstfit.commands.rates import checked_start
from burstfit.commands.saving import SaveOptions, saved_draws
from burstfit.commands.statuses import note_statuses
from burstfit.data.dataset import Dataset
from burstfit.errors import UsageError
from burstfit.inference import choose_sampler, sampler_named
from burstfit.messages import keeping_notes, note, option
from burstfit.models import make_model, model_class
from burstfit.models.base import Model
from burstfit.models.compensation import can_compensate
from burstfit.models.course_parameters import COURSE_NAMES, course_parameters
from burstfit.models.priors import PriorChanges, parse_priors
from burstfit.models.stimulus import BASAL, Stimulus
from burstfit.noise.learn import learn_noise
from burstfit.quoting import listing
from burstfit.runs.record import new_record
from burstfit.runs.result import Result
from burstfit.runs.run import run_chunks
from burstfit.settings import python_function

_DRAWS_FOR_FIGURES = 48
"""What a transcriptome's run keeps of each model: enough for a predictive distribution."""
_LOO_SECONDS = 1e-8
"""The rough cost of cross-validation, for one cell and one draw."""


@keeping_notes()
def run_compare(settings: CompareSettings) -> Result:
    """Read the counts, and score each model on each gene in each group."""
    dataset = dataset_from(settings)
    require_one_count(dataset, "compare")
    start = checked_start("time", dataset.has_times, settings.start)
    check_copies(dataset, settings.copies)
    models = _chosen_models(settings, dataset)
    (sampler,) = {choose_sampler(settings.sampler, model) for model in models.values()}
    _require_distinct(list(models), dataset)
    if dataset.has_sites:
        _require_promoters(models)
        check_sites(dataset, model_copies(settings.copies) or 1)

    course_priors = _course_priors(settings, models)
    if dataset.has_times:
        models = _time_courses(models, dataset, start, settings.stimuli(), course_priors)
        check_start(dataset, start, model_copies(settings.copies) or 1)
    else:
        refuse_course_priors(course_priors)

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
    chunks = table_chunks(dataset, noise, seconds)
    resolved = noise.describe() | {
        "models": [{"label": label} | model.describe() for label, model in models.items()],  # in the rows' order
        "prior": parse_priors(settings.prior),
        "copies": model_copies(settings.copies) or 1,
        "sampler": sampler,
        "size_factor": dataset.size_factor,
    }
    record = new_record("compare", settings, dataset.source, dataset.checksum, resolved, dataset.other_names)
    result = run_chunks(record, settings, analysis, chunks)
    return note_statuses(result)


compare = python_function("compare", CompareSettings, run_compare)


def _chosen_models(settings: CompareSettings, dataset: Dataset) -> dict[str, Model]:
    """The models by their labels. Each takes the user's priors and compensation for those parameters that it has."""
    kinds = {label: model_class(label.removesuffix(UNSIZED)) for label in settings.labels(dataset.has_sites)}
    if settings.compensation:
        with_kon = [label for label, kind in kinds.items() if can_compensate(kind)] or list(kinds)  # to be refused
        kinds |= {label: with_compensation(kinds[label], dataset) for label in with_kon}
        note(f"Compensation: in {listing(with_kon)}; any other model has no kon for it to change.")
    copies = model_copies(settings.copies)
    priors = parse_priors(settings.prior)
    models = {}
    known: dict[str, None] = {}
    for label, kind in kinds.items():
        parameters = kind.default_prior().names
        known |= dict.fromkeys(parameters)
        own = {parameter: prior for parameter, prior in priors.items() if parameter in parameters}
        models[label] = make_model(kind, own, copies, settings.backend, settings.flat_prior, settings.r_max)
    for name in priors:
        if name not in known and name not in COURSE_NAMES:
            raise UsageError(
                f"{option('prior')} names {name!r}, which these models lack; choose from {', '.join(known)}."
            )
    return models


def _course_priors(settings: CompareSettings, models: dict[str, Model]) -> PriorChanges:
    """The user's priors that none of the steady-state models has taken."""
    taken = {name for model in models.values() for name in model.default_prior().names}
    return {name: prior for name, prior in parse_priors(settings.prior).items() if name not in taken}


def _time_courses(
    models: dict[str, Model], dataset: Dataset, start: str, stimuli: list[Stimulus], priors: PriorChanges
) -> dict[str, Model]:
    """Each model's time course or, after a `basal` start, one for each stimulus, such as `telegraph:kon:pulse`."""
    if start != BASAL:
        return {label: for_times(model, dataset, start, Stimulus(), priors) for label, model in models.items()}
    names = {stimulus: [own.name for own in course_parameters(stimulus, True)] for stimulus in stimuli}
    for name in priors:
        if not any(name in own for own in names.values()):
            raise UsageError(f"{option('prior')} names {name!r}, which none of these stimuli has.")
    courses = {}
    for (label, model), stimulus in product(models.items(), stimuli):
        name, unsized, _ = label.partition(UNSIZED)
        own_priors = {parameter: prior for parameter, prior in priors.items() if parameter in names[stimulus]}
        courses[f"{name}:{stimulus.label}{unsized}"] = for_times(model, dataset, start, stimulus, own_priors)
    return courses


def _require_promoters(models: dict[str, Model]) -> None:
    """Refuse a model that says nothing of sites, since its evidence would be for other data than the rest's."""
    for label, model in models.items():
        if not model.has_promoter:
            raise UsageError(
                f"{option('site')} needs a promoter that switches, which {label} lacks. "
                f"Drop it from {option('models')}."
            )


def _require_distinct(labels: list[str], dataset: Dataset) -> None:
    """Refuse a model with and without the size factor, where there is none."""
    for label in labels:
        if label + UNSIZED in labels and dataset.size_factor == "none":
            raise UsageError(
                f"There is no size factor, so {label} and {label}{UNSIZED} are one model, which would be counted "
                f"twice. Give {option('size_factor')} a column or total, or drop one from {option('models')}."
            )
