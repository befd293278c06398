"""A run as one web page, which needs no server and no network.

- `views`: what the page shows of each kind of run, chosen from the run's own columns and model.
- `contents`: the rows that the page has room for, and the data that its script reads.
- `counts`: each gene's histogram with its prediction, and each replicate's mean.
- `document`: the template, filled in. `assets` has it, with the style sheet and the scripts.
"""

from pathlib import Path

from burstfit.errors import InputError, UsageError
from burstfit.messages import option
from burstfit.runs.exports import REPORT
from burstfit.runs.result import Result, load
from burstfit.settings import FilePath
from burstfit.webpage.document import render


def report(run: FilePath | Result, out: FilePath | None = None) -> Path:
    """Write a run of `fit`, `compare`, `diff`, `hier` or `design` as one HTML file that works offline.

    The page says what was found and what to doubt. It has a table to search, each gene's fit, and a methods paragraph.

    Args:
        run: A run's folder, or the `Result` that a command or `load` returned.
        out: The file to write, which ends in `.html`. By default it is `report.html` in the run's folder.

    Returns:
        The file's path.

    Raises:
        InputError: The run is unfinished or damaged, or `out` cannot be written.
        UsageError: `out` has another ending, or it is not given for a result that was not saved.

    Example:
        result = burstfit.fit("examples/counts.csv")
        burstfit.report(result, "kinetics.html")
    """
    result = run if isinstance(run, Result) else load(run)
    if not result.record["finished"]:
        raise InputError("This result is one shard of a run. Report the whole run, after `burstfit merge`.")
    if out is None:
        folder = run.folder if isinstance(run, Result) else Path(run)
        if folder is None:
            raise UsageError(f"This result was not saved, so it has no folder. Give {option('out')} a file name.")
        out = folder / REPORT.default_name
    path = REPORT.checked(out)
    text = render(result)
    with REPORT.writing(path) as file:
        file.write(text.encode(errors="replace"))  # A file's name in a note need not be valid Unicode.
    return path
