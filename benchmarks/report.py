"""The report of a droplet transcriptome: its size, the time to write it beside the fit's, and its speed in Chromium.

uv run python benchmarks/report.py [FOLDER]

The run is kept in FOLDER if one is given.
"""

import resource
import shutil
import sys
import tempfile
from pathlib import Path

from peers import BURSTFIT, DATA, timed

sys.path.append(str(Path(__file__).parents[1]))
from tests.webpage.browser import Page, start_chromium

_FILTER = """
    const search = document.getElementById("search");
    const began = performance.now();
    search.value = arguments[0];
    search.dispatchEvent(new Event("input", { bubbles: true }));
    document.querySelector("canvas").getContext("2d").getImageData(0, 0, 1, 1);  // waits for the drawing
    document.body.getBoundingClientRect();  // and for the layout
    return performance.now() - began;
"""


def cpu_seconds(command: list[object], folder: Path) -> float:
    """Of one command."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    timed(command, folder)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def in_browser(file: Path) -> None:
    """Print how long the page takes to open, and to follow each of a few searches: on the clock, and in CPU time."""
    with start_chromium() as driver:

        def renderer_seconds() -> float:
            metrics = driver.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
            return next(metric["value"] for metric in metrics if metric["name"] == "ProcessTime")

        Page(driver, file)
        driver.execute_cdp_cmd("Performance.enable", {})
        ready = driver.execute_script("return performance.getEntriesByName('ready')[0].startTime")
        print(f"Opens in {ready / 1000:.1f} s; CPU {renderer_seconds():.1f} s.")
        for text in ("l", "ly", "lyz", ""):
            before = renderer_seconds()
            milliseconds = driver.execute_script(_FILTER, text)
            print(f"The search {text!r} takes {milliseconds / 1000:.2f} s; CPU {renderer_seconds() - before:.2f} s.")


def main(folder: Path) -> None:
    fit = cpu_seconds([*BURSTFIT, "fit", DATA / "pbmc_types.h5ad", "--out", "run", "--force", "--jobs", 1], folder)
    report = cpu_seconds([*BURSTFIT, "report", "run"], folder)
    file = folder / "run/report.html"
    print(f"CPU: fit {fit:.1f} s, report {report:.1f} s, ratio {report / fit:.2f}. {file.stat().st_size / 1e6:.1f} MB.")
    if shutil.which("chromedriver"):
        in_browser(file)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if len(sys.argv) > 1 else scratch))
