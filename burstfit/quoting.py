"""A user's own text within a message: quoted, listed, or set beside the names that were probably meant."""

import difflib
import unicodedata
from collections.abc import Iterable

from burstfit.messages import on_command_line, option

_LONGEST_QUOTE = 60
"""Characters. A longer text is usually a whole line that was taken for a name, and would bury the message."""
_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160)) if code != ord("\n")}


def printable(text: str) -> str:
    """With control characters spelled out, so that a user's text cannot steer the terminal. Line ends are kept."""
    return text.translate(_CONTROLS)


def quote(value: str) -> str:
    """A user's text in quotation marks, cut short if it is long, and with control characters escaped."""
    if len(value) > _LONGEST_QUOTE:
        value = value[: _LONGEST_QUOTE - len("...")] + "..."
    return repr(value)


def listing(names: Iterable[str], most: int = 6) -> str:
    """The first `most` names, quoted, and the number of the others: `'a', 'b' and 12 more`."""
    names = list(names)
    shown = ", ".join(map(quote, names[:most]))
    if len(names) <= most:
        return shown
    return f"{shown} and {len(names) - most:,} more"


def quoted_option(keyword: str, quoted: str) -> str:
    """An option whose value is text from a user's file, which `quote` has made safe to show.

    `quoted_option("layer", quote("raw"))` is `--layer 'raw'` on the command line, and `layer='raw'` in Python.
    """
    if on_command_line.get():
        return f"{option(keyword)} {quoted}"
    return f"{keyword}={quoted}"


def spelling(name: str) -> str:
    """A form that is equal for names that differ by a slip of the hand, such as letter case or a final full stop.

    Signs stay, since `CD4+` is not `CD4-`.
    """
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".")


def suggestion(name: str, known: Iterable[str], plural: str) -> str:
    """A sentence with the `known` names nearest to a wrong `name`, or with the first few if none is near.

    `plural` says what the names are, as in `Its columns are 'cell', 'phase'.`
    """
    by_spelling = {spelling(other): other for other in dict.fromkeys(known) if other}
    if not by_spelling:
        return f"It has no {plural}."
    nearest = difflib.get_close_matches(spelling(name), by_spelling, n=3)
    if nearest:
        return f"Nearest: {listing(by_spelling[match] for match in nearest)}."
    return f"Its {plural} are {listing(by_spelling.values(), 12)}."
