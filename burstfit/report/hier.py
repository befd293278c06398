"""The population, for a reader at a terminal."""

from collections.abc import Iterator

from burstfit.runs.result import Result


def explain(result: Result) -> Iterator[str]:
    from burstfit.commands.hier.report import POPULATION
    from burstfit.report.terminal import short

    frame = result.tables[POPULATION].frame()
    for name in ("estimate", "lower", "upper"):
        frame[name] = frame[name].map(short)
    frame["r_hat"] = frame["r_hat"].map("{:.3f}".format)
    yield f"\nThe population, in natural logarithms, with {result.record['settings']['ci'] * 100:g}% intervals:"
    yield frame.set_index("parameter").loc[:, :"r_hat"].rename_axis(None).to_string()
