"""Notes and progress bars, on stderr."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from burstfit import messages

_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160)) if code != ord("\n")}


def printable(text: str) -> str:
    """Users' text must not be able to steer the terminal."""
    return text.translate(_CONTROLS)


def say(text: str) -> None:
    with suppress(BrokenPipeError):
        print(printable(text), file=sys.stderr, flush=True)


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


@contextmanager
def listening(quiet: bool) -> Iterator[None]:
    """Show the library's notes, and on a terminal its progress."""
    log, handler = messages.log, _Notes(logging.ERROR if quiet else logging.INFO)
    level, propagate = log.level, log.propagate
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    token = messages.display.set(_bar if sys.stderr.isatty() and not quiet else messages.display.get())
    try:
        yield
    finally:
        messages.display.reset(token)
        log.removeHandler(handler)
        log.setLevel(level)
        log.propagate = propagate


@contextmanager
def _bar(label: str, total: int, done: int) -> Iterator[messages.Advance]:
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.SpinnerColumn(),
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("left"),
        console=Console(file=sys.stderr, markup=False, highlight=False),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=5,
    )
    with bar:
        task = bar.add_task(label, total=total, completed=done)
        yield lambda steps: bar.advance(task, steps)
