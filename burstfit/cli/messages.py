"""Notes and progress bars, on stderr."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING

from burstfit import messages
from burstfit.quoting import printable

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

_SECONDS_BEFORE_INNER_BAR = 1.0
"""Work within a step, such as one gene's sampling, gets a bar of its own only once it has taken this long."""


def say(text: str) -> None:
    """Print a line on stderr, if anyone still reads it."""
    with suppress(BrokenPipeError):
        print(printable(text), file=sys.stderr, flush=True)


class _Notes(logging.Handler):
    """Prints what the library logs."""

    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


@contextmanager
def listening(quiet: bool) -> Iterator[None]:
    """Show the library's notes, and on a terminal its progress."""
    log = messages.log
    handler = _Notes(logging.ERROR if quiet else logging.INFO)
    earlier_level = log.level
    earlier_propagate = log.propagate
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    token = messages.display.set(_bar if sys.stderr.isatty() and not quiet else messages.display.get())
    try:
        yield
    finally:
        messages.display.reset(token)
        log.removeHandler(handler)
        log.setLevel(earlier_level)
        log.propagate = earlier_propagate


@contextmanager
def _bar(label: str, total: int, done: int) -> Iterator[messages.Advance]:
    """A progress bar over `total` steps, of which `done` are finished already. It vanishes at the end."""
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
        token = messages.display.set(partial(_inner_bar, bar))
        try:
            yield lambda steps: bar.advance(task, steps)
        finally:
            messages.display.reset(token)


@contextmanager
def _inner_bar(bars: "Progress", label: str, total: int, done: int) -> Iterator[messages.Advance]:
    """A further line under the open `bars`. Quick work never shows one, so that many quick genes do not flicker."""
    shown_from = time.monotonic() + _SECONDS_BEFORE_INNER_BAR
    task: TaskID | None = None

    def advance(steps: int) -> None:
        nonlocal task, done
        done += steps
        if task is not None:
            bars.update(task, completed=done)
        elif time.monotonic() >= shown_from:
            task = bars.add_task(label, total=total, completed=done)

    try:
        yield advance
    finally:
        if task is not None:
            bars.remove_task(task)
