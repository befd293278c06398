"""`design`: the width of each rate's interval, by design and number of cells."""

from burstfit.commands.design.replicates import STARTS
from burstfit.commands.design.run import SEARCH
from burstfit.plots.page import Page
from burstfit.plots.selection import Selection
from burstfit.plots.style import COLOURS, INK, MARKERS, logarithmic
from burstfit.plots.words import number, quantity


def draw(page: Page, chosen: Selection) -> None:
    settings, tables = chosen.settings, chosen.result.tables
    rows = tables[SEARCH].frame() if SEARCH in tables else chosen.rows
    page.title = "What each experiment would measure"
    page.remarks.append(
        f"Each point is the median of {settings['replicates']:,} simulated experiments. A fold width is the upper end "
        f"of the {chosen.level} interval over its lower end, so 1 is exact."
    )
    by_parameter = rows.groupby("parameter", sort=False)
    for axes, (parameter, own) in zip(page.panels(page.bands(2.6)[0], len(by_parameter)), by_parameter, strict=True):
        logarithmic(axes)
        for place, design in enumerate(STARTS):
            if len(points := own[own["design"] == design].sort_values("cells")):
                cells, widths = points["cells"].astype(float), points["fold_width"]
                axes.plot(cells, widths, color=COLOURS[place], marker=MARKERS[place], label=design)
        if parameter in settings["target"]:
            axes.axhline(settings["target"][parameter], color=INK, linestyle="--", linewidth=0.8, label="Target")
        axes.set(xlabel="Cells", ylabel="Fold width of the interval", ylim=(1, 1.03 * axes.get_ylim()[1]))
        axes.set_title(f"{quantity(str(parameter))}, truly {number(own['truth'].iloc[0])}")
