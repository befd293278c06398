"""Notes and progress from the library to whoever listens. The library itself never prints."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

type Advance = Callable[[int], None]
type Display = Callable[[str, int, int], AbstractContextManager[Advance]]

log = logging.getLogger("burstfit")


@contextmanager
def _no_display(label: str, total: int, done: int) -> Iterator[Advance]:
    yield lambda steps: None


display: ContextVar[Display] = ContextVar("display", default=_no_display)


def note(text: str) -> None:
    """Tell the user something. `text` is plain text, never markup or a format string."""
    log.info("%s", text)


def progress(label: str, total: int, done: int = 0) -> AbstractContextManager[Advance]:
    """A context that yields a function, to be called with the number of steps just finished."""
    return display.get()(label, total, done)


def counted(number: int, noun: str) -> str:
    """`1 gene`, `10,927 genes`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
