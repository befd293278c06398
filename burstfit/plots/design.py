"""`design`: the width of each rate's interval, by design and number of cells."""

from burstfit.commands.design.run import SEARCH
from burstfit.commands.design.settings import DESIGNS
from burstfit.models import model_from
from burstfit.models.stimulus import BASAL
from burstfit.plots.page import Page
from burstfit.plots.style import COLOURS, INK, MARKERS, logarithmic
from burstfit.readable.labels import heading, percent, typeset
from burstfit.readable.selection import Selection


def draw(page: Page, chosen: Selection) -> None:
    """A panel for each parameter, with a line for each design. A search for a target shows all that it tried."""
    settings = chosen.result.record["settings"]
    tables = chosen.result.tables
    rows = tables[SEARCH].frame() if SEARCH in tables else chosen.result.table
    page.title = "What each experiment would measure"
    page.remarks.append(
        f"Each point is the median of {settings['replicates']:,} simulated experiments. A fold width is the upper end "
        f"of the {percent(settings['ci'])} interval over its lower end, so 1 is exact."
    )
    alike = [name for name, own in DESIGNS.items() if (own.start == BASAL) == (settings.get("start") == BASAL)]
    parameters = model_from(settings).parameters
    for axes, parameter in zip(page.panels(page.bands(2.6)[0], len(parameters)), parameters, strict=True):
        own = rows[rows["parameter"] == parameter.name]
        logarithmic(axes)
        for place, design in enumerate(alike):
            points = own[own["design"] == design].sort_values("cells")
            if len(points):
                cells = points["cells"].astype(float)
                axes.plot(cells, points["fold_width"], color=COLOURS[place], marker=MARKERS[place], label=design)
        if parameter.name in settings["target"]:
            axes.axhline(settings["target"][parameter.name], color=INK, linestyle="--", linewidth=0.8, label="Target")
        axes.set(xlabel="Cells", ylabel="Fold width of the interval", ylim=(1, 1.03 * axes.get_ylim()[1]))
        axes.set_title(f"{heading(parameter)}, truly {typeset(own['truth'].iloc[0])}")
