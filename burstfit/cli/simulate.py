"""`burstfit simulate`."""

from burstfit.cli.output import Output
from burstfit.cli.plot import FigureSettings, figures
from burstfit.commands.simulate.settings import SimulateSettings


def simulate(settings: SimulateSettings, figure: FigureSettings) -> Output:
    from burstfit.commands.simulate.run import run_simulate

    plots = figure.plot and figures(figure.plot)
    frame = run_simulate(settings)
    if plots:
        plots.plot_simulation(frame, figure.plot, **vars(settings))
    return Output.of_frame(frame)
