"""`fit` from its settings to its result."""

from burstfit.commands.copies import check_copies, model_copies, with_compensation
from burstfit.commands.courses import split_priors
from burstfit.commands.fit.gene import GeneFit, sensitivity_priors
from burstfit.commands.fit.nascent import has_nascent, noise_of_layers, refuse_beside_nascent
from burstfit.commands.fit.observations import for_observations
from burstfit.commands.fit.settings import FitSettings
from burstfit.commands.inputs import dataset_from, table_chunks
from burstfit.commands.saving import SaveOptions, saved_draws
from burstfit.commands.statuses import note_statuses
from burstfit.errors import UsageError
from burstfit.inference import choose_sampler, sampler_named
from burstfit.messages import keeping_notes, option
from burstfit.models import make_model, model_class
from burstfit.models.base import Model
from burstfit.models.nascent import NascentModel, with_nascent
from burstfit.models.priors import PriorChanges, parse_priors
from burstfit.models.stimulus import Stimulus
from burstfit.noise.learn import learn_noise
from burstfit.runs.record import new_record
from burstfit.runs.result import Result
from burstfit.runs.run import run_chunks
from burstfit.settings import python_function
from burstfit.settings.rates import DEFAULT_MODEL

_FEWEST_COMPILED_UNITS = 5000
"""In one shard. For fewer, the compiled loop would save a second at most, and take twenty to compile."""


@keeping_notes()
def run_fit(settings: FitSettings) -> Result:
    """Choose the model, read the counts, and fit each gene in each group."""
    if has_nascent(settings):
        kind = with_nascent(model_class(settings.model or NascentModel.name), option("nascent"))
        refuse_beside_nascent(settings)
    else:
        kind = model_class(settings.model or DEFAULT_MODEL)
    # The model comes first where it can, so that a mistake in it is refused before a large table is read.
    dataset = dataset_from(settings) if settings.compensation else None
    priors, course_priors = split_priors(kind, parse_priors(settings.prior))
    stimulus = Stimulus.of(settings.stimulus, settings.acts_on)
    model = _chosen_model(kind if dataset is None else with_compensation(kind, dataset), priors, settings)
    sampler = choose_sampler(settings.sampler, model)
    dataset = dataset or dataset_from(settings)
    check_copies(dataset, settings.copies)
    model = for_observations(model, sampler, dataset, settings.start, stimulus, course_priors)

    if dataset.nascent is None:
        noise = learn_noise(dataset, settings)
        nascent_noise = None
    else:
        noise, nascent_noise = noise_of_layers(dataset, dataset.nascent, settings)
    genes = len(dataset.genes)
    draws_to_save = saved_draws(settings.draws, genes)
    analysis = _gene_fit(settings, model, sampler, genes * len(dataset.groups))(
        settings=settings.for_workers(),
        model=model,
        sampler=sampler,
        size_factor=dataset.size_factor,
        draws_to_save=draws_to_save,
        saving=SaveOptions.all_of(dataset, draws_to_save),
    )
    seconds_per_fit = sampler_named(sampler).SECONDS_PER_DRAW * settings.draws * model.relative_cost
    seconds = seconds_per_fit * genes * len(dataset.groups)
    chunks = table_chunks(dataset, noise, seconds, nascent_noise)
    resolved = model.describe() | noise.describe() | {"sampler": sampler, "size_factor": dataset.size_factor}
    if dataset.nascent and nascent_noise:
        resolved["nascent_layer"] = nascent_noise.describe() | {"size_factor": dataset.nascent.size_factor}
    record = new_record("fit", settings, dataset.source, dataset.checksum, resolved, dataset.other_names)
    return note_statuses(run_chunks(record, settings, analysis, chunks))


fit = python_function("fit", FitSettings, run_fit)


def _gene_fit(settings: FitSettings, model: Model, sampler: str, units: int) -> type[GeneFit]:
    """The quickest way to fit so many units, which are genes in groups. No result depends on the way."""
    shards = 1 if settings.own_shard is None else settings.own_shard.of
    if units / shards < _FEWEST_COMPILED_UNITS:
        return GeneFit
    from burstfit.commands.fit.compiled import CompiledGeneFit, can_compile

    return CompiledGeneFit if can_compile(settings, model, sampler) else GeneFit


def _chosen_model(kind: type[Model], priors: PriorChanges, settings: FitSettings) -> Model:
    """The steady-state model under the user's prior."""
    model = make_model(
        kind, priors, model_copies(settings.copies), settings.backend, settings.flat_prior, settings.r_max
    )
    if settings.sensitivity and not sensitivity_priors(model):
        raise UsageError(
            f"{option('sensitivity', True)} varies the prior on how long bursts last, which {model.name} lacks. "
            f"Use {option('model', 'telegraph')}."
        )
    if settings.prior_from is None:
        return model
    from burstfit.commands.fit.learned_prior import with_learned_prior

    return with_learned_prior(model, settings.prior_from, priors)
