"""`burstfit hier`."""

from burstfit.cli.output import Output
from burstfit.commands.hier.settings import HierSettings


def hier(settings: HierSettings) -> Output:
    from burstfit.commands.hier.run import run_hier
    from burstfit.readable.fit import essential_columns
    from burstfit.readable.hier import baseline_sentences, population_caption, readable_population

    result = run_hier(settings)

    def population() -> list[str]:
        return [f"{population_caption(result)}\n{readable_population(result).to_string()}", *baseline_sentences(result)]

    return Output.of(result, lambda: essential_columns(result), population)
