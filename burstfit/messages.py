"""What the library tells its caller on the way: notes, progress, and the names of options within messages.

The library itself never prints. The command line listens, and a Python program may.
"""

import logging
import shlex
import sys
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


type Notes = dict[str, list[str]]
"""By topic: `reading`, `noise` or `analysis`."""

_TOPICS = {"io": "reading", "noise": "noise", "commands": "analysis"}
"""By the package that a note comes from. Those of the others, on compiling, resuming or saving, are not kept."""
_kept: ContextVar[Notes | None] = ContextVar("kept", default=None)


def note(text: str) -> None:
    """Tell the user something. `text` is plain text, never markup or a format string."""
    log.info("%s", text)
    caller = sys._getframe(1).f_globals["__name__"]
    package = caller.removeprefix("burstfit.").partition(".")[0]
    if package in _TOPICS:
        keep({_TOPICS[package]: [text]})


@contextmanager
def keeping_notes() -> Iterator[None]:
    """Within this context, or a function that it decorates, notes are kept for `kept_notes`, and so for the report."""
    token = _kept.set({})
    try:
        yield
    finally:
        _kept.reset(token)


def keep(notes: Notes) -> None:
    """Add these to the notes that are being kept, if any are, without telling them again."""
    kept = _kept.get()
    if kept is not None:
        for topic, texts in notes.items():
            kept[topic] = [*kept.get(topic, []), *texts]


def kept_notes() -> Notes:
    """The notes since `keeping_notes` began."""
    return dict(_kept.get() or {})


def progress(label: str, total: int, done: int = 0) -> AbstractContextManager[Advance]:
    """A context that yields a function, to be called with the number of steps just finished."""
    return display.get()(label, total, done)


on_command_line: ContextVar[bool] = ContextVar("on_command_line", default=False)
"""Whether the caller typed flags, rather than Python keywords."""

_IRREGULAR_FLAGS = {"from_run": "--from", "save": "--no-save"}


def flag(keyword: str) -> str:
    """The command line's name for a keyword of the Python API: `size_factor` is `--size-factor`."""
    return _IRREGULAR_FLAGS.get(keyword, "--" + keyword.replace("_", "-"))


def option(keyword: str, value: object = None) -> str:
    """An option as the caller would write it. Every message names options through this.

    | Call                             | On the command line   | In Python             |
    |----------------------------------|-----------------------|-----------------------|
    | `option("size_factor")`          | `--size-factor`       | `size_factor`, quoted |
    | `option("size_factor", "total")` | `--size-factor total` | `size_factor='total'` |
    | `option("force", True)`          | `--force`             | `force=True`          |
    """
    if not on_command_line.get():
        return f"`{keyword}`" if value is None else f"{keyword}={value!r}"
    if value is None or isinstance(value, bool):
        return flag(keyword)
    return f"{flag(keyword)} {shlex.quote(str(value))}"


def counted(number: int, noun: str) -> str:
    """`1 gene`, `10,927 genes`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
